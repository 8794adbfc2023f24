//! Listing transactions, each as it ends.

mod activity;
mod ending;
mod ledger;
mod query;
mod savepoints;
mod summary;

pub(crate) use activity::{RowCounts, XactKey};
pub(crate) use query::{XactOrder, XactQuery};
pub(crate) use summary::{TableRows, XactSummary};
