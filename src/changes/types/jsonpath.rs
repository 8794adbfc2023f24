//! `jsonpath`, a tree of items in which each may have a next one that applies to its result.
//!
//! ```text
//! path  is lax (1 bit) and version (31), the first item
//! item  kind, padding to 4 from the path's start, offset of the next item,
//!       then text, a number or offsets of arguments
//! ```
//!
//! An offset counts from the start of its own item, and is 0 for none.

use super::dialect::Dialect;
use super::nesting::{check_len, nested};
use super::numeric;
use super::strings::print_flags;
use crate::pg::{Append, Fields, Malformed, varlena};

const IS_LAX: u32 = 1 << 31;
const VERSION: u32 = 1;
const REGEX_FLAGS: [(u8, u8); 5] = [(1, b'i'), (2, b's'), (4, b'm'), (8, b'x'), (16, b'q')];

const CORRUPT: Malformed = Malformed("a jsonpath is corrupt");

/// How tightly an item holds its arguments, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Sign,
    Other,
}

#[derive(Clone, Copy)]
enum ItemKind {
    /// Has no contents.
    Word(&'static str),
    /// Holds what precedes the string.
    String(&'static str),
    Number,
    Bool,
    Binary(&'static str, Priority),
    Sign(&'static str),
    /// A predicate of one argument, between these two texts.
    Predicate(&'static str, &'static str),
    /// Holds what precedes the arguments, and how many there may be.
    Call(&'static str, usize),
    Subscripts,
    Descendants,
    LikeRegex,
}

impl ItemKind {
    /// Reads a `JsonPathItemType`.
    fn from_code(code: u8) -> Result<Self, Malformed> {
        use Priority::{And, Comparison, Or, Product, Sum};
        Ok(match code {
            0 => Self::Word("null"),
            1 => Self::String(""),
            2 => Self::Number,
            3 => Self::Bool,
            4 => Self::Binary(" && ", And),
            5 => Self::Binary(" || ", Or),
            6 => Self::Predicate("!(", ")"),
            7 => Self::Predicate("(", ") is unknown"),
            8 => Self::Binary(" == ", Comparison),
            9 => Self::Binary(" != ", Comparison),
            10 => Self::Binary(" < ", Comparison),
            11 => Self::Binary(" > ", Comparison),
            12 => Self::Binary(" <= ", Comparison),
            13 => Self::Binary(" >= ", Comparison),
            14 => Self::Binary(" + ", Sum),
            15 => Self::Binary(" - ", Sum),
            16 => Self::Binary(" * ", Product),
            17 => Self::Binary(" / ", Product),
            18 => Self::Binary(" % ", Product),
            19 => Self::Sign("+"),
            20 => Self::Sign("-"),
            21 => Self::Word("[*]"),
            22 => Self::Word(".*"),
            23 => Self::Subscripts,
            24 => Self::Descendants,
            25 => Self::String("."),
            26 => Self::Word("@"),
            27 => Self::Word("$"),
            28 => Self::String("$"),
            29 => Self::Call("?(", 1),
            30 => Self::Predicate("exists (", ")"),
            31 => Self::Word(".type()"),
            32 => Self::Word(".size()"),
            33 => Self::Word(".abs()"),
            34 => Self::Word(".floor()"),
            35 => Self::Word(".ceiling()"),
            36 => Self::Word(".double()"),
            37 => Self::Call(".datetime(", 1),
            38 => Self::Word(".keyvalue()"),
            40 => Self::Word("last"),
            41 => Self::Binary(" starts with ", Comparison),
            42 => Self::LikeRegex,
            43 => Self::Word(".bigint()"),
            44 => Self::Word(".boolean()"),
            45 => Self::Word(".date()"),
            46 => Self::Call(".decimal(", 2),
            47 => Self::Word(".integer()"),
            48 => Self::Word(".number()"),
            49 => Self::Word(".string()"),
            50 => Self::Call(".time(", 1),
            51 => Self::Call(".time_tz(", 1),
            52 => Self::Call(".timestamp(", 1),
            53 => Self::Call(".timestamp_tz(", 1),
            _ => return Err(CORRUPT),
        })
    }

    fn priority(self) -> Priority {
        match self {
            Self::Binary(_, priority) => priority,
            Self::Sign(_) => Priority::Sign,
            _ => Priority::Other,
        }
    }
}

enum PathStep<'a> {
    /// The bytes from an item on. An operator that is no tighter than the priority is enclosed.
    Item(&'a [u8], Option<Priority>),
    Text(&'static str),
    Pattern(&'a [u8], u8),
}

pub(super) fn print(
    contents: &[u8],
    dialect: &Dialect<'_>,
    out: &mut Vec<u8>,
) -> Result<(), Malformed> {
    let mut fields = Fields::new(contents);
    let header = fields.u32()?;
    if header & !IS_LAX != VERSION {
        return Err(Malformed("a jsonpath has an unknown version"));
    }
    out.text(if header & IS_LAX == 0 { "strict " } else { "" });
    let first = PathStep::Item(fields.rest(), Some(Priority::Other));
    let mut walk = PathWalk { contents, steps: vec![first], unclaimed: contents.len(), dialect };
    while let Some(step) = walk.steps.pop() {
        match step {
            PathStep::Item(bytes, enclosed_up_to) => walk.open(bytes, enclosed_up_to, out)?,
            PathStep::Text(text) => out.text(text),
            PathStep::Pattern(pattern, flags) => print_pattern(pattern, flags, out),
        }
        check_len(out)?;
    }
    Ok(())
}

/// Keeps its own stack, since a sum of ten thousand terms is a tree that deep.
struct PathWalk<'a> {
    contents: &'a [u8],
    /// What remains to be printed, last first.
    steps: Vec<PathStep<'a>>,
    /// Items do not overlap. Counting their bytes stops offsets that lead to one again and again.
    unclaimed: usize,
    dialect: &'a Dialect<'a>,
}

impl<'a> PathWalk<'a> {
    /// Prints the start of an item, and leaves steps for the rest.
    fn open(
        &mut self,
        bytes: &'a [u8],
        enclosed_up_to: Option<Priority>,
        out: &mut Vec<u8>,
    ) -> Result<(), Malformed> {
        let mut fields = Fields::at(self.contents, self.contents.len() - bytes.len())?;
        let kind = ItemKind::from_code(fields.u8()?)?;
        fields.align(4)?;
        let mut item = PathItem { bytes, fields };
        let next = item.optional_link()?;
        self.steps.extend(next.map(|next| PathStep::Item(next, None)));
        // The server leaves out some parentheses that its own parser needs.
        let keeps_next_outside = next.is_some() && self.dialect.is_input;
        let is_enclosed = match kind {
            ItemKind::Binary(..) | ItemKind::Sign(_) | ItemKind::LikeRegex => {
                Some(kind.priority()) <= enclosed_up_to || keeps_next_outside
            }
            ItemKind::Number if self.dialect.layout.encloses_jsonpath_numbers => next.is_some(),
            ItemKind::Number | ItemKind::Predicate(..) => keeps_next_outside,
            _ => false,
        };
        if is_enclosed {
            out.push(b'(');
            self.steps.push(PathStep::Text(")"));
        }
        let first_step = self.steps.len();
        self.contents(kind, &mut item, out)?;
        self.steps[first_step..].reverse();
        let len = bytes.len() - item.fields.rest().len();
        self.unclaimed = self.unclaimed.checked_sub(len).ok_or(CORRUPT)?;
        Ok(())
    }

    /// Adds its steps in the order in which they are to be printed.
    fn contents(
        &mut self,
        kind: ItemKind,
        item: &mut PathItem<'a>,
        out: &mut Vec<u8>,
    ) -> Result<(), Malformed> {
        let steps = &mut self.steps;
        let operand = |bytes| PathStep::Item(bytes, Some(kind.priority()));
        match kind {
            ItemKind::Word(word) => out.text(word),
            ItemKind::String(prefix) => {
                out.text(prefix);
                out.json_string(item.string()?);
            }
            ItemKind::Number => {
                let stored = item.fields.bytes(varlena::stored_len(item.fields.rest())?)?;
                numeric::print(&nested(stored)?, out)?;
            }
            ItemKind::Bool => out.text(if item.fields.bool()? { "true" } else { "false" }),
            ItemKind::Binary(sign, _) => {
                steps.extend([operand(item.link()?), PathStep::Text(sign), operand(item.link()?)]);
            }
            ItemKind::Sign(sign) => steps.extend([PathStep::Text(sign), operand(item.link()?)]),
            ItemKind::Predicate(before, after) => {
                out.text(before);
                steps.extend([PathStep::Item(item.link()?, None), PathStep::Text(after)]);
            }
            ItemKind::Call(opening, most) => {
                out.text(opening);
                for separator in ["", ","].into_iter().take(most) {
                    if let Some(argument) = item.optional_link()? {
                        steps.extend([PathStep::Text(separator), PathStep::Item(argument, None)]);
                    }
                }
                steps.push(PathStep::Text(")"));
            }
            ItemKind::Subscripts => {
                out.push(b'[');
                for index in 0..item.fields.u32()? {
                    let separator = PathStep::Text(if index == 0 { "" } else { "," });
                    steps.extend([separator, PathStep::Item(item.link()?, None)]);
                    if let Some(end) = item.optional_link()? {
                        steps.extend([PathStep::Text(" to "), PathStep::Item(end, None)]);
                    }
                }
                steps.push(PathStep::Text("]"));
            }
            ItemKind::Descendants => print_levels(item.fields.u32()?, item.fields.u32()?, out),
            ItemKind::LikeRegex => {
                let flags = u8::try_from(item.fields.u32()?).map_err(|_| CORRUPT)?;
                steps.extend([operand(item.link()?), PathStep::Pattern(item.string()?, flags)]);
            }
        }
        Ok(())
    }
}

struct PathItem<'a> {
    bytes: &'a [u8],
    fields: Fields<'a>,
}

impl<'a> PathItem<'a> {
    /// Follows the offset that is the next field.
    fn optional_link(&mut self) -> Result<Option<&'a [u8]>, Malformed> {
        match self.fields.u32()? as usize {
            0 => Ok(None),
            offset => self.bytes.get(offset..).map(Some).ok_or(CORRUPT),
        }
    }

    fn link(&mut self) -> Result<&'a [u8], Malformed> {
        self.optional_link()?.ok_or(CORRUPT)
    }

    fn string(&mut self) -> Result<&'a [u8], Malformed> {
        let len = self.fields.u32()?;
        self.fields.bytes(len as usize)
    }
}

fn print_levels(first: u32, last: u32, out: &mut Vec<u8>) {
    const LAST: u32 = u32::MAX;
    out.text(".**");
    if (first, last) != (0, LAST) {
        let levels = if first == last { &[first][..] } else { &[first, last] };
        out.push(b'{');
        out.separated(" to ", levels, |out, &level| match level {
            LAST => out.text("last"),
            _ => out.integer(level),
        });
        out.push(b'}');
    }
}

fn print_pattern(pattern: &[u8], flags: u8, out: &mut Vec<u8>) {
    out.text(" like_regex ");
    out.json_string(pattern);
    if flags != 0 {
        out.text(" flag \"");
        print_flags(flags, &REGEX_FLAGS, out);
        out.push(b'"');
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::changes::types::settings::OutputSettings;
    use crate::pg::Layout;

    /// Sums whose two arguments are both the next sum would double the text sixty times.
    #[test]
    fn refuses_items_that_are_shared() {
        let (sum, root) = ([14, 0, 16, 16], [27, 0]);
        let words = [&[IS_LAX | VERSION][..], &sum.repeat(60), &root].concat();
        let contents: Vec<u8> = words.into_iter().flat_map(u32::to_le_bytes).collect();
        let (layout, settings) = (Layout::for_major(18).unwrap(), &OutputSettings::default());
        let dialect = Dialect { layout, settings, is_input: false, scope: None };
        assert_eq!(print(&contents, &dialect, &mut Vec::new()), Err(CORRUPT));
    }
}
