//! `--tables-file`: a list of tables, typed by hand or saved from psql.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::catalog::ObjectName;
use crate::cli::Error;

/// Room for a million long names.
const MAX_FILE_LEN: u64 = 128 << 20;

const SCHEMA_HEADINGS: [&str; 4] = ["schema", "schemaname", "nspname", "table_schema"];
const TABLE_HEADINGS: [&str; 4] = ["name", "tablename", "relname", "table_name"];
const CSV_SEPARATORS: [char; 3] = [',', ';', '\t'];
const COLUMN_SEPARATORS: [char; 3] = ['|', '│', '║'];

pub(super) fn read(path: &Path) -> Result<Vec<ObjectName>, Error> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_LEN).read_to_end(&mut bytes));
    let tables = match read {
        Ok(len) if len as u64 == MAX_FILE_LEN => Err("it is too large for a list of tables".into()),
        Ok(_) => parse(&bytes),
        Err(error) => Err(error.to_string()),
    };
    tables.map_err(|cause| format!("cannot read tables from {}: {cause}", path.display()).into())
}

fn parse(bytes: &[u8]) -> Result<Vec<ObjectName>, String> {
    // A byte order mark switches this to UTF-16, which PowerShell's `>` writes.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed || text.contains('\0') {
        return Err("it is not text; save it as UTF-8".to_owned());
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (heading, rows) = undecorate(&text);
    let mut tables = Vec::new();
    for (number, row) in rows {
        tables.extend(parse_row(row, heading).map_err(|cause| format!("line {number}: {cause}"))?);
    }
    if tables.is_empty() {
        return Err("it names no table; leave out --tables-file to choose them all".to_owned());
    }
    Ok(tables)
}

/// Takes away comments and what psql adds. Returns the column headings and the numbered rows.
fn undecorate(text: &str) -> (Option<&str>, Vec<(usize, &str)>) {
    let lines: Vec<(usize, &str)> = (1..).zip(text.lines().map(str::trim)).collect();
    let mut rows: Vec<_> =
        lines.iter().copied().filter(|(_, line)| !is_rule(line) && !is_noise(line)).collect();
    let Some(&(number, first)) = rows.first() else { return (None, rows) };
    // Mistaking a table for headings would lose it silently, so it takes psql's own signs.
    let has_headings = match lines.iter().find_map(|(_, line)| row_count(line)) {
        Some(count) => rows.len() > count,
        None => {
            let is_padded = text.lines().nth(number - 1).is_some_and(|line| line.starts_with(' '));
            let is_underlined = lines.get(number).is_some_and(|(_, next)| is_rule(next));
            (is_padded && is_underlined) || name_columns(first).is_some()
        }
    };
    (has_headings.then(|| rows.remove(0).1), rows)
}

fn is_rule(line: &str) -> bool {
    let is_box_drawing = |character| ('\u{2500}'..='\u{257F}').contains(&character);
    line.chars().count() > 2 && line.chars().all(|c| "-+".contains(c) || is_box_drawing(c))
}

/// The number in `(3 rows)`.
fn row_count(line: &str) -> Option<usize> {
    line.strip_prefix('(')?.strip_suffix(')')?.split(' ').next()?.parse().ok()
}

fn is_noise(line: &str) -> bool {
    let prefixes = ["#", "--", "List of ", "Time: ", "Timing is ", "Pager ", "Null display is "];
    line.trim_matches(CSV_SEPARATORS).is_empty()
        || row_count(line).is_some()
        || prefixes.iter().any(|p| line.starts_with(p))
}

/// Splits a row at separators outside quotes: that of a CSV heading, or else psql's.
fn cells<'a>(row: &'a str, heading: Option<&str>) -> Vec<&'a str> {
    let csv = heading.and_then(|heading| heading.chars().find(|c| CSV_SEPARATORS.contains(c)));
    let mut is_quoted = false;
    let is_separator = |character| {
        is_quoted ^= character == '"';
        !is_quoted && csv.map_or(COLUMN_SEPARATORS.contains(&character), |csv| character == csv)
    };
    row.trim_matches(COLUMN_SEPARATORS).split(is_separator).map(str::trim).collect()
}

/// Which columns hold the schema and the table.
fn name_columns(heading: &str) -> Option<(usize, usize)> {
    let headings = cells(heading, Some(heading));
    let find = |names: [&str; 4]| {
        headings
            .iter()
            .position(|heading| names.contains(&heading.trim_matches('"').to_lowercase().as_str()))
    };
    find(SCHEMA_HEADINGS).zip(find(TABLE_HEADINGS))
}

/// One column holds names as SQL writes them. Separate columns hold them as the catalog does.
fn parse_row(row: &str, heading: Option<&str>) -> Result<Vec<ObjectName>, String> {
    let cells = cells(row, heading);
    let (schema, name) = match (heading.and_then(name_columns), cells.as_slice()) {
        (None, [names]) => return ObjectName::parse_list(names).map_err(|error| error.to_string()),
        (None, [schema, name]) => (schema, name),
        (Some((schema, name)), _) if schema.max(name) < cells.len() => {
            (&cells[schema], &cells[name])
        }
        _ => return Err("expected a table's name, or columns for its schema and name".to_owned()),
    };
    let unquote = |cell: &str| match cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"'))
    {
        Some(quoted) => quoted.replace("\"\"", "\""),
        None => cell.to_owned(),
    };
    Ok(vec![ObjectName::Name { schema: unquote(schema), name: unquote(name) }])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(bytes: &[u8]) -> Vec<String> {
        parse(bytes).unwrap().iter().map(ToString::to_string).collect()
    }

    #[test]
    fn reads_what_people_and_psql_write() {
        let files = [
            "orders\nsales.\"Items\"",
            "\u{FEFF}# mine\r\n\r\n  ORDERS,\tsales.\"Items\"  \r\n-- end\r\n",
            "   regclass\n---------------\n orders\n sales.\"Items\"\n(2 rows)\n\nTime: 1.2 ms\n",
            "regclass\norders\nsales.\"Items\"\n(2 rows)\n",
            "public|orders\nsales|Items\n",
            "\"schema\";\"name\"\r\"public\";\"orders\"\r;\rsales;Items\r",
            "schemaname\ttablename\npublic\torders\nsales\tItems\n",
            "schemaname,tablename\npublic,orders\nsales,Items\n",
            "   List of relations\n Schema |  Name  | Type  | Owner\n--------+--------+-------+-------\n \
             public | orders | table | me\n sales  | Items  | table | me\n(2 rows)\n",
            "┌───┬───┬───┐\n│ pubname │ schemaname │ tablename │\n├───┼───┼───┤\n\
             │ p │ public │ orders │\n│ p │ sales │ Items │\n└───┴───┴───┘\n(2 rows)\n",
        ];
        for file in files {
            assert_eq!(names(file.as_bytes()), ["public.orders", "sales.\"Items\""], "{file}");
        }
    }

    #[test]
    fn reads_utf16() {
        let bytes: Vec<u8> = "\u{FEFF}café\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(names(&bytes), ["public.\"café\""]);
    }

    #[test]
    fn a_comment_of_dashes_hides_no_table() {
        assert_eq!(names(b"a\n------\nb\nc\n"), ["public.a", "public.b", "public.c"]);
    }

    #[test]
    fn an_empty_list_does_not_mean_all_tables() {
        for file in ["", "\n# none\n", " regclass\n----------\n(0 rows)\n"] {
            assert!(parse(file.as_bytes()).unwrap_err().contains("names no table"), "{file}");
        }
    }

    #[test]
    fn a_bad_line_is_named() {
        assert!(parse(b"orders\n\n\"open\n").unwrap_err().starts_with("line 3: "));
    }
}
