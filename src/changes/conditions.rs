//! The user's conditions on a row's values, such as `id=42`.

use std::borrow::Cow;
use std::str::FromStr;

use bigdecimal::BigDecimal;

use super::decode::toast::UnclaimedChunks;
use super::model::change::Change;
use super::model::operation::ChangeKind;
use super::model::table::{Column, Generation, Table};
use super::types::{Dialect, Scalar};
use crate::pg::tuple::{Stored, Tuple};
use crate::pg::varlena::Varlena;
use crate::pg::{Malformed, Oid};
use crate::rmgr::heap::OldRow;

/// A column must hold this value.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Condition {
    pub(super) column: String,
    text: String,
    number: Option<BigDecimal>,
}

/// Reads `COLUMN=VALUE`. The name is folded to lower case unless it is quoted.
impl FromStr for Condition {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut is_quoted = false;
        let parts = text.split_once(|character| {
            is_quoted ^= character == '"';
            character == '=' && !is_quoted
        });
        let parts = parts.filter(|(name, _)| !name.trim().is_empty());
        let (name, value) = parts.ok_or("write it as COLUMN=VALUE, such as id=42")?;
        let column = match unquoted(name.trim(), '"') {
            Some(name) => name,
            None if name.ends_with(['<', '>', '!']) => return Err("only = can be tested"),
            None => name.trim().to_ascii_lowercase(),
        };
        // With a blank before the sign, it is written as in SQL.
        let value = if name.ends_with(' ') { value.trim() } else { value };
        let text = unquoted(value, '\'').unwrap_or_else(|| value.to_owned());
        Ok(Self { column, number: text.trim().parse().ok(), text })
    }
}

fn unquoted(text: &str, quote: char) -> Option<String> {
    let inner = text.strip_prefix(quote)?.strip_suffix(quote)?;
    Some(inner.replace(&format!("{quote}{quote}"), &quote.to_string()))
}

impl Condition {
    /// False if no value of the type can meet it.
    pub(super) fn may_fit(&self, type_oid: Oid) -> bool {
        /// `int8`, `int2`, `int4`, `float4`, `float8` and `numeric`.
        const NUMBERS: [u32; 6] = [20, 21, 23, 700, 701, 1700];
        self.number.is_some()
            || !NUMBERS.contains(&type_oid.0)
            || ["NaN", "Infinity", "-Infinity"].contains(&self.text.as_str())
    }

    fn is_met_by(&self, printed: &str, scalar: Option<Scalar>) -> bool {
        use Scalar::{Bool, Float4, Float8, Int2, Int4, Int8, Numeric, Oid, PaddedText, Uuid};
        let is_any = |words: [&str; 5]| words.iter().any(|it| self.text.eq_ignore_ascii_case(it));
        printed == self.text
            || match scalar {
                Some(Int2 | Int4 | Int8 | Oid | Float4 | Float8 | Numeric) => {
                    self.number.is_some() && printed.parse().ok() == self.number
                }
                Some(Bool) if printed == "t" => is_any(["t", "true", "yes", "on", "1"]),
                Some(Bool) => is_any(["f", "false", "no", "off", "0"]),
                Some(Uuid) => printed.eq_ignore_ascii_case(&self.text),
                Some(PaddedText) => {
                    printed.trim_end_matches(' ') == self.text.trim_end_matches(' ')
                }
                _ => false,
            }
    }
}

/// A row version matches if, for each column that is named, it has one of the values named for it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Conditions(Vec<Condition>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ConditionResult {
    Fails,
    Unknown,
    Passes,
}

impl Conditions {
    pub(crate) const NONE: &'static Self = &Self(Vec::new());

    pub(crate) fn new(mut all: Vec<Condition>) -> Self {
        all.sort_by(|a, b| a.column.cmp(&b.column));
        Self(all)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn all(&self) -> &[Condition] {
        &self.0
    }

    fn by_column(&self) -> impl Iterator<Item = &[Condition]> {
        self.0.chunk_by(|a, b| a.column == b.column)
    }

    /// Whether the table has every column.
    pub(super) fn apply_to(&self, table: &Table) -> bool {
        self.0.iter().all(|condition| position(table, &condition.column).is_some())
    }

    /// Whether the old or the new version matches; `None` if that cannot be told. `chunks` are all
    /// that were written for the new version, if those are known yet.
    pub(super) fn test(
        &self,
        table: &Table,
        change: Change<'_>,
        dialect: &Dialect<'_>,
        chunks: Option<&UnclaimedChunks>,
    ) -> Option<bool> {
        let (mut old_row, mut new_row) = (ConditionResult::Passes, ConditionResult::Passes);
        for group in self.by_column() {
            let Some(index) = position(table, &group[0].column) else { return Some(false) };
            let column = &table.relation.columns[index];
            let test = |tuple, if_toasted| match contents(table, index, tuple, chunks) {
                Ok(Contents::Known(contents)) => test(group, table, column, &contents, dialect),
                Ok(Contents::Null) => ConditionResult::Fails,
                Ok(Contents::Toasted) => if_toasted,
                Ok(Contents::Unknown) | Err(_) => ConditionResult::Unknown,
            };
            let old = match change.old {
                None if change.operation == ChangeKind::Insert => ConditionResult::Fails,
                Some(OldRow::Full(tuple)) => test(tuple, ConditionResult::Unknown),
                Some(OldRow::Key(key)) if column.is_in_identity_index => {
                    test(key, ConditionResult::Unknown)
                }
                _ => ConditionResult::Unknown,
            };
            let new = match (change.new, change.operation) {
                // An update writes no chunks for a value that it keeps.
                (Some(tuple), ChangeKind::Update) if chunks.is_some() => test(tuple, old),
                (Some(tuple), _) => test(tuple, ConditionResult::Unknown),
                (None, ChangeKind::Delete) => ConditionResult::Fails,
                (None, _) => ConditionResult::Unknown,
            };
            (old_row, new_row) = (old_row.min(old), new_row.min(new));
        }
        let outcome = old_row.max(new_row);
        (outcome != ConditionResult::Unknown).then_some(outcome == ConditionResult::Passes)
    }
}

fn position(table: &Table, name: &str) -> Option<usize> {
    table.relation.columns.iter().position(|column| !column.is_dropped && column.name == name)
}

enum Contents<'a> {
    Known(Cow<'a, [u8]>),
    Null,
    /// Its chunks are not at hand.
    Toasted,
    Unknown,
}

fn contents<'a>(
    table: &'a Table,
    index: usize,
    tuple: Tuple<'a>,
    chunks: Option<&'a UnclaimedChunks>,
) -> Result<Contents<'a>, Malformed> {
    let (mut values, columns) = (tuple.columns(), &table.relation.columns);
    columns[..index].iter().try_for_each(|column| column.read(&mut values).map(drop))?;
    let column = &columns[index];
    Ok(match column.read(&mut values)? {
        _ if column.generation == Generation::Virtual => Contents::Unknown,
        Stored::Absent => Contents::Unknown,
        Stored::Null => Contents::Null,
        Stored::Bytes(bytes) if !column.data_type.storage.is_varlena() => {
            Contents::Known(bytes.into())
        }
        Stored::Bytes(bytes) => match Varlena::parse(bytes)? {
            Varlena::Inline(contents) => Contents::Known(contents.into()),
            Varlena::Compressed(compressed) => Contents::Known(compressed.decompress()?.into()),
            Varlena::External(pointer) => match chunks.and_then(|chunks| chunks.get(pointer)) {
                Some(chunks) => Contents::Known(pointer.contents(chunks)?),
                None => Contents::Toasted,
            },
        },
    })
}

fn test(
    any: &[Condition],
    table: &Table,
    column: &Column,
    contents: &[u8],
    dialect: &Dialect<'_>,
) -> ConditionResult {
    let mut printed = Vec::new();
    let is_printed = column.data_type.print(contents, dialect, &mut printed).is_ok();
    match table.encoding.decode(&printed).filter(|_| is_printed) {
        Some(text) if any.iter().any(|it| it.is_met_by(&text, column.data_type.scalar())) => {
            ConditionResult::Passes
        }
        Some(_) => ConditionResult::Fails,
        None => ConditionResult::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_condition_as_people_type_it() {
        let cases = [
            ("ID=42", "id", "42"),
            ("id = 42", "id", "42"),
            ("note=a=b ", "note", "a=b "),
            ("name='O''Neil'", "name", "O'Neil"),
            (r#""a=""B"="#, r#"a="B"#, ""),
        ];
        for (typed, column, text) in cases {
            let condition: Condition = typed.parse().unwrap();
            assert_eq!((&*condition.column, &*condition.text), (column, text));
        }
        for typed in ["id", "id>=4", "id!=4", "id>4", "=4"] {
            assert!(typed.parse::<Condition>().is_err(), "{typed}");
        }
    }

    #[test]
    fn a_number_may_be_written_in_any_way_and_text_in_one() {
        let condition: Condition = "a=+34.5".parse().unwrap();
        assert!(condition.is_met_by("34.50", Some(Scalar::Numeric)));
        assert!(!condition.is_met_by("34.51", Some(Scalar::Numeric)));
        assert!(!condition.is_met_by("NaN", Some(Scalar::Numeric)));
        assert!(!condition.is_met_by("34.5", Some(Scalar::Text)));
    }
}
