//! A channel from the event loop to a thread that may be asleep in `poll`.

use std::{
    io::{self, PipeReader, PipeWriter, Read, Write},
    os::fd::{AsFd, BorrowedFd},
    sync::mpsc::{self, Receiver, Sender, TryRecvError},
    time::Duration,
};

/// The event loop's end. Dropping it wakes the thread, which then ends.
pub(super) struct CommandSender<T> {
    commands: Sender<T>,
    waker: PipeWriter,
}

/// The thread's end. Of several commands that are waiting, only the latest counts.
pub(super) struct CommandReceiver<T> {
    commands: Receiver<T>,
    waker: PipeReader,
}

/// The `CommandSender` is gone.
pub(super) struct Disconnected;

pub(super) fn command_channel<T>() -> io::Result<(CommandSender<T>, CommandReceiver<T>)> {
    let (reader, writer) = io::pipe()?;
    rustix::io::ioctl_fionbio(&reader, true)?;
    rustix::io::ioctl_fionbio(&writer, true)?;
    let (sender, receiver) = mpsc::channel();
    let sender = CommandSender {
        commands: sender,
        waker: writer,
    };
    let receiver = CommandReceiver {
        commands: receiver,
        waker: reader,
    };
    Ok((sender, receiver))
}

impl<T> CommandSender<T> {
    pub fn send(&self, command: T) {
        let _ = self.commands.send(command);
        // A full pipe is readable already.
        let _ = (&self.waker).write(&[1]);
    }
}

impl<T> CommandReceiver<T> {
    /// A descriptor that is readable while a command is waiting, or the sender is gone.
    pub fn waker(&self) -> BorrowedFd<'_> {
        self.waker.as_fd()
    }

    /// Receives the latest command, if any is waiting.
    pub fn latest(&self) -> Result<Option<T>, Disconnected> {
        let _ = (&self.waker).read(&mut [0; 256]);
        let mut latest = None;
        loop {
            match self.commands.try_recv() {
                Ok(command) => latest = Some(command),
                Err(TryRecvError::Empty) => return Ok(latest),
                Err(TryRecvError::Disconnected) => return Err(Disconnected),
            }
        }
    }

    /// As `latest`, but waits up to `timeout` for a command.
    pub fn wait(&self, timeout: Duration) -> Result<Option<T>, Disconnected> {
        let first = self.commands.recv_timeout(timeout).ok();
        Ok(self.latest()?.or(first))
    }
}
