//! An archiver's own restore command, as a source.

mod command;
mod probe;
mod runner;

pub(crate) use command::RestoreCommand;
pub(super) use probe::probe;
pub(crate) use probe::{Clues, Restore};
