//! What a logical slot's plugin would have sent to a replication consumer, made from the WAL.
//!
//! [`Stream::prove`] first shows that all of it can be given exactly, since a consumer cannot be
//! told afterwards that a row was wrong or missing. [`Stream::send`] then delivers it.

mod plugin;
mod proof;
mod proven;
#[cfg(test)]
mod tests;

pub(crate) use plugin::Plugin;
pub(crate) use proven::{Stream, StreamRequest};

pub(crate) use super::format::plugin::Consumer;
pub(crate) use super::model::charset::encoding_named;
