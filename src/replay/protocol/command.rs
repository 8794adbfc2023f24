//! `START_REPLICATION SLOT name LOGICAL lsn (options)`, read as `repl_scanner.l` reads it.
//!
//! Keywords must be in upper case, other names are folded unless quoted, and there are no comments.

use std::ops::Range;

use nom::branch::alt;
use nom::bytes::complete::{is_not, tag, take_while, take_while1};
use nom::character::complete::{char, hex_digit1};
use nom::combinator::{all_consuming, consumed, opt, recognize, value, verify};
use nom::multi::{many0, separated_list1};
use nom::sequence::{delimited, preceded, terminated};
use nom::{Offset, Parser};

use crate::pg::{Lsn, Malformed};

type Lexed<'a, T> = nom::IResult<&'a [u8], T, ()>;

/// A plugin's option and its value, in the consumer's encoding.
pub(in crate::replay) type PluginOption = (Vec<u8>, Option<Vec<u8>>);

/// The server cuts a longer name short.
const MAX_NAME_LEN: usize = 63;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::replay) struct StartReplication {
    /// `None` for 0/0, which stands for the slot's own position.
    pub(in crate::replay) position: Option<Lsn>,
    pub(in crate::replay) options: Vec<PluginOption>,
    text: Vec<u8>,
    position_in_text: Range<usize>,
}

impl StartReplication {
    /// Reads a Query's body. `None` unless it starts logical replication on `slot`.
    ///
    /// One that does and cannot be read is an error, lest the server read it and skip the replay.
    pub(in crate::replay) fn parse(body: &[u8], slot: &str) -> Result<Option<Self>, Malformed> {
        let text = &body[..memchr::memchr(0, body).unwrap_or(body.len())];
        let mut head = (keyword("START_REPLICATION"), keyword("SLOT"), name, keyword("LOGICAL"));
        let rest = match head.parse(text) {
            Ok((rest, (_, _, name, _))) if name == slot.as_bytes() => rest,
            _ => return Ok(None),
        };
        let option = (name, opt(token(quoted("'"))));
        let list = separated_list1(token(char(',')), option);
        let options = opt(delimited(token(char('(')), list, token(char(')'))));
        let end = (opt(token(char(';'))), take_while(is_space));
        let (_, ((digits, position), options)) =
            all_consuming(terminated((token(consumed(lsn)), options), end))
                .parse(rest)
                .map_err(|_| Malformed("syntax error in START_REPLICATION"))?;
        let start = text.offset(digits);
        Ok(Some(Self {
            position: position.if_valid(),
            options: options.unwrap_or_default(),
            text: text.to_vec(),
            position_in_text: start..start + digits.len(),
        }))
    }

    /// The command as the consumer wrote it, but for its position.
    pub(in crate::replay) fn text_at(&self, position: Lsn) -> Vec<u8> {
        let Range { start, end } = self.position_in_text;
        [&self.text[..start], position.to_string().as_bytes(), &self.text[end..]].concat()
    }
}

fn is_space(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == b'\x0B'
}

fn token<'a, P: Parser<&'a [u8], Error = ()>>(
    parser: P,
) -> impl Parser<&'a [u8], Output = P::Output, Error = ()> {
    preceded(take_while(is_space), parser)
}

fn word(input: &[u8]) -> Lexed<'_, &[u8]> {
    take_while1(|byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..))
        .parse(input)
}

fn keyword<'a>(keyword: &'static str) -> impl Parser<&'a [u8], Output = &'a [u8], Error = ()> {
    token(verify(word, |word: &[u8]| word == keyword.as_bytes()))
}

fn name(input: &[u8]) -> Lexed<'_, Vec<u8>> {
    let (rest, mut name) =
        token(alt((quoted("\""), word.map(<[u8]>::to_ascii_lowercase)))).parse(input)?;
    name.truncate(MAX_NAME_LEN);
    Ok((rest, name))
}

/// Text between quotes, in which a doubled quote stands for one.
fn quoted<'a>(quote: &'static str) -> impl Parser<&'a [u8], Output = Vec<u8>, Error = ()> {
    let piece = alt((is_not(quote), value(quote.as_bytes(), (tag(quote), tag(quote)))));
    delimited(tag(quote), many0(piece), tag(quote)).map(|pieces: Vec<&[u8]>| pieces.concat())
}

fn lsn(input: &[u8]) -> Lexed<'_, Lsn> {
    recognize((hex_digit1, char('/'), hex_digit1))
        .map_opt(|digits| str::from_utf8(digits).ok()?.parse().ok())
        .parse(input)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Option<StartReplication>, Malformed> {
        StartReplication::parse(format!("{text}\0").as_bytes(), "orders")
    }

    #[test]
    fn reads_what_a_subscription_sends() {
        let text = r#"START_REPLICATION SLOT "orders" LOGICAL 8/b0 (proto_version '4', "a""B" 'it''s', Bare)"#;
        let start = parse(text).unwrap().unwrap();
        assert_eq!(start.position, Some(Lsn(0x8_0000_00B0)));
        let option = |name: &str, value: Option<&str>| (name.into(), value.map(Vec::from));
        let expected = [
            option("proto_version", Some("4")),
            option("a\"B", Some("it's")),
            option("bare", None),
        ];
        assert_eq!(start.options, expected);
        assert_eq!(start.text_at(Lsn(0x1234)), text.replace("8/b0", "0/1234").as_bytes());
    }

    #[test]
    fn finds_the_slot_however_it_is_spelled() {
        for text in [
            "START_REPLICATION SLOT Orders LOGICAL 0/0",
            "\n START_REPLICATION\tSLOT\"orders\"LOGICAL 00000000/00000000(a'')\x0B; ",
        ] {
            assert_eq!(parse(text).unwrap().unwrap().position, None, "{text}");
        }
    }

    #[test]
    fn leaves_other_commands_to_the_server() {
        for text in [
            "START_REPLICATION SLOT orders2 LOGICAL 0/0",
            "START_REPLICATION SLOT \"Orders\" LOGICAL 0/0",
            "START_REPLICATION SLOT orders PHYSICAL 0/0",
            "START_REPLICATION 0/0",
            "SELECT 'START_REPLICATION SLOT orders LOGICAL 0/0'",
            "",
        ] {
            assert_eq!(parse(text), Ok(None), "{text}");
        }
    }

    #[test]
    fn does_not_pass_on_what_it_cannot_read() {
        for rest in ["", "0/100000000", "0/0 ()", "0/0 (a 'b)", "0/0 x"] {
            assert!(parse(&format!("START_REPLICATION SLOT orders LOGICAL {rest}")).is_err());
        }
    }
}
