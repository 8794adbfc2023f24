//! All that a report says, gathered from the WAL and the data directory.

use std::ops::Range;

use super::activity::Activity;
use super::events::{EventKind, EventList, EventMaker, ReportEvent};
use super::remedy::Remedies;
use super::tables::WalOwner;
use crate::catalog::Base;
use crate::cluster::{DataDirectory, Slot};
use crate::inspect::Names;
use crate::inspect::ddl::DdlList;
use crate::pg::{FileNode, Lsn, quote};
use crate::rewind::GivenInputs;
use crate::source::{Archive, Wal};
use crate::wal::{self, ScanOptions};

/// Of each sort.
const MOST_EVENTS: usize = 400;

/// Longer paths than this are written once, and not in every command.
const LONGEST_REPEATED_PATHS: usize = 400;

pub(crate) struct Investigation<'a> {
    pub(crate) archive: &'a Archive,
    pub(crate) wal: &'a Wal,
    pub(crate) ddl: &'a DdlList,
    pub(crate) base: Base<'a>,
    pub(crate) directory: Option<&'a DataDirectory>,
    pub(crate) range: Range<Lsn>,
    /// This many rows deleted or updated make a mass change.
    pub(crate) min_rows: u64,
    pub(crate) inputs: GivenInputs<'a>,
    pub(crate) options: &'a ScanOptions,
}

pub(crate) struct Incident<'a> {
    pub(super) archive: &'a Archive,
    pub(super) wal: &'a Wal,
    pub(super) names: &'a Names,
    /// The part of the range that the WAL holds.
    pub(super) covered: Range<Lsn>,
    pub(super) activity: Activity,
    pub(super) losses: EventList,
    pub(super) mass_changes: EventList,
    pub(super) ddl: EventList,
    in_doubt: u64,
    pub(super) gaps: EventList,
    pub(super) promotions: EventList,
    pub(super) slots: Vec<Slot>,
    /// The shell line that sets `"$@"`, if the commands use that.
    pub(super) arguments: Option<String>,
}

impl<'a> Investigation<'a> {
    pub(crate) fn run(self) -> Result<Incident<'a>, wal::Error> {
        let Self { archive, wal, ddl, base, range, inputs, .. } = self;
        let names = &ddl.names;
        let read = (ddl.read_from, range.clone());
        let mut activity = Activity::read(wal, read, names, self.min_rows, self.options)?;
        let entries = ddl.entries();
        // A table that was only dropped wrote no WAL of its own, but one can still filter by it.
        for entry in &entries {
            if let Some(oid) = entry.relation_oid {
                activity.tables.id(WalOwner::Table { database: entry.database_oid, oid });
            }
        }
        let paths: Vec<_> = inputs.paths.iter().map(|path| quote::shell_path(path)).collect();
        let arguments = Some(format!("set -- {}", paths.join(" ")));
        let arguments = arguments.filter(|line| line.len() > LONGEST_REPEATED_PATHS);
        let has_paths_in_arguments = arguments.is_some();
        let remedies = Remedies { history: &names.history, base, inputs, has_paths_in_arguments };
        let maker = EventMaker { names, activity: &activity, remedies };
        let [losses, other_ddl] = maker.of_ddl(&entries, MOST_EVENTS);
        let covered = ddl.covered();
        let forks = wal.forks().iter().filter(|fork| covered.contains(&fork.lsn));
        // A damaged slot is for `slot list` to report, and a backup has none.
        let slots = self.directory.and_then(|directory| directory.each_slot().ok());
        Ok(Incident {
            archive,
            wal,
            names,
            losses,
            mass_changes: maker.of_mass_changes(),
            ddl: other_ddl,
            in_doubt: entries.iter().filter(|entry| !entry.certain).count() as u64,
            gaps: first_of(ddl.breaks().map(|broken| ReportEvent::of_break(broken, &activity))),
            promotions: first_of(forks.rev().map(|fork| ReportEvent::of_fork(fork, &activity))),
            slots: slots.into_iter().flatten().flatten().collect(),
            covered,
            arguments,
            activity,
        })
    }
}

fn first_of(mut events: impl Iterator<Item = ReportEvent>) -> EventList {
    let kept: Vec<_> = events.by_ref().take(MOST_EVENTS).collect();
    EventList { total: (kept.len() + events.count()) as u64, kept }
}

impl Incident<'_> {
    /// A file that was left out, though it may belong to a chosen table.
    pub(crate) fn doubtful(&self) -> Option<FileNode> {
        self.activity.cache.doubtful
    }

    /// How many statements are not known in full.
    pub(crate) fn operations_in_doubt(&self) -> u64 {
        self.in_doubt
    }

    /// Where each slot's consumer stands, if that is in the range.
    pub(super) fn slot_positions(&self) -> impl Iterator<Item = ReportEvent> {
        self.slots.iter().filter_map(|slot| {
            let lsn = slot.confirmed_flush.or(slot.restart_lsn)?;
            let (text, time) =
                (format!("{} stands at {lsn}", slot.name), self.activity.clock.before(lsn));
            let is_in_range = (self.covered.start..=self.covered.end).contains(&lsn);
            is_in_range.then(|| ReportEvent::new(EventKind::Slot, "Slot", &text, lsn, time))
        })
    }
}
