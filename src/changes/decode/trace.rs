//! What the server's reorder buffer notes about a transaction besides its rows.
//!
//! A consumer can see all of it: BEGIN carries the LSN of the transaction's first record, an empty
//! transaction is sent only if it was given a snapshot, and a cache invalidation makes pgoutput send
//! a Relation message again. This follows the record-by-record dispatch of `decode.c`.

use std::sync::Arc;

use crate::changes::model::transaction::Invalidated;
use crate::pg::{Layout, Lsn, Malformed, Oid, Xid};
use crate::rmgr::heap::Heap;
use crate::rmgr::heap2::Heap2;
use crate::rmgr::message::Message;
use crate::rmgr::standby::Standby;
use crate::rmgr::xact::Xact;
use crate::rmgr::{Invalidation, List};
use crate::wal::{Record, RmgrId};

pub(crate) enum TracedRecord {
    /// Any record of a transaction (`ReorderBufferProcessXid`).
    Record(Xid, Lsn),
    /// A record that gives its transaction a base snapshot (`SnapBuildProcessChange`).
    Change(Xid, Lsn),
    Subtransaction {
        subxid: Xid,
        top: Xid,
        lsn: Lsn,
    },
    /// A command's invalidations; in 13, a commit's. Without an xid they take effect at once.
    Invalidations(Xid, Lsn, Arc<[Invalidated]>),
    /// In 13, a catalog change, at which all of the commit's invalidations are executed.
    Command(Xid, Lsn),
}

/// Picks the traces out of one batch's records.
pub(crate) struct Tracer {
    database: Oid,
    only_local: bool,
    /// The transaction of the last trace, and whether it has been seen to get a snapshot.
    last: (Xid, bool),
}

impl Tracer {
    pub(super) fn new(database: Oid, only_local: bool) -> Self {
        Self { database, only_local, last: (Xid::INVALID, true) }
    }

    #[inline]
    pub(super) fn visit(
        &mut self,
        record: &Record<'_>,
        mut emit: impl FnMut(TracedRecord),
    ) -> Result<(), Malformed> {
        let (xid, lsn) = (record.xid(), record.lsn());
        if let Some(top) = record.top_xid() {
            emit(TracedRecord::Subtransaction { subxid: xid, top, lsn });
        }
        match record.rmgr() {
            RmgrId::XACT => return self.transaction_record(record, emit),
            _ if !record.layout().logs_command_invalidations => self.in_13(record, &mut emit)?,
            _ => {}
        }
        if xid.is_valid() && self.last != (xid, true) {
            let is_change = self.is_change(record)?;
            if is_change || self.last.0 != xid {
                emit(if is_change {
                    TracedRecord::Change(xid, lsn)
                } else {
                    TracedRecord::Record(xid, lsn)
                });
                self.last = (xid, is_change);
            }
        }
        Ok(())
    }

    fn is_change(&self, record: &Record<'_>) -> Result<bool, Malformed> {
        Ok(match record.rmgr() {
            RmgrId::HEAP => match Heap::parse(record)? {
                Heap::Lock(_) => false,
                Heap::Inplace(_) => !record.layout().inplace_has_invalidations,
                _ => true,
            },
            RmgrId::HEAP2 => matches!(Heap2::parse(record)?, Heap2::MultiInsert(_)),
            RmgrId::MESSAGE => {
                let message = Message::parse(record)?;
                let is_filtered = self.only_local && record.origin().is_some();
                message.transactional && message.database == self.database && !is_filtered
            }
            _ => false,
        })
    }

    #[inline]
    fn transaction_record(
        &self,
        record: &Record<'_>,
        mut emit: impl FnMut(TracedRecord),
    ) -> Result<(), Malformed> {
        let (lsn, layout) = (record.lsn(), record.layout());
        match Xact::parse(record)? {
            Xact::Invalidations(list) => emit(self.invalidations(record.xid(), record, list)),
            Xact::Prepare(prepare) => emit(TracedRecord::Record(prepare.xid, lsn)),
            _ if layout.logs_command_invalidations => {}
            Xact::Assignment { top_xid: top, subxids } => {
                subxids
                    .iter()
                    .for_each(|subxid| emit(TracedRecord::Subtransaction { subxid, top, lsn }));
            }
            Xact::Commit(commit) if commit.invalidations.iter().next().is_some() => {
                emit(self.invalidations(commit.xid, record, commit.invalidations));
            }
            Xact::Commit(_) | Xact::Abort(_) => {}
        }
        Ok(())
    }

    fn in_13(
        &self,
        record: &Record<'_>,
        mut emit: impl FnMut(TracedRecord),
    ) -> Result<(), Malformed> {
        match record.rmgr() {
            RmgrId::HEAP2 if matches!(Heap2::parse(record)?, Heap2::NewCid(_)) => {
                emit(TracedRecord::Command(record.xid(), record.lsn()));
            }
            RmgrId::STANDBY => {
                if let Standby::Invalidations { messages, .. } = Standby::parse(record)? {
                    emit(self.invalidations(Xid::INVALID, record, messages));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn invalidations(
        &self,
        xid: Xid,
        record: &Record<'_>,
        list: List<'_, Invalidation>,
    ) -> TracedRecord {
        let effects = list.iter().filter_map(|it| effect(it, self.database, record.layout()));
        TracedRecord::Invalidations(xid, record.lsn(), effects.collect())
    }
}

/// What pgoutput's callbacks make of one invalidation message, in a slot of `own` database.
fn effect(message: Invalidation, own: Oid, layout: &Layout) -> Option<Invalidated> {
    let watched = layout.pgoutput.watched_caches;
    let (database, invalidated) = match message {
        Invalidation::Relation { database, relation }
        | Invalidation::Published { database, relation } => match relation {
            Oid::INVALID if watched.is_empty() => return None,
            Oid::INVALID => (database, Invalidated::AllRelations),
            _ => (database, Invalidated::Relation(relation)),
        },
        Invalidation::CacheEntry { cache, database } if watched.iter().any(|it| it.0 == cache) => {
            (database, Invalidated::AllRelations)
        }
        Invalidation::Catalog { database, catalog }
            if watched.iter().any(|it| it.1 == catalog.0) =>
        {
            (database, Invalidated::AllRelations)
        }
        _ => return None,
    };
    (database == own || !database.is_valid()).then_some(invalidated)
}

#[cfg(test)]
mod tests {
    use super::*;

    const OWN: Oid = Oid(5);

    fn effects(message: Invalidation) -> [Option<Invalidated>; 3] {
        [14, 17, 18].map(|major| effect(message, OWN, Layout::for_major(major).unwrap()))
    }

    #[test]
    fn only_the_slots_own_database_counts() {
        let of = |database| effects(Invalidation::Relation { database, relation: Oid(9) });
        assert_eq!(of(OWN), [Some(Invalidated::Relation(Oid(9))); 3]);
        assert_eq!(of(Oid(6)), [None; 3]);
    }

    #[test]
    fn rewriting_pg_publication_resets_every_relation_from_15_to_17() {
        let rewritten = Invalidation::Catalog { database: OWN, catalog: Oid(6104) };
        assert_eq!(effects(rewritten), [None, Some(Invalidated::AllRelations), None]);
    }
}
