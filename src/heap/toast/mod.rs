//! Finding the TOASTed values that rows point to.
//!
//! A chunk never changes, so no page needs redo: any insert, image or page of a base that shows a
//! wanted chunk will do. What needs proof is that it is not a chunk of another value, which had or
//! got the same id when the OID counter wrapped around. So all the WAL between the row and the
//! sighting is read, and a value is given up if its id is inserted after the row, or if two sightings
//! of a chunk differ.
//!
//! A rewrite copies each value to a new file under the same id, and may compress it on the way. So
//! chunks count in the file that the row's table had then, and a later copy only if it is all there and
//! is as long.

mod chunk;
mod search;
mod values;

pub(crate) use chunk::ToastChunk;
pub(crate) use search::{ToastFile, ValueSearch};
pub(crate) use values::{ToastedValues, WantedValues};
