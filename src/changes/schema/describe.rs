//! Builds a [`Table`] from the catalog rows that one moment sees.

use super::data_types::{DataTypes, storage};
use super::names::{decode_name, schema_name};
use super::publication::Chosen;
use crate::catalog::View;
use crate::catalog::rows::{Attribute, Class, Index, Letter, MissingValue, Name, ReplicaIdentity};
use crate::changes::model::table::{
    Column, FullName, Generation, OlderRows, Relation, Table, UniqueKey, is_fixed,
};
use crate::changes::types;
use crate::pg::{Encoding, Oid};

/// What the catalog lacks, in words that fit "the catalog lacks ... of a table".
type CatalogLack = &'static str;

pub(super) struct Describer<'a> {
    pub(super) view: View<'a>,
    pub(super) database: Oid,
    pub(super) encoding: Encoding,
    pub(super) types: DataTypes<'a>,
    pub(super) chosen: &'a Chosen<'a>,
}

impl<'a> Describer<'a> {
    pub(super) fn table(mut self, class: &Class) -> Result<Table, CatalogLack> {
        // Its new TOASTed values would pass for unchanged ones.
        if class.toast.is_valid() && self.view.get::<Class>(class.toast).is_none() {
            return Err("the TOAST table");
        }
        let chosen = self.chosen;
        let attributes = self.attributes(class)?;
        let relation = self.relation(class, &attributes)?;
        let root = if chosen.target.oid == class.oid {
            None
        } else {
            Some(self.relation(chosen.target, &self.attributes(chosen.target)?)?)
        };
        Ok(Table {
            key: self.key(class, &relation, root.as_ref()),
            relation,
            root,
            database: self.database,
            encoding: self.encoding,
            operations: chosen.operations,
            row_filter: None,
            published: chosen.published_columns(&attributes),
            is_doubtful: chosen.is_doubtful,
        })
    }

    fn attributes(&self, class: &Class) -> Result<Vec<&'a Attribute>, CatalogLack> {
        self.view.attributes(class).ok_or("some columns")
    }

    fn relation(
        &mut self,
        class: &Class,
        attributes: &[&Attribute],
    ) -> Result<Relation, CatalogLack> {
        let schema = schema_name(self.view, class.namespace, self.encoding).ok_or("the schema")?;
        // The new copy that a rewrite fills goes by the name of the table that it will become.
        let name = self.name(&self.view.get::<Class>(class.relrewrite).unwrap_or(class).name)?;
        let identity = self.identity_index(class);
        let columns = attributes.iter().map(|attribute| self.column(attribute, identity));
        Ok(Relation {
            oid: class.oid,
            name: FullName { schema, name },
            is_partitioned: class.is_partitioned(),
            replica_identity: class.replica_identity,
            columns: columns.collect::<Result<_, _>>()?,
        })
    }

    fn name(&self, name: &Name) -> Result<String, CatalogLack> {
        decode_name(name, self.encoding).ok_or("a UTF-8 form for a name")
    }

    fn unique_index(&self, class: &Class, is_wanted: fn(&Index) -> bool) -> Option<&'a Index> {
        let mut indexes = self.view.owned_by::<Index>(class.oid);
        indexes.find(|index| index.is_valid && index.is_immediate && is_wanted(index))
    }

    /// As `RelationGetReplicaIndex`.
    fn identity_index(&self, class: &Class) -> Option<&'a Index> {
        match class.replica_identity {
            ReplicaIdentity::DEFAULT => self.unique_index(class, |index| index.is_primary),
            ReplicaIdentity::INDEX => self.unique_index(class, |index| index.is_replica_identity),
            _ => None,
        }
    }

    /// The columns of the replica identity's index, or else of the primary key.
    fn key_columns<'r>(&self, class: &Class, relation: &'r Relation) -> Option<Vec<&'r Column>> {
        let identity = self.identity_index(class);
        let index = identity.or_else(|| self.unique_index(class, |index| index.is_primary))?;
        Some(relation.columns.iter().filter(|column| index.key.contains(&column.number)).collect())
    }

    fn key(
        &self,
        class: &Class,
        relation: &Relation,
        root: Option<&Relation>,
    ) -> Option<UniqueKey> {
        let columns = self.key_columns(class, relation)?;
        let is_in_key = |wide: &&Column| columns.iter().any(|column| column.name == wide.name);
        columns.iter().all(|column| column.is_shown).then(|| UniqueKey {
            columns: columns.iter().map(|column| column.number).collect(),
            is_replica_identity: columns.iter().all(|column| column.is_in_identity_index),
            is_unique_in_target: root.is_none_or(|root| {
                let wide = self.key_columns(self.chosen.target, root);
                wide.is_some_and(|wide| wide.iter().all(is_in_key))
            }),
        })
    }

    fn column(
        &mut self,
        attribute: &Attribute,
        identity: Option<&Index>,
    ) -> Result<Column, CatalogLack> {
        let &Attribute { number, type_oid, type_modifier, is_dropped, .. } = attribute;
        let storage = storage(attribute).ok_or("a valid column layout")?;
        Ok(Column {
            number,
            name: self.name(&attribute.name)?,
            type_oid,
            type_modifier,
            type_name: self.types.type_name(type_oid, type_modifier),
            base_type: if is_fixed(type_oid) { None } else { self.types.base_type_name(type_oid) },
            data_type: self.types.stored_type(type_oid, storage, 0),
            is_domain: self.types.is_domain(type_oid),
            has_custom_collation: attribute.has_custom_collation,
            is_dropped,
            is_shown: self.chosen.includes(attribute) && !is_dropped,
            is_in_identity_index: identity.is_some_and(|index| index.key.contains(&number)),
            generation: self.generation(attribute),
            missing: match attribute.missing.as_deref() {
                None => OlderRows::Null,
                Some(MissingValue::Unknown) => OlderRows::Unknown,
                Some(MissingValue::Stored(array)) => {
                    types::only_element(array, storage).map_or(OlderRows::Unknown, OlderRows::Value)
                }
            },
        })
    }

    fn generation(&self, attribute: &Attribute) -> Generation {
        let target = self.chosen.target.oid;
        let is_identity = |column: &Attribute| column.identity == Letter::ALWAYS;
        // Before 17, a partition's column lacks its root's identity.
        let is_identity_in_root = || {
            let mut columns = self.view.owned_by::<Attribute>(target);
            attribute.relation != target
                && columns.any(|column| is_identity(column) && column.name == attribute.name)
        };
        match attribute.generated {
            Letter::STORED => Generation::Stored,
            Letter::VIRTUAL => Generation::Virtual,
            _ if is_identity(attribute) || is_identity_in_root() => Generation::IdentityAlways,
            _ => Generation::None,
        }
    }
}
