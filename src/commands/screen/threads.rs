//! The one channel into the screen's loop, and the threads that feed it. Each of them sleeps in
//! the kernel until there is something to say.

use std::{
    io,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    panic::{self, AssertUnwindSafe},
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender, SyncSender, TryRecvError},
    },
    thread,
    time::Duration,
};

use anyhow::anyhow;
use crossterm::event::{self, Event, MouseEventKind};
use rustix::event::{EventfdFlags, eventfd};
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
    orders: Option<Sender<T>>,
    bell: Arc<OwnedFd>,
}

/// Only the latest order counts.
pub(super) struct Inbox<T> {
    orders: Receiver<T>,
    bell: Arc<OwnedFd>,
}

/// The `Remote` is gone.
pub(super) struct Dismissed;

pub(super) fn remote<T>() -> io::Result<(Remote<T>, Inbox<T>)> {
    let bell = Arc::new(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?);
    let (sender, orders) = mpsc::channel();
    let remote = Remote {
        orders: Some(sender),
        bell: bell.clone(),
    };
    Ok((remote, Inbox { orders, bell }))
}

impl<T> Remote<T> {
    pub fn send(&self, order: T) {
        if let Some(orders) = &self.orders {
            let _ = orders.send(order);
        }
        self.ring();
    }

    fn ring(&self) {
        let _ = rustix::io::write(&self.bell, &1u64.to_ne_bytes());
    }
}

impl<T> Drop for Remote<T> {
    fn drop(&mut self) {
        self.orders = None;
        self.ring();
    }
}

impl<T> Inbox<T> {
    /// Readable while an order waits.
    pub fn bell(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }

    pub fn take(&self) -> Result<Option<T>, Dismissed> {
        let _ = rustix::io::read(&self.bell, &mut [0; 8]);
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
