//! The catalog's private decoders, for [`crate::fuzz`].

use super::extract::Extractor;
use crate::catalog::rows::{Catalog, CatalogFiles, decode};
use crate::catalog::snapshot::file;
use crate::pg::Layout;
use crate::pg::page::PageTuple;
use crate::pg::tuple::Tuple;
use crate::wal::{Record, Reducer};

pub(crate) fn record(record: &Record<'_>) {
    let files = CatalogFiles::default();
    let extractor = Extractor::new(&files);
    let _ = extractor.visit(&mut extractor.begin(), record);
}

pub(crate) fn row(seen: PageTuple<'_>, layout: &Layout) {
    let Ok(tuple) = Tuple::new(seen.infomask2, seen.infomask, seen.hoff, seen.body) else { return };
    for &catalog in Catalog::ALL {
        if let Ok(Some(row)) = decode(catalog, tuple, layout) {
            assert_eq!(row.key().catalog, catalog);
        }
    }
}

/// `None` if the file is refused.
pub(crate) fn rewrite_file(input: &[u8]) -> Option<String> {
    let snapshot = file::parse(input).ok()?;
    Some(file::lines(&snapshot).map(|line| serde_json::to_string(&line).unwrap() + "\n").collect())
}
