//! From visible tuples to text, with their TOASTed values.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use super::error::Error;
use super::format::RowWriter;
use super::pages::{RowCollector, RowLack};
use super::tables::MemberTable;
use crate::changes::decode::toast::pointers;
use crate::changes::decode::tuple::read_stored_row;
use crate::changes::format::entry::{Entries, Entry};
use crate::changes::model::row::DecodedRow;
use crate::changes::model::table::Column;
use crate::changes::old_rows::reform::reform;
use crate::changes::types::Dialect;
use crate::heap::toast::ToastedValues;
use crate::pg::Lsn;
use crate::pg::tuple::Tuple;
use crate::pg::varlena::ToastPointer;

const PIECE_LEN: usize = 1 << 20;

/// Finds the values that the visible rows point to.
pub(super) struct PointerCollector<'a> {
    pub(super) stores: &'a [MemberTable],
    pub(super) found: Vec<ToastPointer>,
}

impl RowCollector for PointerCollector<'_> {
    type Piece = Vec<ToastPointer>;

    fn row(&mut self, store: usize, tuple: Tuple<'_>) -> Result<(), Error> {
        if tuple.has_toast_pointers() {
            self.found.extend(pointers(&self.stores[store].table, tuple));
        }
        Ok(())
    }

    fn take_piece(&mut self) -> Self::Piece {
        std::mem::take(&mut self.found)
    }
}

/// The TOASTed values, which are searched for only when some row turns out to have one.
pub(super) struct LazyValues<'a> {
    pub(super) search: &'a (dyn Fn() -> Result<ToastedValues, Error> + Sync),
    /// `None` if the search failed. The thread that began it has the error.
    pub(super) found: OnceLock<Option<ToastedValues>>,
}

impl LazyValues<'_> {
    fn get(&self) -> Result<Option<&ToastedValues>, Error> {
        let mut outcome = Ok(());
        let found = self.found.get_or_init(|| (self.search)().map_err(|it| outcome = Err(it)).ok());
        outcome.map(|()| found.as_ref())
    }
}

#[derive(Default)]
pub(super) struct RowText {
    pub(super) bytes: Vec<u8>,
    pub(super) rows: u64,
    /// Rows that have a value which is not known or cannot be printed, if the format has no way to
    /// say so.
    pub(super) left_out: u64,
    /// Each with how often it arose.
    pub(super) warnings: BTreeMap<String, u64>,
}

pub(super) struct TextCollector<'a> {
    stores: &'a [MemberTable],
    /// For each store.
    writers: &'a [RowWriter],
    values: &'a LazyValues<'a>,
    dialect: Dialect<'a>,
    text: RowText,
    inlined: Vec<u8>,
    row: DecodedRow,
}

impl<'a> TextCollector<'a> {
    pub(super) fn new(
        stores: &'a [MemberTable],
        writers: &'a [RowWriter],
        values: &'a LazyValues<'a>,
        dialect: Dialect<'a>,
    ) -> Self {
        let (text, inlined, row) = Default::default();
        Self { stores, writers, values, dialect, text, inlined, row }
    }
}

impl RowText {
    #[cold]
    fn warn(&mut self, warning: String) {
        *self.warnings.entry(warning).or_default() += 1;
    }
}

impl RowCollector for TextCollector<'_> {
    type Piece = RowText;

    #[inline]
    fn row(&mut self, store: usize, tuple: Tuple<'_>) -> Result<(), Error> {
        let Self { text, inlined, row, .. } = self;
        let (table, mut tuple) = (&self.stores[store].table, Ok(tuple));
        if let Some(stored) = tuple.ok().filter(|tuple| tuple.has_toast_pointers()) {
            let (values, mut outcome) = (self.values.get()?, Ok(()));
            let fetch = |column: &Column, pointer| {
                let chunks = values.map_or(Ok(None), |it| it.get(table.database, pointer));
                let chunks = chunks.map_err(|error| outcome = Err(error)).ok()?;
                if chunks.is_none() {
                    text.warn(format!(
                        "{}, column {column}: the chunks of a TOASTed value are missing; give a \
                         base backup from before as --pgdata, and the WAL since that backup",
                        table.name()
                    ));
                }
                chunks
            };
            tuple = reform(table, stored, |column| !column.is_dropped, fetch, inlined);
            outcome?;
        }
        let mut warnings = Vec::new();
        let entries = &mut Entries { lsn: Lsn::MIN, packed: &mut warnings };
        match tuple.and_then(|tuple| read_stored_row(table, tuple, self.dialect, row, entries)) {
            Ok(()) if self.writers[store].write(row, &mut text.bytes) => text.rows += 1,
            Ok(()) => text.left_out += 1,
            Err(cause) => {
                text.warn(format!("a row of {} does not fit the catalog ({cause})", table.name()));
            }
        }
        Entry::all(&warnings).for_each(|entry| text.warn(entry.warning().0.to_owned()));
        Ok(())
    }

    fn lack(&mut self, store: usize, lack: RowLack) {
        let cause = match lack {
            RowLack::Page => {
                "a page is not known as it was then, as happens with full_page_writes = off or \
                 after a failed checksum; give a sound base backup from before as --pgdata"
            }
            RowLack::Outcome => {
                "a row is left out, as nothing tells whether its transaction committed; give a base \
                 backup from before as --pgdata, and the WAL since that backup"
            }
            RowLack::DamagedRow => {
                "a row on its page is damaged; give another base backup as --pgdata"
            }
        };
        self.text.warn(format!("{}: {cause}", self.stores[store].table.name()));
    }

    fn is_full(&self) -> bool {
        self.text.bytes.len() >= PIECE_LEN
    }

    fn take_piece(&mut self) -> RowText {
        let bytes = Vec::with_capacity(self.text.bytes.len().min(PIECE_LEN) * 9 / 8);
        std::mem::replace(&mut self.text, RowText { bytes, ..RowText::default() })
    }
}
