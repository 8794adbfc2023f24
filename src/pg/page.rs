//! Relation pages, from a data file or a full-page image, and the heap tuples on them.
//!
//! ```text
//! PageHeaderData (bufpage.h)            HeapTupleHeaderData (htup_details.h)
//!  0 pd_lsn, high half first             0 t_xmin
//!  8 pd_checksum   10 pd_flags           4 t_xmax
//! 12 pd_lower      14 pd_upper           8 t_cid
//! 16 pd_special    18 size and version  12 t_ctid
//! 20 pd_prune_xid                       18 t_infomask2   20 t_infomask   22 t_hoff
//! 24 line pointers, up to pd_lower      23 null bitmap, padding, data
//! ```
//!
//! A line pointer (itemid.h) packs a 15-bit offset, a 2-bit state and a 15-bit length.

use std::ops::Range;

use super::PAGE_SIZE;
use super::fields::{Fields, Malformed};
use super::ids::Tid;
use super::lsn::Lsn;
use super::tuple::{self, Tuple};
use super::xid::Xid;

pub(crate) const HEADER_LEN: usize = 24;
pub(crate) const LAYOUT_VERSION: u16 = 4;

const HEAP_XMAX_KEYSHR_LOCK: u16 = 0x0010;
const HEAP_XMAX_EXCL_LOCK: u16 = 0x0040;
const HEAP_XMAX_LOCK_ONLY: u16 = 0x0080;
const HEAP_XMIN_COMMITTED: u16 = 0x0100;
const HEAP_XMIN_INVALID: u16 = 0x0200;
const HEAP_XMAX_COMMITTED: u16 = 0x0400;
const HEAP_XMAX_INVALID: u16 = 0x0800;
const HEAP_XMAX_IS_MULTI: u16 = 0x1000;
const HEAP_XMAX_BITS: u16 = HEAP_XMAX_KEYSHR_LOCK
    | HEAP_XMAX_EXCL_LOCK
    | HEAP_XMAX_LOCK_ONLY
    | HEAP_XMAX_COMMITTED
    | HEAP_XMAX_INVALID
    | HEAP_XMAX_IS_MULTI;
const HEAP_HOT_UPDATED: u16 = 0x4000;

/// A page whose header is sane.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Page<'a> {
    bytes: &'a [u8],
    lsn: Lsn,
    line_pointers: &'a [[u8; 4]],
    upper: usize,
    special: usize,
}

/// What a line pointer of any access method leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LinePointer<'a> {
    Unused,
    Normal(&'a [u8]),
    Redirect(u16),
    Dead,
}

/// What a line pointer of a heap page leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Item<'a> {
    Unused,
    Dead,
    /// The root of a pruned HOT chain, which goes on at this offset.
    Redirect(u16),
    Tuple(PageTuple<'a>),
}

impl<'a> Page<'a> {
    #[inline]
    pub(crate) fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        if bytes.len() != PAGE_SIZE {
            return Err(Malformed("a relation page is not 8192 bytes long"));
        }
        let mut header = Fields::new(bytes);
        let lsn = Lsn(u64::from(header.u32()?) << 32 | u64::from(header.u32()?));
        header.skip(4)?;
        let lower = usize::from(header.u16()?);
        let upper = usize::from(header.u16()?);
        let special = usize::from(header.u16()?);
        if upper == 0 && bytes.iter().all(|&byte| byte == 0) {
            return Ok(Self { bytes, lsn, line_pointers: &[], upper, special: PAGE_SIZE });
        }
        let is_sane = header.u16()? == PAGE_SIZE as u16 | LAYOUT_VERSION
            && [HEADER_LEN, lower, upper, special, PAGE_SIZE].is_sorted();
        if !is_sane {
            return Err(Malformed("a relation page has an invalid header"));
        }
        let (line_pointers, _) = bytes[HEADER_LEN..lower].as_chunks();
        Ok(Self { bytes, lsn, line_pointers, upper, special })
    }

    pub(crate) fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The end of the last record that changed the page.
    pub(crate) fn lsn(&self) -> Lsn {
        self.lsn
    }

    /// Whether the file was extended over this page, but nothing was put on it yet.
    pub(crate) fn is_new(&self) -> bool {
        self.upper == 0
    }

    /// The area that an index keeps at the end of the page.
    pub(crate) fn special(&self) -> &'a [u8] {
        &self.bytes[self.special..]
    }

    /// Every line pointer with its offset number, which counts from 1.
    pub(crate) fn line_pointers(
        &self,
    ) -> impl Iterator<Item = Result<(u16, LinePointer<'a>), Malformed>> + use<'a> {
        let page = *self;
        (1..).zip(self.line_pointers).map(move |(number, &bits)| Ok((number, page.follow(bits)?)))
    }

    /// Every item of a heap page with its offset number, which counts from 1.
    pub(crate) fn items(
        &self,
    ) -> impl Iterator<Item = Result<(u16, Item<'a>), Malformed>> + use<'a> {
        self.line_pointers().map(|entry| {
            let (number, pointer) = entry?;
            let item = match pointer {
                LinePointer::Unused => Item::Unused,
                LinePointer::Dead => Item::Dead,
                LinePointer::Redirect(target) => Item::Redirect(target),
                LinePointer::Normal(bytes) => Item::Tuple(PageTuple::parse(bytes)?),
            };
            Ok((number, item))
        })
    }

    /// The tuples of a heap page that can be read, each with its offset number.
    pub(crate) fn tuples(&self) -> impl Iterator<Item = (u16, PageTuple<'a>)> + use<'a> {
        self.items().filter_map(|item| match item {
            Ok((offset, Item::Tuple(tuple))) => Some((offset, tuple)),
            _ => None,
        })
    }

    /// The tuple of a heap page that has this offset number, if there is one that can be read.
    #[inline]
    pub(crate) fn tuple(&self, offset: u16) -> Option<PageTuple<'a>> {
        PageTuple::parse(&self.bytes[self.place(offset)?]).ok()
    }

    /// Where in the page the item with this offset number is stored, if it is.
    #[inline]
    pub(crate) fn place(&self, offset: u16) -> Option<Range<usize>> {
        let bits =
            u32::from_le_bytes(*self.line_pointers.get(usize::from(offset).checked_sub(1)?)?);
        self.storage(bits).filter(|_| bits >> 15 & 3 == 1)
    }

    fn follow(&self, line_pointer: [u8; 4]) -> Result<LinePointer<'a>, Malformed> {
        let bits = u32::from_le_bytes(line_pointer);
        match (bits >> 15 & 3, self.storage(bits)) {
            (0, _) => Ok(LinePointer::Unused),
            (2, _) => Ok(LinePointer::Redirect((bits & 0x7FFF) as u16)),
            (3, _) => Ok(LinePointer::Dead),
            (_, Some(place)) => Ok(LinePointer::Normal(&self.bytes[place])),
            (_, None) => Err(Malformed("a line pointer leads outside its page's tuple space")),
        }
    }

    #[inline]
    fn storage(&self, line_pointer: u32) -> Option<Range<usize>> {
        let (start, len) = ((line_pointer & 0x7FFF) as usize, (line_pointer >> 17) as usize);
        (self.upper <= start && start + len <= self.special).then_some(start..start + len)
    }
}

/// Fills `bytes`, which have just room for it, with a tuple that `xid` has inserted.
pub(crate) fn write_inserted(bytes: &mut [u8], xid: Xid, tuple: Tuple<'_>) {
    let infomask = tuple.infomask & !HEAP_XMAX_BITS | HEAP_XMAX_INVALID;
    bytes[..4].copy_from_slice(&xid.0.to_le_bytes());
    bytes[4..18].fill(0);
    bytes[18..22].copy_from_slice([tuple.infomask2, infomask].map(u16::to_le_bytes).as_flattened());
    bytes[22] = tuple.hoff;
    bytes[tuple::HEADER_LEN..].copy_from_slice(tuple.body);
}

/// Makes `xid` the one deleter of the tuple in `bytes`, whoever else has locked it.
#[inline]
pub(crate) fn write_deleted(bytes: &mut [u8], xid: Xid) -> Result<(), Malformed> {
    let infomask = PageTuple::parse(bytes)?.infomask & !HEAP_XMAX_BITS;
    bytes[4..8].copy_from_slice(&xid.0.to_le_bytes());
    bytes[20..22].copy_from_slice(&infomask.to_le_bytes());
    Ok(())
}

/// A row version as a heap page stores it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PageTuple<'a> {
    pub(crate) xmin: Xid,
    pub(crate) xmax: Xid,
    /// `t_ctid`: the version that replaced this one, or this one itself.
    pub(crate) next: Tid,
    pub(crate) infomask2: u16,
    pub(crate) infomask: u16,
    pub(crate) hoff: u8,
    /// The bytes from offset 23: null bitmap, padding and data.
    pub(crate) body: &'a [u8],
}

/// What a tuple's own bits say of a transaction's outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hint {
    Committed,
    Aborted,
    /// Committed, and visible to every snapshot, historic ones too.
    Frozen,
    /// The commit log must be asked.
    None,
}

/// Who deleted or replaced a row version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Deleter {
    /// Nobody: `xmax` is unset, known to have aborted, or only a locker.
    None,
    Xid(Xid, Hint),
    /// A multixact, one of whose members did.
    Multi(u32),
}

impl<'a> PageTuple<'a> {
    #[inline]
    fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let mut fields = Fields::new(bytes);
        let (xmin, xmax) = (fields.xid()?, fields.xid()?);
        fields.skip(4)?;
        let next = fields.tid()?;
        let (infomask2, infomask, hoff) = (fields.u16()?, fields.u16()?, fields.u8()?);
        if !(tuple::HEADER_LEN..=bytes.len()).contains(&usize::from(hoff)) {
            return Err(Malformed("a tuple's data starts outside the tuple"));
        }
        Ok(Self { xmin, xmax, next, infomask2, infomask, hoff, body: fields.rest() })
    }

    /// The row, without its visibility fields.
    #[inline]
    pub(crate) fn row(&self) -> Result<Tuple<'a>, Malformed> {
        Tuple::new(self.infomask2, self.infomask, self.hoff, self.body)
    }

    pub(crate) fn xmin_hint(&self) -> Hint {
        match (self.has(HEAP_XMIN_COMMITTED), self.has(HEAP_XMIN_INVALID)) {
            (true, true) => Hint::Frozen,
            // A speculative insertion that lost is cancelled by clearing `xmin`.
            _ if !self.xmin.is_valid() => Hint::Aborted,
            // Rows that initdb bootstrapped carry a special id instead of the bits.
            _ if !self.xmin.is_normal() => Hint::Frozen,
            (true, false) => Hint::Committed,
            (false, true) => Hint::Aborted,
            (false, false) => Hint::None,
        }
    }

    pub(crate) fn deleter(&self) -> Deleter {
        if !self.xmax.is_valid() || self.has(HEAP_XMAX_INVALID) || self.is_only_locked() {
            Deleter::None
        } else if self.has(HEAP_XMAX_IS_MULTI) {
            Deleter::Multi(self.xmax.0)
        } else if self.has(HEAP_XMAX_COMMITTED) {
            Deleter::Xid(self.xmax, Hint::Committed)
        } else {
            Deleter::Xid(self.xmax, Hint::None)
        }
    }

    /// Whether the next version is on this page and has no index entries of its own.
    pub(crate) fn is_hot_updated(&self) -> bool {
        self.infomask2 & HEAP_HOT_UPDATED != 0
            && !self.has(HEAP_XMAX_INVALID)
            && self.xmin_hint() != Hint::Aborted
    }

    /// `HEAP_XMAX_IS_LOCKED_ONLY`. The second form survives `pg_upgrade` from before 9.3.
    fn is_only_locked(&self) -> bool {
        let lock_bits = HEAP_XMAX_IS_MULTI | HEAP_XMAX_EXCL_LOCK | HEAP_XMAX_KEYSHR_LOCK;
        self.has(HEAP_XMAX_LOCK_ONLY) || self.infomask & lock_bits == HEAP_XMAX_EXCL_LOCK
    }

    fn has(&self, bit: u16) -> bool {
        self.infomask & bit != 0
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::pg::BlockNumber;

    /// A page with a redirect, a dead pointer, an unused one, and a 32-byte tuple.
    fn sample_page() -> Vec<u8> {
        let mut page = vec![0; PAGE_SIZE];
        page[..8].copy_from_slice(&[8, 0, 0, 0, 0xC0, 0x4A, 0x81, 0xB0]);
        page[12..20].copy_from_slice(&[40, 0, 0xE0, 0x1F, 0, 0x20, 4, 0x20]);
        let pointers = [2 << 15 | 4, 3 << 15, 0, 32 << 17 | 1 << 15 | 0x1FE0_u32];
        page[24..40].copy_from_slice(pointers.map(u32::to_le_bytes).as_flattened());
        page[0x1FE0..0x1FF7].copy_from_slice(&[
            100, 0, 0, 0, // t_xmin
            101, 0, 0, 0, // t_xmax
            0, 0, 0, 0, // t_cid
            1, 0, 2, 0, 3, 0, // t_ctid
            1, 0x80, // one column, heap-only
            0, 0x05, // both transactions committed
            24,   // t_hoff
        ]);
        page
    }

    fn sample_tuple(page: &[u8]) -> PageTuple<'_> {
        PageTuple::parse(&page[0x1FE0..]).unwrap()
    }

    #[test]
    fn reads_every_kind_of_item() {
        let bytes = sample_page();
        let page = Page::parse(&bytes).unwrap();
        assert_eq!(page.lsn(), Lsn(0x8_B081_4AC0));
        let tuple = sample_tuple(&bytes);
        let items: Vec<_> = page.items().map(Result::unwrap).collect();
        assert_eq!(
            items,
            [(1, Item::Redirect(4)), (2, Item::Dead), (3, Item::Unused), (4, Item::Tuple(tuple))]
        );
        assert_eq!((tuple.xmin, tuple.xmin_hint()), (Xid(100), Hint::Committed));
        assert_eq!(tuple.next, Tid { block: BlockNumber(0x1_0002), offset: 3 });
        assert_eq!(tuple.body.len(), 9);
        assert!(!tuple.is_hot_updated());
    }

    #[test]
    fn lockers_are_not_deleters() {
        let bytes = sample_page();
        let deleter = |infomask| PageTuple { infomask, ..sample_tuple(&bytes) }.deleter();
        assert_eq!(deleter(0), Deleter::Xid(Xid(101), Hint::None));
        assert_eq!(deleter(HEAP_XMAX_COMMITTED), Deleter::Xid(Xid(101), Hint::Committed));
        assert_eq!(deleter(HEAP_XMAX_IS_MULTI | HEAP_XMAX_EXCL_LOCK), Deleter::Multi(101));
        assert_eq!(deleter(HEAP_XMAX_IS_MULTI | HEAP_XMAX_LOCK_ONLY), Deleter::None);
        assert_eq!(deleter(HEAP_XMAX_EXCL_LOCK), Deleter::None);
        assert_eq!(deleter(HEAP_XMAX_INVALID), Deleter::None);
    }

    #[test]
    fn only_an_all_zero_page_is_new() {
        let mut bytes = vec![0; PAGE_SIZE];
        let page = Page::parse(&bytes).unwrap();
        assert!(page.is_new() && page.items().next().is_none());
        bytes[5000] = 1;
        assert!(Page::parse(&bytes).is_err());
    }

    proptest! {
        #[test]
        fn damage_never_panics(at in prop_oneof![0..40_usize, 0x1FE0..PAGE_SIZE], byte: u8) {
            let mut bytes = sample_page();
            bytes[at] = byte;
            if let Ok(page) = Page::parse(&bytes) {
                prop_assert!(page.items().count() <= PAGE_SIZE / 4);
            }
        }
    }
}
