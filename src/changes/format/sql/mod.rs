//! A script for psql that repeats the changes on another server.

pub(crate) mod script;
pub(crate) mod statement;
pub(crate) mod table;
pub(crate) mod text;
