//! Builds a [`Table`] from the catalog rows that one moment sees.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::publication::Offer;
use super::{Schemas, decode_name};
use crate::catalog::row::{Attribute, Class, Index, MissingValue, Name, Namespace};
use crate::catalog::{Moment, PUBLIC_SCHEMA, View};
use crate::changes::Format;
use crate::changes::table::{Column, Generation, Missing, Table};
use crate::changes::types::{self, Kind, Type};
use crate::pg::Encoding;
use crate::pg::tuple::{Align, Storage};
use crate::pg::{Oid, quote};

/// What the catalog lacks, in words that fit "the catalog lacks ... of a table".
type Lack = &'static str;

pub(super) struct Describer<'a> {
    pub(super) schemas: &'a Schemas<'a>,
    pub(super) view: View<'a>,
    pub(super) encoding: Encoding,
    /// The types resolved so far. Composites may share one many times over.
    pub(super) types: FxHashMap<Oid, Option<Arc<Type>>>,
}

impl<'a> Describer<'a> {
    pub(super) fn new(schemas: &'a Schemas<'a>, database: Oid, at: Moment) -> Self {
        let (view, encoding) = (schemas.history.view(database, at), schemas.encoding(database, at));
        Self { schemas, view, encoding, types: FxHashMap::default() }
    }

    pub(super) fn table(mut self, class: &Class, offer: &Offer<'_>) -> Result<Table, Lack> {
        // Its new TOASTed values would pass for unchanged ones.
        if class.toast.is_valid() && self.view.get::<Class>(class.toast).is_none() {
            return Err("the TOAST table");
        }
        let attributes = self.view.attributes(class).ok_or("some columns")?;
        let schema = self.schema_name(offer.named_as.namespace).ok_or("the schema")?;
        let name = self.name(&offer.named_as.name)?;
        let (key, key_is_identity) = self.usable_key(class, &attributes, offer);
        let column =
            |attribute: &&Attribute| self.column(attribute, offer, key.contains(&&attribute.name));
        let columns = attributes.iter().map(column).collect::<Result<_, _>>()?;
        let Schemas { options, layout, .. } = self.schemas;
        Ok(Table {
            name: format!("{}.{}", quote::identifier(&schema), quote::identifier(&name)),
            label: options.format.table_label(layout, &schema, &name),
            is_partitioned: offer.named_as.is_partitioned(),
            encoding: self.encoding,
            columns,
            key_is_identity,
            operations: offer.operations & options.filter.operations,
            filtered: offer.filtered,
            is_doubtful: offer.is_doubtful,
        })
    }

    pub(super) fn schema_name(&self, oid: Oid) -> Option<String> {
        match self.view.get::<Namespace>(oid) {
            Some(schema) => decode_name(&schema.name, self.encoding),
            // `initdb` made it, so the WAL alone would never name it.
            None => (oid == PUBLIC_SCHEMA).then(|| "public".to_owned()),
        }
    }

    fn name(&self, name: &Name) -> Result<String, Lack> {
        decode_name(name, self.encoding).ok_or("a UTF-8 form for a name")
    }

    /// The columns that find one row in the output, and whether they are the replica identity.
    fn usable_key(
        &self,
        class: &Class,
        attributes: &[&Attribute],
        offer: &Offer<'_>,
    ) -> (Vec<&'a Name>, bool) {
        let Some((key, is_identity)) = self.key(class) else { return (Vec::new(), false) };
        let is_hidden =
            |column: &&Attribute| key.contains(&&column.name) && !offer.includes(column);
        // A partition's own key need not be unique in the table whose name its rows bear.
        let is_unique = class.oid == offer.named_as.oid
            || !self.schemas.options.format.is_script()
            || self
                .key(offer.named_as)
                .is_some_and(|(wide, _)| wide.iter().all(|c| key.contains(c)));
        if is_unique && !attributes.iter().any(is_hidden) {
            (key, is_identity)
        } else {
            (Vec::new(), false)
        }
    }

    /// The columns of the replica identity's index, or else of the primary key, and which it is.
    fn key(&self, class: &Class) -> Option<(Vec<&'a Name>, bool)> {
        let indexes = self.view.owned_by::<Index>(class.oid);
        let is_identity = |index: &Index| match class.replica_identity.0 {
            b'd' => index.is_primary,
            b'i' => index.is_replica_identity,
            _ => false,
        };
        let index = indexes
            .filter(|index| index.is_valid && index.is_immediate)
            .filter(|index| index.is_primary || is_identity(index))
            .max_by_key(|index| is_identity(index))?;
        let attributes = self.view.attributes(class)?.into_iter();
        let key = attributes.filter(|column| index.key.contains(&column.number));
        Some((key.map(|column| &column.name).collect(), is_identity(index)))
    }

    fn column(
        &mut self,
        attribute: &Attribute,
        offer: &Offer<'_>,
        is_key: bool,
    ) -> Result<Column, Lack> {
        let storage = storage(attribute).ok_or("a valid column layout")?;
        let name = self.name(&attribute.name)?;
        let type_name = self.type_name(attribute.type_oid, attribute.type_modifier);
        let Schemas { options, layout, .. } = self.schemas;
        Ok(Column {
            description: format!("{} ({})", quote::identifier(&name), type_name.plain),
            label: options.format.column_label(layout, &name, &type_name),
            is_shown: offer.includes(attribute) && !attribute.is_dropped,
            data_type: self.stored_type(attribute.type_oid, storage, 0),
            is_domain: self.is_domain(attribute.type_oid),
            has_custom_collation: attribute.has_custom_collation,
            is_key,
            generation: self.generation(attribute, offer),
            missing: match attribute.missing.as_deref() {
                None => Missing::Null,
                Some(MissingValue::Unknown) => Missing::Unknown,
                Some(MissingValue::Stored(array)) => {
                    types::only_element(array, storage).map_or(Missing::Unknown, Missing::Value)
                }
            },
        })
    }

    /// How the table that a script changes gets this column's values.
    fn generation(&self, attribute: &Attribute, offer: &Offer<'_>) -> Generation {
        // A subscriber must have a plain column for a generated one that is published.
        let is_copied = self.schemas.options.format == Format::Sql
            && offer.is_from_a_publication()
            && offer.includes(attribute);
        // Before 17, a partition's column lacks its root's identity.
        let is_identity = |column: &Attribute| column.identity.0 == b'a';
        let is_identity_in_root = || {
            let mut columns = self.view.owned_by::<Attribute>(offer.named_as.oid);
            attribute.relation != offer.named_as.oid
                && columns.any(|column| is_identity(column) && column.name == attribute.name)
        };
        match attribute.generated.0 {
            b's' if !is_copied => Generation::Stored,
            b'v' => Generation::Virtual,
            _ if is_identity(attribute) || is_identity_in_root() => Generation::IdentityAlways,
            _ => Generation::None,
        }
    }

    /// The type of an attribute, whose layout is known even where its type is not.
    pub(super) fn stored_type(&mut self, oid: Oid, storage: Storage, depth: usize) -> Arc<Type> {
        let resolved = self.resolve(oid, depth).filter(|resolved| resolved.storage == storage);
        resolved.unwrap_or_else(|| Arc::new(Type { kind: Kind::Unsupported, storage }))
    }
}

pub(super) fn storage(attribute: &Attribute) -> Option<Storage> {
    Some(Storage { len: attribute.len, align: Align::from_code(attribute.align.0).ok()? })
}
