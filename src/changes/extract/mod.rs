//! `walscan extract`: point-in-time recovery of one table.
//!
//! | Part | Job |
//! |---|---|
//! | [`point`] | From a time or a transaction to the LSN before which to stop |
//! | [`tables`] | The table of that moment, and the partitions and children that store its rows |
//! | [`origins`] | Where each one's pages start from: a base, or the record that made its file |
//! | [`outcomes`] | Which transactions had committed, gathered while the pages are redone |
//! | [`pages`] | Reads the finished pages in parallel, and keeps their order |
//! | [`format`] | Rows as text |
//!
//! A base from before the point is rolled forward, as in a real recovery. A later one, such as a
//! running server's directory, will do too: what has changed since is in the WAL's page images.

mod bytes;
mod error;
mod format;
mod origins;
mod outcomes;
mod pages;
mod point;
mod rows;
mod run;
mod tables;

pub(crate) use format::{OutputShape, TableFormat};
pub(crate) use point::Point;
pub(crate) use run::Extract;
