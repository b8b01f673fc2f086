//! The tabs, and what else can be clicked.

use crate::{
    model::{By, SortBy},
    tui::keymap::Action,
};

/// One of the tabs on the top edge of the body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tab {
    /// The table, which starts with rows of this kind.
    Table(By),
    Events,
    Output,
}

/// What a click on some part of the screen does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Click {
    Act(Action),
    Tab(Tab),
    Sort(SortBy),
    /// Choose this position in the list that is shown.
    Line(usize),
    /// Go to this tick of the recording.
    Seek(usize),
}

impl Tab {
    /// The tabs in their order. Only a launched command has output. It stays last, so that the
    /// others keep their digits.
    pub fn all(with_output: bool) -> &'static [Self] {
        let all = &[
            Self::Table(By::Process),
            Self::Table(By::Thread),
            Self::Table(By::Cpu),
            Self::Table(By::Cgroup),
            Self::Events,
            Self::Output,
        ];
        match all {
            [others @ .., Self::Output] if !with_output => others,
            _ => all,
        }
    }

    /// The tab under which rows of this kind are shown.
    pub fn of(by: By) -> Self {
        Self::Table(match by {
            By::Process | By::Name | By::Label | By::Function => By::Process,
            By::Thread => By::Thread,
            By::Cpu | By::Core | By::Socket | By::Node => By::Cpu,
            By::Cgroup => By::Cgroup,
        })
    }

    pub fn title(self) -> String {
        match self {
            Self::Table(by) => {
                let (initial, rest) = by.kind().plural.split_at(1);
                initial.to_uppercase() + rest
            }
            Self::Events => "Events".to_owned(),
            Self::Output => "Output".to_owned(),
        }
    }

    pub fn is_table(self) -> bool {
        matches!(self, Self::Table(_))
    }
}
