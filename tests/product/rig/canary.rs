//! A program whose every start the kernel reports to us, from whatever namespace.

use std::fs;

use nix::sys::fanotify::{EventFFlags, Fanotify, InitFlags, MarkFlags, MaskFlags};

use super::World;

/// Lets a user without privileges listen.
const FAN_REPORT_FID: u32 = 0x200;

pub struct Canary {
    events: Fanotify,
    starts: usize,
}

impl Canary {
    pub const NAME: &str = "canary";
    pub const CHECK: &str = "canary=canary";

    pub fn install(world: &World) -> Self {
        let program = world.install(Self::NAME, "#!/bin/sh\nsleep \"${1:-0}\"\n");
        let flags = InitFlags::FAN_CLOEXEC | InitFlags::FAN_NONBLOCK | InitFlags::from_bits_retain(FAN_REPORT_FID);
        let events = Fanotify::init(flags, EventFFlags::O_RDONLY).unwrap();
        events
            .mark(MarkFlags::FAN_MARK_ADD, MaskFlags::FAN_OPEN_EXEC, fs::File::open("/").unwrap(), Some(&program))
            .unwrap();
        Self { events, starts: 0 }
    }

    /// The kernel may merge starts that were not yet read, so look after each that matters.
    pub fn starts(&mut self) -> usize {
        let mut buffer = [0; 4096];
        while let Ok(count @ 1..) = nix::unistd::read(&self.events, &mut buffer) {
            let mut unread = &buffer[..count];
            while let Some(length) = unread.first_chunk() {
                unread = &unread[u32::from_ne_bytes(*length) as usize..];
                self.starts += 1;
            }
        }
        self.starts
    }
}
