//! From an encoding to a `perf_event_attr`.

use std::{
    ffi::CString,
    os::{fd::RawFd, unix::ffi::OsStrExt},
    sync::Arc,
};

use perf_event::{Builder, ReadFormat, events};
use perf_event_open_sys::bindings::perf_event_attr;

use crate::registry::{Encoding, Mode, Probe, VirtualSide};

/// What a counter counts: the `pid` and `cpu` arguments of `perf_event_open`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Attach {
    CallingThread,
    Task {
        tid: u32,
        /// `inherit`: also the threads and children that the task creates from now on.
        inherit: bool,
        /// `enable_on_exec`: the counter enables itself at the task's next exec.
        from_exec: bool,
    },
    Cpu(u32),
    /// A CPU, while a task of a cgroup is on it.
    Cgroup {
        cpu: u32,
        /// The cgroup's folder, which stays open until the counter is.
        folder: RawFd,
    },
}

/// The attributes of a disabled group leader, with `PERF_FORMAT_GROUP` and both times. For a uprobe,
/// the caller must still put the address of its path in `config1`.
pub(crate) fn leader_attr(encoding: &Encoding) -> perf_event_attr {
    let mut attr = *builder(encoding, Attach::CallingThread, true).attrs();
    attr.config1 = encoding.config1;
    attr.read_format |= ReadFormat::GROUP.bits();
    attr
}

/// A builder for one member of a group. Only the leader starts disabled.
pub(super) fn builder(encoding: &Encoding, attach: Attach, is_leader: bool) -> Builder<'static> {
    let mut builder = Builder::new(Encoded(encoding));
    // Some PMUs refuse any exclusion, even of the hypervisor.
    builder
        .exclude_user(encoding.mode == Mode::Kernel)
        .exclude_kernel(encoding.mode == Mode::User)
        .exclude_hv(encoding.mode != Mode::Both)
        .exclude_guest(encoding.exclude_guest || encoding.side == Some(VirtualSide::Host))
        .exclude_host(encoding.side == Some(VirtualSide::Guest))
        .enabled(!is_leader);
    match attach {
        Attach::CallingThread => {}
        Attach::Task {
            tid,
            inherit,
            from_exec,
        } => {
            builder
                .observe_pid(tid as libc::pid_t)
                .inherit(inherit)
                .enable_on_exec(from_exec && is_leader);
        }
        // `Group::open` adds the cgroup, which a builder can only borrow.
        Attach::Cpu(cpu) | Attach::Cgroup { cpu, .. } => {
            builder.any_pid().one_cpu(cpu as usize);
        }
    }
    builder
}

/// An encoding as an event of the `perf_event` crate.
struct Encoded<'a>(&'a Encoding);

impl events::Event for Encoded<'_> {
    fn update_attrs(self, attr: &mut perf_event_attr) {
        attr.type_ = self.0.type_id;
        attr.config = self.0.config;
        attr.config1 = self.0.config1;
        attr.config2 = self.0.config2;
        if let Some(Probe::Breakpoint { access }) = self.0.probe {
            attr.bp_type = access;
        }
    }

    fn update_attrs_with_data(
        self,
        attr: &mut perf_event_attr,
    ) -> Option<Arc<dyn events::EventData>> {
        let encoding = self.0;
        self.update_attrs(attr);
        let Some(Probe::Uprobe { binary, .. }) = &encoding.probe else {
            return None;
        };
        // The builder keeps the path alive for as long as the attributes point at it.
        let path = Arc::new(CString::new(binary.as_os_str().as_bytes()).unwrap_or_default());
        attr.config1 = path.as_ptr() as u64;
        Some(path)
    }
}
