//! The `walscan changes` commands that recover the rows which no rewind delivers.
//!
//! One command is not always enough. `changes` stops at a gap, refuses WAL below `wal_level =
//! logical`, writes a script for one database, and reads a publication as of each change.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

use crate::catalog::Selection;
use crate::pg::quote::{self, terminal};
use crate::pg::{Lsn, Oid, WalLevel};
use crate::rewind::command::ShellCommand;
use crate::rewind::evidence::Evidence;
use crate::rewind::finding::{Code, Finding};
use crate::rewind::request::Request;
use crate::rewind::tables::ReportedTable;
use crate::wal;

/// The JSON report has the rest.
const MOST_COMMANDS_SHOWN: usize = 4;

/// The JSON report's `recovery`.
#[derive(Debug, Serialize)]
#[serde(transparent)]
pub(crate) struct RecoveryCommands(Vec<RecoveryCommand>);

#[derive(Debug, Serialize)]
struct RecoveryCommand {
    command: String,
    /// What its output lacks.
    warnings: Vec<String>,
}

/// The parts of the WAL from the target on that can be decoded.
pub(crate) struct RecoveryRanges(Vec<CommitRange>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct CommitRange {
    start: Lsn,
    /// `None` for the end of the WAL.
    end: Option<Lsn>,
    /// Whether every transaction that commits in it began in WAL that can be read.
    is_whole: bool,
    /// Whether the user's own `--table` and `--publication` find its rows.
    fits_the_choice: bool,
}

/// WAL that cannot be decoded.
struct Hole {
    start: Lsn,
    end: Option<Lsn>,
    /// No transaction spans the restart that raised `wal_level`.
    ends_at_a_restart: bool,
}

impl RecoveryRanges {
    pub(in crate::rewind) fn of(evidence: &Evidence<'_>, findings: &[Finding]) -> Self {
        let choice = evidence.request.choice;
        let lacks_publication = findings.iter().any(|it| it.code == Code::PublicationMissing);
        let mut ranges = Vec::new();
        let mut add = |start: Lsn, end: Option<Lsn>, whole_from: Option<Lsn>| {
            // A table that was dropped before `start` cannot be named there.
            let fits_the_choice = !lacks_publication
                && Selection::resolve(choice, &evidence.history, start).is_ok()
                && (choice.tables.is_empty() || evidence.history.breaks().is_empty());
            let range = CommitRange { start, end, is_whole: false, fits_the_choice };
            ranges.extend(range.split_at(whole_from));
        };
        let mut start = Some(evidence.target);
        let mut whole_from = match &evidence.dead_end {
            Some(dead_end) => evidence.transactions_whole_from(dead_end.reached),
            None => start,
        };
        for hole in holes(evidence) {
            let Some(from) = start else { break };
            if hole.end.is_some_and(|end| end <= from) {
                continue;
            }
            if from < hole.start {
                add(from, Some(hole.start), whole_from);
            }
            start = hole.end;
            whole_from = match hole.end {
                Some(end) if !hole.ends_at_a_restart => evidence.transactions_whole_from(end),
                end => end,
            };
        }
        start.inspect(|&start| add(start, None, whole_from));
        Self(ranges)
    }

    /// The commands for the commits before `end`.
    pub(in crate::rewind) fn commands(
        &self,
        request: &Request<'_>,
        tables: &[ReportedTable],
        end: Option<Lsn>,
    ) -> RecoveryCommands {
        let mut scripts = Vec::new();
        for range in self.0.iter().filter_map(|range| range.before(end)) {
            let has_rows =
                |table: &&ReportedTable| table.chosen != Some(false) && range.overlaps(table);
            let tables: Vec<_> = tables.iter().filter(has_rows).collect();
            for database in tables.iter().map(|it| it.database_oid).collect::<BTreeSet<_>>() {
                let own = tables.iter().copied().filter(|table| table.database_oid == database);
                scripts.push(range.script(request, database, &own.collect::<Vec<_>>()));
            }
        }
        RecoveryCommands(scripts)
    }
}

/// In order.
fn holes(evidence: &Evidence<'_>) -> Vec<Hole> {
    let first = wal::extent(evidence.request.wal).start;
    let mut holes = vec![Hole { start: Lsn::MIN, end: Some(first), ends_at_a_restart: false }];
    holes.extend(evidence.history.breaks().iter().map(|broken| Hole {
        start: broken.start,
        end: broken.resume,
        ends_at_a_restart: false,
    }));
    let periods = &evidence.summary.level_periods;
    for (index, period) in periods.iter().enumerate() {
        if period.level.is_some_and(|level| level < WalLevel::Logical) {
            let end = periods.get(index + 1).and_then(|next| next.start);
            holes.push(Hole { start: period.start.unwrap_or(first), end, ends_at_a_restart: true });
        }
    }
    holes.sort_by_key(|hole| hole.start);
    holes
}

impl CommitRange {
    /// The part whose transactions may lack their beginnings, and the part whose do not.
    fn split_at(self, whole_from: Option<Lsn>) -> Vec<Self> {
        let whole = whole_from.filter(|&lsn| self.end.is_none_or(|end| lsn < end));
        let whole = whole.map(|lsn| Self { start: lsn.max(self.start), is_whole: true, ..self });
        self.before(whole_from).into_iter().chain(whole).collect()
    }

    fn before(self, limit: Option<Lsn>) -> Option<Self> {
        let end = self.end.into_iter().chain(limit).min();
        end.is_none_or(|end| self.start < end).then_some(Self { end, ..self })
    }

    fn overlaps(&self, table: &ReportedTable) -> bool {
        table.changes.is_some_and(|changes| {
            self.start < changes.last_commit_end && self.end.is_none_or(|end| changes.first < end)
        })
    }

    /// `tables` are those of the database that may have rows in the range.
    fn script(
        &self,
        request: &Request<'_>,
        database: Oid,
        tables: &[&ReportedTable],
    ) -> RecoveryCommand {
        let mut warnings = Vec::new();
        if !self.is_whole {
            warnings.push(
                "these transactions may have begun in WAL that is missing, so --strict would give \
                 none of them; check each before you apply it"
                    .to_owned(),
            );
        }
        if let Some(table) = tables.iter().find(|table| table.undecodable.is_some()) {
            warnings.push(format!(
                "--strict would end the script at the first row of {table} that cannot be decoded; \
                 without it, such rows become comments and the exit status is 3"
            ));
        }
        let command = ShellCommand::walscan("changes").option("--start", self.start);
        let mut command = command.options("--end", self.end);
        if warnings.is_empty() {
            command = command.word("--strict");
        }

        let choice = request.choice;
        let listed: Option<Vec<_>> = tables.iter().map(|table| table.argument()).collect();
        match listed.filter(|_| !self.fits_the_choice && !choice.has_all_tables()) {
            Some(listed) => {
                command = command.options("--table", listed);
                warnings.extend((!choice.publications.is_empty()).then(|| {
                    "it names the publication's tables, so no row filter or column list applies"
                        .to_owned()
                }));
            }
            None => {
                let publications =
                    choice.publications.iter().map(|name| quote::printable_identifier(name));
                command = command
                    .options("--table", &choice.tables)
                    .options("--publication", publications);
            }
        }
        let name = tables.iter().find_map(|table| table.database.as_deref());
        RecoveryCommand {
            command: command.database(database, name).reading(request.inputs).to_string(),
            warnings,
        }
    }
}

impl RecoveryCommands {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(in crate::rewind) fn none() -> Self {
        Self(Vec::new())
    }
}

/// Prints each command and its warnings, each line ended and safe for a terminal.
impl fmt::Display for RecoveryCommands {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for RecoveryCommand { command, warnings } in self.0.iter().take(MOST_COMMANDS_SHOWN) {
            writeln!(f, "        {}", terminal(command))?;
            warnings
                .iter()
                .try_for_each(|warning| writeln!(f, "    warning: {}", terminal(warning)))?;
        }
        match self.0.len().saturating_sub(MOST_COMMANDS_SHOWN) {
            0 => Ok(()),
            more => writeln!(f, "    and {more} more; --format json lists them all"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_is_whole_only_from_where_that_is_proved() {
        let range = CommitRange {
            start: Lsn(10),
            end: Some(Lsn(20)),
            is_whole: false,
            fits_the_choice: true,
        };
        let parts = |whole_from: Option<u64>| -> Vec<_> {
            let parts = range.split_at(whole_from.map(Lsn)).into_iter();
            parts.map(|part| (part.start.0, part.end.unwrap().0, part.is_whole)).collect()
        };
        assert_eq!(parts(Some(5)), [(10, 20, true)]);
        assert_eq!(parts(Some(10)), [(10, 20, true)]);
        assert_eq!(parts(Some(15)), [(10, 15, false), (15, 20, true)]);
        assert_eq!(parts(Some(20)), [(10, 20, false)]);
        assert_eq!(parts(None), [(10, 20, false)]);
    }
}
