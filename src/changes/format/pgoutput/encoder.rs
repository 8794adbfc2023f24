//! Insert, Update, Delete, Truncate and Message.
//!
//! An entry for a table's change is a schema's id, and then the message. With no message, it only
//! has the schema sent.

use super::relation::{Registry, SchemaId, SchemaMessages};
use super::wire::Put;
use crate::catalog::rows::ReplicaIdentity;
use crate::changes::format::entry::Entries;
use crate::changes::format::plugin::push_message;
use crate::changes::format::traits::{Encoder, RowEncoder};
use crate::changes::model::change::Change;
use crate::changes::model::charset::Charset;
use crate::changes::model::operation::ChangeKind;
use crate::changes::model::row::{Cell, Decoded, DecodedRow};
use crate::changes::model::table::{Column, Table};
use crate::changes::schema::check::COLUMNS_CONFLICT;
use crate::changes::types::Unprintable;
use crate::pg::{Encoding, Layout, Lsn, Oid};
use crate::rmgr::heap::Truncate;
use crate::rmgr::message::Message;

pub(crate) struct Pgoutput<'a> {
    pub(super) layout: &'static Layout,
    pub(super) charset: &'a Charset,
    pub(super) schemas: Registry,
}

impl<'a> Pgoutput<'a> {
    pub(crate) fn new(layout: &'static Layout, charset: &'a Charset) -> Self {
        Self { layout, charset, schemas: Registry::default() }
    }

    fn schema_of(&self, table: &Table) -> Result<SchemaId, String> {
        if table.published.as_ref().is_some_and(|published| published.columns_conflict) {
            return Err(COLUMNS_CONFLICT.to_owned());
        }
        Ok(self.schemas.id_of(SchemaMessages::new(table, self.charset, self.layout)?))
    }
}

impl Encoder for Pgoutput<'_> {
    fn rows_of(&self, table: &Table) -> Result<Option<Box<dyn RowEncoder>>, String> {
        let target = table.target();
        let stored_index = |(index, column): (usize, &Column)| match table.root {
            None => Ok(index),
            Some(_) => {
                let mut stored = table.relation.shown_columns();
                let found = stored.find(|(_, stored)| stored.name == column.name);
                found.map(|(index, _)| index).ok_or(format!("a partition lacks column {column}"))
            }
        };
        Ok(Some(Box::new(PublishedRelation {
            schema: self.schema_of(table)?,
            relation: target.oid,
            old_tag: if target.replica_identity == ReplicaIdentity::FULL { b'O' } else { b'K' },
            indexes: target.shown_columns().map(stored_index).collect::<Result<_, _>>()?,
            describes_skipped_deletes: !self.layout.pgoutput.skips_empty_transactions,
        })))
    }

    fn truncate(&self, tables: &[Table], truncate: &Truncate<'_>, entries: &mut Entries<'_>) {
        for (index, table) in tables.iter().enumerate() {
            let schema = match self.schema_of(table) {
                Ok(schema) => schema,
                Err(cause) => return entries.warning(format!("{}: {cause}", table.name()), ""),
            };
            entries.change(ChangeKind::Truncate, |out| {
                out.put_u32(schema.0);
                if index + 1 == tables.len() {
                    out.push(b'T');
                    out.put_u32(tables.len() as u32);
                    out.push(
                        u8::from(truncate.cascade) | u8::from(truncate.restart_sequences) << 1,
                    );
                    tables.iter().for_each(|table| out.put_oid(table.relation.oid));
                }
            });
        }
    }

    fn message(&self, message: &Message<'_>, end: Lsn, encoding: Encoding, out: &mut Entries<'_>) {
        let Some(prefix) = self.charset.value(message.prefix, encoding) else {
            return out
                .warning(format!("in a message's prefix, {}", Unprintable::Unconvertible), "");
        };
        push_message(end, out, |out| {
            out.extend_from_slice(&[b'M', u8::from(message.transactional)]);
            out.put_lsn(end);
            out.put_string(&prefix);
            out.put_counted(message.content);
        });
    }

    /// The protocol has no way to say it, and a stream is always strict.
    fn undecoded(&self, _: &str, _: Change<'_>, _: &mut Entries<'_>) {}
}

struct PublishedRelation {
    schema: SchemaId,
    relation: Oid,
    old_tag: u8,
    /// For each column that is sent, where a decoded row has its value.
    indexes: Vec<usize>,
    /// A delete that logged no old row is not sent, but before 15 its table's schema is.
    describes_skipped_deletes: bool,
}

impl RowEncoder for PublishedRelation {
    fn encode(&self, Decoded { operation, old, new, .. }: Decoded<'_>, entries: &mut Entries<'_>) {
        let (tag, old, new) = match operation {
            ChangeKind::Insert => (b'I', None, new),
            ChangeKind::Update => (b'U', old, new),
            _ if old.is_some() => (b'D', old, None),
            _ if self.describes_skipped_deletes => {
                return entries.change(operation, |out| out.put_u32(self.schema.0));
            }
            _ => return,
        };
        entries.change(operation, |out| {
            out.put_u32(self.schema.0);
            out.push(tag);
            out.put_oid(self.relation);
            if let Some(old) = old {
                self.tuple(self.old_tag, old, out);
            }
            if let Some(new) = new {
                self.tuple(b'N', new, out);
            }
        });
    }
}

impl PublishedRelation {
    #[inline]
    fn tuple(&self, tag: u8, row: &DecodedRow, out: &mut Vec<u8>) {
        out.push(tag);
        out.put_u16(self.indexes.len() as u16);
        for &index in &self.indexes {
            match row.value(index) {
                Cell::Text(text) => {
                    out.push(b't');
                    out.put_counted(text);
                }
                Cell::Unchanged => out.push(b'u'),
                // An old key has nulls in its other columns. Anything else that is not known has
                // had a warning, so that its transaction is never sent.
                Cell::Null | Cell::Unknown | Cell::Raw(_) => out.push(b'n'),
            }
        }
    }
}
