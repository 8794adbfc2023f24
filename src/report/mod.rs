//! The post-mortem: one HTML page about a range of WAL.
//!
//! ```text
//! activity   one scan, after that for the catalog: the rate by table, and the transactions that stand out
//! events     what is marked on the timeline; `remedy` gives the command that takes a loss back
//! incident   all of that together, with the slots and the timelines
//! summary    the opening sentences
//! page       the HTML, with `chart`'s data for `page.js`
//! ```
//!
//! Memory and the page's size do not grow with the WAL: intervals widen, and lists keep their most
//! telling entries and count the rest.

mod activity;
mod chart;
mod clock;
mod events;
mod incident;
mod page;
mod rate;
mod remedy;
mod summary;
mod tables;
mod transactions;

pub(crate) use incident::Investigation;
pub(crate) use page::render;
pub(crate) use remedy::{Remedies, Remedy};
