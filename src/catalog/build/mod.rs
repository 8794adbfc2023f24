//! Building the history, in one scan of the WAL over the rows of a base.
//!
//! ```text
//! base      a data directory's pages or a catalog file's rows wait for their LSN
//! extract   workers pick out the records that concern catalogs
//! builder   in LSN order: pages go to the store, and edits to their transactions
//! settle    outcomes decide when each version is visible (HeapTupleSatisfiesHistoricMVCC)
//! classify  each transaction's row differences become operations
//! ```

mod base;
mod builder;
mod classify;
mod copies;
mod extract;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod periods;
mod scan;
mod settle;
mod store;
mod temporary;
#[cfg(test)]
mod tests;

pub(crate) use base::Base;
pub(crate) use builder::Builder;
pub(crate) use periods::Period;
pub(crate) use scan::{CoReducer, Reach, Sources};
