//! From a catalog's tuples to [`Row`]s.

use std::hash::{Hash, Hasher};
use std::num::NonZeroU32;

use rustc_hash::FxHasher;
use smallvec::SmallVec;

use super::files::FileKind;
use super::row::{
    Attribute, Class, ColumnDefault, Constraint, Database, Enum, Fingerprint, Function, Index,
    Inherits, Letter, MissingValue, Name, Namespace, Publication, PublishedSchema, PublishedTable,
    Range, Row, Rule, Trigger, Type,
};
use super::schema::Catalog;
use super::unfollowed::Unfollowed;
use crate::pg::tuple::{Stored, Tuple};
use crate::pg::{Fields, Layout, Malformed, Oid, varlena};

const WRONG_SHAPE: Malformed = Malformed("a catalog row does not have its catalog's columns");

/// Returns `None` for the many rows that nothing needs, such as those of system columns.
pub(super) fn decode(
    catalog: Catalog,
    tuple: Tuple<'_>,
    layout: &Layout,
) -> Result<Option<Row>, Malformed> {
    let values = Values::split(catalog, tuple, layout)?;
    let is_system_column = catalog == Catalog::Attribute && values.int2("attnum")? <= 0;
    (!is_system_column && !is_builtin_code(catalog, tuple)).then(|| values.row(catalog)).transpose()
}

/// Built-in functions and rules are half of a database's catalog rows, and nothing needs them.
pub(super) fn is_builtin_code(catalog: Catalog, tuple: Tuple<'_>) -> bool {
    matches!(catalog, Catalog::Function | Catalog::Rule)
        && Fields::new(tuple.data()).oid().is_ok_and(Oid::is_builtin)
}

/// Tells a rewritten catalog's file by a tuple in it. The narrow catalogs look like too many others.
pub(super) fn recognise(database: Oid, tuple: Tuple<'_>, layout: &Layout) -> FileKind {
    const DISTINCTIVE_WIDTH: usize = 14;
    let fits = |catalog: &Catalog| decode(*catalog, tuple, layout).is_ok();
    match Catalog::ALL.iter().copied().find(fits) {
        Some(catalog) if catalog == Catalog::Namespace || tuple.natts() >= DISTINCTIVE_WIDTH => {
            FileKind::Followed(catalog)
        }
        Some(_) => FileKind::Unidentified,
        None => Unfollowed::with_width(database, tuple.natts())
            .map_or(FileKind::OtherCatalog, FileKind::Unfollowed),
    }
}

/// A tuple's columns that are not null, by name.
struct Values<'a>(SmallVec<[(&'static str, &'a [u8]); 36]>);

impl<'a> Values<'a> {
    fn split(catalog: Catalog, tuple: Tuple<'a>, layout: &Layout) -> Result<Self, Malformed> {
        let mut columns = tuple.columns();
        let mut values = SmallVec::new();
        for column in catalog.columns(layout) {
            match columns.next(column.storage)? {
                Stored::Bytes(bytes) => values.push((column.name, bytes)),
                Stored::Null => {}
                Stored::Absent => return Err(WRONG_SHAPE),
            }
        }
        if columns.is_exhausted() { Ok(Self(values)) } else { Err(WRONG_SHAPE) }
    }

    /// Inlined, so that each name is compared as a few constant words.
    #[inline(always)]
    fn get(&self, name: &str) -> Option<&'a [u8]> {
        for &(column, bytes) in &self.0 {
            if column == name {
                return Some(bytes);
            }
        }
        None
    }

    #[inline(always)]
    fn field(&self, name: &str) -> Result<Fields<'a>, Malformed> {
        self.get(name).map(Fields::new).ok_or(WRONG_SHAPE)
    }

    #[inline(always)]
    fn oid(&self, name: &str) -> Result<Oid, Malformed> {
        self.field(name)?.oid()
    }

    #[inline(always)]
    fn int2(&self, name: &str) -> Result<i16, Malformed> {
        self.field(name)?.i16()
    }

    #[inline(always)]
    fn letter(&self, name: &str) -> Result<Letter, Malformed> {
        self.field(name)?.u8().map(Letter)
    }

    #[inline(always)]
    fn name(&self, name: &str) -> Result<Name, Malformed> {
        self.field(name)?.name().map(Name::new)
    }

    /// Whether a column of any width is there and not zero.
    #[inline(always)]
    fn is_set(&self, name: &str) -> bool {
        self.get(name).is_some_and(|bytes| bytes.iter().any(|&byte| byte != 0))
    }

    /// An `int2vector`: dimensions, null offset, element type, length, lower bound, elements.
    fn numbers(&self, name: &str) -> Result<Option<Vec<i16>>, Malformed> {
        let Some(stored) = self.get(name) else { return Ok(None) };
        let array = varlena::contents(stored)?.ok_or(Malformed("a column list is out of line"))?;
        let (elements, _) = Fields::at(&array, 20)?.rest().as_chunks();
        Ok(Some(elements.iter().copied().map(i16::from_le_bytes).collect()))
    }

    #[inline(always)]
    fn fingerprint(&self, names: &[&str]) -> Fingerprint {
        let mut hasher = FxHasher::default();
        for name in names {
            self.get(name).hash(&mut hasher);
        }
        Fingerprint(Some(NonZeroU32::MIN | (hasher.finish() as u32) << 1))
    }

    fn row(&self, catalog: Catalog) -> Result<Row, Malformed> {
        Ok(match catalog {
            Catalog::Class => Row::Class(self.class()?),
            Catalog::Attribute => Row::Attribute(self.attribute()?),
            Catalog::Type => Row::Type(self.data_type()?),
            Catalog::Index => Row::Index(self.index()?),
            Catalog::Constraint => Row::Constraint(self.constraint()?),
            Catalog::Publication => Row::Publication(self.publication()?),
            Catalog::Function => Row::Function(Function {
                oid: self.oid("oid")?,
                name: self.name("proname")?,
                namespace: self.oid("pronamespace")?,
                language: self.oid("prolang")?,
            }),
            Catalog::Enum => Row::Enum(Enum {
                oid: self.oid("oid")?,
                type_oid: self.oid("enumtypid")?,
                label: self.name("enumlabel")?,
            }),
            Catalog::Range => Row::Range(Range {
                type_oid: self.oid("rngtypid")?,
                subtype: self.oid("rngsubtype")?,
                multirange: self.oid("rngmultitypid").unwrap_or(Oid::INVALID),
                canonical: self.oid("rngcanonical")?,
                difference: self.oid("rngsubdiff")?,
            }),
            Catalog::Namespace => {
                Row::Namespace(Namespace { oid: self.oid("oid")?, name: self.name("nspname")? })
            }
            Catalog::Inherits => Row::Inherits(Inherits {
                relation: self.oid("inhrelid")?,
                parent: self.oid("inhparent")?,
                is_detaching: self.is_set("inhdetachpending"),
            }),
            Catalog::ColumnDefault => Row::ColumnDefault(ColumnDefault {
                oid: self.oid("oid")?,
                relation: self.oid("adrelid")?,
                number: self.int2("adnum")?,
            }),
            Catalog::Trigger => Row::Trigger(Trigger {
                oid: self.oid("oid")?,
                name: self.name("tgname")?,
                relation: self.oid("tgrelid")?,
                enabled: self.letter("tgenabled")?,
            }),
            Catalog::Rule => Row::Rule(Rule {
                oid: self.oid("oid")?,
                name: self.name("rulename")?,
                relation: self.oid("ev_class")?,
                enabled: self.letter("ev_enabled")?,
            }),
            Catalog::PublishedTable => Row::PublishedTable(PublishedTable {
                oid: self.oid("oid")?,
                publication: self.oid("prpubid")?,
                relation: self.oid("prrelid")?,
                has_row_filter: self.get("prqual").is_some(),
                columns: self.numbers("prattrs")?.map(Into::into),
            }),
            Catalog::PublishedSchema => Row::PublishedSchema(PublishedSchema {
                oid: self.oid("oid")?,
                publication: self.oid("pnpubid")?,
                namespace: self.oid("pnnspid")?,
            }),
            Catalog::Database => Row::Database(Database {
                oid: self.oid("oid")?,
                name: self.name("datname")?,
                encoding: self.field("encoding")?.i32()?,
                tablespace: self.oid("dattablespace")?,
            }),
        })
    }

    fn class(&self) -> Result<Class, Malformed> {
        Ok(Class {
            oid: self.oid("oid")?,
            name: self.name("relname")?,
            namespace: self.oid("relnamespace")?,
            of_type: self.oid("reloftype")?,
            owner: self.oid("relowner")?,
            access_method: self.oid("relam")?,
            file: self.oid("relfilenode")?,
            tablespace: self.oid("reltablespace")?,
            toast: self.oid("reltoastrelid")?,
            persistence: self.letter("relpersistence")?,
            kind: self.letter("relkind")?,
            columns: self.int2("relnatts")?,
            row_security: self.is_set("relrowsecurity"),
            force_row_security: self.is_set("relforcerowsecurity"),
            replica_identity: self.letter("relreplident")?,
            is_partition: self.is_set("relispartition"),
            rewrites: self.oid("relrewrite")?,
            options: self.fingerprint(&["reloptions"]),
        })
    }

    fn attribute(&self) -> Result<Attribute, Malformed> {
        let missing = self.get("attmissingval").filter(|_| self.is_set("atthasmissing"));
        Ok(Attribute {
            relation: self.oid("attrelid")?,
            number: self.int2("attnum")?,
            name: self.name("attname")?,
            type_oid: self.oid("atttypid")?,
            type_modifier: self.field("atttypmod")?.i32()?,
            len: self.int2("attlen")?,
            align: self.letter("attalign")?,
            not_null: self.is_set("attnotnull"),
            identity: self.letter("attidentity")?,
            generated: self.letter("attgenerated")?,
            is_dropped: self.is_set("attisdropped"),
            has_custom_collation: !matches!(self.oid("attcollation")?.0, 0 | 100 | 950 | 951),
            missing: missing.map(|array| Box::new(MissingValue::Stored(array.to_vec()))),
            settings: self.fingerprint(&[
                "attstattarget",
                "attstorage",
                "attcompression",
                "attcollation",
                "attoptions",
            ]),
        })
    }

    fn data_type(&self) -> Result<Type, Malformed> {
        Ok(Type {
            oid: self.oid("oid")?,
            name: self.name("typname")?,
            namespace: self.oid("typnamespace")?,
            len: self.int2("typlen")?,
            align: self.letter("typalign")?,
            kind: self.letter("typtype")?,
            delimiter: self.letter("typdelim")?,
            relation: self.oid("typrelid")?,
            element: self.oid("typelem")?,
            base: self.oid("typbasetype")?,
            output: self.oid("typoutput")?,
            send: self.oid("typsend")?,
        })
    }

    fn index(&self) -> Result<Index, Malformed> {
        let mut key = self.numbers("indkey")?.ok_or(WRONG_SHAPE)?;
        key.truncate(self.int2("indnkeyatts")?.cast_unsigned().into());
        Ok(Index {
            oid: self.oid("indexrelid")?,
            relation: self.oid("indrelid")?,
            is_primary: self.is_set("indisprimary"),
            is_immediate: self.is_set("indimmediate"),
            is_clustered: self.is_set("indisclustered"),
            is_valid: self.is_set("indisvalid"),
            is_replica_identity: self.is_set("indisreplident"),
            key: key.into(),
        })
    }

    fn constraint(&self) -> Result<Constraint, Malformed> {
        Ok(Constraint {
            oid: self.oid("oid")?,
            name: self.name("conname")?,
            relation: self.oid("conrelid")?,
            kind: self.letter("contype")?,
            is_inherited: self.is_set("conparentid") || self.is_set("coninhcount"),
            is_validated: self.is_set("convalidated"),
            settings: self.fingerprint(&[
                "condeferrable",
                "condeferred",
                "conenforced",
                "connoinherit",
            ]),
        })
    }

    fn publication(&self) -> Result<Publication, Malformed> {
        Ok(Publication {
            oid: self.oid("oid")?,
            name: self.name("pubname")?,
            all_tables: self.is_set("puballtables"),
            inserts: self.is_set("pubinsert"),
            updates: self.is_set("pubupdate"),
            deletes: self.is_set("pubdelete"),
            truncates: self.is_set("pubtruncate"),
            via_root: self.is_set("pubviaroot"),
            generated_columns: self.letter("pubgencols") == Ok(Letter(b's')),
        })
    }
}
