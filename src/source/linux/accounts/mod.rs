//! What the kernel's accounting says of whole processes, where no counter follows their tasks.

mod orphans;
mod processes;
mod tree;

pub(crate) use self::{
    orphans::OrphanWatch,
    processes::{CountFrom, ProcessAccounts, ProcessState},
    tree::TreeMeter,
};
