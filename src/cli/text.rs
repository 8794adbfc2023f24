//! Numbers, sizes and tables as the text reports write them.

use std::fmt::Write;

use comfy_table::{CellAlignment, Table, presets};

use crate::pg::quote;

/// `1,204`
pub(super) fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// `1 segment`, `1,204 segments`
pub(super) fn count_of(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// `38 MB`, in the units of `pg_size_pretty`, which are powers of 1024.
pub(super) fn size(bytes: u64) -> String {
    if bytes < 1024 {
        return format!("{bytes} B");
    }
    let mut value = bytes as f64;
    let mut unit = "B";
    for larger in ["kB", "MB", "GB", "TB", "PB"] {
        if value < 1023.5 {
            break;
        }
        (value, unit) = (value / 1024.0, larger);
    }
    let decimals = usize::from(value < 9.95);
    format!("{value:.decimals$} {unit}")
}

/// A cell for a value that may not exist.
pub(super) fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

/// Text in a database's encoding. If it is not UTF-8, it is escaped.
pub(super) fn from_bytes(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| bytes.escape_ascii().to_string(), str::to_owned)
}

/// Columns with no borders, ending in a newline. A heading that starts with `>` makes its column
/// right-aligned. Control characters in the cells are escaped.
pub(super) fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).force_no_tty();
    table.set_header(headings.iter().map(|heading| heading.trim_start_matches('>')));
    for row in rows {
        table.add_row(row.iter().map(|cell| quote::terminal(cell)));
    }
    for (column, heading) in table.column_iter_mut().zip(headings) {
        column.set_padding((0, 2));
        if heading.starts_with('>') {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt() + "\n"
}

/// JSON must escape only the controls below U+0020, but terminals obey others too.
pub(super) fn escape_json_controls(json: String) -> Vec<u8> {
    let needs_escape = |character| character > '~' && quote::is_display_control(character);
    if !json.contains(needs_escape) {
        return json.into_bytes();
    }
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        if needs_escape(character) {
            let _ = write!(escaped, "\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped.into_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_keep_two_digits_or_more() {
        let sizes = [0, 1023, 1536, 10_230, 38 << 20, (1 << 30) - 1].map(size);
        assert_eq!(sizes, ["0 B", "1023 B", "1.5 kB", "10 kB", "38 MB", "1.0 GB"]);
    }

    #[test]
    fn a_table_aligns_and_escapes() {
        let rows = [vec!["a\nb".to_owned(), "7".to_owned()]];
        assert_eq!(table(&["x", ">rows"], rows), "x     rows\na\\nb     7\n");
    }

    #[test]
    fn json_holds_no_terminal_controls() {
        assert_eq!(escape_json_controls("\"\u{9b}é\"".to_owned()), "\"\\u009bé\"".as_bytes());
    }
}
