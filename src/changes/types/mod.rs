//! Prints stored values as PostgreSQL's output functions do.
//!
//! A [`DataType`] is a tree of arrays, ranges and composites whose leaves are mostly [`Scalar`]s, one
//! for each stored layout. [`DataType::print`] appends a value's text in a [`Dialect`]. The text is in
//! the database's encoding: every server encoding leaves ASCII alone, so a value is converted
//! once, whole.
//!
//! # Adding a type
//!
//! 1. Write its family's file, under `extension/` unless it is built in. Start with the stored
//!    layout. Read only through `Fields`, so that any bytes give text or an error; keep a stack of
//!    your own rather than recurse; and call `check_len` wherever text can outgrow its input.
//! 2. Add a [`Scalar`], and its arm in `print.rs`.
//! 3. Say how it is recognised: an extension's output function goes in `output_function.rs`, and a
//!    built-in type in `builtin.rs`.
//! 4. List it in `fuzz.rs`, and give a new family a target in `fuzz/`.
//! 5. Add awkward and random values to `tests/support/types`. The live tests then compare them with
//!    the server's text, alone and nested, and run scripts that hold them. Make the `types` fixture
//!    again, and add the type to `docs/types.md`.

mod array;
pub(crate) mod builtin;
mod data_type;
mod datetime;
mod dialect;
mod error;
mod extension;
mod float;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod geometric;
mod infix;
mod interval;
mod jsonb;
mod jsonpath;
mod money;
mod names;
mod nesting;
mod network;
mod numeric;
pub(crate) mod output_function;
mod print;
mod range;
mod record;
mod scalar;
mod search_path;
mod settings;
mod strings;
mod system;
mod text_search;
mod time_zone;
mod xml;

pub(crate) use array::only_element;
pub(crate) use data_type::{DataType, Defined, Kind};
pub(crate) use datetime::print_timestamp_utc;
pub(crate) use dialect::{Dialect, Scope};
pub(crate) use error::Unprintable;
pub(crate) use names::{NameIndex, Namer};
pub(crate) use record::Field;
pub(crate) use scalar::Scalar;
pub(crate) use settings::OutputSettings;
