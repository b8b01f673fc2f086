//! Where pmtop keeps a user's metrics, themes and imported tables.

use std::{env, path::PathBuf};

use uzers::os::unix::UserExt;

use super::sudo::invoker;

/// pmtop's own folder, such as `~/.config/pmtop`, which may not exist. Under sudo it is the
/// invoking user's, so that their metrics are there with and without it.
pub(crate) fn config_dir() -> Option<PathBuf> {
    let base = match folder_in("XDG_CONFIG_HOME") {
        Some(base) => base,
        None => invokers_home().or(folder_in("HOME"))?.join(".config"),
    };
    Some(base.join("pmtop"))
}

fn invokers_home() -> Option<PathBuf> {
    let uid = invoker()?.uid;
    if let Some(home) = folder_in("SUDO_HOME") {
        return Some(home);
    }
    Some(uzers::get_user_by_uid(uid)?.home_dir().to_owned())
}

/// The path in an environment variable, if it is absolute.
fn folder_in(variable: &str) -> Option<PathBuf> {
    let path = PathBuf::from(env::var_os(variable)?);
    path.is_absolute().then_some(path)
}
