//! Why a filter has no answer: for any row, or for one.

use crate::pg::{Malformed, Oid};

/// Why a filter cannot be evaluated at all. It continues "the row filter ...".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum FilterRefusal {
    #[error("uses the function {0}(), which walscan does not evaluate")]
    Function(String),
    #[error("uses the operator {name} ({function}), which walscan does not evaluate")]
    Operator { name: String, function: String },
    #[error("uses {0}, which walscan does not evaluate")]
    Construct(String),
    #[error("orders text by the collation {0}, which walscan cannot reproduce")]
    Ordering(String),
    #[error("depends on letter case in the collation {0}, which walscan cannot reproduce")]
    Case(String),
    #[error("compares text with no collation, which is an error on the server")]
    NoCollation,
    #[error("needs {what} {oid}, which the catalog lacks; give --pgdata or a new catalog file")]
    Lacks { what: &'static str, oid: Oid },
    #[error("is not in the catalog; give --pgdata, or make the catalog file again")]
    NoText,
    #[error("is nested too deeply for walscan")]
    TooDeep,
    #[error("is not stored as a valid expression")]
    Unreadable,
    /// The constant parts of a filter are computed first, whatever the row.
    #[error("{0}")]
    Always(#[from] Failure),
}

/// Why a filter cannot be evaluated for one row. It continues "the row filter ...".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Failure {
    #[error("raises an error on the server ({0})")]
    Raises(&'static str),
    #[error("needs a value that is not in the WAL")]
    NotLogged,
    #[error("needs a value that cannot be read ({0})")]
    Malformed(#[from] Malformed),
}

impl Failure {
    pub(super) const OUT_OF_RANGE: Self = Self::Raises("a value is out of range");
    pub(super) const DIVISION_BY_ZERO: Self = Self::Raises("division by zero");
    /// Only a damaged catalog holds such an expression.
    pub(super) const WRONG_TYPE: Self = Self::Malformed(Malformed("it has the wrong type"));
}
