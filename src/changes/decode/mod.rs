//! The parallel stage: from WAL records to encoded rows.

pub(super) mod batch;
pub(super) mod chooser;
mod rows;
pub(super) mod tables;
pub(super) mod toast;
pub(super) mod trace;
pub(super) mod truncate;
pub(super) mod tuple;
pub(super) mod worker;
