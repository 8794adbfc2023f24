//! Type output with no catalog, for [`crate::fuzz`].

use std::sync::{Arc, LazyLock};

use super::types::{Dialect, Field, Kind, Type, builtin};
use crate::pg::tuple::{Align, Storage, Values};
use crate::pg::{Layout, Oid, varlena};

/// Every built-in type and its array, then an enum, a composite and containers of those.
static TYPES: LazyLock<Vec<(Oid, Arc<Type>)>> = LazyLock::new(|| {
    let define = |kind, len| Arc::new(Type { kind, storage: Storage { len, align: Align::Int } });
    let [integer, text, jsonb] = [23, 25, 3802].map(|oid| builtin::resolve(Oid(oid)).unwrap());
    let label = define(Kind::Enum([(Oid(1), b"a \"label\"".to_vec())].into_iter().collect()), 4);
    let texts = define(Kind::Multirange(text.clone()), -1);
    let mut fields = Vec::from([integer, text, label, jsonb, texts.clone()].map(Field::Live));
    fields.push(Field::Dropped(Storage { len: 8, align: Align::Double }));
    let composite = define(Kind::Composite(fields), -1);
    let composites = define(Kind::Array(composite.clone()), -1);

    let builtins = (0..7000).map(Oid).filter_map(|oid| Some((oid, builtin::resolve(oid)?)));
    builtins.chain([texts, composite, composites].map(|own| (Oid::INVALID, own))).collect()
});

pub(crate) fn print(choice: u8, stored: &[u8], layout: &'static Layout) {
    let (_, data_type) = &TYPES[usize::from(choice) % TYPES.len()];
    let whole = Values::new(stored).next(data_type.storage).ok();
    let unpacked = whole.filter(|_| data_type.storage.is_varlena()).map(varlena::contents);
    // Where the header does not fit, the bytes are tried as bare contents.
    let contents = unpacked.and_then(Result::ok).flatten().unwrap_or(stored.into());
    let mut out = b"kept".to_vec();
    let _ = data_type.print(&contents, Dialect { layout, is_input: false }, &mut out);
    assert!(out.starts_with(b"kept"));
}

/// The byte that picks this type, or else the composite.
#[cfg(test)]
pub(crate) fn choice_of(type_oid: Oid) -> u8 {
    let position = TYPES.iter().position(|(oid, _)| *oid == type_oid);
    position.unwrap_or(TYPES.len() - 2).try_into().unwrap()
}
