//! How far back could one go right now, and what would defeat a recovery?
//!
//! ```text
//! horizon   the first commit that the thresholds ask for; without any, the start of the WAL
//! images    one scan from the checkpoint before it: since when do page images hold the old rows?
//! search    judges the horizon, and moves each way's target past its objections until it is safe
//! age       from that target back to the last commit that it leaves out
//! hazards   the archiver, the slots and the settings, from the data directory
//! ```
//!
//! The verdicts are those of [`crate::rewind`], so `check` never promises what `find-restart` refuses.

mod age;
mod databases;
mod hazards;
mod images;
mod limit;
mod outcome;
mod run;
mod search;

pub(crate) use limit::Way;
pub(crate) use outcome::{CheckReport, Health, Thresholds, WayBack};
pub(crate) use run::Check;
