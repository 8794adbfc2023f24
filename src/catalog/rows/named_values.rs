//! Reading a catalog tuple's columns by name.

use std::hash::{Hash, Hasher};
use std::num::{NonZeroU16, NonZeroU32};

use rustc_hash::FxHasher;
use smallvec::SmallVec;

use super::columns::Catalog;
use super::name::Name;
use super::values::{Fingerprint, Privileges, StoredText};
use crate::pg::tuple::{Stored, Tuple};
use crate::pg::varlena::{self, Varlena};
use crate::pg::{Fields, Layout, Malformed, Oid};

pub(super) const WRONG_SHAPE: Malformed =
    Malformed("a catalog row does not have its catalog's columns");

/// A tuple's columns that are not null, by name.
pub(super) struct NamedValues<'a>(SmallVec<[(&'static str, &'a [u8]); 36]>);

impl<'a> NamedValues<'a> {
    pub(super) fn split(
        catalog: Catalog,
        tuple: Tuple<'a>,
        layout: &Layout,
    ) -> Result<Self, Malformed> {
        let mut columns = tuple.columns();
        let mut values = SmallVec::new();
        for column in catalog.columns(layout) {
            match columns.next(column.storage)? {
                Stored::Bytes(bytes) => values.push((column.name, bytes)),
                Stored::Null => {}
                Stored::Absent => return Err(WRONG_SHAPE),
            }
        }
        if columns.is_exhausted() { Ok(Self(values)) } else { Err(WRONG_SHAPE) }
    }

    /// Inlined, so that each name is compared as a few constant words.
    #[inline(always)]
    pub(super) fn get(&self, name: &str) -> Option<&'a [u8]> {
        for &(column, bytes) in &self.0 {
            if column == name {
                return Some(bytes);
            }
        }
        None
    }

    #[inline(always)]
    pub(super) fn field(&self, name: &str) -> Result<Fields<'a>, Malformed> {
        self.get(name).map(Fields::new).ok_or(WRONG_SHAPE)
    }

    #[inline(always)]
    pub(super) fn oid(&self, name: &str) -> Result<Oid, Malformed> {
        self.field(name)?.oid()
    }

    #[inline(always)]
    pub(super) fn int2(&self, name: &str) -> Result<i16, Malformed> {
        self.field(name)?.i16()
    }

    #[inline(always)]
    pub(super) fn letter<T: From<u8>>(&self, name: &str) -> Result<T, Malformed> {
        self.field(name)?.u8().map(T::from)
    }

    #[inline(always)]
    pub(super) fn name(&self, name: &str) -> Result<Name, Malformed> {
        self.field(name)?.name().map(Name::new)
    }

    /// Whether a column of any width is there and not zero.
    #[inline(always)]
    pub(super) fn is_set(&self, name: &str) -> bool {
        self.get(name).is_some_and(|bytes| bytes.iter().any(|&byte| byte != 0))
    }

    /// An `int2vector` or an `oidvector`: dimensions, null offset, element type, length, lower
    /// bound, elements.
    pub(super) fn vector<T, const N: usize>(
        &self,
        name: &str,
        element: fn([u8; N]) -> T,
    ) -> Result<Option<Vec<T>>, Malformed> {
        let Some(stored) = self.get(name) else { return Ok(None) };
        let array =
            varlena::contents(stored)?.ok_or(Malformed("a list in a catalog row is TOASTed"))?;
        let (elements, _) = Fields::at(&array, 20)?.rest().as_chunks();
        Ok(Some(elements.iter().copied().map(element).collect()))
    }

    /// A short `text`; `None` if it is null or TOASTed.
    #[inline(always)]
    pub(super) fn short_text(&self, name: &str) -> Result<Option<Name>, Malformed> {
        let contents = self.get(name).map(varlena::contents).transpose()?;
        Ok(contents.flatten().map(|text| Name::new(&text)))
    }

    pub(super) fn stored_text(&self, name: &str) -> Result<Option<StoredText>, Malformed> {
        let Some(stored) = self.get(name) else { return Ok(None) };
        Ok(Some(match Varlena::parse(stored)? {
            Varlena::Inline(text) => StoredText::Inline(text.into()),
            Varlena::Compressed(text) => StoredText::Inline(text.decompress()?.into()),
            Varlena::External(pointer) => StoredText::Toasted(pointer),
        }))
    }

    /// An `aclitem[]`, whose items are a grantee, a grantor and the bits granted. Null stands for
    /// the owner's `default` number of privileges.
    pub(super) fn privileges(&self, name: &str, default: u16, layout: &Layout) -> Privileges {
        let Some(stored) = self.get(name) else {
            return Privileges(Some((NonZeroU16::MIN, default)));
        };
        let Ok(Some(array)) = varlena::contents(stored) else { return Privileges(None) };
        let items = acl_items(&array, layout);
        let granted: u32 = items.flat_map(|item| &item[8..]).map(|bits| bits.count_ones()).sum();
        let mut hasher = FxHasher::default();
        array.hash(&mut hasher);
        let hash = NonZeroU16::MIN | hasher.finish() as u16;
        Privileges(Some((hash, granted.try_into().unwrap_or(u16::MAX))))
    }

    /// The grantees of USAGE in such a list. `None` if it is TOASTed.
    pub(super) fn users(&self, name: &str, owner: Oid, layout: &Layout) -> Option<Box<[Oid]>> {
        const ACL_USAGE: u16 = 1 << 8;
        let Some(stored) = self.get(name) else { return Some([owner].into()) };
        let array = varlena::contents(stored).ok()??;
        let user = |item: &[u8]| {
            let is_granted = Fields::at(item, 8).ok()?.u16().ok()? & ACL_USAGE != 0;
            Fields::new(item).oid().ok().filter(|_| is_granted)
        };
        Some(acl_items(&array, layout).filter_map(user).collect())
    }

    #[inline(always)]
    pub(super) fn fingerprint(&self, names: &[&str]) -> Fingerprint {
        let mut hasher = FxHasher::default();
        for name in names {
            self.get(name).hash(&mut hasher);
        }
        Fingerprint(Some(NonZeroU32::MIN | (hasher.finish() as u32) << 1))
    }
}

fn acl_items<'a>(array: &'a [u8], layout: &Layout) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    let item_len = if layout.has_wide_acl_items { 16 } else { 12 };
    array.get(20..).unwrap_or_default().chunks_exact(item_len)
}
