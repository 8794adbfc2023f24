//! What the data directory's files show of the server as it is now.

use super::summary::WalSummary;
use crate::catalog::{History, IndexEntries, Version};
use crate::cluster::{self, DataDirectory, Protection, Slot, SlotProtection};
use crate::pg::Lsn;
use crate::xact::Running;

/// A data directory that is as new as the WAL. A backup or an older copy says nothing of the present.
pub(crate) struct Server<'a> {
    pub(crate) directory: &'a DataDirectory,
    /// Whether it was shut down cleanly, at the last record of the WAL.
    pub(crate) is_stopped: bool,
    /// Those that can be read.
    pub(crate) slots: Vec<Slot>,
    pub(crate) protection: SlotProtection,
    /// For the superseded catalog rows that are still on their pages, where it makes a difference.
    pub(crate) index_entries: IndexEntries,
}

impl<'a> Server<'a> {
    pub(super) fn read(
        directory: &'a DataDirectory,
        history: &History,
        summary: &WalSummary,
        window_start: Lsn,
    ) -> Result<Option<Self>, cluster::Error> {
        let checkpoint = Some(directory.control().checkpoint);
        let is_current = directory.is_running() || summary.last_checkpoint <= checkpoint;
        if !is_current || directory.is_base_backup() {
            return Ok(None);
        }
        let is_stopped = directory.is_cleanly_stopped() && history.end().last_record == checkpoint;
        let protection = directory.slot_protection(summary.last_stop(history));
        // A running server may mark an entry dead at any time, unless a slot holds the row. One that
        // a slot has always held needs no check, and any other is older than the last shutdown, so
        // its entries are on disk.
        let needs_check = |version: &&Version| {
            let Some(deleted) = version.deleted().filter(|_| version.pruned().is_none()) else {
                return false;
            };
            let commit = version.superseded();
            commit >= Some(window_start)
                && (is_stopped || protection.of(deleted.xid, commit) == Protection::FromNowOn)
        };
        let index_entries =
            IndexEntries::read(directory, history, history.touched().filter(needs_check))?;
        let slots = directory.each_slot().unwrap_or_default().into_iter().flatten().collect();
        Ok(Some(Self { directory, is_stopped, slots, protection, index_entries }))
    }
}

/// How many of these records, from the first on, have an oldest transaction that `pg_xact` has lost.
pub(super) fn count_cut_from_commit_log(directory: &DataDirectory, records: &[Running]) -> usize {
    let mut log = directory.commit_log();
    records.iter().take_while(|record| !matches!(log.status(record.oldest), Ok(Some(_)))).count()
}
