//! A plan, as the JSON report and the text show it.

use std::fmt;

use serde::Serialize;

use super::steps::PlanSteps;
use super::subscriber_ddl::DdlStatement;
use crate::pg::quote::terminal;
use crate::rewind::finding::Verdict;

/// The JSON report has the rest.
const MOST_STATEMENTS_SHOWN: usize = 20;

/// One way to get the consumer back to the target.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Plan {
    #[serde(rename = "route")]
    pub(super) kind: PlanKind,
    pub(crate) verdict: Verdict,
    pub(super) summary: String,
    pub(super) slot: String,
    pub(super) plugin: String,
    /// The slot that is copied.
    pub(super) source_slot: Option<String>,
    pub(super) steps: PlanSteps,
    pub(super) consumers: Consumers,
    pub(super) subscriber_ddl: Vec<DdlStatement>,
    /// The required segments that `pg_wal` lacks.
    pub(super) segments_to_restore: Vec<String>,
    pub(super) warnings: Vec<String>,
    /// What to do if the slot to be copied turns out to have passed the target.
    pub(crate) fallback: Option<Box<Plan>>,
}

/// A route, or Pangolin's way of taking `write-slot`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum PlanKind {
    CopySlot,
    Replay,
    WriteSlot,
    Pangolin,
}

/// The plan's step "resume the consumer", spelt out. These run on the consumer's side.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(super) struct Consumers {
    pub(super) subscription: PlanSteps,
    pub(super) debezium: PlanSteps,
}

impl Plan {
    /// Prints what a subscription and Debezium each need.
    pub(crate) fn consumer_steps(&self) -> impl fmt::Display {
        fmt::from_fn(|f| {
            write!(f, "  For a subscription, on the subscriber:\n{}", self.consumers.subscription)?;
            if !self.subscriber_ddl.is_empty() {
                writeln!(f, "  The DDL on the way:")?;
            }
            for DdlStatement { lsn, sql, reuses_a_name } in
                self.subscriber_ddl.iter().take(MOST_STATEMENTS_SHOWN)
            {
                let mark = if *reuses_a_name { ", reuses a name" } else { "" };
                writeln!(f, "       {} -- {lsn}{mark}", terminal(sql))?;
            }
            if let more @ 1.. = self.subscriber_ddl.len().saturating_sub(MOST_STATEMENTS_SHOWN) {
                writeln!(f, "       -- and {more} more; --format json lists them all")?;
            }
            write!(f, "\n  For Debezium:\n{}", self.consumers.debezium)
        })
    }
}

/// Prints the summary, the numbered steps and the warnings, each line ended and safe for a terminal.
impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "  Plan: {}\n{}", terminal(&self.summary), self.steps)?;
        for warning in &self.warnings {
            writeln!(f, "  Warning: {}", terminal(warning))?;
        }
        match &self.fallback {
            Some(fallback) => write!(f, "\n  If the copy returns no row:\n{fallback}"),
            None => Ok(()),
        }
    }
}
