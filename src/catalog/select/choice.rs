//! The tables, publications and database that the user named, before they are looked up.

use std::fmt;
use std::str::FromStr;

use super::identifier::{DEFAULT_SCHEMA, Identifier, NameError, WrittenName, split_list};
use super::pattern::TablePattern;
use crate::catalog::rows::Database;
use crate::pg::{Oid, quote};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Choice {
    pub(crate) tables: Vec<ChosenTable>,
    pub(crate) publications: Vec<String>,
    pub(crate) database: Option<DatabaseName>,
    /// Left out, even if they are chosen.
    pub(crate) excluded: Vec<TablePattern>,
    /// Choosing fails if one of these names a table that is not chosen anyway.
    pub(crate) other_readings: Vec<OtherReading>,
}

/// A table that a line of a tables file may mean, besides the one that it was taken for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct OtherReading {
    pub(super) line: u64,
    /// `None` for any schema.
    pub(super) schema: Option<String>,
    pub(super) name: String,
    /// Completes "line 3 was read as".
    pub(super) read_as: String,
}

impl Choice {
    /// Whether neither a table nor a publication was named, which chooses every table.
    pub(crate) fn has_all_tables(&self) -> bool {
        self.tables.is_empty() && self.publications.is_empty()
    }

    /// Reads a comma list of SQL identifiers.
    pub(crate) fn parse_publications(text: &str) -> Result<Vec<String>, NameError> {
        let unqualified = |name: WrittenName| match (name.is_only, &*name.parts) {
            (false, [name]) => Ok(name.folded()),
            (true, _) => Err(NameError::NoSeparator),
            (false, _) => Err(NameError::QualifiedPublication),
        };
        split_list(text)?.into_iter().map(unqualified).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ChosenTable {
    pub(super) name: TableName,
    /// `ONLY` leaves out inheritance children. As in a publication, it keeps partitions.
    pub(super) is_only: bool,
}

/// Names are as the catalog holds them: folded and unquoted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum TableName {
    Oid(Oid),
    Name { schema: String, name: String },
}

impl ChosenTable {
    /// Reads a comma list of OIDs and of names as SQL writes them, in schema `public` by default.
    pub(crate) fn parse_list(text: &str) -> Result<Vec<Self>, NameError> {
        split_list(text)?.iter().map(Self::of).collect()
    }

    pub(super) fn of(written: &WrittenName) -> Result<Self, NameError> {
        let name = match &*written.parts {
            [name] => name.as_oid().map_or_else(
                || TableName::Name { schema: DEFAULT_SCHEMA.to_owned(), name: name.folded() },
                TableName::Oid,
            ),
            [schema, name] => TableName::Name { schema: schema.folded(), name: name.folded() },
            _ => return Err(NameError::TooManyParts),
        };
        Ok(Self { name, is_only: written.is_only })
    }
}

/// Prints what [`ChosenTable::parse_list`] reads back, with no control character.
impl fmt::Display for ChosenTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.is_only { "ONLY " } else { "" }, self.name)
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Oid(oid) => oid.fmt(f),
            Self::Name { schema, name } => {
                let [schema, name] = [schema, name].map(|part| quote::printable_identifier(part));
                write!(f, "{schema}.{name}")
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

impl DatabaseName {
    pub(in crate::catalog) fn is_of(&self, database: &Database) -> bool {
        match self {
            Self::Oid(oid) => database.oid == *oid,
            Self::Name(name) => database.name == **name,
        }
    }
}

impl FromStr for DatabaseName {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        let name = match Identifier::read_quoted(text) {
            Some(quoted) => match quoted? {
                (name, "") => name,
                _ => return Err(NameError::NoSeparator),
            },
            None => Identifier::new(text.to_owned(), false)?,
        };
        Ok(name.as_oid().map_or(Self::Name(name.unfolded()), Self::Oid))
    }
}

impl fmt::Display for DatabaseName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Oid(oid) => oid.fmt(f),
            Self::Name(name) => quote::printable_identifier(name).fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(schema: &str, name: &str) -> ChosenTable {
        let name = TableName::Name { schema: schema.to_owned(), name: name.to_owned() };
        ChosenTable { name, is_only: false }
    }

    #[test]
    fn names_follow_sql() {
        let tables = ChosenTable::parse_list(r#" Orders, S . "a.b,""C" ,16384,"42",Été,"#).unwrap();
        let expected = [
            name("public", "orders"),
            name("s", "a.b,\"C"),
            ChosenTable { name: TableName::Oid(Oid(16384)), is_only: false },
            name("public", "42"),
            name("public", "Été"),
        ];
        assert_eq!(tables, expected);
        for table in tables {
            assert_eq!(ChosenTable::parse_list(&table.to_string()), Ok(vec![table]));
        }
    }

    #[test]
    fn only_and_escapes_are_read_back() {
        let text = r#"ONLY a, b, only"C", only, only.x, Only 7, u&"\001b\\""\+01F600", u&x"#;
        let tables = ChosenTable::parse_list(text).unwrap();
        let printed: Vec<_> = tables.iter().map(ToString::to_string).collect();
        let expected = [
            "ONLY public.a",
            "public.b",
            r#"ONLY public."C""#,
            r#"public."only""#,
            r#""only".x"#,
            "ONLY 7",
            r#"public.U&"\001B\\""😀""#,
            r#"public."u&x""#,
        ];
        assert_eq!(printed, expected);
        assert_eq!(ChosenTable::parse_list(&printed.join(",")), Ok(tables));
        for text in [r#"U&"\12""#, r#"U&"\0000""#, r#"U&"\D800""#, r#"U&"\++00041""#] {
            assert_eq!(ChosenTable::parse_list(text), Err(NameError::BadEscape), "{text}");
        }
        let database = DatabaseName::Name("a\n".to_owned());
        assert_eq!(database.to_string().parse(), Ok(database));
    }

    #[test]
    fn a_long_name_is_cut_between_characters() {
        let tables = ChosenTable::parse_list(&"é".repeat(40));
        assert_eq!(tables, Ok(vec![name("public", &"é".repeat(31))]));
    }

    #[test]
    fn refuses_what_sql_would() {
        use NameError::{Empty, NoSeparator, OpenQuote, TooManyParts};
        let cases = [("", Empty), ("a.", Empty), ("a,,b", Empty), ("\"\"", Empty)];
        let more = [("\"a", OpenQuote), ("a b", NoSeparator), ("d.s.t", TooManyParts)];
        for (text, error) in cases.into_iter().chain(more) {
            assert_eq!(ChosenTable::parse_list(text), Err(error), "{text}");
        }
    }

    #[test]
    fn a_database_name_is_not_folded() {
        assert_eq!("My Shop".parse(), Ok(DatabaseName::Name("My Shop".to_owned())));
        assert_eq!("\"5\"".parse(), Ok(DatabaseName::Name("5".to_owned())));
        assert_eq!("5".parse(), Ok(DatabaseName::Oid(Oid(5))));
    }
}
