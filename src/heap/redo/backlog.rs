//! The steps that wait for a page which has been spilled.
//!
//! Scattered updates would bring each page back for a few bytes at a time. If nobody needs the rows
//! that they replace, they can wait until the page is read anyway.
//!
//! ```text
//! prune    0 kind   1 offset
//! delete   0 kind   1 offset   3 xid
//! add      0 kind   1 offset   3 xid   7 old offset   9 prefix   11 suffix   13 length   15 tuple
//! ```

use super::page::HeapPage;
use super::step::PageAction;
use crate::pg::tuple::Tuple;
use crate::pg::{Fields, Malformed, Xid};
use crate::rmgr::heap::{Delta, NewRow};

const PRUNE: u8 = 0;
const DELETE: u8 = 1;
const ADD_WHOLE: u8 = 2;
const ADD_DELTA: u8 = 3;

#[derive(Default)]
pub(super) struct RedoBacklog(Vec<u8>);

impl RedoBacklog {
    pub(super) fn size(&self) -> usize {
        self.0.capacity()
    }

    /// Returns false for an action that cannot wait.
    pub(super) fn push(&mut self, xid: Xid, action: &PageAction) -> bool {
        match *action {
            PageAction::Prune(ref offsets) => offsets.iter().for_each(|&at| self.start(PRUNE, at)),
            PageAction::Delete(offset) => {
                self.start(DELETE, offset);
                self.0.extend(xid.0.to_le_bytes());
            }
            PageAction::Add { offset, old, ref tuple } => {
                let (kind, prefix_len, suffix_len, tuple) = match tuple.borrow() {
                    NewRow::Whole(tuple) => (ADD_WHOLE, 0, 0, tuple),
                    NewRow::Delta(it) => (ADD_DELTA, it.prefix_len, it.suffix_len, it.middle),
                    NewRow::InImage => return false,
                };
                let header = tuple.wal_header();
                let Ok(len) = u16::try_from(header.len() + tuple.body.len()) else { return false };
                self.start(kind, offset);
                self.0.extend(xid.0.to_le_bytes());
                self.0.extend(
                    [old, prefix_len, suffix_len, len].map(u16::to_le_bytes).as_flattened(),
                );
                self.0.extend(header);
                self.0.extend_from_slice(tuple.body);
            }
            PageAction::Init | PageAction::Image(_) | PageAction::Truncate | PageAction::Copy => {
                return false;
            }
        }
        true
    }

    fn start(&mut self, kind: u8, offset: u16) {
        self.0.push(kind);
        self.0.extend(offset.to_le_bytes());
    }

    pub(super) fn apply_to(&self, page: &mut HeapPage) {
        self.try_apply_to(page).expect("a backlog holds whole steps");
    }

    fn try_apply_to(&self, page: &mut HeapPage) -> Result<(), Malformed> {
        let (mut steps, mut scratch) = (Fields::new(&self.0), Vec::new());
        while let Ok(kind) = steps.u8() {
            let offset = steps.u16()?;
            match kind {
                PRUNE => page.remove(offset),
                DELETE => _ = page.redo_delete(offset, steps.xid()?),
                _ => {
                    let (xid, old) = (steps.xid()?, steps.u16()?);
                    let (prefix_len, suffix_len, len) = (steps.u16()?, steps.u16()?, steps.u16()?);
                    let middle = Tuple::from_wal(steps.bytes(len.into())?)?;
                    let new = match kind {
                        ADD_WHOLE => NewRow::Whole(middle),
                        _ => NewRow::Delta(Delta { prefix_len, suffix_len, middle }),
                    };
                    page.redo_add(offset, xid, (old, new), &mut scratch);
                }
            }
        }
        Ok(())
    }
}
