//! Makes a whole change of a record and the old version of its row.

use super::detail::Detail;
use super::reform::{logs_key, reform};
use crate::changes::decode::toast::pointers;
use crate::changes::model::change::{Change, LoggedRow};
use crate::changes::model::table::{Column, Table};
use crate::pg::page::Page;
use crate::pg::tuple::Tuple;
use crate::pg::varlena::ToastPointer;
use crate::pg::{Malformed, Tid};
use crate::rmgr::heap::{NewRow, OldRow, heap_page};
use crate::wal::Record;

/// The page image of the record that a worker is at.
#[derive(Default)]
pub(crate) struct ImageBuffer(Vec<u8>);

impl ImageBuffer {
    pub(crate) fn restore(&mut self, record: &Record<'_>) -> Result<ImagedPage<'_>, Malformed> {
        let image = heap_page(record)?.image();
        image
            .ok_or(Malformed("a record has neither its row nor an image"))?
            .restore(&mut self.0)?;
        Page::parse(&self.0).map(ImagedPage)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct ImagedPage<'a>(Page<'a>);

impl<'a> ImagedPage<'a> {
    pub(crate) fn row(self, tid: Tid) -> Result<Tuple<'a>, Malformed> {
        self.0.tuple(tid.offset).ok_or(Malformed("a page image lacks its record's row"))?.row()
    }
}

/// Where the new version of a row is put together.
#[derive(Default)]
pub(crate) struct NewBuffers {
    pub(crate) image: ImageBuffer,
    delta: Vec<u8>,
}

impl NewBuffers {
    /// `None` for a delete, and for an update that logs only its difference from an unknown row.
    #[inline]
    pub(crate) fn version<'b>(
        &'b mut self,
        record: &Record<'_>,
        row: &LoggedRow<'b>,
        old: Option<Tuple<'_>>,
    ) -> Result<Option<Tuple<'b>>, Malformed> {
        Ok(match row.new {
            None => None,
            Some((_, NewRow::Whole(tuple))) => Some(tuple),
            Some((tid, NewRow::InImage)) => Some(self.image.restore(record)?.row(tid)?),
            Some((_, NewRow::Delta(delta))) => {
                old.and_then(|old| delta.apply(old.data(), &mut self.delta).ok())
            }
        })
    }
}

/// Cuts a change's old row, which is as its page had it, down to what the output needs, and asks
/// `chunks` for the TOASTed values in that.
#[inline]
pub(crate) fn shape<'b>(
    detail: Detail,
    table: &Table,
    change: Change<'b>,
    mut chunks: impl FnMut(&Column, ToastPointer) -> Option<Vec<u8>>,
    buffer: &'b mut Vec<u8>,
) -> Change<'b> {
    let Change { old: Some(OldRow::Full(old)), new, .. } = change else { return change };
    let shaped = if !detail.wants_whole_row(table) {
        key(table, old, new, chunks, buffer)
    } else if old.has_toast_pointers() {
        let key = table.key.as_ref().filter(|key| key.is_unique_in_target);
        let is_needless = |column: &Column, pointer| {
            detail == Detail::Restoring
                && key.is_some_and(|key| !key.columns.contains(&column.number))
                && new.is_some_and(|new| pointers(table, new).any(|kept| kept == pointer))
        };
        let needed = |column: &Column, pointer| {
            if is_needless(column, pointer) { None } else { chunks(column, pointer) }
        };
        reform(table, old, |column| !column.is_dropped, needed, buffer).map(OldRow::Full).map(Some)
    } else {
        return change;
    };
    // A row that does not fit its table is reported when it is printed.
    shaped.map_or(change, |old| Change { old, ..change })
}

fn key<'b>(
    table: &Table,
    old: Tuple<'_>,
    new: Option<Tuple<'_>>,
    chunks: impl FnMut(&Column, ToastPointer) -> Option<Vec<u8>>,
    buffer: &'b mut Vec<u8>,
) -> Result<Option<OldRow<'b>>, Malformed> {
    if !new.map_or(Ok(true), |new| logs_key(table, old, new))? {
        return Ok(None);
    }
    reform(table, old, |column| column.is_in_identity_index, chunks, buffer)
        .map(OldRow::Key)
        .map(Some)
}
