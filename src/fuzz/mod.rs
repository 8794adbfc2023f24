//! What the targets in `fuzz/` call. Each takes any bytes, and panics only on a fault of walscan's.
//!
//! The layers whose decoders are private have a `fuzz` module of their own.

mod framing;
#[cfg(test)]
mod seeds;

use std::sync::LazyLock;

pub use framing::framing;

use crate::inspect::Filter;
use crate::inspect::dump::{Dump, Style};
use crate::pg::page::{Item, Page};
use crate::pg::{Layout, PAGE_SIZE, pglz};
use crate::wal::{self, Record, Reducer};
use crate::{catalog, changes};

/// Splits off the first byte, which picks a major.
fn with_layout(input: &[u8]) -> Option<(&'static Layout, &[u8])> {
    let (oldest, newest) = Layout::supported_majors();
    let (choice, rest) = input.split_first()?;
    Some((Layout::for_major(oldest + choice % (newest - oldest + 1))?, rest))
}

/// Every payload decoder, through `dump` and the catalog. Takes a major, then a record.
pub fn payloads(input: &[u8]) {
    let Some((layout, bytes)) = with_layout(input) else { return };
    wal::fuzz::with_record(bytes, layout, |record| {
        let is_plain = |line: &str| !line.contains(char::is_control);
        let text = dump_line(record, Style::TextWithImages);
        assert!(is_plain(&text), "{text:?}");
        let json = dump_line(record, Style::Json);
        assert!(is_plain(&json), "{json:?}");
        serde_json::from_str::<serde_json::Value>(&json).expect(&json);

        for image in record.blocks().filter_map(|block| block.image()) {
            let mut page = Vec::new();
            assert!(image.restore(&mut page).is_err() || page.len() == PAGE_SIZE);
        }
        catalog::fuzz::record(record);
    });
}

fn dump_line(record: &Record<'_>, style: Style) -> String {
    static EVERY_RECORD: LazyLock<Filter> = LazyLock::new(Filter::default);
    // Making one names every record type, which takes far longer than a line does.
    static DUMPS: LazyLock<[Dump<'_>; 2]> = LazyLock::new(|| {
        let newest = Layout::for_major(Layout::supported_majors().1).unwrap();
        [Style::TextWithImages, Style::Json]
            .map(|style| Dump::new(&EVERY_RECORD, None, style, newest))
    });
    let dump = &DUMPS[usize::from(style == Style::Json)];
    let mut lines = dump.begin();
    dump.visit(&mut lines, record).unwrap();
    assert_eq!(lines.text.pop(), Some(b'\n'));
    String::from_utf8(lines.text).unwrap()
}

/// Takes the unpacked length in two bytes, then the packed data.
pub fn pglz(input: &[u8]) {
    let Some((raw_len, packed)) = input.split_first_chunk() else { return };
    let raw_len = usize::from(u16::from_le_bytes(*raw_len));
    let mut out = b"kept".to_vec();
    let added = pglz::decompress(packed, raw_len, &mut out).map_or(0, |()| raw_len);
    assert!(out.starts_with(b"kept") && out.len() == b"kept".len() + added);
}

/// Takes a major, then a page. Each of its tuples is tried as a row of every catalog.
pub fn heap_page(input: &[u8]) {
    let Some((layout, bytes)) = with_layout(input) else { return };
    let mut bytes = bytes.to_vec();
    bytes.resize(PAGE_SIZE, 0);
    let Ok(page) = Page::parse(&bytes) else { return };
    assert!(page.special().len() <= PAGE_SIZE);
    for (_, item) in page.items().flatten() {
        if let Item::Tuple(tuple) = item {
            let _ = (tuple.xmin_hint(), tuple.deleter());
            catalog::fuzz::row(tuple, layout);
        }
    }
}

/// Takes a major, a byte that picks a type, then a value as a tuple stores it.
pub fn type_output(input: &[u8]) {
    if let Some((layout, [choice, stored @ ..])) = with_layout(input) {
        changes::fuzz::print(*choice, stored, layout);
    }
}

/// Takes a catalog file. One that is accepted must be the same after it is written and read again.
pub fn catalog_file(input: &[u8]) {
    if let Some(written) = catalog::fuzz::rewrite_file(input) {
        assert_eq!(catalog::fuzz::rewrite_file(written.as_bytes()).as_ref(), Some(&written));
    }
}
