//! Parses `pg_node_tree`, the text in which the catalog stores an expression (`nodeToString`).
//!
//! ```text
//! {NULLTEST :arg {CONST :consttype 23 :constvalue 4 [ 7 0 0 0 0 0 0 0 ]} :argisrow false}
//! ```
//!
//! Fields are kept by name, so one parser reads every major.

use std::str::FromStr;

use nom::branch::alt;
use nom::bytes::complete::{is_not, tag, take};
use nom::character::complete::{char, i16, multispace0};
use nom::combinator::{all_consuming, map_res, recognize};
use nom::multi::{many0, many1_count};
use nom::sequence::{delimited, preceded, terminated};
use nom::{IResult, Parser};

use super::error::FilterRefusal;
use crate::pg::Oid;

/// How deep nodes and lists may nest. Everything that walks an expression recurses this far, on a
/// worker's stack of 2 MiB. A chain of `AND` or `OR` is one level, however long.
const MAX_DEPTH: usize = 100;

#[derive(Debug, PartialEq)]
pub(super) struct Node<'a> {
    /// Such as `OPEXPR`.
    pub(super) tag: &'a str,
    fields: Vec<(&'a str, NodeField<'a>)>,
}

#[derive(Debug, PartialEq)]
enum NodeField<'a> {
    Node(Node<'a>),
    List(Vec<NodeField<'a>>),
    /// A constant's bytes. One that is passed by value has all eight bytes of a `Datum`.
    Datum(Vec<u8>),
    /// With its backslashes. `<>` stands for no node, and for an empty list.
    Word(&'a [u8]),
}

type Parsed<'a, T> = IResult<&'a [u8], T, ()>;

pub(super) fn parse(text: &[u8]) -> Result<Node<'_>, FilterRefusal> {
    match all_consuming(terminated(|input| item(input, 0), multispace0)).parse(text) {
        Ok((_, NodeField::Node(node))) => Ok(node),
        Err(nom::Err::Failure(())) => Err(FilterRefusal::TooDeep),
        _ => Err(FilterRefusal::Unreadable),
    }
}

fn item(input: &[u8], depth: usize) -> Parsed<'_, NodeField<'_>> {
    if depth > MAX_DEPTH {
        return Err(nom::Err::Failure(()));
    }
    let inner = |input| item(input, depth + 1);
    let field = (preceded(mark(':'), name), inner);
    let node = delimited(mark('{'), (name, many0(field)), mark('}'));
    let list = delimited(mark('('), many0(inner), mark(')'));
    alt((
        node.map(|(tag, fields)| NodeField::Node(Node { tag, fields })),
        list.map(NodeField::List),
        datum.map(NodeField::Datum),
        word.map(NodeField::Word),
    ))
    .parse(input)
}

/// A length, then bytes that are signed or not as the server's `char` is.
fn datum(input: &[u8]) -> Parsed<'_, Vec<u8>> {
    let byte = preceded(multispace0, i16).map(|byte| byte as u8);
    delimited((word, mark('[')), many0(byte), mark(']')).parse(input)
}

fn word(input: &[u8]) -> Parsed<'_, &[u8]> {
    let piece = alt((is_not(" \n\t(){}\\"), preceded(tag("\\"), take(1_usize))));
    preceded(multispace0, recognize(many1_count(piece))).parse(input)
}

fn name(input: &[u8]) -> Parsed<'_, &str> {
    map_res(word, str::from_utf8).parse(input)
}

fn mark<'a>(mark: char) -> impl Parser<&'a [u8], Output = char, Error = ()> {
    preceded(multispace0, char(mark))
}

impl<'a> Node<'a> {
    fn field(&self, name: &str) -> Result<&NodeField<'a>, FilterRefusal> {
        let field = self.fields.iter().find(|(own, _)| *own == name);
        field.map(|(_, item)| item).ok_or(FilterRefusal::Unreadable)
    }

    /// A field that holds a number, a boolean or a keyword.
    pub(super) fn get<T: FromStr>(&self, name: &str) -> Result<T, FilterRefusal> {
        self.field(name)?.read()
    }

    pub(super) fn oid(&self, name: &str) -> Result<Oid, FilterRefusal> {
        self.get(name).map(Oid)
    }

    /// A list such as `(o 1976 1994)`.
    pub(super) fn oids(&self, name: &str) -> Result<Vec<Oid>, FilterRefusal> {
        self.list(name)?.iter().skip(1).map(|item| item.read().map(Oid)).collect()
    }

    pub(super) fn datum(&self, name: &str) -> Result<&[u8], FilterRefusal> {
        match self.field(name)? {
            NodeField::Datum(bytes) => Ok(bytes),
            _ => Err(FilterRefusal::Unreadable),
        }
    }

    pub(super) fn child(&self, name: &str) -> Result<&Self, FilterRefusal> {
        self.field(name)?.node()
    }

    pub(super) fn optional_child(&self, name: &str) -> Result<Option<&Self>, FilterRefusal> {
        match self.field(name)? {
            NodeField::Word(b"<>") => Ok(None),
            item => item.node().map(Some),
        }
    }

    pub(super) fn children(&self, name: &str) -> Result<Vec<&Self>, FilterRefusal> {
        self.list(name)?.iter().map(NodeField::node).collect()
    }

    fn list(&self, name: &str) -> Result<&[NodeField<'a>], FilterRefusal> {
        match self.field(name)? {
            NodeField::List(items) => Ok(items),
            NodeField::Word(b"<>") => Ok(&[]),
            _ => Err(FilterRefusal::Unreadable),
        }
    }
}

impl<'a> NodeField<'a> {
    fn read<T: FromStr>(&self) -> Result<T, FilterRefusal> {
        let Self::Word(word) = self else { return Err(FilterRefusal::Unreadable) };
        str::from_utf8(word)
            .ok()
            .and_then(|word| word.parse().ok())
            .ok_or(FilterRefusal::Unreadable)
    }

    fn node(&self) -> Result<&Node<'a>, FilterRefusal> {
        match self {
            Self::Node(node) => Ok(node),
            _ => Err(FilterRefusal::Unreadable),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TREE: &str =
        r"{A :name :a\ \{b :none <> :oids (o 7 9) :value 3 [ 1 -61 195 ] :args ({B})}";

    #[test]
    fn reads_every_kind_of_field() {
        let node = parse(TREE.as_bytes()).unwrap();
        assert_eq!(node.get("name"), Ok(r":a\ \{b".to_owned()));
        assert_eq!((node.optional_child("none"), node.children("none")), (Ok(None), Ok(vec![])));
        assert_eq!(node.oids("oids"), Ok(vec![Oid(7), Oid(9)]));
        assert_eq!(node.datum("value"), Ok(&[1, 195, 195][..]));
        assert_eq!(node.children("args").unwrap()[0].tag, "B");
        assert_eq!(node.child("absent"), Err(FilterRefusal::Unreadable));
    }

    #[test]
    fn refuses_a_cut_or_bottomless_tree() {
        for len in 0..TREE.len() {
            assert_eq!(parse(&TREE.as_bytes()[..len]), Err(FilterRefusal::Unreadable));
        }
        for opening in ["(", "{A :a "] {
            assert_eq!(parse(opening.repeat(100_000).as_bytes()), Err(FilterRefusal::TooDeep));
        }
    }
}
