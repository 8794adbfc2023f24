//! A verdict for each route.
//!
//! The rules judge the hardest route, a written slot. The other two keep those of its findings that
//! hold for them as well, and add their own. No more WAL is read for them.

mod copy;
mod replay;
mod verdicts;

pub(super) use copy::source_slot;
pub(crate) use verdicts::{RouteVerdict, Routes};
