//! Listing transactions, each as it ends.
//!
//! A worker cannot know whether a transaction began in an earlier batch. Nearly all did not, so it
//! drafts and prints each from what it has seen, and the ordered stage revises only the others.

mod choice;
mod collector;
mod ending;
mod ledger;
mod lines;
mod listed;
mod query;
mod savepoints;
mod summary;

pub(crate) use collector::{XactBatch, XactCollector, XactKey};
pub(crate) use ending::XactState;
pub(crate) use ledger::{EndedXact, Ledger};
pub(crate) use listed::{ListedXact, RowCounts};
pub(crate) use query::{BATCH_LEN, XactOrder, XactQuery};
pub(crate) use summary::{TableRows, XactSummary};
