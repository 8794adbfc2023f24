//! A publication's `WHERE`, evaluated as pgoutput does.
//!
//! The catalog stores a filter as the text of a parse tree (`node_tree`). When a table is looked up,
//! its filters are compiled (`compile`, `resolve`), their constant parts computed (`fold`), and they
//! are joined for each kind of change (`filter`). Workers then evaluate them (`expr`) on each change's
//! tuples, before any value is printed (`apply`).
//!
//! Whatever would not give exactly the server's answer is a `FilterRefusal` of the whole filter, or a
//! `Failure` on one row (`error`). To add a function, give it a variant in `function`, its C symbol
//! in `resolve`, and a form in the random filters of `tests/support/row_filters`.

pub(super) mod apply;
mod arithmetic;
mod cast;
mod collation;
mod compare;
mod compile;
mod datetime;
mod error;
mod expr;
pub(super) mod filter;
mod fold;
mod function;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
pub(super) mod lookup;
mod node_tree;
mod numeric;
mod resolve;
mod row;
mod text;
mod value;
