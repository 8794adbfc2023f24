//! What `dump` says about the payload of each record that walscan decodes.

use super::value::{Bits, DumpValue, PairWriter, Quoted, ValueList};
use crate::pg::{Append, Malformed};
use crate::rmgr::dbase::Dbase;
use crate::rmgr::heap::{Heap, Lock, NewRow, OldRow, Update};
use crate::rmgr::heap2::Heap2;
use crate::rmgr::message::Message;
use crate::rmgr::origin::ReplOrigin;
use crate::rmgr::prune::{Prune, Redirect};
use crate::rmgr::relmap::RelmapUpdate;
use crate::rmgr::smgr::Smgr;
use crate::rmgr::standby::{ExclusiveLock, Standby};
use crate::rmgr::tablespace::Tablespace;
use crate::rmgr::xact::{RemoteCommit, Xact};
use crate::rmgr::xlog::{Checkpoint, Parameters, Xlog};
use crate::rmgr::{Invalidation, List};
use crate::wal::{Record, RmgrId};

impl<const JSON: bool> PairWriter<'_, JSON> {
    #[inline]
    pub(super) fn describe(&mut self, record: &Record<'_>) -> Result<(), Malformed> {
        match record.rmgr() {
            RmgrId::HEAP => self.heap(Heap::parse(record)?),
            RmgrId::HEAP2 => self.heap2(Heap2::parse(record)?),
            RmgrId::XACT => self.xact(Xact::parse(record)?),
            RmgrId::STANDBY => self.standby(Standby::parse(record)?),
            RmgrId::XLOG => self.xlog(Xlog::parse(record)?),
            RmgrId::SMGR => self.smgr(Smgr::parse(record)?),
            RmgrId::RELMAP => self.relmap(RelmapUpdate::parse(record)?),
            RmgrId::DBASE => self.dbase(Dbase::parse(record)?),
            RmgrId::TABLESPACE => self.tablespace(Tablespace::parse(record)?),
            RmgrId::ORIGIN => self.origin(ReplOrigin::parse(record)?),
            RmgrId::MESSAGE => self.message(Message::parse(record)?),
            _ => self,
        };
        Ok(())
    }

    #[inline]
    fn heap(&mut self, heap: Heap<'_>) -> &mut Self {
        match heap {
            Heap::Insert(insert) => self
                .add("tid", insert.tid)
                .add("flags", Bits(insert.flags.0))
                .flag("speculative", insert.flags.is_speculative())
                .flag("toast", insert.flags.is_on_toast_relation()),
            Heap::Delete(delete) => self
                .add("tid", delete.tid)
                .add("xmax", delete.xmax)
                .add("infobits", Bits(delete.infobits.0))
                .add("flags", Bits(delete.flags.0))
                .optional("old_row", delete.old_row)
                .flag("speculative", delete.flags.is_super())
                .flag("partition_move", delete.flags.is_partition_move()),
            Heap::Update(update) => self.update(&update),
            Heap::Truncate(truncate) => self
                .add("database", truncate.database)
                .list("relations", truncate.relations.iter())
                .flag("cascade", truncate.cascade)
                .flag("restart_sequences", truncate.restart_sequences),
            Heap::Confirm(confirm) => self.add("tid", confirm.tid),
            Heap::Lock(lock) => self.row_lock(lock),
            Heap::Inplace(inplace) => {
                self.add("tid", inplace.tid).invalidations(inplace.invalidations)
            }
        }
    }

    #[inline]
    fn update(&mut self, update: &Update<'_>) -> &mut Self {
        let delta = if let NewRow::Delta(delta) = update.new_row { Some(delta) } else { None };
        self.add("old_tid", update.old_tid)
            .add("new_tid", update.new_tid)
            .add("old_xmax", update.old_xmax)
            .add("old_infobits", Bits(update.old_infobits.0))
            .add_if(update.new_xmax.is_valid(), "new_xmax", update.new_xmax)
            .add("flags", Bits(update.flags.0))
            .optional("old_row", update.old_row)
            .optional("prefix", delta.map(|delta| delta.prefix_len))
            .optional("suffix", delta.map(|delta| delta.suffix_len))
    }

    fn row_lock(&mut self, lock: Lock) -> &mut Self {
        self.add("tid", lock.tid)
            .add("xmax", lock.xmax)
            .add("infobits", Bits(lock.infobits.0))
            .flag("multixact", lock.infobits.is_multixact())
            .flag("lock_only", lock.infobits.is_lock_only())
    }

    fn heap2(&mut self, heap2: Heap2<'_>) -> &mut Self {
        match heap2 {
            Heap2::MultiInsert(insert) => self
                .add("rows", insert.count)
                .add("flags", Bits(insert.flags.0))
                .list("offsets", insert.tids().map(|tid| tid.offset)),
            Heap2::Prune(prune) => self.prune(&prune),
            Heap2::NewCid(cid) => self
                .add("file", cid.file)
                .add("tid", cid.tid)
                .add("top_xid", cid.top_xid)
                .optional("cmin", cid.cmin)
                .optional("cmax", cid.cmax),
            Heap2::Rewrite(rewrite) => self
                .add("mapped_xid", rewrite.mapped_xid)
                .add("database", rewrite.database)
                .add("relation", rewrite.relation)
                .add("mappings", rewrite.mappings)
                .add("start_lsn", rewrite.start),
            Heap2::Visible(visible) => {
                self.add("horizon", visible.horizon).flag("all_frozen", visible.all_frozen)
            }
            Heap2::LockUpdated(lock) => self.row_lock(lock),
            Heap2::CleanupInfo { file, horizon } => self.add("file", file).add("horizon", horizon),
        }
    }

    fn prune(&mut self, prune: &Prune<'_>) -> &mut Self {
        self.add("horizon", prune.horizon).flag("in_image", prune.items.is_none());
        let Some(items) = prune.items else {
            return self.add("removes", prune.removes).add("freezes", prune.freezes);
        };
        self.list("redirected", items.redirected.iter())
            .list("dead", items.dead.iter())
            .list("unused", items.unused.iter())
            .list("frozen", items.frozen.iter())
    }

    #[inline]
    fn xact(&mut self, xact: Xact<'_>) -> &mut Self {
        match xact {
            Xact::Commit(end) | Xact::Abort(end) => self
                .add("time", end.time)
                .optional("prepared_xid", end.was_prepared.then_some(end.xid))
                .optional("gid", end.gid.map(Quoted))
                .optional("database", end.database)
                .list("subxids", end.subxids.iter())
                .list("dropped_files", end.dropped_files.iter())
                .remote_commit(end.origin)
                .invalidations(end.invalidations),
            Xact::Prepare(prepare) => self
                .add("time", prepare.time)
                .add("gid", Quoted(prepare.gid))
                .add("database", prepare.database)
                .list("subxids", prepare.subxids.iter())
                .list("dropped_on_commit", prepare.dropped_on_commit.iter())
                .list("dropped_on_abort", prepare.dropped_on_abort.iter())
                .remote_commit(prepare.origin)
                .invalidations(prepare.invalidations),
            Xact::Assignment { top_xid, subxids } => {
                self.add("top_xid", top_xid).list("subxids", subxids.iter())
            }
            Xact::Invalidations(messages) => self.invalidations(messages),
        }
    }

    #[inline]
    fn remote_commit(&mut self, remote: Option<RemoteCommit>) -> &mut Self {
        self.optional("origin_lsn", remote.map(|remote| remote.lsn))
            .optional("origin_time", remote.map(|remote| remote.time))
    }

    #[inline]
    fn invalidations(&mut self, messages: List<'_, Invalidation>) -> &mut Self {
        self.list("invalidations", messages.iter())
    }

    fn standby(&mut self, standby: Standby<'_>) -> &mut Self {
        match standby {
            Standby::Lock(locks) => self.list("locks", locks.iter()),
            Standby::RunningXacts(running) => self
                .add("next_xid", running.next_xid)
                .add("oldest_running_xid", running.oldest_running_xid)
                .add("latest_completed_xid", running.latest_completed_xid)
                .list("xids", running.xids.iter())
                .list("subxids", running.subxids.iter())
                .flag("subxids_overflowed", running.subxids_overflowed),
            Standby::Invalidations { database, messages } => {
                self.add("database", database).invalidations(messages)
            }
        }
    }

    fn xlog(&mut self, xlog: Xlog<'_>) -> &mut Self {
        match xlog {
            Xlog::Checkpoint(checkpoint) => self.checkpoint(&checkpoint),
            Xlog::CheckpointRedo(level) => self.add("wal_level", level),
            Xlog::Noop | Xlog::Switch | Xlog::PageImages => self,
            Xlog::NextOid(oid) => self.add("next_oid", oid),
            Xlog::BackupEnd { start } => self.add("start_lsn", start),
            Xlog::ParameterChange(parameters) => self.parameters(&parameters),
            Xlog::RestorePoint { time, name } => self.add("time", time).add("name", Quoted(name)),
            Xlog::FullPageWrites(is_on) => self.add("full_page_writes", is_on),
            Xlog::EndOfRecovery(end) => self
                .add("time", end.time)
                .add("timeline", end.timeline)
                .add("previous_timeline", end.previous_timeline)
                .optional("wal_level", end.wal_level),
            Xlog::OverwriteContrecord { overwritten, time } => {
                self.add("time", time).add("overwritten_lsn", overwritten)
            }
        }
    }

    fn checkpoint(&mut self, checkpoint: &Checkpoint) -> &mut Self {
        self.add("time", checkpoint.time)
            .add("redo_lsn", checkpoint.redo)
            .add("timeline", checkpoint.timeline)
            .add("previous_timeline", checkpoint.previous_timeline)
            .add("full_page_writes", checkpoint.full_page_writes)
            .optional("wal_level", checkpoint.wal_level)
            .add("next_xid_epoch", checkpoint.next_xid_epoch)
            .add("next_xid", checkpoint.next_xid)
            .add("next_oid", checkpoint.next_oid)
            .add("oldest_xid", checkpoint.oldest_xid)
            .add("oldest_active_xid", checkpoint.oldest_active_xid)
    }

    fn parameters(&mut self, parameters: &Parameters) -> &mut Self {
        self.add("wal_level", parameters.wal_level)
            .add("max_connections", parameters.max_connections)
            .add("max_worker_processes", parameters.max_worker_processes)
            .add("max_wal_senders", parameters.max_wal_senders)
            .add("max_prepared_transactions", parameters.max_prepared_transactions)
            .add("max_locks_per_transaction", parameters.max_locks_per_transaction)
            .add("wal_log_hints", parameters.wal_log_hints)
            .add("track_commit_timestamp", parameters.track_commit_timestamp)
    }

    fn smgr(&mut self, smgr: Smgr) -> &mut Self {
        match smgr {
            Smgr::Create { file, fork } => self.add("file", file).add("fork", fork),
            Smgr::Truncate { file, blocks_kept, cuts_main_fork } => self
                .add("file", file)
                .add("blocks_kept", blocks_kept)
                .add("main_fork", cuts_main_fork),
        }
    }

    fn relmap(&mut self, update: RelmapUpdate<'_>) -> &mut Self {
        self.add("database", update.database)
            .add("tablespace", update.tablespace)
            .add("size", update.contents.len())
    }

    fn dbase(&mut self, dbase: Dbase<'_>) -> &mut Self {
        match dbase {
            Dbase::Copy { database, tablespace, source_database, source_tablespace } => self
                .add("database", database)
                .add("tablespace", tablespace)
                .add("source_database", source_database)
                .add("source_tablespace", source_tablespace),
            Dbase::Create { database, tablespace } => {
                self.add("database", database).add("tablespace", tablespace)
            }
            Dbase::Drop { database, tablespaces } => {
                self.add("database", database).list("tablespaces", tablespaces.iter())
            }
        }
    }

    fn tablespace(&mut self, record: Tablespace<'_>) -> &mut Self {
        match record {
            Tablespace::Create { tablespace, path } => {
                self.add("tablespace", tablespace).add("path", Quoted(path))
            }
            Tablespace::Drop { tablespace } => self.add("tablespace", tablespace),
        }
    }

    fn origin(&mut self, record: ReplOrigin) -> &mut Self {
        match record {
            ReplOrigin::Set { origin, remote_lsn, force } => {
                self.add("origin_id", origin).add("origin_lsn", remote_lsn).add("force", force)
            }
            ReplOrigin::Drop { origin } => self.add("origin_id", origin),
        }
    }

    /// The content is a user's data, which `walscan changes` prints and protects.
    fn message(&mut self, message: Message<'_>) -> &mut Self {
        self.add("database", message.database)
            .add("transactional", message.transactional)
            .add("prefix", Quoted(message.prefix))
            .add("size", message.content.len())
    }
}

impl DumpValue for OldRow<'_> {
    #[inline]
    fn write<const JSON: bool>(self, out: &mut Vec<u8>) {
        match self {
            Self::Key(_) => "key".write::<JSON>(out),
            Self::Full(_) => "full".write::<JSON>(out),
        }
    }
}

impl DumpValue for Redirect {
    #[inline]
    fn write<const JSON: bool>(self, out: &mut Vec<u8>) {
        if JSON {
            return ValueList([self.from, self.to].into_iter()).write::<JSON>(out);
        }
        out.integer(self.from);
        out.text("->");
        out.integer(self.to);
    }
}

impl DumpValue for ExclusiveLock {
    fn write<const JSON: bool>(self, out: &mut Vec<u8>) {
        let Self { xid, database, relation } = self;
        if !JSON {
            return out
                .display(format_args!("(xid={xid} database={database} relation={relation})"));
        }
        let mut pairs = PairWriter::<JSON>::open(out);
        pairs.add("xid", xid).add("database", database).add("relation", relation);
        pairs.close();
    }
}

/// `kind:number`, with `pg_waldump`'s words for the kinds.
impl DumpValue for Invalidation {
    fn write<const JSON: bool>(self, out: &mut Vec<u8>) {
        let (kind, number): (_, i64) = match self {
            Self::CacheEntry { cache, .. } => ("catcache:", cache.into()),
            Self::Catalog { catalog, .. } => ("catalog:", catalog.0.into()),
            Self::Relation { relation, .. } => ("relcache:", relation.0.into()),
            Self::File(file) => ("smgr:", file.number.0.into()),
            Self::RelationMap { database } => ("relmap:", database.0.into()),
            Self::Snapshot { catalog, .. } => ("snapshot:", catalog.0.into()),
            Self::Published { relation, .. } => ("relsync:", relation.0.into()),
            Self::Unknown(id) => ("unknown:", id.into()),
        };
        super::value::word::<JSON>(out, |out| {
            out.text(kind);
            out.integer(number);
        });
    }
}
