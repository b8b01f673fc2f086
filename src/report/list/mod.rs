//! What `pmtop list` and `pmtop check` print about events and metrics.

mod csv;
mod item;
mod table;

pub(crate) use self::{
    csv::write_csv,
    item::ListItem,
    table::{ListStyle, write_paragraph, write_rows, write_table},
};
