//! Judging a rewind, and planning it.

mod activity;
mod evidence;
mod finding;
mod judge;
pub(crate) mod new_slot;
pub(crate) mod plan;
mod report;
mod restart;
pub(crate) mod restore;
mod rules;
mod snapshot_builder;
mod target;

pub use finding::{Finding, Severity, Verdict};
pub(crate) use judge::{Error, Request, judge};
pub use report::Report;
pub(crate) use report::Table;
pub use rules::Rules;
pub(crate) use target::Target;
