//! The steps that carry out a rewind, with real values in them, ready to paste.
//!
//! There are three routes. Copying a slot that is still at or before the target needs no restart
//! and is always right, so it comes first. Otherwise stock PostgreSQL needs `walscan slot create`
//! on the stopped server, and Pangolin has SQL functions for the job.

mod copy;
mod pangolin;
mod site;
mod step;
#[cfg(test)]
mod tests;
mod write;

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use self::site::Site;
use self::step::Step;
use super::{Rules, Verdict};
use crate::cluster::{DataDirectory, SlotName};
use crate::pg::{Lsn, Oid, quote};

/// What was asked, and what judging it found.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Request<'a> {
    pub(crate) target: Lsn,
    /// `None` if no restart point was found.
    pub(crate) restart_lsn: Option<Lsn>,
    pub(crate) end_lsn: Lsn,
    /// On writing a new slot. Stopping the server often settles an unknown, so that gets steps too.
    pub(crate) verdict: Verdict,
    pub(crate) rules: Rules,
    /// `None` unless the verdict is about exactly one database.
    pub(crate) database: Option<Oid>,
    pub(crate) database_name: Option<&'a str>,
    /// The chosen tables, each as `--table` takes it. Empty if all are.
    pub(crate) tables: &'a [String],
    /// The chosen publications, each as `--publication` takes it.
    pub(crate) publications: &'a [String],
    /// The files that `pg_wal` must hold, from the restart point to the end.
    pub(crate) required_segments: &'a [String],
    /// Where the user said the WAL is.
    pub(crate) paths: &'a [PathBuf],
    pub(crate) directory: Option<&'a DataDirectory>,
    /// The new slot's name and plugin, where the user has said.
    pub(crate) slot: Option<&'a SlotName>,
    pub(crate) plugin: Option<&'a str>,
}

/// One way to get a slot at the target.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Plan {
    pub(crate) route: Route,
    pub(crate) summary: String,
    pub(crate) slot: String,
    pub(crate) plugin: String,
    /// The slot that is copied.
    pub(crate) source_slot: Option<String>,
    pub(crate) steps: Vec<Step>,
    /// The required segments that `pg_wal` lacks.
    pub(crate) segments_to_restore: Vec<String>,
    pub(crate) warnings: Vec<String>,
    /// What to do if the slot to be copied turns out to have passed the target.
    pub(crate) fallback: Option<Box<Plan>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Route {
    CopySlot,
    WriteSlot,
    Pangolin,
}

/// The best route to the target, or `None` if there is none.
pub(crate) fn plan(request: &Request<'_>) -> Option<Plan> {
    let site = Site::survey(request);
    let new_slot =
        request.restart_lsn.filter(|_| request.verdict != Verdict::Unsafe).map(|restart| {
            match request.rules {
                Rules::Stock => write::plan(&site, restart),
                Rules::Pangolin => pangolin::plan(&site, restart),
            }
        });
    match site.donor() {
        Some(donor) => Some(copy::plan(&site, donor, new_slot)),
        None => new_slot,
    }
}

/// Prints the summary, the numbered steps and the warnings, each line ended and safe for a terminal.
impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "  Plan: {}", quote::terminal(&self.summary))?;
        for step in &self.steps {
            write!(f, "{step}")?;
        }
        for warning in &self.warnings {
            writeln!(f, "  Warning: {}", quote::terminal(warning))?;
        }
        match &self.fallback {
            Some(fallback) => write!(f, "\n  If the copy returns no row:\n{fallback}"),
            None => Ok(()),
        }
    }
}
