//! The Type and Relation messages that describe a table (`maybe_send_schema`).

use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::wire::Put;
use crate::catalog::rows::ReplicaIdentity;
use crate::changes::model::charset::Charset;
use crate::changes::model::table::{Column, FullName, Relation, Table, is_fixed};
use crate::changes::types::Unprintable;
use crate::pg::{Layout, Oid};

/// The messages that go before a table's first change.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct SchemaMessages {
    /// The relation that stores the rows, under which pgoutput remembers having sent this.
    pub(super) relation: Oid,
    /// The relation that the changes name, and its columns' names and types. No change may be sent
    /// with a consumer believing otherwise.
    pub(super) shape: (Oid, Vec<(String, Oid)>),
    pub(super) messages: Vec<Vec<u8>>,
}

impl SchemaMessages {
    pub(super) fn new(table: &Table, charset: &Charset, layout: &Layout) -> Result<Self, String> {
        let mut writer = SchemaWriter { charset, messages: Vec::new() };
        let target = table.target();
        let shown: Vec<_> = target.shown_columns().map(|(_, column)| column).collect();
        writer.describe(target, &shown)?;
        if table.root.is_some() {
            writer.describe(&table.relation, &partition_columns(table, layout))?;
        }
        let columns = shown.iter().map(|column| (column.name.clone(), column.type_oid));
        let shape = (target.oid, columns.collect());
        Ok(Self { relation: table.relation.oid, shape, messages: writer.messages })
    }
}

/// A partition that is published as its root is described too, though no change names it. The server
/// applies the root's column list to it by number, even where its columns are in another order.
fn partition_columns<'a>(table: &'a Table, layout: &Layout) -> Vec<&'a Column> {
    let is_ignored = |list: &[i16]| {
        let columns = table.target().columns.iter();
        let plain = columns.filter(|column| !column.is_dropped && !column.generation.is_computed());
        layout.pgoutput.ignores_full_column_lists && list.len() == plain.count()
    };
    let list = table.published.as_ref().and_then(|published| published.column_list.as_deref());
    let is_sent = |column: &&Column| match list.filter(|list| !is_ignored(list)) {
        Some(list) => {
            let may_be_listed = column.is_shown || !column.generation.is_computed();
            list.contains(&column.number) && !column.is_dropped && may_be_listed
        }
        None => column.is_shown,
    };
    table.relation.columns.iter().filter(is_sent).collect()
}

struct SchemaWriter<'a> {
    charset: &'a Charset,
    messages: Vec<Vec<u8>>,
}

impl SchemaWriter<'_> {
    fn describe(&mut self, relation: &Relation, columns: &[&Column]) -> Result<(), String> {
        let mut attributes = Vec::new();
        attributes.put_u16(columns.len() as u16);
        for column in columns {
            if !is_fixed(column.type_oid) {
                let lack = || format!("the catalog lacks the type of column {column}");
                let name = column.base_type.as_ref().ok_or_else(lack)?;
                self.messages.push(self.named(b'Y', column.type_oid, name)?);
            }
            let is_full = relation.replica_identity == ReplicaIdentity::FULL;
            attributes.push(u8::from(is_full || column.is_in_identity_index));
            self.put_name(&column.name, &mut attributes)?;
            attributes.put_oid(column.type_oid);
            attributes.put_u32(column.type_modifier.cast_unsigned());
        }
        let mut message = self.named(b'R', relation.oid, &relation.name)?;
        message.push(relation.replica_identity.0);
        message.extend_from_slice(&attributes);
        self.messages.push(message);
        Ok(())
    }

    fn named(&self, tag: u8, oid: Oid, name: &FullName) -> Result<Vec<u8>, String> {
        let mut message = vec![tag];
        message.put_oid(oid);
        self.put_name(if name.schema == "pg_catalog" { "" } else { &name.schema }, &mut message)?;
        self.put_name(&name.name, &mut message)?;
        Ok(message)
    }

    fn put_name(&self, name: &str, out: &mut Vec<u8>) -> Result<(), String> {
        let unconvertible = || format!("in the name {name}, {}", Unprintable::Unconvertible);
        out.put_string(&self.charset.name(name).ok_or_else(unconvertible)?);
        Ok(())
    }
}

/// Stands for a [`SchemaMessages`] in the entries that wait for their commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct SchemaId(pub(super) u32);

/// Every different schema that the workers have met.
#[derive(Default)]
pub(super) struct Registry(Mutex<Registered>);

#[derive(Default)]
struct Registered {
    ids: FxHashMap<Arc<SchemaMessages>, SchemaId>,
    schemas: Vec<Arc<SchemaMessages>>,
}

impl Registry {
    pub(super) fn id_of(&self, schema: SchemaMessages) -> SchemaId {
        let Registered { ids, schemas } =
            &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *ids.entry(Arc::new(schema)).or_insert_with_key(|schema| {
            schemas.push(Arc::clone(schema));
            SchemaId(schemas.len() as u32 - 1)
        })
    }

    /// Brings a private copy of the list up to date.
    pub(super) fn extend(&self, copy: &mut Vec<Arc<SchemaMessages>>) {
        let known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        copy.extend_from_slice(&known.schemas[copy.len()..]);
    }
}
