//! The tables, publications and database that the user named, before they are looked up.

use std::fmt;
use std::str::FromStr;

use crate::pg::{Oid, quote};

/// The server cuts longer names to this many bytes.
const MAX_NAME_LEN: usize = 63;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Choice {
    pub(crate) tables: Vec<ObjectName>,
    pub(crate) publications: Vec<String>,
    pub(crate) database: Option<DatabaseName>,
}

impl Choice {
    /// Whether neither a table nor a publication was named, which chooses every table.
    pub(crate) fn has_all_tables(&self) -> bool {
        self.tables.is_empty() && self.publications.is_empty()
    }

    /// Reads a comma list of SQL identifiers.
    pub(crate) fn parse_publications(text: &str) -> Result<Vec<String>, NameError> {
        let unqualified = |parts: Vec<Identifier>| match <[_; 1]>::try_from(parts) {
            Ok([name]) => Ok(name.text),
            Err(_) => Err(NameError::QualifiedPublication),
        };
        split_names(text)?.into_iter().map(unqualified).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum NameError {
    #[error("a name is empty")]
    Empty,
    #[error("a double quote is not closed")]
    OpenQuote,
    #[error(
        "expected a dot or a comma after a name; put a name that has spaces or quotes in double quotes"
    )]
    NoSeparator,
    #[error("a table is written as schema.table; name its database with --database")]
    TooManyParts,
    #[error("a publication has no schema; put a name that has a dot in double quotes")]
    QualifiedPublication,
}

/// A table, with its names as the catalog holds them: folded and unquoted.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ObjectName {
    Oid(Oid),
    Name { schema: String, name: String },
}

impl ObjectName {
    /// Reads a comma list of OIDs and of names as SQL writes them, in schema `public` by default.
    pub(crate) fn parse_list(text: &str) -> Result<Vec<Self>, NameError> {
        let table = |parts: Vec<Identifier>| match parts.as_slice() {
            [name] => Ok(name.as_oid().map_or_else(
                || Self::Name { schema: "public".to_owned(), name: name.text.clone() },
                Self::Oid,
            )),
            [schema, name] => {
                Ok(Self::Name { schema: schema.text.clone(), name: name.text.clone() })
            }
            _ => Err(NameError::TooManyParts),
        };
        split_names(text)?.into_iter().map(table).collect()
    }
}

/// Prints what [`ObjectName::parse_list`] reads back.
impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Oid(oid) => oid.fmt(f),
            Self::Name { schema, name } => {
                write!(f, "{}.{}", quote::identifier(schema), quote::identifier(name))
            }
        }
    }
}

/// A database. As with `psql -d` its name is not folded; quotes make a number a name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum DatabaseName {
    Oid(Oid),
    Name(String),
}

impl FromStr for DatabaseName {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        let name = match text.strip_prefix('"') {
            Some(quoted) => match Identifier::read_quoted(quoted)? {
                (name, "") => name,
                _ => return Err(NameError::NoSeparator),
            },
            None => Identifier::new(text.to_owned(), false)?,
        };
        Ok(name.as_oid().map_or(Self::Name(name.text), Self::Oid))
    }
}

impl fmt::Display for DatabaseName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Oid(oid) => oid.fmt(f),
            Self::Name(name) => quote::identifier(name).fmt(f),
        }
    }
}

struct Identifier {
    text: String,
    was_quoted: bool,
}

impl Identifier {
    fn new(mut text: String, was_quoted: bool) -> Result<Self, NameError> {
        text.truncate(text.floor_char_boundary(MAX_NAME_LEN));
        if text.is_empty() { Err(NameError::Empty) } else { Ok(Self { text, was_quoted }) }
    }

    /// Returns the first identifier of `text`, and what follows it.
    fn read(text: &str) -> Result<(Self, &str), NameError> {
        if let Some(quoted) = text.strip_prefix('"') {
            return Self::read_quoted(quoted);
        }
        let ends_a_name = |c: char| matches!(c, '.' | ',' | '"') || c.is_ascii_whitespace();
        let (name, rest) = text.split_at(text.find(ends_a_name).unwrap_or(text.len()));
        Ok((Self::new(name.to_ascii_lowercase(), false)?, rest))
    }

    /// Starts just after the opening quote.
    fn read_quoted(mut rest: &str) -> Result<(Self, &str), NameError> {
        let mut name = String::new();
        loop {
            let (piece, after) = rest.split_once('"').ok_or(NameError::OpenQuote)?;
            name.push_str(piece);
            let Some(after) = after.strip_prefix('"') else {
                return Ok((Self::new(name, true)?, after));
            };
            name.push('"');
            rest = after;
        }
    }

    fn as_oid(&self) -> Option<Oid> {
        let is_number = !self.was_quoted && self.text.bytes().all(|byte| byte.is_ascii_digit());
        self.text.parse().ok().filter(|_| is_number).map(Oid)
    }
}

/// Splits `a.b, c` into `[[a, b], [c]]`. A comma may end the list.
fn split_names(mut rest: &str) -> Result<Vec<Vec<Identifier>>, NameError> {
    let (mut names, mut parts) = (Vec::new(), Vec::new());
    loop {
        let (part, after) = Identifier::read(rest.trim_ascii_start())?;
        parts.push(part);
        let mut after = after.trim_ascii().chars();
        match after.next() {
            Some('.') => {}
            Some(',') | None => names.push(std::mem::take(&mut parts)),
            Some(_) => return Err(NameError::NoSeparator),
        }
        rest = after.as_str();
        if rest.is_empty() && parts.is_empty() {
            return Ok(names);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(schema: &str, name: &str) -> ObjectName {
        ObjectName::Name { schema: schema.to_owned(), name: name.to_owned() }
    }

    #[test]
    fn names_follow_sql() {
        let tables = ObjectName::parse_list(r#" Orders, S . "a.b,""C" ,16384,"42",Été,"#).unwrap();
        let expected = [
            name("public", "orders"),
            name("s", "a.b,\"C"),
            ObjectName::Oid(Oid(16384)),
            name("public", "42"),
            name("public", "Été"),
        ];
        assert_eq!(tables, expected);
        for table in tables {
            assert_eq!(ObjectName::parse_list(&table.to_string()), Ok(vec![table]));
        }
    }

    #[test]
    fn a_long_name_is_cut_between_characters() {
        let tables = ObjectName::parse_list(&"é".repeat(40));
        assert_eq!(tables, Ok(vec![name("public", &"é".repeat(31))]));
    }

    #[test]
    fn refuses_what_sql_would() {
        use NameError::{Empty, NoSeparator, OpenQuote, TooManyParts};
        let cases = [("", Empty), ("a.", Empty), ("a,,b", Empty), ("\"\"", Empty)];
        let more = [("\"a", OpenQuote), ("a b", NoSeparator), ("d.s.t", TooManyParts)];
        for (text, error) in cases.into_iter().chain(more) {
            assert_eq!(ObjectName::parse_list(text), Err(error), "{text}");
        }
    }

    #[test]
    fn a_database_name_is_not_folded() {
        assert_eq!("My Shop".parse(), Ok(DatabaseName::Name("My Shop".to_owned())));
        assert_eq!("\"5\"".parse(), Ok(DatabaseName::Name("5".to_owned())));
        assert_eq!("5".parse(), Ok(DatabaseName::Oid(Oid(5))));
    }
}
