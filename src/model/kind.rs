//! The kinds of row, each described once for the screen and for every format.

use clap::ValueEnum;

use super::{
    field::{
        IdField::{self, *},
        SortBy,
    },
    row::RowKey,
};

/// A kind of row: the value of `--by`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, ValueEnum)]
pub(crate) enum By {
    #[default]
    Process,
    Thread,
    Cpu,
    Core,
    Socket,
    Node,
    Cgroup,
    // All processes of one name together, or of one label. A doc comment here would go into the help.
    Name,
    Label,
    Function,
}

/// What the screen and the formats need to know about a kind of row.
#[derive(Debug)]
pub(crate) struct RowKind {
    /// The word that `--by` takes.
    word: &'static str,
    /// The word for several such rows.
    pub plural: &'static str,
    /// The kind of the tasks that make up one such row.
    pub parts: Option<By>,
    /// The fields of CSV, JSON and Prometheus, in their order. Scripts rely on them.
    fields: &'static [IdField],
    /// The fields of batch mode's table, each with its minimum width.
    pub in_batch: &'static [(IdField, usize)],
    /// The fields on the screen.
    pub on_screen: &'static [ScreenField],
    /// The field that names the row on the screen. A special row's name stands there too.
    pub label: IdField,
}

/// A field's column in a table on the screen.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ScreenField {
    pub field: IdField,
    /// The minimum width, with the gap after it.
    pub width: u16,
    /// A narrower table leaves the field out.
    pub min_table_width: u16,
}

const fn shown(field: IdField, width: u16, min_table_width: u16) -> ScreenField {
    ScreenField {
        field,
        width,
        min_table_width,
    }
}

static PROCESS: RowKind = RowKind {
    word: "process",
    plural: "processes",
    parts: Some(By::Thread),
    fields: &[Pid, Started, Command, User],
    in_batch: &[(Pid, 7), (User, 8), (Command, 15)],
    on_screen: &[shown(Pid, 8, 40), shown(User, 10, 100), shown(Label, 20, 0)],
    label: Label,
};

static THREAD: RowKind = RowKind {
    word: "thread",
    plural: "threads",
    parts: None,
    fields: &[Pid, Tid, Started, ThreadName, User],
    in_batch: &[(Pid, 7), (Tid, 7), (User, 8), (Command, 15)],
    on_screen: &[
        shown(Tid, 8, 40),
        shown(User, 10, 150),
        shown(ThreadName, 16, 0),
        shown(ProcessLabel, 16, 70),
    ],
    label: ThreadName,
};

static NAME: RowKind = RowKind {
    word: "name",
    plural: "names",
    parts: Some(By::Process),
    fields: &[Command, User, Processes],
    in_batch: &[(Processes, 0), (User, 8), (Command, 15)],
    on_screen: &[shown(User, 10, 100), shown(Command, 21, 0)],
    label: Command,
};

static LABEL: RowKind = RowKind {
    word: "label",
    plural: "labels",
    fields: &[Label, User, Processes],
    in_batch: &[(Processes, 0), (User, 8), (Label, 15)],
    on_screen: &[shown(User, 10, 100), shown(Label, 26, 0)],
    label: Label,
    ..NAME
};

static FUNCTION: RowKind = RowKind {
    word: "function",
    plural: "functions",
    parts: None,
    fields: &[FunctionName, Object],
    in_batch: &[(Object, 12), (FunctionName, 24)],
    on_screen: &[shown(FunctionName, 26, 0), shown(Object, 16, 90)],
    label: FunctionName,
};

static CGROUP: RowKind = RowKind {
    word: "cgroup",
    plural: "cgroups",
    parts: Some(By::Process),
    fields: &[CgroupPath, CgroupName],
    in_batch: &[(CgroupName, 24)],
    on_screen: &[shown(CgroupName, 24, 0)],
    label: CgroupName,
};

static CPU: RowKind = RowKind {
    word: "cpu",
    plural: "CPUs",
    parts: Some(By::Process),
    fields: &[Cpu, Core, Socket, Node],
    in_batch: &[(Cpu, 7)],
    on_screen: &[
        shown(Cpu, 8, 0),
        shown(Core, 6, 100),
        shown(Socket, 8, 100),
        shown(Node, 6, 120),
    ],
    label: Cpu,
};

static CORE: RowKind = RowKind {
    word: "core",
    plural: "cores",
    parts: Some(By::Process),
    fields: &[Core, Socket],
    in_batch: &[(Socket, 0), (Core, 7)],
    on_screen: &[shown(Core, 8, 0), shown(Socket, 8, 0)],
    label: Core,
};

static SOCKET: RowKind = RowKind {
    word: "socket",
    plural: "sockets",
    parts: Some(By::Process),
    fields: &[Socket],
    in_batch: &[(Socket, 0)],
    on_screen: &[shown(Socket, 9, 0)],
    label: Socket,
};

static NODE: RowKind = RowKind {
    word: "node",
    plural: "nodes",
    parts: Some(By::Process),
    fields: &[Node],
    in_batch: &[(Node, 7)],
    on_screen: &[shown(Node, 9, 0)],
    label: Node,
};

impl By {
    /// The description of this kind of row.
    pub fn kind(self) -> &'static RowKind {
        match self {
            Self::Process => &PROCESS,
            Self::Thread => &THREAD,
            Self::Name => &NAME,
            Self::Label => &LABEL,
            Self::Function => &FUNCTION,
            Self::Cgroup => &CGROUP,
            Self::Cpu => &CPU,
            Self::Core => &CORE,
            Self::Socket => &SOCKET,
            Self::Node => &NODE,
        }
    }

    /// The kind of the row with this key. A special row belongs to tables of several kinds.
    pub fn of(key: &RowKey) -> Option<Self> {
        match key {
            RowKey::Process(_) => Some(Self::Process),
            RowKey::Thread(_) => Some(Self::Thread),
            RowKey::Name(_) => Some(Self::Name),
            RowKey::Label(_) => Some(Self::Label),
            RowKey::Cgroup(_) => Some(Self::Cgroup),
            RowKey::Cpu(_) => Some(Self::Cpu),
            RowKey::Core { .. } => Some(Self::Core),
            RowKey::Socket(_) => Some(Self::Socket),
            RowKey::Node(_) => Some(Self::Node),
            RowKey::Function(_) => Some(Self::Function),
            RowKey::EndedChildren(_) | RowKey::Special(_) => None,
        }
    }

    /// The word that `--by` takes.
    pub fn as_str(self) -> &'static str {
        self.kind().word
    }

    /// The fields that identify such a row in CSV, JSON and Prometheus.
    pub fn fields(self) -> &'static [IdField] {
        self.kind().fields
    }

    pub fn has_users(self) -> bool {
        self.fields().contains(&User)
    }

    /// Whether rows are parts of the machine, as opposed to tasks.
    pub fn is_topology(self) -> bool {
        match self {
            Self::Cpu | Self::Core | Self::Socket | Self::Node => true,
            Self::Process
            | Self::Thread
            | Self::Name
            | Self::Label
            | Self::Cgroup
            | Self::Function => false,
        }
    }

    /// Whether a row stands for several whole processes.
    pub fn sums_processes(self) -> bool {
        self.kind().parts == Some(Self::Process) && !self.is_topology()
    }

    /// The order that a field's heading stands for in a table of this kind.
    pub fn sort_key(self, field: IdField) -> Option<SortBy> {
        // CPUs are sorted by their own numbers, and never by those of their cores or sockets.
        if self.is_topology() && field != self.kind().label {
            return None;
        }
        field.sort_key()
    }
}

impl SortBy {
    /// The order that `--sort` means by a field's key, or by `command`, in any case.
    pub fn named(word: &str) -> Option<Self> {
        if word.eq_ignore_ascii_case(Command.heading()) {
            return Some(Self::Name);
        }
        let mut fields = By::value_variants().iter().flat_map(|by| by.fields());
        fields
            .find(|field| word.eq_ignore_ascii_case(field.key()))?
            .sort_key()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_has_the_word_that_the_parser_takes() {
        for by in By::value_variants() {
            assert_eq!(By::from_str(by.as_str(), false), Ok(*by));
        }
    }

    #[test]
    fn the_narrowest_screen_still_shows_each_kind_s_label() {
        for kind in By::value_variants().iter().map(|by| by.kind()) {
            let label = kind.on_screen.iter().find(|it| it.field == kind.label);
            assert_eq!(label.unwrap().min_table_width, 0, "{kind:?}");
        }
    }

    #[test]
    fn sort_takes_the_released_names_of_fields() {
        for word in ["pid", "TID", "cpu", "core", "socket", "node", "cgroup"] {
            assert_eq!(SortBy::named(word), Some(SortBy::Id));
        }
        assert_eq!(SortBy::named("name"), Some(SortBy::Name));
        assert_eq!(SortBy::named("command"), Some(SortBy::Name));
        assert_eq!(SortBy::named("user"), Some(SortBy::User));
        assert_eq!(SortBy::named("started"), None);
    }
}
