//! Patterns for the tables to leave out, such as `staging.*` or `*.tmp_??`.

use super::identifier::{DEFAULT_SCHEMA, Identifier, NameError, WrittenName, split_list};
use crate::catalog::history::History;
use crate::catalog::rows::{Class, Name};
use crate::pg::{Lsn, Oid};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TablePattern {
    relations: Relations,
    /// `ONLY` spares inheritance children.
    pub(super) is_only: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Relations {
    Oid(Oid),
    Named { schema: NamePattern, name: NamePattern },
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum NamePattern {
    /// It was in double quotes.
    Exact(String),
    /// `*` stands for any text, and `?` for one character.
    Wildcards(Vec<char>),
}

impl TablePattern {
    /// Reads a comma list, by the rules for chosen tables.
    pub(crate) fn parse_list(text: &str) -> Result<Vec<Self>, NameError> {
        split_list(text)?.iter().map(Self::of).collect()
    }

    fn of(written: &WrittenName) -> Result<Self, NameError> {
        let named = |schema, name| Relations::Named { schema, name: NamePattern::of(name) };
        let relations = match &*written.parts {
            [name] => name.as_oid().map_or_else(
                || named(NamePattern::Exact(DEFAULT_SCHEMA.to_owned()), name),
                Relations::Oid,
            ),
            [schema, name] => named(NamePattern::of(schema), name),
            _ => return Err(NameError::TooManyParts),
        };
        Ok(Self { relations, is_only: written.is_only })
    }

    /// Whether the relation is known to match at `lsn`. `class` is its row there, if that is known.
    pub(super) fn matches(
        &self,
        history: &History,
        (database, relation): (Oid, Oid),
        class: Option<&Class>,
        lsn: Lsn,
    ) -> bool {
        let fits = |pattern: &NamePattern, name: &Name| {
            let converted = || history.encoding(database, lsn).decode(name.bytes());
            str::from_utf8(name.bytes()).is_ok_and(|name| pattern.matches(name))
                || (!name.bytes().is_ascii() && converted().is_some_and(|it| pattern.matches(&it)))
        };
        match &self.relations {
            Relations::Oid(oid) => *oid == relation,
            Relations::Named { schema, name } => class.is_some_and(|class| {
                let known_schema = || history.schema_name(database, class.namespace, lsn);
                fits(name, &class.name)
                    && (schema.is_anything() || known_schema().is_some_and(|it| fits(schema, &it)))
            }),
        }
    }
}

impl NamePattern {
    fn of(identifier: &Identifier) -> Self {
        let text = identifier.folded();
        if identifier.is_quoted() {
            Self::Exact(text)
        } else {
            Self::Wildcards(text.chars().collect())
        }
    }

    fn is_anything(&self) -> bool {
        matches!(self, Self::Wildcards(pattern) if *pattern == ['*'])
    }

    fn matches(&self, name: &str) -> bool {
        let pattern = match self {
            Self::Exact(exact) => return exact == name,
            Self::Wildcards(pattern) => pattern,
        };
        // `fits[n]`: whether the pattern so far matches the first `n` characters.
        let name: Vec<char> = name.chars().collect();
        let mut fits = vec![false; name.len() + 1];
        fits[0] = true;
        for &wanted in pattern {
            if wanted == '*' {
                (1..fits.len()).for_each(|n| fits[n] |= fits[n - 1]);
            } else {
                for (n, &found) in name.iter().enumerate().rev() {
                    fits[n + 1] = fits[n] && (wanted == '?' || wanted == found);
                }
                fits[0] = false;
            }
        }
        fits[name.len()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, name: &str) -> bool {
        NamePattern::of(&split_list(pattern).unwrap()[0].parts[0]).matches(name)
    }

    #[test]
    fn wildcards_match_whole_names() {
        for (pattern, name) in [("TMP_*", "tmp_"), ("*a*b", "xaabab"), ("t?", "té"), ("*", "A b")]
        {
            assert!(matches(pattern, name), "{pattern} {name}");
        }
        for (pattern, name) in [("tmp", "tmp_1"), ("*a", "ab"), ("t?", "t"), ("t*", "T1")] {
            assert!(!matches(pattern, name), "{pattern} {name}");
        }
    }

    #[test]
    fn quotes_make_wildcards_plain() {
        assert!(matches("\"T*\"", "T*") && !matches("\"T*\"", "T1"));
    }
}
