//! The ordered stage: keeps each transaction's encoded changes until it ends.

pub(super) mod buffer;
mod distributed;
mod handover;
pub(super) mod stack;
pub(super) mod store;
mod traced;
mod whole;
