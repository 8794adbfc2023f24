//! Heap records: one row inserted, updated, deleted or locked, and TRUNCATE.

use super::info::flags;
use super::invalidation::Invalidation;
use super::list::List;
use crate::pg::tuple::Tuple;
use crate::pg::{Fields, FileNode, Fork, Malformed, Oid, Tid, Xid};
use crate::wal::{BlockRef, Record};

pub(super) const OPCODE_MASK: u8 = 0x70;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Heap<'a> {
    Insert(Insert<'a>),
    Delete(Delete<'a>),
    /// HOT or not.
    Update(Update<'a>),
    Truncate(Truncate<'a>),
    /// A speculative insert won its race.
    Confirm(Confirm),
    Lock(Lock),
    Inplace(Inplace<'a>),
}

impl<'a> Heap<'a> {
    #[inline]
    pub(crate) fn parse(record: &Record<'a>) -> Result<Self, Malformed> {
        Ok(match record.info() & OPCODE_MASK {
            0x00 => Self::Insert(Insert::parse(record)?),
            0x10 => Self::Delete(Delete::parse(record)?),
            0x20 | 0x40 => Self::Update(Update::parse(record)?),
            0x30 => Self::Truncate(Truncate::parse(record)?),
            0x50 => Self::Confirm(Confirm::parse(record)?),
            0x60 => Self::Lock(Lock::parse(record)?),
            _ => Self::Inplace(Inplace::parse(record)?),
        })
    }
}

/// The flags of an insert, an update or a delete, for a reader that counts rows and reads none.
#[derive(Clone, Copy, Debug)]
pub(crate) enum RowChange {
    Insert(InsertFlags),
    Update(UpdateFlags),
    Delete(DeleteFlags),
}

impl RowChange {
    /// `None` for the other heap records.
    #[inline(always)]
    pub(crate) fn of(record: &Record<'_>) -> Result<Option<(FileNode, Self)>, Malformed> {
        let flags_at =
            |offset: usize| record.main_data().get(offset).copied().ok_or(Malformed::TOO_SHORT);
        let change = match record.info() & OPCODE_MASK {
            0x00 => Self::Insert(InsertFlags(flags_at(2)?)),
            0x10 => Self::Delete(DeleteFlags(flags_at(7)?)),
            0x20 | 0x40 => Self::Update(UpdateFlags(flags_at(7)?)),
            _ => return Ok(None),
        };
        Ok(Some((heap_page(record)?.file(), change)))
    }
}

/// The heap page that a record changes; for an update, the page of the new version.
#[inline(always)]
pub(crate) fn heap_page<'a>(record: &Record<'a>) -> Result<BlockRef<'a>, Malformed> {
    main_fork_block(record, 0).ok_or(Malformed("a heap record names no heap page"))
}

/// Heap records may also name visibility-map pages, so an id alone does not make a heap page.
#[inline(always)]
fn main_fork_block<'a>(record: &Record<'a>, id: u8) -> Option<BlockRef<'a>> {
    record.block(id).filter(|block| block.fork() == Fork::MAIN)
}

/// The data logged for a page, or `None` if the page's image stands in for it.
#[inline]
pub(super) fn data_unless_imaged(page: BlockRef<'_>) -> Option<&[u8]> {
    let data = page.data();
    (!data.is_empty() || page.image().is_none()).then_some(data)
}

flags! {
    /// How a row's `xmax` is to be read (`infobits_set`).
    InfoBits {
        is_multixact = 0x01,
        is_lock_only = 0x02,
    }
}

flags! {
    /// The flags of inserts and multi-inserts.
    InsertFlags {
        is_speculative = 0x04,
        /// Logged for logical decoding: the tuple is there even beside an image.
        contains_new_tuple = 0x08,
        /// Set from 14, and only at `wal_level=logical`.
        is_on_toast_relation = 0x10,
    }
}

flags! {
    UpdateFlags {
        contains_old_tuple = 0x04,
        contains_old_key = 0x08,
        /// Logged for logical decoding: the new tuple is whole, and there even beside an image.
        contains_new_tuple = 0x10,
        has_prefix_from_old = 0x20,
        has_suffix_from_old = 0x40,
    }
}

flags! {
    DeleteFlags {
        contains_old_tuple = 0x02,
        contains_old_key = 0x04,
        /// Takes back a speculative insert that lost its race.
        is_super = 0x08,
        is_partition_move = 0x10,
    }
}

/// What the replica identity keeps of a row that was updated or deleted.
#[derive(Clone, Copy, Debug)]
pub(crate) enum OldRow<'a> {
    /// Shaped like the table, with nulls outside the key.
    Key(Tuple<'a>),
    Full(Tuple<'a>),
}

impl<'a> OldRow<'a> {
    #[inline]
    fn parse(bytes: &'a [u8], is_full: bool, is_key: bool) -> Result<Option<Self>, Malformed> {
        Ok(match (is_full, is_key) {
            (true, _) => Some(Self::Full(Tuple::from_wal(bytes)?)),
            (_, true) => Some(Self::Key(Tuple::from_wal(bytes)?)),
            _ => None,
        })
    }

    pub(crate) fn tuple(self) -> Tuple<'a> {
        let (Self::Key(tuple) | Self::Full(tuple)) = self;
        tuple
    }
}

/// ```text
/// main data   0 offnum   2 flags
/// block 0     xl_heap_header, tuple
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) struct Insert<'a> {
    pub(crate) file: FileNode,
    pub(crate) tid: Tid,
    pub(crate) flags: InsertFlags,
    /// `None` if only the page's image has it.
    pub(crate) tuple: Option<Tuple<'a>>,
}

impl<'a> Insert<'a> {
    #[inline]
    fn parse(record: &Record<'a>) -> Result<Self, Malformed> {
        let page = heap_page(record)?;
        let mut main = Fields::new(record.main_data());
        Ok(Self {
            file: page.file(),
            tid: Tid { block: page.block(), offset: main.u16()? },
            flags: InsertFlags(main.u8()?),
            tuple: data_unless_imaged(page).map(Tuple::from_wal).transpose()?,
        })
    }
}

/// ```text
/// main data   0 xmax   4 offnum   6 infobits   7 flags   8 [xl_heap_header, old row]
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) struct Delete<'a> {
    pub(crate) file: FileNode,
    pub(crate) tid: Tid,
    /// A multixact id if `infobits` says so. The deleter itself is the record's xid.
    pub(crate) xmax: Xid,
    pub(crate) infobits: InfoBits,
    pub(crate) flags: DeleteFlags,
    pub(crate) old_row: Option<OldRow<'a>>,
}

impl<'a> Delete<'a> {
    #[inline]
    fn parse(record: &Record<'a>) -> Result<Self, Malformed> {
        let page = heap_page(record)?;
        let mut main = Fields::new(record.main_data());
        let xmax = main.xid()?;
        let tid = Tid { block: page.block(), offset: main.u16()? };
        let infobits = InfoBits(main.u8()?);
        let flags = DeleteFlags(main.u8()?);
        let old_row =
            OldRow::parse(main.rest(), flags.contains_old_tuple(), flags.contains_old_key())?;
        Ok(Self { file: page.file(), tid, xmax, infobits, flags, old_row })
    }
}

/// ```text
/// main data   0 old xmax   4 old offnum   6 old infobits   7 flags   8 new xmax   12 new offnum
///             14 [xl_heap_header, old row]
/// block 0     [prefix length] [suffix length] xl_heap_header, null bitmap, the other bytes
/// block 1     the old version's page, if it is another
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) struct Update<'a> {
    pub(crate) file: FileNode,
    pub(crate) old_tid: Tid,
    pub(crate) new_tid: Tid,
    /// A multixact id if `old_infobits` says so. The updater itself is the record's xid.
    pub(crate) old_xmax: Xid,
    pub(crate) old_infobits: InfoBits,
    /// The lockers that the new version inherits.
    pub(crate) new_xmax: Xid,
    pub(crate) flags: UpdateFlags,
    pub(crate) old_row: Option<OldRow<'a>>,
    pub(crate) new_row: NewRow<'a>,
}

/// How an update logs the new version.
#[derive(Clone, Copy, Debug)]
pub(crate) enum NewRow<'a> {
    Whole(Tuple<'a>),
    Delta(Delta<'a>),
    /// Only the page's image has it.
    InImage,
}

/// A new version without the leading and trailing bytes that it shares with the old one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Delta<'a> {
    /// Counted from `t_hoff`.
    pub(crate) prefix_len: u16,
    pub(crate) suffix_len: u16,
    /// The new header and null bitmap. Its `data()` is only what lies between prefix and suffix.
    pub(crate) middle: Tuple<'a>,
}

impl Delta<'_> {
    /// Rebuilds the new version in `buffer`, from the old version's `data()`.
    pub(crate) fn apply<'b>(
        &self,
        old_data: &[u8],
        buffer: &'b mut Vec<u8>,
    ) -> Result<Tuple<'b>, Malformed> {
        let (prefix_len, suffix_len) = (usize::from(self.prefix_len), usize::from(self.suffix_len));
        if prefix_len + suffix_len > old_data.len() {
            return Err(Malformed("an update keeps more of the old row than the row has"));
        }
        let Tuple { infomask2, infomask, hoff, body } = self.middle;
        let (bitmap, changed) = body.split_at(body.len() - self.middle.data().len());
        buffer.clear();
        buffer.extend_from_slice(bitmap);
        buffer.extend_from_slice(&old_data[..prefix_len]);
        buffer.extend_from_slice(changed);
        buffer.extend_from_slice(&old_data[old_data.len() - suffix_len..]);
        Ok(Tuple { infomask2, infomask, hoff, body: buffer })
    }
}

impl<'a> NewRow<'a> {
    #[inline]
    fn parse(page: BlockRef<'a>, flags: UpdateFlags) -> Result<Self, Malformed> {
        let Some(data) = data_unless_imaged(page) else { return Ok(Self::InImage) };
        let mut data = Fields::new(data);
        let prefix_len = if flags.has_prefix_from_old() { data.u16()? } else { 0 };
        let suffix_len = if flags.has_suffix_from_old() { data.u16()? } else { 0 };
        let tuple = Tuple::from_wal(data.rest())?;
        Ok(match (prefix_len, suffix_len) {
            (0, 0) => Self::Whole(tuple),
            _ => Self::Delta(Delta { prefix_len, suffix_len, middle: tuple }),
        })
    }
}

impl<'a> Update<'a> {
    #[inline]
    fn parse(record: &Record<'a>) -> Result<Self, Malformed> {
        let new_page = heap_page(record)?;
        let old_page = main_fork_block(record, 1).unwrap_or(new_page);
        let mut main = Fields::new(record.main_data());
        let old_xmax = main.xid()?;
        let old_tid = Tid { block: old_page.block(), offset: main.u16()? };
        let old_infobits = InfoBits(main.u8()?);
        let flags = UpdateFlags(main.u8()?);
        let new_xmax = main.xid()?;
        let new_tid = Tid { block: new_page.block(), offset: main.u16()? };
        let old_row =
            OldRow::parse(main.rest(), flags.contains_old_tuple(), flags.contains_old_key())?;
        Ok(Self {
            file: new_page.file(),
            old_tid,
            new_tid,
            old_xmax,
            old_infobits,
            new_xmax,
            flags,
            old_row,
            new_row: NewRow::parse(new_page, flags)?,
        })
    }
}

/// Written only for logical decoding.
///
/// ```text
/// main data   0 database   4 count   8 flags   12 relation OIDs
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) struct Truncate<'a> {
    pub(crate) database: Oid,
    pub(crate) cascade: bool,
    pub(crate) restart_sequences: bool,
    pub(crate) relations: List<'a, Oid>,
}

impl<'a> Truncate<'a> {
    fn parse(record: &Record<'a>) -> Result<Self, Malformed> {
        let mut main = Fields::new(record.main_data());
        let (database, count, flags) = (main.oid()?, main.u32()?, main.u8()?);
        main.align(4)?;
        Ok(Self {
            database,
            cascade: flags & 0x01 != 0,
            restart_sequences: flags & 0x02 != 0,
            relations: List::read(&mut main, count as usize)?,
        })
    }
}

/// ```text
/// main data   0 offnum
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) struct Confirm {
    pub(crate) file: FileNode,
    pub(crate) tid: Tid,
}

impl Confirm {
    fn parse(record: &Record<'_>) -> Result<Self, Malformed> {
        let page = heap_page(record)?;
        let offset = Fields::new(record.main_data()).u16()?;
        Ok(Self { file: page.file(), tid: Tid { block: page.block(), offset } })
    }
}

/// ```text
/// main data   0 xmax   4 offnum   6 infobits   7 flags
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lock {
    pub(crate) tid: Tid,
    /// A multixact id if `infobits` says so.
    pub(crate) xmax: Xid,
    pub(crate) infobits: InfoBits,
}

impl Lock {
    #[inline]
    pub(super) fn parse(record: &Record<'_>) -> Result<Self, Malformed> {
        let page = heap_page(record)?;
        let mut main = Fields::new(record.main_data());
        Ok(Self {
            xmax: main.xid()?,
            tid: Tid { block: page.block(), offset: main.u16()? },
            infobits: InfoBits(main.u8()?),
        })
    }
}

/// A catalog row overwritten with no new version.
///
/// ```text
/// main data   0 offnum   from 18: 4 database   8 tablespace   12 init file   16 count   20 messages
/// block 0     the row's data, from t_hoff
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) struct Inplace<'a> {
    pub(crate) file: FileNode,
    pub(crate) tid: Tid,
    /// `None` if only the page's image has it.
    pub(crate) data: Option<&'a [u8]>,
    pub(crate) invalidations: List<'a, Invalidation>,
}

impl<'a> Inplace<'a> {
    fn parse(record: &Record<'a>) -> Result<Self, Malformed> {
        let page = heap_page(record)?;
        let mut main = Fields::new(record.main_data());
        let tid = Tid { block: page.block(), offset: main.u16()? };
        let mut invalidations = List::EMPTY;
        if record.layout().inplace_has_invalidations {
            main.skip(14)?;
            invalidations = List::read_counted(&mut main)?;
        }
        Ok(Self { file: page.file(), tid, data: data_unless_imaged(page), invalidations })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delta(prefix_len: u16, suffix_len: u16) -> Delta<'static> {
        let middle = Tuple { infomask2: 3, infomask: 1, hoff: 24, body: b"\x05new" };
        Delta { prefix_len, suffix_len, middle }
    }

    #[test]
    fn a_delta_keeps_its_own_bitmap_and_the_old_ends() {
        let mut buffer = Vec::new();
        assert_eq!(delta(2, 1).apply(b"<<older>", &mut buffer).unwrap().body, b"\x05<<new>");
    }

    #[test]
    fn a_delta_longer_than_the_old_row_is_malformed() {
        assert!(delta(5, 4).apply(b"<<older>", &mut Vec::new()).is_err());
    }
}
