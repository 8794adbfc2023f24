//! Redo of user tables' pages, which may be far more than fit in memory.
//!
//! ```text
//! workers         turn each record into steps, each about one page, and sort them by shard
//! ordered stage   passes each shard its steps, in LSN order
//! shards          a thread each: apply the steps to their own pages, and spill those not in use
//! ```
//!
//! No step needs two pages, since an update logs only the changed bytes only if both versions share
//! a page. Locks, hint bits and freezing are not redone: they change no row's contents or fate.

mod backlog;
mod page;
mod scan;
mod shard;
mod step;
mod store;
mod wanted;

pub(crate) use scan::{RedoScan, shard_count};
pub(crate) use shard::{FinalPage, OldVersion, Shard};
pub(crate) use step::RedoStep;
pub(crate) use wanted::{PageId, WantedPages};
