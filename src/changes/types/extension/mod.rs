//! The types of extensions, a file for each library.
//!
//! `citext` borrows the output function of `text`, and `lo` is a domain, so they need none.

pub(super) mod cube;
pub(super) mod hstore;
pub(super) mod intarray;
pub(super) mod isn;
pub(super) mod ltree;
pub(super) mod pgvector;
pub(super) mod postgis;
pub(super) mod seg;
