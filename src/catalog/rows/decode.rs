//! From a catalog's tuples to [`Row`]s.

use super::columns::Catalog;
use super::letters::{Letter, RelKind};
use super::named_values::{NamedValues, WRONG_SHAPE};
use super::row::{
    Attribute, Chunk, Class, Collation, ColumnDefault, Constraint, Database, Enum, Function, Index,
    Inherits, Namespace, Operator, OperatorClass, Origin, Policy, Publication, PublishedSchema,
    PublishedTable, Range, Role, RoleMember, Row, Rule, SupportFunction, TextSearchConfig,
    TextSearchDictionary, Trigger, Type,
};
use super::values::{FunctionDetails, Locale, MissingValue};
use crate::pg::tuple::{Stored, Tuple};
use crate::pg::varlena::{self, Varlena};
use crate::pg::{Layout, Major, Malformed, Oid};

/// None, the database's default, C and POSIX.
const PLAIN_COLLATIONS: [Oid; 4] = [Oid::INVALID, Oid(100), Oid(950), Oid(951)];
const LIBC_PROVIDER: Letter = Letter(b'c');
/// Before it, a locale's names have the type `name`.
const LOCALES_ARE_TEXT_SINCE: Major = 15;
const MAINTAIN_PRIVILEGE_SINCE: Major = 17;

/// Returns `None` for a system column's row, which decoding never reads.
pub(in crate::catalog) fn decode(
    catalog: Catalog,
    tuple: Tuple<'_>,
    layout: &Layout,
) -> Result<Option<Row>, Malformed> {
    let values = NamedValues::split(catalog, tuple, layout)?;
    let is_system_column = catalog == Catalog::Attribute && values.int2("attnum")? <= 0;
    (!is_system_column).then(|| values.row(catalog, layout)).transpose()
}

/// The `chunk_id` of each TOASTed value of a tuple that [`decode`] accepts.
pub(in crate::catalog) fn toasted_values(
    catalog: Catalog,
    tuple: Tuple<'_>,
    layout: &Layout,
) -> Vec<Oid> {
    let mut columns = tuple.columns();
    let values = catalog.columns(layout).filter_map(|column| match columns.next(column.storage) {
        Ok(Stored::Bytes(bytes)) if column.storage.is_varlena() => match Varlena::parse(bytes) {
            Ok(Varlena::External(pointer)) => Some(pointer.value),
            _ => None,
        },
        _ => None,
    });
    values.collect()
}

impl NamedValues<'_> {
    fn row(&self, catalog: Catalog, layout: &Layout) -> Result<Row, Malformed> {
        Ok(match catalog {
            Catalog::Class => Row::Class(self.class(layout)?),
            Catalog::Attribute => Row::Attribute(self.attribute(layout)?),
            Catalog::Type => Row::Type(self.data_type()?),
            Catalog::Index => Row::Index(self.index()?),
            Catalog::Constraint => Row::Constraint(self.constraint()?),
            Catalog::Publication => Row::Publication(self.publication()?),
            Catalog::Function => Row::Function(self.function()?),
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
                has_builtin_class: self.oid("rngsubopc")?.is_builtin(),
            }),
            Catalog::Namespace => Row::Namespace(Namespace {
                oid: self.oid("oid")?,
                name: self.name("nspname")?,
                users: self.users("nspacl", self.oid("nspowner")?, layout),
            }),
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
                row_filter: self.stored_text("prqual")?.map(Box::new),
                columns: self.vector("prattrs", i16::from_le_bytes)?.map(Into::into),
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
                locale: Some(
                    self.locale(["datlocprovider", "datcollate", "datctype", "datlocale"], layout)?,
                ),
            }),
            Catalog::Policy => {
                Row::Policy(Policy { oid: self.oid("oid")?, relation: self.oid("polrelid")? })
            }
            Catalog::Role => Row::Role(Role {
                oid: self.oid("oid")?,
                name: self.name("rolname")?,
                can_replicate: self.is_set("rolsuper") || self.is_set("rolreplication"),
            }),
            Catalog::RoleMember => Row::RoleMember(RoleMember {
                oid: self.oid("oid").or(self.oid("roleid"))?,
                role: self.oid("roleid")?,
                member: self.oid("member")?,
            }),
            Catalog::Operator => Row::Operator(Operator {
                oid: self.oid("oid")?,
                name: self.name("oprname")?,
                namespace: self.oid("oprnamespace")?,
                left: self.oid("oprleft")?,
                right: self.oid("oprright")?,
            }),
            Catalog::Collation => Row::Collation(Collation {
                oid: self.oid("oid")?,
                name: self.name("collname")?,
                namespace: self.oid("collnamespace")?,
                encoding: self.field("collencoding")?.i32()?,
                is_deterministic: self.is_set("collisdeterministic"),
                locale: self
                    .locale(["collprovider", "collcollate", "collctype", "colllocale"], layout)?,
            }),
            Catalog::OperatorClass => Row::OperatorClass(OperatorClass {
                oid: self.oid("oid")?,
                is_default: self.is_set("opcdefault"),
            }),
            Catalog::SupportFunction => Row::SupportFunction(SupportFunction {
                oid: self.oid("oid")?,
                family: self.oid("amprocfamily")?,
                is_cross_type: self.oid("amproclefttype")? != self.oid("amprocrighttype")?,
            }),
            Catalog::TextSearchConfig => Row::TextSearchConfig(TextSearchConfig {
                oid: self.oid("oid")?,
                name: self.name("cfgname")?,
                namespace: self.oid("cfgnamespace")?,
            }),
            Catalog::TextSearchDictionary => Row::TextSearchDictionary(TextSearchDictionary {
                oid: self.oid("oid")?,
                name: self.name("dictname")?,
                namespace: self.oid("dictnamespace")?,
            }),
            Catalog::Origin => {
                Row::Origin(Origin { oid: self.oid("roident")?, name: self.short_text("roname")? })
            }
            Catalog::Chunk => Row::Chunk(Chunk {
                value: self.oid("chunk_id")?,
                number: self.field("chunk_seq")?.u32()?,
                bytes: varlena::contents(self.get("chunk_data").ok_or(WRONG_SHAPE)?)?
                    .map(Into::into),
            }),
        })
    }

    fn class(&self, layout: &Layout) -> Result<Class, Malformed> {
        let kind = self.letter("relkind")?;
        let owners_privileges = match (kind, layout.major) {
            (RelKind::SEQUENCE, _) => 3,
            (_, MAINTAIN_PRIVILEGE_SINCE..) => 8,
            _ => 7,
        };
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
            kind,
            columns: self.int2("relnatts")?,
            row_security: self.is_set("relrowsecurity"),
            force_row_security: self.is_set("relforcerowsecurity"),
            replica_identity: self.letter("relreplident")?,
            is_partition: self.is_set("relispartition"),
            may_have_children: self.is_set("relhassubclass"),
            relrewrite: self.oid("relrewrite")?,
            options: self.fingerprint(&["reloptions"]),
            privileges: self.privileges("relacl", owners_privileges, layout),
        })
    }

    fn attribute(&self, layout: &Layout) -> Result<Attribute, Malformed> {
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
            has_custom_collation: !PLAIN_COLLATIONS.contains(&self.oid("attcollation")?),
            missing: missing.map(|array| Box::new(MissingValue::Stored(array.to_vec()))),
            settings: self.fingerprint(&[
                "attstattarget",
                "attstorage",
                "attcompression",
                "attcollation",
                "attoptions",
            ]),
            privileges: self.privileges("attacl", 0, layout),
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

    fn function(&self) -> Result<Function, Malformed> {
        let language = self.oid("prolang")?;
        let is_native = [Oid::INTERNAL_LANGUAGE, Oid::C_LANGUAGE].contains(&language);
        let details = FunctionDetails {
            arguments: self.oids("proargtypes")?.into(),
            result: self.oid("prorettype")?,
            symbol: if is_native { self.short_text("prosrc")? } else { None },
            library: self.short_text("probin")?,
        };
        Ok(Function {
            oid: self.oid("oid")?,
            name: self.name("proname")?,
            namespace: self.oid("pronamespace")?,
            language,
            details: Some(Box::new(details)),
        })
    }

    fn oids(&self, column: &str) -> Result<Vec<Oid>, Malformed> {
        self.vector(column, |oid| Oid(u32::from_le_bytes(oid)))?.ok_or(WRONG_SHAPE)
    }

    fn locale(
        &self,
        [provider, collate, ctype, name]: [&str; 4],
        layout: &Layout,
    ) -> Result<Box<Locale>, Malformed> {
        let text = |column| match layout.major {
            LOCALES_ARE_TEXT_SINCE.. => self.short_text(column),
            _ => Ok(self.name(column).ok()),
        };
        Ok(Box::new(Locale {
            provider: self.letter(provider).unwrap_or(LIBC_PROVIDER),
            collate: text(collate)?,
            ctype: text(ctype)?,
            name: text(name)?,
        }))
    }

    fn index(&self) -> Result<Index, Malformed> {
        let mut key = self.vector("indkey", i16::from_le_bytes)?.ok_or(WRONG_SHAPE)?;
        key.truncate(self.int2("indnkeyatts")?.cast_unsigned().into());
        let classes = self.oids("indclass")?;
        Ok(Index {
            oid: self.oid("indexrelid")?,
            relation: self.oid("indrelid")?,
            is_primary: self.is_set("indisprimary"),
            is_immediate: self.is_set("indimmediate"),
            is_clustered: self.is_set("indisclustered"),
            is_valid: self.is_set("indisvalid"),
            is_replica_identity: self.is_set("indisreplident"),
            key: key.into(),
            has_builtin_classes: classes.iter().all(|class| class.is_builtin()),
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
