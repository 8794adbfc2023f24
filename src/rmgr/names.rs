//! The names that `pg_waldump` gives to resource managers and record types.

use std::borrow::Cow;

use super::xact;
use crate::pg::{Layout, PruneFormat};
use crate::wal::{Record, RmgrId};

struct Manager {
    name: &'static str,
    /// By the high four bits of `xl_info`; empty where there is no such type.
    types: &'static [&'static str],
}

/// The built-in resource managers by id, with the newest major's types.
#[rustfmt::skip]
static MANAGERS: [Manager; 22] = [
    Manager { name: "XLOG", types: &[
        "CHECKPOINT_SHUTDOWN", "CHECKPOINT_ONLINE", "NOOP", "NEXTOID", "SWITCH", "BACKUP_END",
        "PARAMETER_CHANGE", "RESTORE_POINT", "FPW_CHANGE", "END_OF_RECOVERY", "FPI_FOR_HINT", "FPI",
        "", "OVERWRITE_CONTRECORD", "CHECKPOINT_REDO",
    ] },
    Manager { name: "Transaction", types: &[
        "COMMIT", "PREPARE", "ABORT", "COMMIT_PREPARED", "ABORT_PREPARED", "ASSIGNMENT",
        "INVALIDATION",
    ] },
    Manager { name: "Storage", types: &["", "CREATE", "TRUNCATE"] },
    Manager { name: "CLOG", types: &["ZEROPAGE", "TRUNCATE"] },
    Manager { name: "Database", types: &["CREATE_FILE_COPY", "CREATE_WAL_LOG", "DROP"] },
    Manager { name: "Tablespace", types: &["CREATE", "DROP"] },
    Manager { name: "MultiXact", types: &[
        "ZERO_OFF_PAGE", "ZERO_MEM_PAGE", "CREATE_ID", "TRUNCATE_ID",
    ] },
    Manager { name: "RelMap", types: &["UPDATE"] },
    Manager { name: "Standby", types: &["LOCK", "RUNNING_XACTS", "INVALIDATIONS"] },
    Manager { name: "Heap2", types: &[
        "REWRITE", "PRUNE_ON_ACCESS", "PRUNE_VACUUM_SCAN", "PRUNE_VACUUM_CLEANUP", "VISIBLE",
        "MULTI_INSERT", "LOCK_UPDATED", "NEW_CID", "", "", "", "", "", "MULTI_INSERT+INIT",
    ] },
    Manager { name: "Heap", types: &[
        "INSERT", "DELETE", "UPDATE", "TRUNCATE", "HOT_UPDATE", "HEAP_CONFIRM", "LOCK", "INPLACE",
        "INSERT+INIT", "", "UPDATE+INIT", "", "HOT_UPDATE+INIT",
    ] },
    Manager { name: "Btree", types: &[
        "INSERT_LEAF", "INSERT_UPPER", "INSERT_META", "SPLIT_L", "SPLIT_R", "INSERT_POST", "DEDUP",
        "DELETE", "UNLINK_PAGE", "UNLINK_PAGE_META", "NEWROOT", "MARK_PAGE_HALFDEAD", "VACUUM",
        "REUSE_PAGE", "META_CLEANUP",
    ] },
    Manager { name: "Hash", types: &[
        "INIT_META_PAGE", "INIT_BITMAP_PAGE", "INSERT", "ADD_OVFL_PAGE", "SPLIT_ALLOCATE_PAGE",
        "SPLIT_PAGE", "SPLIT_COMPLETE", "MOVE_PAGE_CONTENTS", "SQUEEZE_PAGE", "DELETE",
        "SPLIT_CLEANUP", "UPDATE_META_PAGE", "VACUUM_ONE_PAGE",
    ] },
    Manager { name: "Gin", types: &[
        "", "CREATE_PTREE", "INSERT", "SPLIT", "VACUUM_PAGE", "DELETE_PAGE", "UPDATE_META_PAGE",
        "INSERT_LISTPAGE", "DELETE_LISTPAGE", "VACUUM_DATA_LEAF_PAGE",
    ] },
    Manager { name: "Gist", types: &[
        "PAGE_UPDATE", "DELETE", "PAGE_REUSE", "PAGE_SPLIT", "", "", "PAGE_DELETE", "ASSIGN_LSN",
    ] },
    Manager { name: "Sequence", types: &["LOG"] },
    Manager { name: "SPGist", types: &[
        "", "ADD_LEAF", "MOVE_LEAFS", "ADD_NODE", "SPLIT_TUPLE", "PICKSPLIT", "VACUUM_LEAF",
        "VACUUM_ROOT", "VACUUM_REDIRECT",
    ] },
    Manager { name: "BRIN", types: &[
        "CREATE_INDEX", "INSERT", "UPDATE", "SAMEPAGE_UPDATE", "REVMAP_EXTEND", "DESUMMARIZE", "",
        "", "", "INSERT+INIT", "UPDATE+INIT",
    ] },
    Manager { name: "CommitTs", types: &["ZEROPAGE", "TRUNCATE", "SETTS"] },
    Manager { name: "ReplicationOrigin", types: &["SET", "DROP"] },
    Manager { name: "Generic", types: &["Generic"] },
    Manager { name: "LogicalMessage", types: &["MESSAGE"] },
];

impl RmgrId {
    /// An extension's resource manager is named by its number, as in `custom128`.
    #[inline]
    pub(crate) fn name(self) -> Cow<'static, str> {
        match MANAGERS.get(usize::from(self.0)) {
            Some(manager) => manager.name.into(),
            None => format!("custom{:03}", self.0).into(),
        }
    }

    /// Ignores case.
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        let custom = (128..=u8::MAX).map(Self);
        Self::builtin().chain(custom).find(|id| id.name().eq_ignore_ascii_case(name))
    }

    pub(crate) fn builtin() -> impl Iterator<Item = Self> {
        (0..).take(MANAGERS.len()).map(Self)
    }
}

/// A resource manager and one of the 16 types that it can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RecordType(u16);

impl RecordType {
    /// Every [`index`](Self::index) is below this.
    pub(crate) const COUNT: usize = 256 * 16;

    #[inline]
    pub(crate) fn of(record: &Record<'_>) -> Self {
        // A transaction record's top bit is a flag that makes no difference to its type.
        let mask = if record.rmgr() == RmgrId::XACT { xact::OPCODE_MASK } else { 0xF0 };
        Self(u16::from(record.rmgr().0) << 4 | u16::from(record.info() & mask) >> 4)
    }

    /// Every type, in the order of its index.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..).take(Self::COUNT).map(Self)
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0.into()
    }

    #[inline]
    pub(crate) fn rmgr(self) -> RmgrId {
        RmgrId((self.0 >> 4) as u8)
    }

    #[inline]
    pub(crate) fn name(self, layout: &Layout) -> Cow<'static, str> {
        let number = self.index() & 0x0F;
        let newest = || MANAGERS.get(usize::from(self.rmgr().0))?.types.get(number).copied();
        match older_name(self.rmgr(), number, layout).or_else(newest) {
            Some(name) if !name.is_empty() => name.into(),
            _ => format!("UNKNOWN ({:x})", number << 4).into(),
        }
    }
}

/// The types whose numbers a later major gave to something else.
#[inline]
fn older_name(rmgr: RmgrId, number: usize, layout: &Layout) -> Option<&'static str> {
    let names: &[&str] = match (rmgr, layout.prune_format) {
        (RmgrId::DBASE, _) if !layout.has_database_strategies => &["CREATE", "DROP", ""],
        (RmgrId::HEAP2, PruneFormat::Clean) => &["REWRITE", "CLEAN", "FREEZE_PAGE", "CLEANUP_INFO"],
        (RmgrId::HEAP2, PruneFormat::PruneAndVacuum | PruneFormat::FreezePlans) => {
            &["REWRITE", "PRUNE", "VACUUM", "FREEZE_PAGE"]
        }
        _ => &[],
    };
    names.get(number).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_number_has_a_name_per_major() {
        let name = |major| RecordType(0x92).name(Layout::for_major(major).unwrap());
        assert_eq!([13, 16, 17].map(name), ["FREEZE_PAGE", "VACUUM", "PRUNE_VACUUM_SCAN"]);
    }

    #[test]
    fn an_extension_is_named_by_number() {
        assert_eq!(RmgrId::from_name("CUSTOM137"), Some(RmgrId(137)));
        assert_eq!(RmgrId::from_name("custom042"), None);
        assert_eq!(RecordType(0x89A).name(Layout::for_major(18).unwrap()), "UNKNOWN (a0)");
    }
}
