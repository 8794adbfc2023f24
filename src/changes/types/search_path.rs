//! The setting `search_path`, which decides whether a name is printed with its schema.

use nom::branch::alt;
use nom::bytes::complete::{is_not, tag};
use nom::character::complete::multispace0;
use nom::combinator::{all_consuming, value};
use nom::multi::{many0, separated_list0};
use nom::sequence::{delimited, terminated};
use nom::{IResult, Parser};

const CATALOG: &[u8] = b"pg_catalog";
/// `NAMEDATALEN`, less the terminator.
const MAX_NAME_LEN: usize = 63;

/// The names of the schemas that are searched, in order, in the database's encoding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct SearchPath(Vec<Vec<u8>>);

/// That of a user who has no schema of their own.
impl Default for SearchPath {
    fn default() -> Self {
        Self(vec![CATALOG.into(), b"public".into()])
    }
}

impl SearchPath {
    /// What `search_path = ''` leaves.
    pub(super) fn empty() -> Self {
        Self(vec![CATALOG.into()])
    }

    /// Reads what `SHOW search_path` gives `user`, who lacks USAGE on the `unusable` schemas.
    pub(super) fn parse(shown: &[u8], user: &[u8], unusable: &[&[u8]]) -> Option<Self> {
        let list = separated_list0(tag(","), delimited(multispace0, name, multispace0));
        let (_, mut schemas) = all_consuming(terminated(list, multispace0)).parse(shown).ok()?;
        for schema in &mut schemas {
            if schema == b"$user" {
                *schema = user.into();
            }
            schema.truncate(MAX_NAME_LEN);
        }
        schemas.retain(|schema| !unusable.contains(&&schema[..]));
        if !schemas.iter().any(|schema| schema == CATALOG) {
            schemas.insert(0, CATALOG.into());
        }
        Some(Self(schemas))
    }

    pub(super) fn starts_with_catalog(&self) -> bool {
        self.schemas().next() == Some(CATALOG)
    }

    pub(super) fn schemas(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.0.iter().map(Vec::as_slice)
    }
}

fn name(text: &[u8]) -> IResult<&[u8], Vec<u8>, ()> {
    let pieces = many0(alt((is_not("\""), value(&b"\""[..], tag("\"\"")))));
    let quoted = delimited(tag("\""), pieces, tag("\"")).map(|pieces| pieces.concat());
    alt((quoted, is_not(", \t\n\r").map(<[u8]>::to_ascii_lowercase))).parse(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schemas(shown: &str) -> Option<String> {
        let path = SearchPath::parse(shown.as_bytes(), b"me", &[b"secret"])?;
        String::from_utf8(path.0.join(&b'|')).ok()
    }

    #[test]
    fn reads_the_list_as_the_server_does() {
        assert_eq!(schemas(r#""$user", public"#).unwrap(), "pg_catalog|me|public");
        assert_eq!(
            schemas(r#" Shop ,"A,""b",secret,pg_catalog"#).unwrap(),
            "shop|A,\"b|pg_catalog"
        );
        assert_eq!(schemas("").unwrap(), "pg_catalog");
        assert_eq!(schemas("a b"), None);
    }
}
