//! Both ends of the socket between countersign and its helper, which carries only descriptors.

use std::{
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, OwnedFd},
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
        let descriptors = [channels.control.as_fd(), channels.stdout.as_fd(), channels.stderr.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
        let mut ancillary = SendAncillaryBuffer::new(&mut space);
        ancillary.push(SendAncillaryMessage::ScmRights(&descriptors));
        sendmsg(&self.socket, &[IoSlice::new(&[0])], &mut ancillary, SendFlags::NOSIGNAL)?;
        Ok(())
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// In the helper. None when countersign has gone.
pub fn receive() -> Option<Channels> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);
    rustix::io::retry_on_intr(|| {
        recvmsg(io::stdin(), &mut [IoSliceMut::new(&mut [0])], &mut ancillary, RecvFlags::CMSG_CLOEXEC)
    })
    .ok()?;
    let RecvAncillaryMessage::ScmRights(mut descriptors) = ancillary.drain().next()? else { return None };
    Some(Channels { control: descriptors.next()?.into(), stdout: descriptors.next()?, stderr: descriptors.next()? })
}
