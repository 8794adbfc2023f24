//! Qualifies and quotes names as one session would at one moment.

use super::index::{NameIndex, Named};
use crate::catalog::rows::{self, Namespace};
use crate::catalog::{CATALOG_SCHEMA, History, Moment, PUBLIC_SCHEMA, View};
use crate::changes::types::data_type::DataType;
use crate::changes::types::error::Unprintable;
use crate::changes::types::scalar::{Reference, Scalar};
use crate::changes::types::settings::OutputSettings;
use crate::pg::{Append, Layout, Oid};

/// The schemas that `initdb` makes, which the WAL alone would never name.
const INITIAL_SCHEMAS: [(Oid, &[u8]); 2] =
    [(CATALOG_SCHEMA, b"pg_catalog"), (PUBLIC_SCHEMA, b"public")];

#[derive(Clone, Copy)]
pub(crate) struct Namer<'a> {
    names: &'a NameIndex<'a>,
    pub(super) database: Oid,
    pub(super) at: Moment,
    pub(crate) view: View<'a>,
    pub(crate) layout: &'static Layout,
    settings: &'a OutputSettings,
}

impl<'a> Namer<'a> {
    pub(crate) fn new(
        names: &'a NameIndex<'a>,
        database: Oid,
        at: Moment,
        layout: &'static Layout,
        settings: &'a OutputSettings,
    ) -> Self {
        Self { names, database, at, view: names.history.view(database, at), layout, settings }
    }

    pub(super) fn history(self) -> &'a History {
        self.names.history
    }

    /// Whether the catalog is known well enough for every name that a type's values may hold.
    pub(crate) fn can_name(self, data_type: &DataType) -> bool {
        data_type.scalars().all(|scalar| self.require(scalar).is_ok())
    }

    /// Fails unless the catalogs that a value reads are whole. Any row could hide one of its name.
    pub(super) fn require(self, scalar: Scalar) -> Result<(), Unprintable> {
        let view = self.view;
        let has_types = || view.is_whole::<rows::Type>();
        let is_whole = match scalar {
            Scalar::AclItem | Scalar::Reference(Reference::Role) => view.is_whole::<rows::Role>(),
            Scalar::Reference(_) if !view.is_whole::<Namespace>() => false,
            Scalar::Reference(Reference::Class) => view.is_whole::<rows::Class>(),
            Scalar::Reference(Reference::Type) => has_types(),
            Scalar::Reference(Reference::Function | Reference::FunctionWithArguments) => {
                view.is_whole::<rows::Function>() && has_types()
            }
            Scalar::Reference(Reference::Operator | Reference::OperatorWithArguments) => {
                view.is_whole::<rows::Operator>() && has_types()
            }
            Scalar::Reference(Reference::Collation) => view.is_whole::<rows::Collation>(),
            Scalar::Reference(Reference::TextSearchConfig) => {
                view.is_whole::<rows::TextSearchConfig>()
            }
            Scalar::Reference(Reference::TextSearchDictionary) => {
                view.is_whole::<rows::TextSearchDictionary>()
            }
            _ => true,
        };
        is_whole.then_some(()).ok_or(Unprintable::UnknownObject)
    }

    /// The objects of this name in one schema.
    pub(crate) fn in_schema<T: Named>(
        self,
        schema: Oid,
        name: &'a [u8],
    ) -> impl Iterator<Item = &'a T> + use<'a, T> {
        let candidates = self.names.candidates::<T>(self.database, schema, name).iter();
        let rows = candidates.filter_map(move |&oid| self.view.get::<T>(oid));
        rows.filter(move |row| row.schema() == schema && row.name().bytes() == name)
    }

    /// Whether nothing can hide what `pg_catalog` has.
    pub(super) fn searches_catalog_first(self) -> bool {
        self.settings.search_path.starts_with_catalog()
    }

    /// The schemas of the search path that exist.
    pub(super) fn path(self) -> impl Iterator<Item = Oid> + use<'a> {
        self.settings.search_path.schemas().filter_map(move |name| {
            let row = self.in_schema::<Namespace>(Oid::INVALID, name).next();
            row.map(|row| row.oid).or_else(|| {
                let mut initial = INITIAL_SCHEMAS.into_iter().map(|(oid, _)| oid);
                initial.find(|&oid| self.schema_name(oid) == Some(name))
            })
        })
    }

    /// The objects that a row's name stands for without a schema, the nearest first.
    pub(super) fn namesakes<T: Named>(
        self,
        row: &'a T,
    ) -> impl Iterator<Item = &'a T> + use<'a, T> {
        self.path().flat_map(move |schema| self.in_schema(schema, row.name().bytes()))
    }

    /// Whether the search path finds `row` before any other object that `competes` with it.
    pub(super) fn is_visible<T: Named>(self, row: &'a T, competes: impl Fn(&T) -> bool) -> bool {
        self.namesakes(row).find(|other| competes(other)).map(Named::oid) == Some(row.oid())
    }

    fn schema_name(self, schema: Oid) -> Option<&'a [u8]> {
        let initial = || INITIAL_SCHEMAS.into_iter().find(|&(oid, _)| oid == schema);
        match self.view.get::<Namespace>(schema) {
            Some(row) => Some(row.name.bytes()),
            None if self.view.is_whole::<Namespace>() => None,
            None => initial().map(|(_, name)| name),
        }
    }

    /// Appends a schema's name and a dot.
    pub(super) fn print_schema(self, schema: Oid, out: &mut Vec<u8>) -> Result<(), Unprintable> {
        self.print_identifier(self.schema_name(schema).ok_or(Unprintable::UnknownObject)?, out);
        out.push(b'.');
        Ok(())
    }

    pub(super) fn print_name(
        self,
        row: &impl Named,
        is_visible: bool,
        out: &mut Vec<u8>,
    ) -> Result<(), Unprintable> {
        if !is_visible {
            self.print_schema(row.schema(), out)?;
        }
        self.print_identifier(row.name().bytes(), out);
        Ok(())
    }

    /// As `quote_identifier`, for a name in the database's encoding.
    pub(super) fn print_identifier(self, name: &[u8], out: &mut Vec<u8>) {
        match str::from_utf8(name) {
            Ok(name) => out.text(&self.settings.identifier(self.layout.major, name)),
            Err(_) => print_double_quoted(name, out),
        }
    }
}

pub(super) fn print_double_quoted(name: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    out.separated("\"\"", name.split(|&byte| byte == b'"'), Vec::extend_from_slice);
    out.push(b'"');
}
