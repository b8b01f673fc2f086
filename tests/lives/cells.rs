//! The axes of the table, and what each of its cells must show.

/// The share by which a count may differ from `perf stat`'s.
const TOLERANCE: f64 = 0.03;
/// The share of a life's faults that one time slice can hold.
const MAX_SLICE: f64 = 0.15;

/// What `lives.c` is told to do.
#[derive(Clone, Debug)]
pub struct Life(pub String);

/// A way of watching.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    ProcessTable,
    Cgroup,
    Replay,
    Serve,
    Pid,
    Follow,
    StatPid,
    EventCounter,
    Command,
    Stat,
}

/// Who watches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Privilege {
    Root,
    /// Root with the collectors that stand in where BPF cannot run.
    RootWithoutBpf,
    User,
    /// An ordinary user for whom `perf_event_open` fails, as by default on Debian and in Docker.
    PerfRefused,
}

/// One place in the table.
#[derive(Clone, Copy, Debug)]
pub struct Cell<'a> {
    pub life: &'a Life,
    pub mode: Mode,
    pub privilege: Privilege,
    /// pmtop was stopped for a while.
    pub was_stopped: bool,
}

/// The page faults that pmtop showed for a life.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shown {
    pub faults: f64,
    pub is_partial: bool,
    pub is_user_only: bool,
    /// pmtop warned that it had lost samples.
    pub lost_samples: bool,
}

impl Life {
    pub fn new(argument: &str) -> Self {
        Self(argument.to_owned())
    }

    pub fn is_daemon(&self) -> bool {
        self.0 == "daemon"
    }

    fn is_tree_with_orphans(&self) -> bool {
        self.0.contains("o(")
    }
}

impl Privilege {
    pub const ALL: [Self; 4] = [
        Self::Root,
        Self::RootWithoutBpf,
        Self::User,
        Self::PerfRefused,
    ];

    pub fn is_root(self) -> bool {
        matches!(self, Self::Root | Self::RootWithoutBpf)
    }

    /// The value of `--collector` in a mode that has that flag.
    pub fn collector(self, mode: Mode) -> &'static str {
        match self {
            Self::Root => "bpf",
            Self::RootWithoutBpf if Mode::OF_MACHINE.contains(&mode) => "switches",
            Self::RootWithoutBpf => "threads",
            Self::User | Self::PerfRefused => "auto",
        }
    }
}

impl Mode {
    pub const OF_MACHINE: [Self; 4] = [Self::ProcessTable, Self::Cgroup, Self::Replay, Self::Serve];
    pub const ATTACHING: [Self; 4] = [Self::Pid, Self::Follow, Self::StatPid, Self::EventCounter];
    pub const LAUNCHING: [Self; 2] = [Self::Command, Self::Stat];
}

impl Cell<'_> {
    /// Why the kernel cannot supply this cell's whole count, if it cannot.
    fn excuse(&self, shown: Shown, expected: f64) -> Option<&'static str> {
        let is_of_machine = Mode::OF_MACHINE.contains(&self.mode);
        let has_counters = match self.privilege {
            Privilege::Root => return None,
            Privilege::RootWithoutBpf => true,
            Privilege::User => !is_of_machine,
            Privilege::PerfRefused => false,
        };
        if has_counters && self.mode == Mode::Follow && self.life.is_tree_with_orphans() {
            return Some("an orphan may be a new match, and counters are not swapped in one step");
        }
        if has_counters && is_of_machine && shown.faults >= (1.0 - MAX_SLICE) * expected {
            return Some("a sandbox withholds its own tasks' switches, which costs the next slice");
        }
        if has_counters {
            let overflows = is_of_machine && self.life.0 == "switches" && shown.lost_samples;
            return overflows.then_some("a ring buffer that is not drained drops samples");
        }
        match self.mode {
            Mode::Pid | Mode::StatPid | Mode::EventCounter if self.life.is_daemon() => {
                Some("/proc does not say whom an orphan descends from")
            }
            // `stat` has the orphans for its own children.
            Mode::Stat => None,
            _ if self.life.is_tree_with_orphans() => Some("an orphan's last counts go to init"),
            _ => None,
        }
    }

    /// What is wrong with the count, beside `perf stat`'s of the `whole` life.
    pub fn fault(&self, shown: Shown, whole: f64) -> Option<String> {
        // What a command leaves running is not counted, as in perf.
        let is_left_running = self.life.is_daemon() && Mode::LAUNCHING.contains(&self.mode);
        let expected = if is_left_running { 0.0 } else { whole };
        let is_right = (shown.faults - expected).abs() <= TOLERANCE * whole;
        let is_excused =
            shown.faults < expected && shown.is_partial && self.excuse(shown, expected).is_some();
        let (life, mode, privilege) = (&self.life.0, self.mode, self.privilege);
        let pace = if self.was_stopped {
            "stopped"
        } else {
            "undisturbed"
        };
        (!is_right && !is_excused).then(|| {
            format!("{mode:?}, {privilege:?}, {pace}: {shown:?}, and not {expected}, of {life}")
        })
    }
}
