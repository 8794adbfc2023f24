//! A table at a moment, from the catalog's history and the user's choice.

pub(super) mod below_logical;
pub(super) mod check;
mod data_types;
mod describe;
pub(super) mod lookup;
mod names;
mod publication;
pub(super) mod toast_files;
