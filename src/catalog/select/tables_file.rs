//! A list of tables, typed into an editor or saved from psql.
//!
//! Such a file does not say whether its first line is a heading, or whether `Orders` is SQL, which
//! folds to `orders`, or the name as the catalog holds it. The likelier reading is taken and the
//! others are kept, so that the catalog can show whether the difference matters.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::choice::{Choice, ChosenTable, OtherReading, TableName};
use super::identifier::{DEFAULT_SCHEMA, WrittenName, after_only, split_list};
use crate::catalog::saved_text::SavedText;

/// Room for a million long names.
const MAX_FILE_LEN: usize = 128 << 20;

/// A spreadsheet may have a title and notes above its headings.
const MAX_TITLE_LINES: usize = 5;

const SCHEMA_HEADINGS: &[&str] = &["schema", "schemaname", "nspname", "table_schema"];
const TABLE_HEADINGS: &[&str] = &["name", "tablename", "relname", "table_name"];
/// Words that are likelier a heading than a table, even with none of psql's signs around them.
const LONE_HEADINGS: &[&str] = &["regclass", "relname", "table", "table_name", "tablename"];
const NO_NAME: &str = "expected a table's name, or columns for its schema and name";
const CSV_SEPARATORS: [char; 3] = [',', ';', '\t'];
const COLUMN_SEPARATORS: [char; 3] = ['|', '│', '║'];

#[derive(Debug, thiserror::Error)]
#[error("cannot read tables from {path}: {cause}")]
pub(crate) struct TablesFileError {
    path: String,
    cause: String,
}

impl Choice {
    pub(crate) fn add_tables_file(&mut self, path: &Path) -> Result<(), TablesFileError> {
        let list = (File::open(path).map_err(|error| error.to_string()).and_then(parse))
            .map_err(|cause| TablesFileError { path: path.display().to_string(), cause })?;
        self.tables.extend(list.tables);
        self.other_readings.extend(list.other_readings);
        Ok(())
    }
}

/// A line's number and its text.
type NumberedLine = (u64, String);

#[derive(Debug, Default)]
struct TableList {
    tables: Vec<ChosenTable>,
    other_readings: Vec<OtherReading>,
}

fn parse(input: impl Read) -> Result<TableList, String> {
    let (lines, mut list) = (read_lines(input)?, TableList::default());
    let mut rows = Vec::new();
    for (number, line) in &lines {
        match line.trim() {
            text if is_comment(text) => list.may_mean(*number, None, text, "a comment"),
            text if is_decoration(text) => {}
            text => rows.push((*number, text)),
        }
    }
    let heading = list.take_heading(&lines, &mut rows);
    for (number, row) in rows {
        list.add_row(number, row, heading).map_err(|cause| format!("line {number}: {cause}"))?;
    }
    if list.tables.is_empty() {
        return Err("it names no table; give no file to choose them all".to_owned());
    }
    Ok(list)
}

fn read_lines(input: impl Read) -> Result<Vec<NumberedLine>, String> {
    let (mut text, mut lines, mut len) = (SavedText::new(input, MAX_FILE_LEN), Vec::new(), 0);
    while let Some((number, line)) = text.next_line().map_err(|error| error.to_string())? {
        len += line.len() + size_of::<NumberedLine>();
        if len > MAX_FILE_LEN {
            return Err("it is too large for a list of tables".to_owned());
        }
        lines.push((number, line));
    }
    Ok(lines)
}

impl TableList {
    /// Removes the headings of columns, and any title above them, from the start of `rows`.
    fn take_heading<'a>(
        &mut self,
        lines: &[NumberedLine],
        rows: &mut Vec<(u64, &'a str)>,
    ) -> Option<&'a str> {
        let has_both_columns = |row| column(row, SCHEMA_HEADINGS).and(column(row, TABLE_HEADINGS));
        let titles =
            rows.iter().take(MAX_TITLE_LINES + 1).position(|it| has_both_columns(it.1).is_some());
        if let Some(titles) = titles {
            rows.drain(..titles).for_each(|(number, title)| self.skip(number, title, "a title"));
            return Some(rows.remove(0).1);
        }
        let &(number, first) = rows.first()?;
        let (line, next) = (&lines[number as usize - 1].1, lines.get(number as usize));
        let is_underlined = next.is_some_and(|(_, next)| is_rule(next.trim()));
        let is_psqls = is_underlined && line.starts_with([' ', '|', '│', '║']);
        let footer = lines.iter().find_map(|(_, line)| row_count(line.trim()));
        let is_heading = is_psqls
            || footer.is_some_and(|count| rows.len() > count)
            || column(first, LONE_HEADINGS).is_some();
        if is_heading && !is_psqls {
            self.skip(number, first, "a heading");
        }
        is_heading.then(|| rows.remove(0).1)
    }

    /// Keeps all that a line would mean as a row, when it is taken for something else.
    fn skip(&mut self, number: u64, line: &str, read_as: &str) {
        let mut as_a_row = Self::default();
        // A line that cannot be read as a row has no other meaning.
        let _ = as_a_row.add_row(number, line, None);
        for table in as_a_row.tables {
            if let TableName::Name { schema, name } = table.name {
                self.may_mean(number, Some(schema), &name, read_as);
            }
        }
        for OtherReading { schema, name, .. } in as_a_row.other_readings {
            self.may_mean(number, schema, &name, read_as);
        }
    }

    /// Columns for the schema and the table hold names as the catalog does. So does a column such
    /// as `tablename`, unless it looks like SQL. Any other single column holds SQL.
    fn add_row(&mut self, number: u64, row: &str, heading: Option<&str>) -> Result<(), String> {
        if row.contains(char::REPLACEMENT_CHARACTER) {
            return Err("it is not UTF-8; save the file as UTF-8".to_owned());
        }
        let cells = cells(row, heading);
        let [schema, table] = [SCHEMA_HEADINGS, TABLE_HEADINGS].map(|it| column(heading?, it));
        let cell =
            |index: usize| cells.get(index).copied().filter(|it| !it.is_empty()).ok_or(NO_NAME);
        match (schema, table, &*cells) {
            (Some(schema), Some(table), _) => {
                self.add(unquote(cell(schema)?), unquote(cell(table)?))
            }
            (None, Some(table), _) => {
                let name = cell(table)?;
                if name.contains(['.', ',', '"']) || after_only(name).is_some() || is_number(name) {
                    self.add_sql(number, name)?;
                } else {
                    self.add(DEFAULT_SCHEMA.to_owned(), name.to_owned());
                }
                self.may_also_mean(number, None, &unquote(name));
            }
            (_, None, [names]) => self.add_sql(number, names)?,
            (_, None, [schema, name]) => self.add(unquote(schema), unquote(name)),
            _ => return Err(NO_NAME.to_owned()),
        }
        Ok(())
    }

    fn add(&mut self, schema: String, name: String) {
        self.tables.push(ChosenTable { name: TableName::Name { schema, name }, is_only: false });
    }

    fn add_sql(&mut self, number: u64, text: &str) -> Result<(), String> {
        let names = split_list(text).map_err(|error| error.to_string())?;
        for written in &names {
            let table = ChosenTable::of(written).map_err(|error| error.to_string())?;
            self.tables.push(table);
            if written.parts.iter().any(|part| part.folded() != part.unfolded()) {
                let mut parts = written.parts.iter().rev().map(|part| part.unfolded());
                let (name, schema) = (parts.next().unwrap_or_default(), parts.next());
                self.may_also_mean(number, schema.or(Some(DEFAULT_SCHEMA.to_owned())), &name);
            }
        }
        let bare = |name: &WrittenName| (name.parts.len() == 1).then(|| name.parts[0].unfolded());
        // Two columns of CSV with no heading.
        if let [Some(schema), Some(name)] = &*names.iter().map(bare).collect::<Vec<_>>() {
            self.may_also_mean(number, Some(schema.clone()), name);
        }
        // A column of names as the catalog holds them, which do not say their schema.
        if is_number(text)
            || !text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        {
            self.may_also_mean(number, None, text);
        }
        Ok(())
    }

    /// Notes another reading of the table that was added last.
    fn may_also_mean(&mut self, line: u64, schema: Option<String>, name: &str) {
        let read_as = self.tables.last().map(|table| table.name.to_string()).unwrap_or_default();
        self.may_mean(line, schema, name, &read_as);
    }

    fn may_mean(&mut self, line: u64, schema: Option<String>, name: &str, read_as: &str) {
        let (name, read_as) = (name.to_owned(), read_as.to_owned());
        self.other_readings.push(OtherReading { line, schema, name, read_as });
    }
}

fn is_number(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_comment(line: &str) -> bool {
    let prefixes = [
        "#",
        "--",
        "```",
        "sep=",
        "List of ",
        "Time: ",
        "Timing is ",
        "Pager ",
        "Null display is ",
    ];
    !is_rule(line) && prefixes.iter().any(|prefix| line.starts_with(prefix))
}

/// An empty row, or psql's rules and footer.
fn is_decoration(line: &str) -> bool {
    line.trim_matches(CSV_SEPARATORS).is_empty() || is_rule(line) || row_count(line).is_some()
}

fn is_rule(line: &str) -> bool {
    let is_box_drawing = |character| ('\u{2500}'..='\u{257F}').contains(&character);
    line.chars().count() > 2 && line.chars().all(|c| "-+".contains(c) || is_box_drawing(c))
}

/// The number in `(3 rows)`.
fn row_count(line: &str) -> Option<usize> {
    line.strip_prefix('(')?.strip_suffix(')')?.split(' ').next()?.parse().ok()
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

/// The index of the first column that has one of these headings.
fn column(heading: &str, names: &[&str]) -> Option<usize> {
    let is_named = |cell: &&str| names.contains(&cell.trim_matches('"').to_lowercase().as_str());
    cells(heading, Some(heading)).iter().position(is_named)
}

fn unquote(cell: &str) -> String {
    match cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"')) {
        Some(quoted) => quoted.replace("\"\"", "\""),
        None => cell.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(bytes: &[u8]) -> Vec<String> {
        parse(bytes).unwrap().tables.iter().map(ToString::to_string).collect()
    }

    #[test]
    fn reads_what_people_and_psql_write() {
        let files = [
            "orders\nsales.\"Items\"",
            "\u{FEFF}# mine\r\n\r\n  ORDERS,\tsales.\"Items\"  \r\n-- end\r\n",
            "   regclass\n---------------\n orders\n sales.\"Items\"\n(2 rows)\n\nTime: 1.2 ms\n",
            "regclass\norders\nsales.\"Items\"\n(2 rows)\n",
            "public|orders\nsales|Items\n",
            "sep=,\nOur tables, by team\n,\nschema,name\npublic,orders\nsales,Items\n",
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

    /// Each as `line: schema.name`.
    fn other_readings(file: &str) -> Vec<String> {
        let show = |OtherReading { line, schema, name, .. }| {
            format!("{line}: {}.{name}", schema.unwrap_or("*".to_owned()))
        };
        parse(file.as_bytes()).unwrap().other_readings.into_iter().map(show).collect()
    }

    #[test]
    fn a_column_of_the_catalogs_names_is_not_folded() {
        for file in
            [" tablename \n-----------\n Orders\n a b\n(2 rows)\n", "relname\nOrders\na b\n"]
        {
            assert_eq!(names(file.as_bytes()), ["public.\"Orders\"", "public.\"a b\""]);
        }
        assert_eq!(names(b"pubname,tablename\np,Orders\n"), ["public.\"Orders\""]);
        assert_eq!(names(b"tablename\nONLY m\nsales.\"A\"\n"), ["ONLY public.m", "sales.\"A\""]);
    }

    #[test]
    fn what_else_a_line_may_mean_is_kept() {
        let has = |file, reading: &str| other_readings(file).contains(&reading.to_owned());
        assert!(has(" items\n orders\n users\n(2 rows)\n", "1: public.items"));
        assert!(has("items\nschema,name\npublic,orders\n", "1: public.items"));
        assert!(has("Orders\n", "1: public.Orders"));
        assert!(has("Sales.Items\n", "1: Sales.Items"));
        assert!(has("2024\n", "1: *.2024"));
        assert!(has("sales,items\n", "1: sales.items"));
        assert!(has("a\n#b\n", "2: *.#b"));
        assert!(has(" tablename\n---\n items\n", "3: *.items"));
        assert_eq!(other_readings("orders\n\"Items\"\n"), ["2: *.\"Items\""]);
    }

    #[test]
    fn text_that_cannot_be_read_is_named() {
        assert!(
            parse(&b"# caf\xE9\ncaf\xE9\n"[..]).unwrap_err().starts_with("line 2: it is not UTF-8")
        );
        assert!(parse(&b"a\0\n\0"[..]).unwrap_err().contains("UTF-16"));
    }

    #[test]
    fn a_bad_line_is_named() {
        assert!(parse(&b"orders\n\n\"open\n"[..]).unwrap_err().starts_with("line 3: "));
    }
}
