//! Follows a name through definitions down to events, and makes a `Quantity` of it.
//!
//! `builder` is the recursive walk. `vendor` and `core_types` are its two special cases.

mod builder;
mod core_types;
mod vendor;

pub(super) use self::builder::QuantityBuilder;
