//! Numbers, sizes and tables as the text reports write them.

use std::fmt::Write;
use std::io;

use comfy_table::{CellAlignment, Table, presets};
use unicode_width::UnicodeWidthStr;

pub(super) use crate::inspect::units::{count, count_of, size};
use crate::pg::quote;

/// A cell for a value that may not exist.
pub(super) fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

/// The lines of a table with no borders. A heading that starts with `>` makes its column
/// right-aligned. Control characters in the cells are escaped.
pub(super) fn table(headings: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Vec<String> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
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
    table.lines().map(|line| line.trim_end().to_owned()).collect()
}

pub(super) fn write_table(
    out: &mut impl io::Write,
    headings: &[&str],
    rows: impl Iterator<Item = Vec<String>>,
) -> io::Result<()> {
    table(headings, rows).iter().try_for_each(|line| writeln!(out, "{line}"))
}

/// The same for a list of any length. Its rows are made twice and never kept, since there may be one
/// for each of 100,000 relations.
pub(super) fn long_table(
    headings: &[&str],
    rows: impl Iterator<Item = Vec<String>> + Clone,
) -> impl Iterator<Item = String> {
    let titles = headings.iter().map(|heading| heading.trim_start_matches('>').to_owned());
    let rows = std::iter::once(titles.collect()).chain(rows);
    let mut widths = vec![0; headings.len()];
    for row in rows.clone() {
        for (width, cell) in widths.iter_mut().zip(&row) {
            *width = quote::terminal(cell).width().max(*width);
        }
    }
    rows.map(move |row| {
        let cells = row.iter().zip(&widths).zip(headings).map(|((cell, width), heading)| {
            let cell = quote::terminal(cell);
            let padding = " ".repeat(width - cell.width());
            if heading.starts_with('>') { padding + &cell } else { cell.into_owned() + &padding }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    })
}

pub(super) fn write_long_table(
    out: &mut impl io::Write,
    headings: &[&str],
    rows: impl Iterator<Item = Vec<String>> + Clone,
) -> io::Result<()> {
    long_table(headings, rows).try_for_each(|line| writeln!(out, "{line}"))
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
    fn a_table_aligns_and_escapes() {
        let rows = ["a\nb", "表"].map(|name| vec![name.to_owned(), "7".to_owned()]);
        let lines = table(&["x", ">rows"], rows.clone().into_iter());
        assert_eq!(lines, ["x     rows", "a\\nb     7", "表       7"]);
        let mut long = Vec::new();
        write_long_table(&mut long, &["x", ">rows"], rows.into_iter()).unwrap();
        assert_eq!(String::from_utf8(long).unwrap(), lines.join("\n") + "\n");
    }

    #[test]
    fn json_holds_no_terminal_controls() {
        assert_eq!(escape_json_controls("\"\u{9b}é\"".to_owned()), "\"\\u009bé\"".as_bytes());
    }
}
