//! Typed, version-neutral views of record payloads, a file per resource manager.
//!
//! Each `parse` expects a record of its own resource manager, borrows from it and allocates nothing.

pub(crate) mod dbase;
pub(crate) mod heap;
pub(crate) mod heap2;
mod invalidation;
mod list;
pub(crate) mod message;
mod names;
pub(crate) mod origin;
pub(crate) mod prune;
pub(crate) mod relmap;
pub(crate) mod smgr;
pub(crate) mod standby;
pub(crate) mod tablespace;
pub(crate) mod xact;
pub(crate) mod xlog;

pub(crate) use invalidation::Invalidation;
pub(crate) use list::List;
pub(crate) use names::RecordType;

use crate::pg::Malformed;
use crate::wal::Record;

const UNKNOWN_TYPE: Malformed = Malformed("the record's type is not one that this major writes");

/// The bits of `xl_info` that belong to the resource manager.
#[inline]
fn opcode(record: &Record<'_>) -> u8 {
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
use flags;
