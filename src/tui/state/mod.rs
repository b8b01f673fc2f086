//! The state that all pages share. It does no I/O and reads no clock.

mod columns;
mod comparing;
mod cursor;
mod effect;
mod explaining;
mod incident;
mod line;
mod query;
mod rows;
mod run;
mod screen;
mod series;
mod stacks;
mod tab;
mod table;
mod timeline;

pub(super) use self::{
    comparing::{MarkedTick, RowLevels},
    cursor::{Cursor, wrapping_step},
    explaining::RecentExplanation,
    line::{InputLine, Typed},
    query::{
        CatalogueLine, CheckedQuantity, Completions, FormulaCheck, LookupAnswer, LookupQuery,
        Redefined,
    },
    rows::RowList,
    screen::{FooterMessage, Notice},
    series::RowSeries,
    stacks::RecentStacks,
    tab::{Click, Tab},
    timeline::{Timeline, TimelineRevision},
};
pub(crate) use self::{
    effect::Effect,
    incident::{RangeProgress, RangeSums, SurveyQuestion},
    run::{Playback, ScreenSubject},
    screen::{ScreenSetup, ScreenState},
    timeline::Retained,
};
