//! A rehearsal of a stream, which makes no output and finds whatever would make it inexact.
//!
//! Most tables are shown to be safe by their definitions alone. Only the others' rows are read.

use crate::changes::error::Error;
use crate::changes::format::entry::{Entries, Entry};
use crate::changes::format::pgoutput::sink::OriginNames;
use crate::changes::format::traits::{BeginsAt, Encoder, Opening, RowEncoder, TransactionSink};
use crate::changes::model::change::Change;
use crate::changes::model::row::Decoded;
use crate::changes::model::table::Table;
use crate::changes::model::transaction::CommittedXact;
use crate::changes::schema::check::obstacle;
use crate::changes::types::OutputSettings;
use crate::pg::{Encoding, Lsn};
use crate::rmgr::heap::Truncate;
use crate::rmgr::message::Message;

pub(super) struct Rehearsal<'a> {
    pub(super) encoder: &'a dyn Encoder,
    /// Whether text is converted to another encoding, which may lack a character.
    pub(super) converts_text: bool,
    pub(super) settings: &'a OutputSettings,
}

impl Encoder for Rehearsal<'_> {
    fn rows_of(&self, table: &Table) -> Result<Option<Box<dyn RowEncoder>>, String> {
        self.encoder.rows_of(table)?;
        let mut types = table.relation.shown_columns().map(|(_, column)| &column.data_type);
        let is_safe = !self.converts_text
            && table.row_filter.is_none()
            && obstacle(table).is_none()
            && types.all(|data_type| data_type.always_prints(self.settings));
        Ok((!is_safe).then(|| Box::new(Silent) as _))
    }

    fn truncate(&self, tables: &[Table], truncate: &Truncate<'_>, entries: &mut Entries<'_>) {
        self.encoder.truncate(tables, truncate, entries);
    }

    fn message(&self, message: &Message<'_>, end: Lsn, encoding: Encoding, out: &mut Entries<'_>) {
        self.encoder.message(message, end, encoding, out);
    }

    fn undecoded(&self, _: &str, _: Change<'_>, _: &mut Entries<'_>) {}
}

/// Reading a row has raised its warnings by the time it gets here.
struct Silent;

impl RowEncoder for Silent {
    fn encode(&self, _: Decoded<'_>, _: &mut Entries<'_>) {}
}

/// Checks that each transaction's origin can be named, if there is any doubt of that.
pub(super) struct RehearsalSink<'a>(pub(super) Option<OriginNames<'a>>);

impl TransactionSink for RehearsalSink<'_> {
    fn opening(&self) -> Opening {
        Opening::Always
    }

    fn begin(&mut self, commit: &CommittedXact, _: BeginsAt<'_>) -> Result<(), Error> {
        let Some((names, origin)) = self.0.zip(commit.origin.as_ref()) else { return Ok(()) };
        let lsn = commit.lsn;
        names(origin.id, lsn).map(drop).map_err(|cause| Error::Inexact { lsn, cause })
    }

    fn change(&mut self, _: Entry<'_>) -> Result<(), Error> {
        Ok(())
    }

    fn commit(&mut self, _: &CommittedXact) -> Result<(), Error> {
        Ok(())
    }
}
