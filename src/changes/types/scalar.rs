//! The stored layouts that hold no value of another type.

use super::geometric::Shape;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    Bool,
    Int2,
    Int4,
    Int8,
    Oid,
    Float4,
    Float8,
    Numeric,
    Money,
    Char,
    Name,
    Text,
    /// `character(n)`, whose trailing blanks do not count in comparisons.
    PaddedText,
    Bytea,
    Uuid,
    Date,
    Time,
    TimeTz,
    Timestamp,
    TimestampTz,
    Interval,
    Json,
    Jsonb,
    JsonPath,
    Xml,
    Bits,
    Inet,
    Cidr,
    MacAddress,
    Geometric(Shape),
    Lsn,
    TsVector,
    TsQuery,
    Tid,
    /// `xid` and `cid`.
    Counter32,
    Xid8,
    Snapshot,
    Int2Vector,
    OidVector,
    NodeTree,
    NDistinct,
    Dependencies,
    McvList,
    AclItem,
    Reference(Reference),
    Hstore,
    Ltree,
    Lquery,
    LtxtQuery,
    QueryInt,
    Cube,
    Seg,
    Ean13,
    /// `isbn`, `ismn`, `issn` and `upc`.
    ShortIsn,
    Vector,
    HalfVector,
    SparseVector,
    /// `geometry` and `geography`.
    PostGis,
}

/// What the OID in a `reg*` value stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reference {
    Class,
    Type,
    Function,
    FunctionWithArguments,
    Operator,
    OperatorWithArguments,
    Collation,
    TextSearchConfig,
    TextSearchDictionary,
    Namespace,
    Role,
}

impl Scalar {
    /// Whether the text holds names from the catalog.
    pub(super) fn names_objects(self) -> bool {
        matches!(self, Self::AclItem | Self::Reference(_))
    }

    /// Only the server itself can make a value of the others.
    pub(super) fn has_input_function(self) -> bool {
        !matches!(self, Self::NodeTree | Self::NDistinct | Self::Dependencies | Self::McvList)
    }
}
