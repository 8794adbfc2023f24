//! Which heap rows a B-tree index still leads to.
//!
//! ```text
//! BTPageOpaqueData (nbtree.h)    0 left sibling   4 right sibling   8 level   12 flags
//! IndexTupleData (itup.h)        0 heap TID       6 size and flags  8 key
//! ```
//!
//! A posting list reuses the TID: its block is where the list starts, its offset how long it is.

use rustc_hash::FxHashSet;

use super::directory::DataDirectory;
use super::error::Error;
use crate::pg::page::{LinePointer, Page};
use crate::pg::{Fields, FileNode, Malformed, Tid};

const BTP_LEAF: u16 = 0x01;
const BTP_DELETED: u16 = 0x04;
const BTP_HALF_DEAD: u16 = 0x10;
const INDEX_ALT_TID_MASK: u16 = 0x2000;
const BT_IS_POSTING: u16 = 0x2000;
const BT_OFFSET_MASK: u16 = 0x0FFF;

impl DataDirectory {
    /// The heap TIDs of the leaf entries that no scan has marked dead; `None` if there is no file.
    pub(crate) fn reachable_tids(&self, index: FileNode) -> Result<Option<FxHashSet<Tid>>, Error> {
        let mut tids = FxHashSet::default();
        let exists = self.read_pages(index, |_, bytes| add_page(Page::parse(bytes)?, &mut tids))?;
        Ok(exists.then_some(tids))
    }
}

fn add_page(page: Page<'_>, tids: &mut FxHashSet<Tid>) -> Result<(), Malformed> {
    if page.is_new() {
        return Ok(());
    }
    let has_right_sibling = Fields::at(page.special(), 4)?.u32()? != 0;
    let flags = Fields::at(page.special(), 12)?.u16()?;
    if flags & (BTP_LEAF | BTP_DELETED | BTP_HALF_DEAD) != BTP_LEAF {
        return Ok(());
    }
    // Every page but the rightmost opens with its upper bound, which leads to no row.
    for entry in page.line_pointers().skip(usize::from(has_right_sibling)) {
        if let (_, LinePointer::Normal(tuple)) = entry? {
            add_entry(tuple, tids)?;
        }
    }
    Ok(())
}

fn add_entry(tuple: &[u8], tids: &mut FxHashSet<Tid>) -> Result<(), Malformed> {
    let mut header = Fields::new(tuple);
    let tid = header.tid()?;
    if header.u16()? & INDEX_ALT_TID_MASK == 0 {
        tids.insert(tid);
    } else if tid.offset & BT_IS_POSTING != 0 {
        let mut list = Fields::at(tuple, tid.block.0 as usize)?;
        for _ in 0..tid.offset & BT_OFFSET_MASK {
            tids.insert(list.tid()?);
        }
    } else {
        return Err(Malformed("an index leaf has a separator among its entries"));
    }
    Ok(())
}
