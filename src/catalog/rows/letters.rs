//! The one-letter codes of catalog columns. Each type is open, since a later major may add a letter.

macro_rules! letters {
    ($($(#[$doc:meta])* $name:ident { $($constant:ident = $letter:literal),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) struct $name(pub(crate) u8);

        impl $name {
            $(pub(crate) const $constant: Self = Self($letter);)*
        }

        impl From<u8> for $name {
            fn from(letter: u8) -> Self {
                Self(letter)
            }
        }

        impl From<$name> for u8 {
            fn from($name(letter): $name) -> Self {
                letter
            }
        }
    )*};
}

letters! {
    /// Any other `"char"` column; 0 where it is empty.
    Letter { NONE = 0, ALWAYS = b'a', STORED = b's', VIRTUAL = b'v' }
    /// `relkind`.
    RelKind { TABLE = b'r', PARTITIONED_TABLE = b'p', INDEX = b'i', PARTITIONED_INDEX = b'I', TOAST = b't', MATERIALIZED_VIEW = b'm', VIEW = b'v', SEQUENCE = b'S', COMPOSITE_TYPE = b'c', FOREIGN_TABLE = b'f' }
    /// `relpersistence`.
    Persistence { PERMANENT = b'p', UNLOGGED = b'u', TEMPORARY = b't' }
    /// `relreplident`.
    ReplicaIdentity { DEFAULT = b'd', FULL = b'f', NOTHING = b'n', INDEX = b'i' }
    /// `typtype`.
    TypeKind { BASE = b'b', COMPOSITE = b'c', DOMAIN = b'd', ENUM = b'e', RANGE = b'r', MULTIRANGE = b'm' }
    /// `contype`.
    ConstraintKind { CHECK = b'c', NOT_NULL = b'n', TRIGGER = b't' }
    /// `tgenabled` and `ev_enabled`.
    Firing { DISABLED = b'D' }
}
