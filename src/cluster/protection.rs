//! Which old catalog rows the replication slots can be trusted to have kept.
//!
//! A slot keeps only the rows that still existed when it was made. The server gives a new slot a
//! `catalog_xmin` that is still safe, but `walscan slot create` writes an older one, and a copy
//! inherits it. Nothing in a slot's file tells these apart.
//!
//! The WAL does. A slot can be written only while the server is cleanly stopped, and that leaves a
//! shutdown checkpoint. If none follows the commit that superseded a row, then each slot that holds
//! the row now, or the slot that it was copied from, has held it ever since.

use super::directory::DataDirectory;
use super::slot::Slot;
use crate::pg::{Lsn, Xid};

/// What the slots do for a catalog row that some transaction superseded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protection {
    /// A slot has held it since that transaction committed.
    Unbroken,
    /// A slot holds it if it is still there, but may have been written after it was removed.
    FromNowOn,
    None,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct SlotProtection {
    catalog_xmins: Vec<Xid>,
    /// The last point at which a slot may have been written.
    last_shutdown: Option<Lsn>,
}

impl DataDirectory {
    /// `last_shutdown` is the last shutdown checkpoint in the WAL that was read, or the end of a
    /// later gap, which may hide one.
    pub(crate) fn slot_protection(&self, last_shutdown: Option<Lsn>) -> SlotProtection {
        // A standby replays its primary's pruning, and gives up the slots that are in the way.
        let can_hold = !self.is_standby() && !self.is_base_backup();
        // A slot that cannot be read holds nothing that can be relied on.
        let slots = self.each_slot().unwrap_or_default().into_iter().flatten();
        let stopped_at = self.is_cleanly_stopped().then_some(self.control().checkpoint);
        SlotProtection::new(slots.filter(|_| can_hold), last_shutdown.max(stopped_at))
    }
}

impl SlotProtection {
    fn new(slots: impl Iterator<Item = Slot>, last_shutdown: Option<Lsn>) -> Self {
        // A physical slot's catalog_xmin moves on before its file does.
        let holding = slots.filter(Slot::is_usable_for_decoding);
        Self {
            catalog_xmins: holding.filter_map(|slot| slot.catalog_xmin).collect(),
            last_shutdown,
        }
    }

    /// For a row that the transaction `xid` superseded. `commit` is `None` while that is open.
    pub(crate) fn of(&self, xid: Xid, commit: Option<Lsn>) -> Protection {
        if self.catalog_xmins.iter().all(|&catalog_xmin| xid.precedes(catalog_xmin)) {
            Protection::None
        } else if commit.is_some_and(|commit| self.may_be_written_after(commit)) {
            Protection::FromNowOn
        } else {
            Protection::Unbroken
        }
    }

    /// Whether some slot may have been written, rather than made by the server, after `lsn`.
    pub(crate) fn may_be_written_after(&self, lsn: Lsn) -> bool {
        self.last_shutdown.is_some_and(|shutdown| lsn <= shutdown)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::for_each_major;

    #[test]
    fn a_slot_vouches_only_for_what_was_superseded_since_the_last_shutdown() {
        let slots = SlotProtection { catalog_xmins: vec![Xid(100)], last_shutdown: Some(Lsn(500)) };
        assert_eq!(slots.of(Xid(100), Some(Lsn(600))), Protection::Unbroken);
        assert_eq!(slots.of(Xid(100), None), Protection::Unbroken);
        assert_eq!(slots.of(Xid(100), Some(Lsn(400))), Protection::FromNowOn);
        assert_eq!(slots.of(Xid(99), Some(Lsn(600))), Protection::None);
        assert_eq!(SlotProtection::default().of(Xid(100), None), Protection::None);
    }

    #[test]
    fn a_stopped_server_may_just_have_had_a_slot_written() {
        for_each_major("cluster/files", |fixture| {
            let directory = DataDirectory::open(&fixture.path("data")).unwrap();
            let control = directory.control();
            let protection = directory.slot_protection(None);
            let earlier = Some(Lsn(control.checkpoint.0 - 1));
            assert_eq!(protection.of(control.next_xid, earlier), Protection::FromNowOn);
        });
    }
}
