//! What values that hold other values share: unpacking those, quoting them, and a limit on size.

use std::borrow::Cow;

use super::error::Unprintable;
use crate::pg::tuple::Storage;
use crate::pg::{Malformed, varlena};

/// The server cannot print a longer value either (`MaxAllocSize`).
const MAX_TEXT_LEN: usize = 1 << 30;

/// The type of an array's elements, of a range's bounds or of a composite's field.
pub(super) trait Inner: Copy {
    fn storage(self) -> Storage;
    /// Appends the text of a value that is given as it is stored, varlena header and all.
    fn print(self, stored: &[u8], out: &mut Vec<u8>) -> Result<(), Unprintable>;
}

/// The contents of a varlena inside another value, where it is never a TOAST pointer.
pub(super) fn nested(stored: &[u8]) -> Result<Cow<'_, [u8]>, Malformed> {
    varlena::contents(stored)?.ok_or(Malformed("a TOAST pointer lies inside another value"))
}

/// Called in every loop whose output can outgrow its input without bound.
#[inline]
pub(super) fn check_len(out: &mut Vec<u8>) -> Result<(), Malformed> {
    /// More than one turn of such a loop makes of a few bytes: a `numeric` has 147,455 digits at most.
    const HEADROOM: usize = 256 << 10;
    if out.len() < HEADROOM { Ok(()) } else { make_room(out, HEADROOM) }
}

fn make_room(out: &mut Vec<u8>, additional: usize) -> Result<(), Malformed> {
    if out.len() > MAX_TEXT_LEN {
        return Err(Malformed("a value's text exceeds 1 GiB"));
    }
    if out.len() + additional > out.capacity() {
        varlena::check_memory_for(out.len() + additional)?;
        out.reserve(additional);
    }
    Ok(())
}

/// How a container protects a `"` or a `\` in an item.
#[derive(Clone, Copy)]
pub(super) enum Escape {
    Backslash,
    Doubling,
}

impl Escape {
    fn before(self, byte: u8) -> u8 {
        match self {
            Self::Backslash => b'\\',
            Self::Doubling => byte,
        }
    }
}

/// Whether an item must be quoted inside a container whose syntax uses `punctuation`.
pub(super) fn needs_quotes(item: &[u8], punctuation: &[u8]) -> bool {
    let is_special = |byte| matches!(byte, b'"' | b'\\' | b' ' | b'\t'..=b'\r');
    item.is_empty() || item.iter().any(|&byte| is_special(byte) || punctuation.contains(&byte))
}

/// Puts `out[start..]` in double quotes, in place.
pub(super) fn quote_from(start: usize, escape: Escape, out: &mut Vec<u8>) -> Result<(), Malformed> {
    let is_escaped = |byte: u8| byte == b'"' || byte == b'\\';
    let end = out.len();
    let escapes = out[start..].iter().filter(|&&byte| is_escaped(byte)).count();
    make_room(out, escapes + 2)?;
    out.resize(end + escapes + 2, b'"');
    let mut target = out.len() - 1;
    for source in (start..end).rev() {
        let byte = out[source];
        target -= 1;
        out[target] = byte;
        if is_escaped(byte) {
            target -= 1;
            out[target] = escape.before(byte);
        }
    }
    out[start] = b'"';
    Ok(())
}

/// Appends `text` between two `quote`s, with `escape` before each quote and backslash in it.
pub(super) fn print_quoted(text: &[u8], quote: u8, escape: Escape, out: &mut Vec<u8>) {
    out.push(quote);
    for &byte in text {
        if byte == quote || byte == b'\\' {
            out.push(escape.before(byte));
        }
        out.push(byte);
    }
    out.push(quote);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_in_place() {
        let mut out = br#"(a"\"#.to_vec();
        quote_from(1, Escape::Doubling, &mut out).unwrap();
        assert_eq!(out, br#"("a""\\""#);
    }
}
