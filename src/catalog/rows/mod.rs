//! What a catalog row holds, and decoding it.

mod columns;
mod decode;
mod files;
mod letters;
mod name;
mod named_values;
mod printed_names;
mod row;
mod system;
mod values;

pub(crate) use columns::Catalog;
pub(super) use decode::{decode, toasted_values};
pub(super) use files::CatalogFiles;
pub(crate) use files::FileKind;
pub(crate) use letters::*;
pub(crate) use name::{Name, RelationName};
pub(crate) use row::*;
pub(crate) use system::{CatalogPart, Readers, SYSTEM_CATALOGS, SystemCatalog, Treatment};
pub(crate) use values::*;
