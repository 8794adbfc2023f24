//! What the targets in `fuzz/` call. Each takes any bytes, and panics only on a fault of walscan's.
//!
//! The layers whose decoders are private have a `fuzz` module of their own.

mod framing;
#[cfg(test)]
mod seeds;

use std::sync::LazyLock;

pub use framing::framing;

use crate::inspect::RecordFilter;
use crate::inspect::dump::{LineFormatter, LineStyle};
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
        let text = dump_line(record, LineStyle::TextWithImages);
        assert!(is_plain(&text), "{text:?}");
        let json = dump_line(record, LineStyle::Json);
        assert!(is_plain(&json), "{json:?}");
        serde_json::from_str::<serde_json::Value>(&json).expect(&json);

        for image in record.blocks().filter_map(|block| block.image()) {
            let mut page = Vec::new();
            assert!(image.restore(&mut page).is_err() || page.len() == PAGE_SIZE);
        }
        catalog::fuzz::record(record);
    });
}

fn dump_line(record: &Record<'_>, style: LineStyle) -> String {
    static EVERY_RECORD: LazyLock<RecordFilter> = LazyLock::new(RecordFilter::default);
    // Making one names every record type, which takes far longer than a line does.
    static DUMPS: LazyLock<[LineFormatter<'_>; 2]> = LazyLock::new(|| {
        let newest = Layout::for_major(Layout::supported_majors().1).unwrap();
        [LineStyle::TextWithImages, LineStyle::Json]
            .map(|style| LineFormatter::new(&EVERY_RECORD, None, style, newest))
    });
    let dump = &DUMPS[usize::from(style == LineStyle::Json)];
    let mut lines = dump.begin();
    dump.visit(&mut lines, record).unwrap();
    assert_eq!(lines.text.pop(), Some(b'\n'));
    String::from_utf8(lines.text).unwrap()
}

/// Takes what one side of a connection sends: startup packets, if any, and then messages.
#[cfg(feature = "replay")]
pub fn protocol(input: &[u8]) {
    crate::replay::fuzz::protocol(input);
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

/// Takes a major, a byte that picks one of a family's types, then a value with no varlena header.
pub fn type_family(family: &str, input: &[u8]) {
    if let Some((layout, [choice, contents @ ..])) = with_layout(input) {
        changes::fuzz::print_family(family, *choice, contents, layout);
    }
}

/// Takes a major, then a session's settings as the server shows them.
pub fn output_settings(input: &[u8]) {
    if let Some((layout, shown)) = with_layout(input) {
        changes::fuzz::print_with_settings(shown, layout);
    }
}

/// Takes a major, a row filter as `pg_node_tree`, a zero byte, then the bytes of a row.
pub fn row_filter(input: &[u8]) {
    if let Some((layout, input)) = with_layout(input) {
        changes::row_filter::fuzz::evaluate(input, layout);
    }
}

/// Takes a catalog file. One that is accepted must be the same after it is written and read again.
pub fn catalog_file(input: &[u8]) {
    if let Some(written) = catalog::fuzz::rewrite_file(input) {
        assert_eq!(catalog::fuzz::rewrite_file(written.as_bytes()).as_ref(), Some(&written));
    }
}
