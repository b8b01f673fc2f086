//! The one channel into the screen's loop, and the threads that feed it. Each of them sleeps in
//! the kernel until there is something to say.

use std::{
    io::{self, PipeReader, PipeWriter, Read, Write},
    os::fd::{AsFd, BorrowedFd},
    panic::{self, AssertUnwindSafe},
    sync::mpsc::{self, Receiver, Sender, SyncSender, TryRecvError},
    thread,
    time::Duration,
};

use anyhow::anyhow;
use crossterm::event::{self, Event, MouseEventKind};
use signal_hook::{
    consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH},
    iterator::Signals,
    low_level::emulate_default_handler,
};

use super::playing::Played;
use crate::{source::Tick, tui::terminal};

pub(super) enum Message {
    Input(Event),
    Signal(i32),
    /// From the source of this run; an earlier run's may still be on their way.
    Tick {
        run: u32,
        tick: Box<Tick>,
    },
    End {
        run: u32,
    },
    Played(Box<Played>),
    /// How far a long seek has come, in percent.
    Seeking(usize),
    /// The launched command has ended, in this way.
    Exited(String),
    Warning(String),
    Failed(anyhow::Error),
}

pub(super) type Post = SyncSender<Message>;

/// The thread is never joined. Its failure or panic ends the screen.
pub(super) fn spawn(
    name: &'static str,
    post: &Post,
    work: impl FnOnce(&Post) -> anyhow::Result<()> + Send + 'static,
) -> io::Result<()> {
    let post = post.clone();
    let guarded = move || {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(&post)));
        if let Err(error) = outcome.unwrap_or_else(|_| Err(anyhow!("the {name} thread failed"))) {
            let _ = post.send(Message::Failed(error));
        }
    };
    let thread = thread::Builder::new().name(name.to_owned());
    thread.spawn(guarded).map(drop)
}

pub(super) fn catch_signals(post: &Post) -> io::Result<()> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGCONT, SIGWINCH])?;
    spawn("signals", post, move |post| {
        let mut was_asked_to_end = false;
        for signal in signals.forever() {
            // A second request is obeyed at once, for when the loop is stuck on a stalled terminal.
            if [SIGINT, SIGTERM].contains(&signal) && std::mem::replace(&mut was_asked_to_end, true)
            {
                emulate_default_handler(signal)?;
            }
            let _ = post.send(Message::Signal(signal));
        }
        Ok(())
    })
}

pub(super) fn read_terminal(post: &Post) -> io::Result<()> {
    spawn("hang-up", post, |post| {
        terminal::wait_for_hang_up();
        let _ = post.send(Message::Signal(SIGHUP));
        Ok(())
    })?;
    spawn("keys", post, |post| {
        loop {
            let message = match event::read() {
                Ok(Event::Mouse(mouse)) if matches!(mouse.kind, MouseEventKind::Up(_)) => continue,
                // The signal is caught from earlier on than crossterm catches it.
                Ok(Event::Resize(..)) => continue,
                Ok(event) => Message::Input(event),
                Err(_) if terminal::has_hung_up() => return Ok(()),
                Err(error) => {
                    return Err(anyhow!("cannot read the keyboard: {error}; use --batch"));
                }
            };
            if post.send(message).is_err() {
                return Ok(());
            }
        }
    })
}

/// Gives orders to a thread that may be waiting on descriptors. Dropping it ends the thread.
pub(super) struct Remote<T> {
    orders: Sender<T>,
    /// Dropped after `orders`, so that the thread wakes to find the channel closed.
    bell: PipeWriter,
}

/// Only the latest order counts.
pub(super) struct Inbox<T> {
    orders: Receiver<T>,
    bell: PipeReader,
}

/// The `Remote` is gone.
pub(super) struct Dismissed;

pub(super) fn remote<T>() -> io::Result<(Remote<T>, Inbox<T>)> {
    let (reader, writer) = io::pipe()?;
    rustix::io::ioctl_fionbio(&reader, true)?;
    rustix::io::ioctl_fionbio(&writer, true)?;
    let (sender, orders) = mpsc::channel();
    let remote = Remote {
        orders: sender,
        bell: writer,
    };
    Ok((
        remote,
        Inbox {
            orders,
            bell: reader,
        },
    ))
}

impl<T> Remote<T> {
    pub fn send(&self, order: T) {
        let _ = self.orders.send(order);
        // A full pipe is readable already.
        let _ = (&self.bell).write(&[1]);
    }
}

impl<T> Inbox<T> {
    /// Readable while an order waits.
    pub fn bell(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }

    pub fn take(&self) -> Result<Option<T>, Dismissed> {
        let _ = (&self.bell).read(&mut [0; 256]);
        let mut latest = None;
        loop {
            match self.orders.try_recv() {
                Ok(order) => latest = Some(order),
                Err(TryRecvError::Empty) => return Ok(latest),
                Err(TryRecvError::Disconnected) => return Err(Dismissed),
            }
        }
    }

    pub fn wait(&self, longest: Duration) -> Result<Option<T>, Dismissed> {
        let first = self.orders.recv_timeout(longest).ok();
        Ok(self.take()?.or(first))
    }
}
