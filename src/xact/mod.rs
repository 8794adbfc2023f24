//! Transactions: who wrote what, how it ended, and how far back the open ones began.

mod checkpoint;
mod clock;
mod landmarks;
mod tracker;
mod xid_map;

pub(crate) use checkpoint::{contradicts, redo_before};
pub(crate) use clock::{FirstCommit, first_commit_since};
pub(crate) use landmarks::{Backward, Blocked, Landmark, Lookback, Running, Sought, lookback};
pub(crate) use tracker::{Merge, Open, Prepared, Tracker};
