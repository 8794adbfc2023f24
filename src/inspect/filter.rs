//! Choosing records by what they are and what they touch, as `pg_waldump`'s flags do.

use crate::pg::{BlockNumber, FileNode, Fork, Lsn, Malformed, Xid};
use crate::rmgr::RecordType;
use crate::wal::{BlockRef, Record, Reducer};

/// A record must meet every condition given. The default takes all records.
#[derive(Default)]
pub(crate) struct RecordFilter {
    /// Only records that start after this position.
    pub(crate) after: Lsn,
    pub(crate) types: Option<TypeSet>,
    /// The xid in the record's header, so a subtransaction counts as its own.
    pub(crate) xid: Option<Xid>,
    /// One block of the record must meet all three of `file`, `block` and `fork`.
    pub(crate) file: Option<FileNode>,
    pub(crate) block: Option<BlockNumber>,
    pub(crate) fork: Option<Fork>,
    pub(crate) needs_image: bool,
}

impl RecordFilter {
    #[inline(always)]
    pub(crate) fn takes(&self, record: &Record<'_>) -> bool {
        record.lsn() > self.after
            && self.types.as_ref().is_none_or(|types| types.0[RecordType::of(record).index()])
            && self.xid.is_none_or(|xid| xid == record.xid())
            && (!self.needs_image || record.image_len() > 0)
            && (!self.is_about_blocks() || record.blocks().any(|block| self.takes_block(block)))
    }

    #[inline(always)]
    fn is_about_blocks(&self) -> bool {
        self.file.is_some() || self.block.is_some() || self.fork.is_some()
    }

    #[inline]
    fn takes_block(&self, block: BlockRef<'_>) -> bool {
        self.file.is_none_or(|file| file == block.file())
            && self.block.is_none_or(|number| number == block.block())
            && self.fork.is_none_or(|fork| fork == block.fork())
    }
}

/// A filter reduces a batch to the positions of the records that it takes.
impl Reducer for RecordFilter {
    type Batch = Vec<Lsn>;

    fn begin(&self) -> Vec<Lsn> {
        Vec::new()
    }

    #[inline]
    fn visit(&self, taken: &mut Vec<Lsn>, record: &Record<'_>) -> Result<(), Malformed> {
        taken.extend(self.takes(record).then(|| record.lsn()));
        Ok(())
    }
}

pub(crate) struct TypeSet(Box<[bool]>);

impl TypeSet {
    pub(crate) fn of(is_member: impl FnMut(RecordType) -> bool) -> Self {
        Self(RecordType::all().map(is_member).collect())
    }
}
