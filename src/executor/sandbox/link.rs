//! Both ends of the socket between countersign and its helper, which carries only descriptors.

use std::{
    collections::VecDeque,
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    process::{Child, Command, Stdio},
};

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};

use super::protocol::{Channels, During, Fault, Stage};

pub const HELPER_ARGUMENT: &str = "--sandbox-helper";

/// Has no environment, no terminal and no descriptor of ours but the socket, and ends when that closes.
pub struct Helper {
    process: Child,
    socket: UnixStream,
}

impl Helper {
    pub fn start() -> Result<Self, Fault> {
        let start = || -> io::Result<Self> {
            let (socket, theirs) = UnixStream::pair()?;
            let mut command = Command::new("/proc/self/exe");
            command.arg0("countersign").arg(HELPER_ARGUMENT).env_clear().current_dir("/").process_group(0);
            let process = command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
            Ok(Self { process, socket })
        };
        start().during(Stage::Supervision, "starting the helper")
    }

    pub fn if_alive(mut self) -> Option<Self> {
        matches!(self.process.try_wait(), Ok(None)).then_some(self)
    }

    pub fn hand_over(&self, channels: Channels) -> io::Result<()> {
        send(&self.socket, &[0], &[channels.control.as_fd(), channels.stdout.as_fd(), channels.stderr.as_fd()])
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// In the helper. None when countersign has gone.
pub fn next_channels() -> Option<Channels> {
    let mut descriptors = VecDeque::new();
    receive(&io::stdin(), &mut [0], &mut descriptors).ok()?;
    Some(Channels {
        control: descriptors.pop_front()?.into(),
        stdout: descriptors.pop_front()?,
        stderr: descriptors.pop_front()?,
    })
}

/// A few bytes, with up to three descriptors.
pub fn send(socket: &UnixStream, bytes: &[u8], descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut ancillary = SendAncillaryBuffer::new(&mut space);
    ancillary.push(SendAncillaryMessage::ScmRights(descriptors));
    sendmsg(socket, &[IoSlice::new(bytes)], &mut ancillary, SendFlags::NOSIGNAL)?;
    Ok(())
}

pub fn receive(socket: &impl AsFd, buffer: &mut [u8], descriptors: &mut VecDeque<OwnedFd>) -> io::Result<usize> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);
    let received = rustix::io::retry_on_intr(|| {
        recvmsg(socket, &mut [IoSliceMut::new(buffer)], &mut ancillary, RecvFlags::CMSG_CLOEXEC)
    })?;
    for message in ancillary.drain() {
        if let RecvAncillaryMessage::ScmRights(rights) = message {
            descriptors.extend(rights);
        }
    }
    Ok(received.bytes)
}
