//! What `walscan slot create` prints: the verdict, and what was or would be written.

use std::io::{self, Write};

use serde::Serialize;

use crate::cli::args::ReportFormat;
use crate::cli::find_restart::text::write_verdict;
use crate::cli::output::Output;
use crate::cli::status::Error;
use crate::cli::text;
use crate::cluster::SlotName;
use crate::pg::quote::terminal;
use crate::rewind::restore::Addition;
use crate::rewind::{Report, Verdict};

/// It serializes as the report of `find-restart`, with more keys.
#[derive(Serialize)]
pub(super) struct Receipt<'a> {
    #[serde(flatten)]
    report: &'a Report,
    slot: &'a str,
    pub(super) outcome: WriteOutcome,
    pub(super) writes: Vec<Addition>,
    pub(super) restored_segments: usize,
    pub(super) warnings: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum WriteOutcome {
    Refused,
    DryRun,
    Written,
}

impl<'a> Receipt<'a> {
    pub(super) fn refusal(slot: &'a SlotName, report: &'a Report) -> Self {
        Self {
            report,
            slot: slot.as_str(),
            outcome: WriteOutcome::Refused,
            writes: Vec::new(),
            restored_segments: 0,
            warnings: Vec::new(),
        }
    }

    pub(super) fn print(&self, output: Output<'_>, format: ReportFormat) -> Result<(), Error> {
        output.write_report(|out| match format {
            ReportFormat::Json => out.json_document(self),
            ReportFormat::Text => {
                write_verdict(out, self.report)?;
                match self.outcome {
                    WriteOutcome::Refused => self.write_other_route(out),
                    WriteOutcome::DryRun => self.write_files(out),
                    WriteOutcome::Written => self.write_summary(out),
                }
            }
        })
    }

    fn write_other_route(&self, out: &mut Output<'_>) -> io::Result<()> {
        let best = self.report.routes.best();
        match &best.plan {
            Some(plan) if best.verdict == Verdict::Safe => write!(out, "\n{plan}"),
            _ => Ok(()),
        }
    }

    fn write_files(&self, out: &mut Output<'_>) -> io::Result<()> {
        writeln!(out, "\n  Dry run. While holding postmaster.pid, walscan would write:")?;
        for Addition { path, source } in &self.writes {
            let source = source.as_ref().map(|file| format!(" from {file}")).unwrap_or_default();
            writeln!(out, "    {}{source}", terminal(&path.to_string_lossy()))?;
        }
        Ok(())
    }

    fn write_summary(&self, out: &mut Output<'_>) -> io::Result<()> {
        write!(out, "\n  Wrote slot {} at {}", self.slot, self.report.target_lsn)?;
        if self.restored_segments > 0 {
            let segments = text::count_of(self.restored_segments as u64, "segment");
            write!(out, ", and restored {segments} to pg_wal")?;
        }
        writeln!(out, ". The server can be started.")
    }
}
