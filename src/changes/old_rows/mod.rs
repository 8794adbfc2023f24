//! The row versions that a record does not hold.
//!
//! At `wal_level = replica` a delete logs only a row's place, and an update may log only the bytes
//! that changed. At `logical` both log only the replica identity. So the first worker to meet such
//! a record has all the old versions in the range found, while the others wait:
//!
//! | Pass | Finds |
//! |---|---|
//! | 1 | The pages that those records touch |
//! | 2 | By redo of these pages, each old version, which goes into a [`log`] |
//! | 3 | If any has TOAST pointers, the values that are wanted |
//! | 4 | Their chunks. A value is deleted after its row, if at all |
//!
//! The workers then [`complete`] each change into what `logical` would have logged, under the table's
//! replica identity or under `FULL`. Nothing after that knows the difference.

pub(super) mod complete;
pub(super) mod detail;
pub(super) mod finder;
mod log;
pub(super) mod reform;
