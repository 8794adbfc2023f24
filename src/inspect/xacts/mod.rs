//! Listing transactions, each as it ends.

mod activity;
mod choice;
mod ending;
mod ledger;
mod query;
mod savepoints;
mod summary;

pub(crate) use activity::{Collector, RowCounts, XactKey};
pub(crate) use ending::XactState;
pub(crate) use ledger::{Ledger, ListedXact};
pub(crate) use query::{BATCH_LEN, XactOrder, XactQuery};
pub(crate) use summary::{TableRows, XactSummary};
