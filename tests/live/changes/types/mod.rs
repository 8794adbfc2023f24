//! The rarer built-in types and extensions' types, against the server's own text and real tables.

mod names;
mod recognition;
mod values;
