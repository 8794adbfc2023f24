//! Transactions: who wrote what, how it ended, and how far back the open ones began.

mod landmarks;
mod tracker;
mod xid_map;

pub(crate) use landmarks::{Backward, Blocked, Landmark, Lookback, Running, lookback};
pub(crate) use tracker::{Merge, Open, Prepared, Tracker};
