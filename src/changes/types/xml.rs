//! `xml`, which is stored as text but printed with its declaration normalized (`xml_out`).

use nom::branch::alt;
use nom::bytes::complete::{tag, take_until};
use nom::character::complete::{multispace0, multispace1};
use nom::combinator::opt;
use nom::sequence::{delimited, preceded};
use nom::{IResult, Parser};

use crate::pg::{Append, Malformed};

pub(super) fn print(contents: &[u8], out: &mut Vec<u8>) -> Result<(), Malformed> {
    let (body, version, standalone) = match contents.strip_prefix(b"<?xml") {
        Some(rest) if rest.first().is_some_and(u8::is_ascii_whitespace) => {
            let attributes = (attribute("version"), opt(attribute("encoding")));
            let (body, ((version, _), standalone, _, _)) =
                (attributes, opt(attribute("standalone")), multispace0, tag("?>"))
                    .parse(rest)
                    .map_err(|_| Malformed("an XML declaration is invalid"))?;
            (body, version, standalone)
        }
        _ => (contents, &b"1.0"[..], None),
    };
    if version == b"1.0" && standalone.is_none() {
        // The server drops the newline after the declaration, even where there was none.
        out.extend_from_slice(body.strip_prefix(b"\n").unwrap_or(body));
        return Ok(());
    }
    out.text("<?xml version=\"");
    out.extend_from_slice(version);
    if let Some(standalone) = standalone {
        out.text("\" standalone=\"");
        out.extend_from_slice(standalone);
    }
    out.text("\"?>");
    out.extend_from_slice(body);
    Ok(())
}

/// Parses ` name = "value"` into the value.
fn attribute(name: &'static str) -> impl Fn(&[u8]) -> IResult<&[u8], &[u8], ()> {
    move |input| {
        let quoted = |quote| delimited(tag(quote), take_until(quote), tag(quote));
        let lead = (multispace1, tag(name), multispace0, tag("="), multispace0);
        preceded(lead, alt((quoted("\""), quoted("'")))).parse(input)
    }
}
