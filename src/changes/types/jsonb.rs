//! `jsonb`, a tree of containers.
//!
//! ```text
//! container  flags (4 bits) and count (28), entries, the children's data
//! entry      is an end offset (1 bit), kind (3), the child's length or end offset (28)
//! ```
//!
//! An object has entries for all of its keys, then for all of its values. A lone scalar is stored
//! as an array of one. The walk keeps its own stack, since documents nest thousands deep.

use smallvec::{SmallVec, smallvec};

use super::nesting::{check_len, nested};
use super::numeric;
use crate::pg::{Append, Fields, Malformed};

const LOW_BITS: u32 = (1 << 28) - 1;
const IS_SCALAR: u32 = 1 << 28;
const IS_OBJECT: u32 = 1 << 29;
const IS_END_OFFSET: u32 = 1 << 31;

/// Far more than the server, which recurses, has the stack to write.
const MAX_DEPTH: usize = 250_000;

const CORRUPT: Malformed = Malformed("a jsonb value is corrupt");

pub(super) fn print(contents: &[u8], out: &mut Vec<u8>) -> Result<(), Malformed> {
    let mut stack: SmallVec<[Container<'_>; 4]> = smallvec![Container::open(contents, out)?];
    while let Some(container) = stack.last_mut() {
        let Some(child) = container.next_value(out)? else {
            stack.pop();
            continue;
        };
        match child {
            Child::String(text) => out.json_string(text),
            Child::Number(stored) => numeric::print(&nested(stored)?, out)?,
            Child::Keyword(keyword) => out.text(keyword),
            Child::Container(_) if stack.len() == MAX_DEPTH => {
                return Err(Malformed("a jsonb value is nested more than 250,000 deep"));
            }
            Child::Container(bytes) => stack.push(Container::open(bytes, out)?),
        }
        check_len(out)?;
    }
    Ok(())
}

struct Container<'a> {
    keys: Option<Children<'a>>,
    values: Children<'a>,
    separator: &'static str,
    closing: &'static str,
}

impl<'a> Container<'a> {
    /// Prints the opening bracket.
    fn open(bytes: &'a [u8], out: &mut Vec<u8>) -> Result<Self, Malformed> {
        let mut fields = Fields::new(bytes);
        let header = fields.u32()?;
        let (count, is_object) = ((header & LOW_BITS) as usize, header & IS_OBJECT != 0);
        let key_entries = fields.bytes(if is_object { count * 4 } else { 0 })?;
        let value_entries = fields.bytes(count * 4)?;
        let keys = Children { entries: Fields::new(key_entries), data: fields.rest(), offset: 0 };
        let mut past_keys = keys;
        while past_keys.next()?.is_some() {}
        let values = Children { entries: Fields::new(value_entries), ..past_keys };
        let (opening, closing) = match (is_object, header & IS_SCALAR != 0) {
            (true, _) => ("{", "}"),
            (false, false) => ("[", "]"),
            (false, true) => ("", ""),
        };
        out.text(opening);
        Ok(Self { keys: is_object.then_some(keys), values, separator: "", closing })
    }

    /// Prints what comes before the next value, or the closing bracket if there is none.
    fn next_value(&mut self, out: &mut Vec<u8>) -> Result<Option<Child<'a>>, Malformed> {
        let Some(value) = self.values.next()? else {
            out.text(self.closing);
            return Ok(None);
        };
        out.text(std::mem::replace(&mut self.separator, ", "));
        if let Some(keys) = &mut self.keys {
            let Some(Child::String(key)) = keys.next()? else { return Err(CORRUPT) };
            out.json_string(key);
            out.text(": ");
        }
        Ok(Some(value))
    }
}

enum Child<'a> {
    String(&'a [u8]),
    Number(&'a [u8]),
    Keyword(&'static str),
    Container(&'a [u8]),
}

#[derive(Clone, Copy)]
struct Children<'a> {
    entries: Fields<'a>,
    data: &'a [u8],
    offset: usize,
}

impl<'a> Children<'a> {
    fn next(&mut self) -> Result<Option<Child<'a>>, Malformed> {
        let Ok(entry) = self.entries.u32() else { return Ok(None) };
        let start = self.offset;
        let base = if entry & IS_END_OFFSET == 0 { start } else { 0 };
        self.offset = base + (entry & LOW_BITS) as usize;
        let bytes = self.data.get(start..self.offset).ok_or(CORRUPT)?;
        let aligned = || bytes.get(start.next_multiple_of(4) - start..).ok_or(CORRUPT);
        Ok(Some(match entry >> 28 & 7 {
            0 => Child::String(bytes),
            1 => Child::Number(aligned()?),
            2 => Child::Keyword("false"),
            3 => Child::Keyword("true"),
            4 => Child::Keyword("null"),
            5 => Child::Container(aligned()?),
            _ => return Err(CORRUPT),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const IS_ARRAY: u32 = 1 << 30;

    fn nested_arrays(depth: usize) -> Vec<u8> {
        let outer = (1..depth as u32).rev().map(|inner| [IS_ARRAY | 1, 5 << 28 | (inner * 8 - 4)]);
        outer.flatten().chain([IS_ARRAY]).flat_map(u32::to_le_bytes).collect()
    }

    #[test]
    fn nests_up_to_the_limit() {
        let mut out = Vec::new();
        print(&nested_arrays(MAX_DEPTH), &mut out).unwrap();
        assert!(out == ["[", "]"].map(|bracket| bracket.repeat(MAX_DEPTH)).concat().as_bytes());
        let Malformed(cause) = print(&nested_arrays(MAX_DEPTH + 1), &mut out).unwrap_err();
        assert!(cause.contains("nested more than"));
    }
}
