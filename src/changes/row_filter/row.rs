//! One version of a row, as a filter reads it. A value is unpacked only when it is asked for.

use smallvec::SmallVec;

use super::error::Failure;
use super::value::{FilterType, FilterValue};
use crate::pg::varlena::ToastPointer;

#[derive(Clone, Copy, Debug)]
pub(super) enum Datum<'a> {
    Null,
    /// As the tuple stores it.
    Inline(&'a [u8]),
    /// With the chunks that were written for it.
    Toasted(ToastPointer, &'a [u8]),
    /// A TOASTed value that an update kept, and so did not log.
    Unchanged,
    Unknown,
}

/// The columns in storage order.
#[derive(Debug, Default)]
pub(super) struct FilterRow<'a>(pub(super) SmallVec<[Datum<'a>; 8]>);

impl<'a> FilterRow<'a> {
    pub(super) fn value(
        &self,
        index: usize,
        data_type: FilterType,
    ) -> Result<FilterValue<'a>, Failure> {
        match self.0.get(index).unwrap_or(&Datum::Unknown) {
            Datum::Null => Ok(FilterValue::Null),
            Datum::Unknown => Err(Failure::NotLogged),
            _ if data_type == FilterType::Opaque => Ok(FilterValue::Opaque),
            Datum::Inline(stored) => data_type.read(stored),
            Datum::Toasted(pointer, chunks) => data_type.read_contents(pointer.contents(chunks)?),
            Datum::Unchanged => Err(Failure::NotLogged),
        }
    }

    /// Takes the unchanged TOASTed values that were logged with the row's old version.
    pub(super) fn complete_from(&mut self, old: &Self) {
        for (new, old) in self.0.iter_mut().zip(&old.0) {
            if let (Datum::Unchanged, Datum::Inline(_)) = (*new, old) {
                *new = *old;
            }
        }
    }
}
