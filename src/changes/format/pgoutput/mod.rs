//! The messages of PostgreSQL's `pgoutput` plugin, as `pgoutput.c` and `proto.c` make them.
//!
//! Transactions are always sent whole, which every protocol version allows, and the messages of a
//! whole transaction are the same in versions 1 to 4.
//!
//! Whether a change must be preceded by Relation and Type messages depends on what was sent before
//! it, which a worker cannot know. So a worker puts a [`SchemaId`](relation::SchemaId) before each
//! change, and the sink sends the messages that it stands for when they are due.

pub(crate) mod encoder;
mod relation;
pub(crate) mod sink;
mod wire;
