//! Values that store OIDs and print names: the `reg*` types and `aclitem`.
//!
//! A name is the one that the object had at the row's own moment. The server prints an OID that
//! stands for nothing as a number, so a catalog that may lack the object gives no text at all.

pub(super) mod acl;
mod index;
mod namer;
pub(super) mod reference;
mod type_name;

pub(crate) use index::NameIndex;
pub(crate) use namer::Namer;
