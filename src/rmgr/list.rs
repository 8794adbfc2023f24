//! Arrays of fixed-size entries inside a record, decoded as they are iterated.

use std::fmt;
use std::marker::PhantomData;

use crate::pg::{Fields, FileNode, Malformed, Oid, Xid};

/// An entry that any `LEN` bytes decode to.
pub(crate) trait ListEntry: Sized {
    const LEN: usize;

    fn read(fields: &mut Fields<'_>) -> Result<Self, Malformed>;
}

/// A borrowed array whose length has been checked against the record.
#[derive(Clone, Copy)]
pub(crate) struct List<'a, T> {
    bytes: &'a [u8],
    stride: usize,
    entry: PhantomData<T>,
}

impl<'a, T: ListEntry> List<'a, T> {
    pub(crate) const EMPTY: Self = Self { bytes: &[], stride: T::LEN, entry: PhantomData };

    #[inline]
    pub(super) fn read(fields: &mut Fields<'a>, count: usize) -> Result<Self, Malformed> {
        Ok(Self { bytes: fields.bytes(count.saturating_mul(T::LEN))?, ..Self::EMPTY })
    }

    /// Reads a 4-byte count, and then the entries.
    #[inline]
    pub(super) fn read_counted(fields: &mut Fields<'a>) -> Result<Self, Malformed> {
        let count = fields.u32()?;
        Self::read(fields, count as usize)
    }

    /// Takes all that is left as entries.
    pub(super) fn read_rest(fields: &mut Fields<'a>) -> Result<Self, Malformed> {
        Self::read(fields, fields.rest().len().div_ceil(T::LEN))
    }

    /// Reads `count` structs of `stride` bytes, and keeps the field at `offset` of each.
    pub(super) fn read_field(
        fields: &mut Fields<'a>,
        count: usize,
        stride: usize,
        offset: usize,
    ) -> Result<Self, Malformed> {
        debug_assert!(offset + T::LEN <= stride);
        let structs = fields.bytes(count.saturating_mul(stride))?;
        Ok(Self { bytes: structs.get(offset..).unwrap_or_default(), stride, entry: PhantomData })
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    #[inline]
    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = T> + Clone + use<'a, T> {
        self.bytes.chunks(self.stride).map(|entry| {
            T::read(&mut Fields::new(entry)).expect("the constructors keep only whole entries")
        })
    }
}

impl<T: ListEntry + fmt::Debug> fmt::Debug for List<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

macro_rules! entries {
    ($($type:ty: $len:literal = $read:ident;)*) => {$(
        impl ListEntry for $type {
            const LEN: usize = $len;

            #[inline]
            fn read(fields: &mut Fields<'_>) -> Result<Self, Malformed> {
                fields.$read()
            }
        }
    )*};
}

entries! {
    u16: 2 = u16;
    Oid: 4 = oid;
    Xid: 4 = xid;
    FileNode: 12 = file_node;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_beyond_the_data_is_malformed() {
        for count in [3, u32::MAX] {
            let bytes = [count, 7, 8].map(u32::to_le_bytes).concat();
            assert!(List::<Xid>::read_counted(&mut Fields::new(&bytes)).is_err());
        }
    }

    #[test]
    fn a_partial_last_entry_is_malformed() {
        assert!(List::<u16>::read_rest(&mut Fields::new(&[1, 0, 2])).is_err());
    }

    #[test]
    fn picks_one_field_of_each_struct() {
        let structs = [9, 9, 1, 0, 9, 9, 9, 9, 2, 0, 9, 9];
        let list = List::<u16>::read_field(&mut Fields::new(&structs), 2, 6, 2).unwrap();
        assert_eq!(list.iter().collect::<Vec<_>>(), [1, 2]);
    }
}
