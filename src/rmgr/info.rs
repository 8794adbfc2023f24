//! A record's type and flags, which every resource manager reads in the same way.

use crate::pg::Malformed;
use crate::wal::Record;

pub(super) const UNKNOWN_TYPE: Malformed =
    Malformed("the record's type is not one that this major writes");

/// The bits of `xl_info` that belong to the resource manager.
#[inline]
pub(super) fn opcode(record: &Record<'_>) -> u8 {
    record.info() & 0xF0
}

/// Declares a byte of flags, with a method for each bit that has a meaning here.
macro_rules! flags {
    ($(#[$doc:meta])* $name:ident { $($(#[$bit_doc:meta])* $method:ident = $bit:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) struct $name(pub(crate) u8);

        impl $name {$(
            $(#[$bit_doc])*
            #[inline]
            pub(crate) fn $method(self) -> bool {
                self.0 & $bit != 0
            }
        )*}
    };
}
pub(super) use flags;
