//! The parts of catalog rows that are more than a number or a name.

use std::cmp::Ordering;
use std::num::{NonZeroU16, NonZeroU32};

use super::letters::Letter;
use super::name::Name;
use crate::pg::Oid;
use crate::pg::varlena::ToastPointer;

/// A hash of columns whose values matter only in whether they changed. Catalog files have none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Fingerprint(pub(super) Option<NonZeroU32>);

impl Fingerprint {
    pub(crate) fn differs_from(self, other: Self) -> bool {
        matches!((self.0, other.0), (Some(this), Some(other)) if this != other)
    }
}

/// An access control list, as a hash and the number of privileges and grant options in it.
/// Catalog files have none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Privileges(pub(super) Option<(NonZeroU16, u16)>);

impl Privileges {
    pub(crate) fn differs_from(self, other: Self) -> bool {
        self.growth_since(other).is_some()
    }

    /// Whether it grants more than `older`, less, or as much. `None` unless the two differ.
    pub(crate) fn growth_since(self, older: Self) -> Option<Ordering> {
        let (new, old) = self.0.zip(older.0)?;
        (new != old).then(|| new.1.cmp(&old.1))
    }
}

/// `attmissingval`: an array with one element.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum MissingValue {
    /// The array as a tuple holds it, varlena header included.
    Stored(Vec<u8>),
    /// There is one, but SQL cannot show its bytes.
    Unknown,
}

/// A text column's value. `View::text` fetches one that is TOASTed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum StoredText {
    /// Uncompressed, and without a header.
    Inline(Box<[u8]>),
    Toasted(ToastPointer),
}

/// A function's signature, and where its code is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FunctionDetails {
    /// `proargtypes`.
    pub(crate) arguments: Box<[Oid]>,
    pub(crate) result: Oid,
    /// `prosrc`, for a function in language `internal` or C.
    pub(crate) symbol: Option<Name>,
    /// `probin`, such as `$libdir/citext`, for one in C.
    pub(crate) library: Option<Name>,
}

/// The locale of a collation or of a database. A name that is null or TOASTed is `None`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Locale {
    /// `c` for libc, `i` for ICU, `b` for the built-in provider, `d` for the database's default.
    pub(crate) provider: Letter,
    pub(crate) collate: Option<Name>,
    pub(crate) ctype: Option<Name>,
    /// The ICU or built-in locale.
    pub(crate) name: Option<Name>,
}

impl Oid {
    pub(crate) const INTERNAL_LANGUAGE: Self = Self(12);
    pub(crate) const C_LANGUAGE: Self = Self(13);
}
