//! The steps that carry out a rewind, with real values in them, ready to paste.
//!
//! Each route has a file, and `planner` has the steps that they share. Pangolin is a PostgreSQL
//! fork whose extension `psql_logical_slot_rewind` creates a slot at a past LSN with no restart;
//! under its rules, that takes the place of writing a slot. `recovery` is the last resort: the
//! `walscan changes` commands that get the rows back with no slot at all.

mod consumer;
mod copy;
mod facts;
mod guard;
mod model;
mod pangolin;
mod planner;
mod recovery;
mod replay;
mod routes;
mod shape;
mod steps;
mod subscriber_ddl;
#[cfg(test)]
mod tests;
mod write;

pub(super) use facts::Facts;
pub(crate) use model::Plan;
pub(crate) use recovery::RecoveryCommands;
pub(super) use recovery::RecoveryRanges;
pub(super) use routes::plan;
pub(super) use subscriber_ddl::subscriber_ddl;
