//! The output of PostgreSQL's `test_decoding` plugin.

use super::entry::{Entries, Entry};
use super::plugin::{Consumer, NO_LSN, locate, push_message};
use super::text::message_text;
use super::traits::{BeginsAt, Encoder, Opening, RowEncoder, TransactionSink};
use crate::changes::error::Error;
use crate::changes::model::change::Change;
use crate::changes::model::charset::Charset;
use crate::changes::model::operation::ChangeKind;
use crate::changes::model::row::{Cell, Decoded, Value};
use crate::changes::model::table::Table;
use crate::changes::model::transaction::CommittedXact;
use crate::changes::types::{OutputSettings, Scalar, Unprintable};
use crate::pg::{Append, Encoding, Layout, Lsn};
use crate::rmgr::heap::Truncate;
use crate::rmgr::message::Message;

pub(crate) struct TestDecoding<'a> {
    pub(crate) layout: &'static Layout,
    pub(crate) charset: &'a Charset,
    pub(crate) settings: &'a OutputSettings,
}

impl TestDecoding<'_> {
    fn convert(&self, text: &str) -> Result<Vec<u8>, String> {
        let converted = self.charset.name(text).map(Into::into);
        converted.ok_or_else(|| format!("in {text}, {}", Unprintable::Unconvertible))
    }

    fn table_name(&self, table: &Table) -> String {
        let parts = [&table.name().schema, &table.name().name];
        parts.map(|part| self.settings.identifier(self.layout.major, part)).join(".")
    }
}

impl Encoder for TestDecoding<'_> {
    fn rows_of(&self, table: &Table) -> Result<Option<Box<dyn RowEncoder>>, String> {
        let fields = table.relation.shown_columns().map(|(index, column)| {
            let name = self.settings.identifier(self.layout.major, &column.name);
            let label = self.convert(&format!(" {name}[{}]:", column.type_name.plain))?;
            Ok(LabeledColumn { index, label, scalar: column.own_scalar() })
        });
        let fields = fields.collect::<Result<_, String>>()?;
        let label = self.convert(&format!("table {}: ", self.table_name(table)))?;
        Ok(Some(Box::new(LabeledTable { label, fields })))
    }

    fn truncate(&self, tables: &[Table], truncate: &Truncate<'_>, entries: &mut Entries<'_>) {
        let names: Vec<_> = tables.iter().map(|table| self.table_name(table)).collect();
        let flags = match (truncate.restart_sequences, truncate.cascade) {
            (true, true) => "restart_seqs cascade",
            (true, false) => "restart_seqs",
            (false, true) => "cascade",
            (false, false) => "(no-flags)",
        };
        match self.convert(&format!("table {}: TRUNCATE: {flags}", names.join(", "))) {
            Ok(line) => entries.change(ChangeKind::Truncate, |out| out.extend(line)),
            Err(cause) => entries.warning(cause, "left out"),
        }
    }

    fn message(&self, message: &Message<'_>, end: Lsn, encoding: Encoding, out: &mut Entries<'_>) {
        let text = (!self.charset.keeps_values()).then(|| message_text(message, encoding, out));
        let (prefix, content) = match &text {
            Some((prefix, Some(content))) => (prefix.as_bytes(), content.as_bytes()),
            Some((prefix, None)) => (prefix.as_bytes(), message.content),
            None => (message.prefix, message.content),
        };
        push_message(end, out, |out| {
            let transactional = u8::from(message.transactional);
            out.display(format_args!("message: transactional: {transactional} prefix: "));
            out.extend_from_slice(prefix);
            out.display(format_args!(", sz: {} content:", message.content.len()));
            out.extend_from_slice(content);
        });
    }

    fn undecoded(&self, reason: &str, change: Change<'_>, entries: &mut Entries<'_>) {
        entries.change(change.operation, |out| {
            out.display(format_args!("undecoded ({reason}): {}:", change.operation.keyword()));
            for (name, bytes) in change.raw_tuples() {
                out.display(format_args!(" {name}-tuple:"));
                raw_bytes(&bytes, out);
            }
        });
    }
}

struct LabeledTable {
    label: Vec<u8>,
    fields: Vec<LabeledColumn>,
}

struct LabeledColumn {
    index: usize,
    label: Vec<u8>,
    /// The plugin goes by the column's own type, so a domain's values are always quoted.
    scalar: Option<Scalar>,
}

impl RowEncoder for LabeledTable {
    fn encode(&self, change: Decoded<'_>, entries: &mut Entries<'_>) {
        entries.change(change.operation, |out| {
            out.extend_from_slice(&self.label);
            out.text(change.operation.keyword());
            out.push(b':');
            let has_both = change.old.is_some() && change.new.is_some();
            if let Some(old) = change.old {
                out.text(if has_both { " old-key:" } else { "" });
                for field in &self.fields {
                    match old.value(field.index) {
                        Cell::Null => {}
                        value => field.write(value, out),
                    }
                }
            }
            if let Some(new) = change.new {
                out.text(if has_both { " new-tuple:" } else { "" });
                self.fields.iter().for_each(|field| field.write(new.value(field.index), out));
            } else if change.old.is_none() {
                out.text(" (no-tuple-data)");
            }
        });
    }
}

impl LabeledColumn {
    #[inline(always)]
    fn write(&self, value: Value<'_>, out: &mut Vec<u8>) {
        if value != Cell::Unknown {
            out.extend_from_slice(&self.label);
        }
        match value {
            Cell::Unknown => {}
            Cell::Null => out.text("null"),
            Cell::Unchanged => out.text("unchanged-toast-datum"),
            Cell::Raw(bytes) => raw_bytes(bytes, out),
            Cell::Text(text) => literal(self.scalar, text, out),
        }
    }
}

#[inline]
fn literal(scalar: Option<Scalar>, text: &[u8], out: &mut Vec<u8>) {
    use Scalar::{Bits, Bool, Float4, Float8, Int2, Int4, Int8, Numeric, Oid};
    match scalar {
        Some(Int2 | Int4 | Int8 | Oid | Float4 | Float8 | Numeric) => out.extend_from_slice(text),
        Some(Bool) => out.text(if text == b"t" { "true" } else { "false" }),
        Some(Bits) => {
            out.push(b'B');
            out.single_quoted(text);
        }
        _ => out.single_quoted(text),
    }
}

fn raw_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    out.text("raw-bytes'");
    out.bytea(bytes);
    out.push(b'\'');
}

/// The plugin's options that concern BEGIN and COMMIT.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Framing {
    pub(crate) include_xids: bool,
    pub(crate) include_timestamp: bool,
    pub(crate) skip_empty_xacts: bool,
}

impl Default for Framing {
    fn default() -> Self {
        Self { include_xids: true, include_timestamp: false, skip_empty_xacts: false }
    }
}

pub(crate) struct TestDecodingSink<'a> {
    consumer: &'a mut dyn Consumer,
    framing: Framing,
    layout: &'static Layout,
    settings: &'a OutputSettings,
    line: Vec<u8>,
}

impl<'a> TestDecodingSink<'a> {
    pub(crate) fn new(
        consumer: &'a mut dyn Consumer,
        framing: Framing,
        layout: &'static Layout,
        settings: &'a OutputSettings,
    ) -> Self {
        Self { consumer, framing, layout, settings, line: Vec::new() }
    }

    fn start_line(&mut self, keyword: &str, commit: &CommittedXact) {
        self.line.clear();
        self.line.text(keyword);
        if self.framing.include_xids {
            self.line.push(b' ');
            self.line.integer(commit.xid.0);
        }
    }
}

impl TransactionSink for TestDecodingSink<'_> {
    fn opening(&self) -> Opening {
        match (self.framing.skip_empty_xacts, self.layout.message_begins_transaction) {
            (false, _) => Opening::Always,
            (true, true) => Opening::AtFirstChange,
            (true, false) => Opening::AtFirstTableChange,
        }
    }

    fn begin(&mut self, commit: &CommittedXact, start: BeginsAt<'_>) -> Result<(), Error> {
        self.start_line("BEGIN", commit);
        let lsn = if let BeginsAt::FirstRecord(lsn) = start { lsn } else { NO_LSN };
        self.consumer.message(lsn, &self.line).map_err(Error::Write)
    }

    fn change(&mut self, entry: Entry<'_>) -> Result<(), Error> {
        let (lsn, bytes) = locate(entry);
        self.consumer.message(lsn, bytes).map_err(Error::Write)
    }

    fn commit(&mut self, commit: &CommittedXact) -> Result<(), Error> {
        self.start_line("COMMIT", commit);
        if self.framing.include_timestamp {
            self.line.text(" (at ");
            let printed = self.settings.print_time(commit.original_time(), &mut self.line);
            printed
                .map_err(|cause| Error::Inexact { lsn: commit.lsn, cause: cause.to_string() })?;
            self.line.push(b')');
        }
        self.consumer.message(commit.end, &self.line).map_err(Error::Write)
    }

    fn progress(&mut self, lsn: Lsn) -> Result<(), Error> {
        self.consumer.progress(lsn).map_err(Error::Write)
    }
}
