//! Users' files: reading them as they are really saved, and writing them with the care that root
//! needs.

mod config;
mod error;
mod place;
mod read;
mod sudo;
mod write;

pub(crate) use self::{
    config::config_dir,
    error::{Cause, FileError},
    read::{line_and_column, read_text, toml_message},
    write::{create, replace, replace_with, rewrite},
};
