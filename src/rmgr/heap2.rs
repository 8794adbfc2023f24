//! Heap2 records: bulk inserts, page maintenance, and bookkeeping for logical decoding.

use super::heap::{InsertFlags, Lock, OPCODE_MASK, data_unless_imaged, heap_page};
use super::list::List;
use super::prune::Prune;
use crate::pg::tuple::Tuple;
use crate::pg::{BlockNumber, Fields, FileNode, Lsn, Malformed, Oid, PruneFormat, Tid, Xid};
use crate::wal::Record;

/// In `xl_info`: the page was empty before.
const INIT_PAGE: u8 = 0x80;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Heap2<'a> {
    MultiInsert(MultiInsert<'a>),
    Prune(Prune<'a>),
    NewCid(NewCid),
    Rewrite(Rewrite),
    Visible(Visible),
    /// A lock that followed an update chain to a newer version.
    LockUpdated(Lock),
    /// On 13, warns standbys that a vacuum is about to remove rows up to `horizon`.
    CleanupInfo {
        file: FileNode,
        horizon: Xid,
    },
}

impl<'a> Heap2<'a> {
    #[inline]
    pub(crate) fn parse(record: &Record<'a>) -> Result<Self, Malformed> {
        Ok(match record.info() & OPCODE_MASK {
            0x00 => Self::Rewrite(Rewrite::parse(record)?),
            0x30 if record.layout().prune_format == PruneFormat::Clean => {
                let mut main = Fields::new(record.main_data());
                Self::CleanupInfo { file: main.file_node()?, horizon: main.xid()? }
            }
            opcode @ 0x10..=0x30 => Self::Prune(Prune::parse(record, opcode)?),
            0x40 => Self::Visible(Visible::parse(record)?),
            0x50 => Self::MultiInsert(MultiInsert::parse(record)?),
            0x60 => Self::LockUpdated(Lock::parse(record)?),
            _ => Self::NewCid(NewCid::parse(record)?),
        })
    }
}

/// Whether a record prunes, vacuums or freezes a page, or marks it visible.
#[inline]
pub(crate) fn is_maintenance(record: &Record<'_>) -> bool {
    matches!(record.info() & OPCODE_MASK, 0x10..=0x40)
}

/// ```text
/// main data   0 flags   2 count   4 offnums, unless the page is new
/// block 0     for each row, aligned to 2:  0 length   2 xl_heap_header   7 tuple
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) struct MultiInsert<'a> {
    pub(crate) file: FileNode,
    pub(crate) block: BlockNumber,
    pub(crate) flags: InsertFlags,
    pub(crate) count: u16,
    offsets: List<'a, u16>,
    data: Option<&'a [u8]>,
}

impl<'a> MultiInsert<'a> {
    #[inline]
    fn parse(record: &Record<'a>) -> Result<Self, Malformed> {
        let page = heap_page(record)?;
        let init_page = record.info() & INIT_PAGE != 0;
        let mut main = Fields::new(record.main_data());
        let flags = InsertFlags(main.u8()?);
        main.align(2)?;
        let count = main.u16()?;
        let offsets = if init_page { List::EMPTY } else { List::read(&mut main, count.into())? };
        let data = data_unless_imaged(page);
        Ok(Self { file: page.file(), block: page.block(), flags, count, offsets, data })
    }

    /// Where the rows went, in order.
    pub(crate) fn tids(&self) -> impl Iterator<Item = Tid> + use<'a> {
        let (block, mut logged) = (self.block, self.offsets.iter());
        (1..=self.count).map(move |nth| Tid { block, offset: logged.next().unwrap_or(nth) })
    }

    /// The rows with their places, or `None` if only the page's image has them.
    pub(crate) fn rows(
        &self,
    ) -> Option<impl Iterator<Item = Result<(Tid, Tuple<'a>), Malformed>> + use<'a>> {
        let mut data = Fields::new(self.data?);
        Some(self.tids().map(move |tid| {
            data.align(2)?;
            let len = usize::from(data.u16()?);
            Ok((tid, Tuple::from_wal(data.bytes(5 + len)?)?))
        }))
    }
}

/// The command ids of a catalog row, which the row's own record leaves out.
///
/// ```text
/// main data   0 top xid   4 cmin   8 cmax   12 combo cid   16 file   28 tid
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) struct NewCid {
    pub(crate) top_xid: Xid,
    /// The command that inserted the row, if this transaction did.
    pub(crate) cmin: Option<u32>,
    /// The command that deleted the row, if this transaction did.
    pub(crate) cmax: Option<u32>,
    pub(crate) file: FileNode,
    pub(crate) tid: Tid,
}

impl NewCid {
    fn parse(record: &Record<'_>) -> Result<Self, Malformed> {
        let command = |id| (id != u32::MAX).then_some(id);
        let mut main = Fields::new(record.main_data());
        let (top_xid, cmin, cmax) = (main.xid()?, command(main.u32()?), command(main.u32()?));
        main.skip(4)?;
        Ok(Self { top_xid, cmin, cmax, file: main.file_node()?, tid: main.tid()? })
    }
}

/// Where the rewrite of a catalog moved rows that a slot may still need.
///
/// ```text
/// main data   0 xid   4 database   8 relation   16 file offset   24 count   32 start LSN
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rewrite {
    pub(crate) mapped_xid: Xid,
    pub(crate) database: Oid,
    pub(crate) relation: Oid,
    pub(crate) mappings: u32,
    pub(crate) start: Lsn,
}

impl Rewrite {
    fn parse(record: &Record<'_>) -> Result<Self, Malformed> {
        let mut main = Fields::new(record.main_data());
        let (mapped_xid, database, relation) = (main.xid()?, main.oid()?, main.oid()?);
        main.skip(12)?;
        let mappings = main.u32()?;
        main.align(8)?;
        Ok(Self { mapped_xid, database, relation, mappings, start: main.lsn()? })
    }
}

/// A heap page marked all-visible.
///
/// ```text
/// main data   0 horizon   4 flags
/// block 0     the visibility map's page
/// block 1     the heap page
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) struct Visible {
    pub(crate) horizon: Xid,
    pub(crate) all_frozen: bool,
}

impl Visible {
    fn parse(record: &Record<'_>) -> Result<Self, Malformed> {
        let mut main = Fields::new(record.main_data());
        let (horizon, flags) = (main.xid()?, main.u8()?);
        Ok(Self { horizon, all_frozen: flags & 0x02 != 0 })
    }
}
