//! Resolves a type's OID into the tree that prints its values, and into its name.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::names::{decode_name, schema_name};
use crate::catalog::View;
use crate::catalog::rows::{self, Class, Enum, Operator, Range, TypeKind};
use crate::changes::model::table::{FullName, TypeName};
use crate::changes::types::{
    DataType, Defined, Field, Kind, Namer, Unprintable, builtin, output_function,
};
use crate::pg::tuple::{Align, Storage};
use crate::pg::{Encoding, Oid};

/// Types nested deeper than this are given as raw bytes. Quoting doubles at every other level, so
/// the server could not print them either.
const MAX_TYPE_DEPTH: usize = 64;

type Resolved = Result<Arc<DataType>, Unprintable>;

pub(super) fn storage(attribute: &rows::Attribute) -> Option<Storage> {
    Some(Storage { len: attribute.len, align: Align::from_code(attribute.align.0).ok()? })
}

/// The types that one moment sees.
pub(super) struct DataTypes<'a> {
    view: View<'a>,
    encoding: Encoding,
    namer: Namer<'a>,
    /// The types resolved so far. Composites may share one many times over.
    types: FxHashMap<Oid, Resolved>,
}

impl<'a> DataTypes<'a> {
    pub(super) fn new(namer: Namer<'a>, encoding: Encoding) -> Self {
        Self { view: namer.view, namer, encoding, types: FxHashMap::default() }
    }

    /// The type of an attribute, whose layout is known even where its type is not.
    pub(super) fn stored_type(
        &mut self,
        oid: Oid,
        storage: Storage,
        depth: usize,
    ) -> Arc<DataType> {
        let cause = match self.resolve(oid, depth) {
            Ok(resolved) if resolved.storage == storage => return resolved,
            Ok(_) => Unprintable::UnsupportedType,
            Err(cause) => cause,
        };
        Arc::new(DataType { kind: Kind::Unprintable(cause), storage })
    }

    fn resolve(&mut self, oid: Oid, depth: usize) -> Resolved {
        if let Some(known) = self.types.get(&oid) {
            return known.clone();
        }
        let builtin = builtin::resolve(oid, self.namer.layout);
        let resolved = builtin.map_or_else(|| self.resolve_defined(oid, depth + 1), Ok);
        self.types.insert(oid, resolved.clone());
        resolved
    }

    fn resolve_defined(&mut self, oid: Oid, depth: usize) -> Resolved {
        use Unprintable::{UnknownType, UnsupportedType};
        let view = self.view;
        let row = view.get::<rows::Type>(oid).ok_or(UnknownType)?;
        let kind = match row.kind {
            _ if depth > MAX_TYPE_DEPTH => return Err(UnsupportedType),
            TypeKind::DOMAIN => return self.resolve(row.base, depth),
            TypeKind::BASE if row.is_array() => Kind::Array(self.resolve(row.element, depth)?),
            TypeKind::BASE => Kind::Defined(Defined {
                prints_as: output_function::prints_as(view, row, self.namer.layout)?,
                delimiter: row.delimiter.0,
                equality_schema: self.equality_schema(row),
            }),
            TypeKind::ENUM => {
                let labels = view.owned_by::<Enum>(oid);
                Kind::Enum(labels.map(|label| (label.oid, label.label.bytes().to_vec())).collect())
            }
            TypeKind::RANGE => {
                let range = view.get::<Range>(oid).ok_or(UnknownType)?;
                Kind::Range(self.resolve(range.subtype, depth)?)
            }
            TypeKind::MULTIRANGE => {
                let range = view.all::<Range>().find(|range| range.multirange == oid);
                Kind::Multirange(self.resolve(range.ok_or(UnknownType)?.subtype, depth)?)
            }
            TypeKind::COMPOSITE => {
                let fields = view.get(row.relation).and_then(|class| self.fields(class, depth));
                Kind::Composite(fields.ok_or(UnknownType)?)
            }
            _ => return Err(UnsupportedType),
        };
        let storage = Storage { len: row.len, align: Align::from_code(row.align.0)? };
        Ok(Arc::new(DataType { kind, storage }))
    }

    /// An extension creates a type and its operators in one schema.
    fn equality_schema(&self, row: &rows::Type) -> Option<String> {
        let mut operators = self.namer.in_schema::<Operator>(row.namespace, b"=");
        let equals = operators.find(|equals| [equals.left, equals.right] == [row.oid; 2])?;
        schema_name(self.view, equals.namespace, self.encoding)
    }

    fn fields(&mut self, class: &Class, depth: usize) -> Option<Vec<Field<Arc<DataType>>>> {
        let attributes = self.view.attributes(class)?;
        let field = |attribute: &rows::Attribute| {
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
        self.view.get::<rows::Type>(oid).is_some_and(|row| row.kind == TypeKind::DOMAIN)
    }

    /// The name in `pg_type` of the type beneath any domains (`getBaseType`).
    pub(super) fn base_type_name(&self, oid: Oid) -> Option<FullName> {
        let get = |oid| self.view.get::<rows::Type>(oid);
        let chain = std::iter::successors(get(oid), |domain| get(domain.base));
        let base = chain.take(MAX_TYPE_DEPTH).find(|row| row.kind != TypeKind::DOMAIN)?;
        let schema = schema_name(self.view, base.namespace, self.encoding)?;
        Some(FullName { schema, name: decode_name(&base.name, self.encoding)? })
    }

    pub(super) fn type_name(&self, oid: Oid, modifier: i32) -> TypeName {
        let [plain, mut modified] = [None, Some(modifier)].map(|modifier| {
            let name = self.namer.type_name(oid, modifier);
            let name = name.and_then(|name| self.encoding.decode(&name).map(Into::into));
            name.unwrap_or_else(|| format!("type {oid}"))
        });
        if modifier >= 0
            && let Some(text) = self.defined_modifier(oid, modifier)
        {
            let end = modified.strip_suffix("[]").unwrap_or(&modified).len();
            modified.insert_str(end, &text);
        }
        TypeName { plain, modified }
    }

    /// How an extension's type, or an array of it, shows a type modifier.
    fn defined_modifier(&self, oid: Oid, modifier: i32) -> Option<String> {
        let mut row = self.view.get::<rows::Type>(oid).filter(|_| !oid.is_builtin())?;
        if row.is_array() {
            row = self.view.get(row.element)?;
        }
        let scalar = output_function::prints_as(self.view, row, self.namer.layout).ok()?;
        Some(output_function::modifier_text(scalar, modifier))
    }
}
