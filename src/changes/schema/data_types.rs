//! Resolves a type's OID into the tree that prints its values, and into its name.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::decode_name;
use super::describe::{Describer, storage};
use crate::catalog::row::{self, Class, Enum, Range};
use crate::catalog::{CATALOG_SCHEMA, History, PUBLIC_SCHEMA};
use crate::changes::format::TypeName;
use crate::changes::types::{Field, Kind, Type, builtin};
use crate::pg::tuple::{Align, Storage};
use crate::pg::{Oid, quote};

/// Types nested deeper than this are given as raw bytes. Quoting doubles at every other level, so
/// the server could not print them either.
const MAX_TYPE_DEPTH: usize = 64;

/// The output function of every true array type.
const ARRAY_OUT: Oid = Oid(751);

pub(super) fn catalog_type_names(history: &History) -> FxHashSet<&[u8]> {
    let types = history.every::<row::Type>().map(|(_, row)| row);
    types.filter(|row| row.namespace == CATALOG_SCHEMA).map(|row| row.name.bytes()).collect()
}

impl Describer<'_> {
    /// `None` if the type's values cannot be printed at all.
    pub(super) fn resolve(&mut self, oid: Oid, depth: usize) -> Option<Arc<Type>> {
        if let Some(known) = self.types.get(&oid) {
            return known.clone();
        }
        let resolved = builtin::resolve(oid).or_else(|| self.resolve_defined(oid, depth + 1));
        self.types.insert(oid, resolved.clone());
        resolved
    }

    fn resolve_defined(&mut self, oid: Oid, depth: usize) -> Option<Arc<Type>> {
        let view = self.view;
        let row = view.get::<row::Type>(oid).filter(|_| depth <= MAX_TYPE_DEPTH)?;
        let kind = match row.kind.0 {
            b'd' => return self.resolve(row.base, depth),
            b'b' if row.output == ARRAY_OUT => Kind::Array(self.resolve(row.element, depth)?),
            b'e' => {
                let labels = view.owned_by::<Enum>(oid);
                Kind::Enum(labels.map(|label| (label.oid, label.label.bytes().to_vec())).collect())
            }
            b'r' => Kind::Range(self.resolve(view.get::<Range>(oid)?.subtype, depth)?),
            b'm' => {
                let range = view.all::<Range>().find(|range| range.multirange == oid)?;
                Kind::Multirange(self.resolve(range.subtype, depth)?)
            }
            b'c' => Kind::Composite(self.fields(view.get(row.relation)?, depth)?),
            _ => return None,
        };
        let storage = Storage { len: row.len, align: Align::from_code(row.align.0).ok()? };
        Some(Arc::new(Type { kind, storage }))
    }

    fn fields(&mut self, class: &Class, depth: usize) -> Option<Vec<Field>> {
        let attributes = self.view.attributes(class)?;
        let field = |attribute: &row::Attribute| {
            let storage = storage(attribute)?;
            Some(if attribute.is_dropped {
                Field::Dropped(storage)
            } else {
                Field::Live(self.stored_type(attribute.type_oid, storage, depth))
            })
        };
        attributes.into_iter().map(field).collect()
    }

    pub(super) fn is_domain(&self, oid: Oid) -> bool {
        self.view.get::<row::Type>(oid).is_some_and(|row| row.kind.0 == b'd')
    }

    pub(super) fn type_name(&self, oid: Oid, modifier: i32) -> TypeName {
        let [plain, modified] = [None, Some(modifier)].map(|modifier| {
            let name = builtin::name(oid, modifier).or_else(|| self.defined_name(oid));
            name.unwrap_or_else(|| format!("type {oid}"))
        });
        TypeName { plain, modified }
    }

    /// As `format_type` under the default `search_path`.
    fn defined_name(&self, oid: Oid) -> Option<String> {
        let mut row = self.view.get::<row::Type>(oid)?;
        let is_array = row.kind.0 == b'b' && row.output == ARRAY_OUT;
        if is_array {
            row = self.view.get(row.element)?;
        }
        let is_visible = match row.namespace {
            CATALOG_SCHEMA => true,
            PUBLIC_SCHEMA => !self.schemas.catalog_type_names.contains(row.name.bytes()),
            _ => false,
        };
        let quoted =
            |name: String| quote::identifier_in(self.schemas.layout.major, &name).into_owned();
        let mut name = quoted(decode_name(&row.name, self.encoding)?);
        if !is_visible {
            name = format!("{}.{name}", quoted(self.schema_name(row.namespace)?));
        }
        Some(if is_array { name + "[]" } else { name })
    }
}
