//! Judging a rewind, and planning it.

pub(crate) mod plan;
pub(crate) mod restore;
