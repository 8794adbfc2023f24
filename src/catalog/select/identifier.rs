//! Names as SQL writes them: `orders`, `"Orders"` and `U&"a\001Bb"`.

use crate::pg::Oid;

/// The server cuts longer names to this many bytes.
const MAX_NAME_LEN: usize = 63;

pub(super) const DEFAULT_SCHEMA: &str = "public";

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
    #[error(
        "in a U&\"...\" name, write a backslash as \\\\, and a character as \\XXXX or \\+XXXXXX"
    )]
    BadEscape,
    #[error("a table is written as schema.table, with no database in front")]
    TooManyParts,
    #[error("a publication has no schema; put a name that has a dot in double quotes")]
    QualifiedPublication,
}

pub(super) struct Identifier {
    /// Without its quotes, but not folded.
    written: String,
    is_quoted: bool,
}

impl Identifier {
    pub(super) fn new(mut written: String, is_quoted: bool) -> Result<Self, NameError> {
        written.truncate(written.floor_char_boundary(MAX_NAME_LEN));
        if written.is_empty() { Err(NameError::Empty) } else { Ok(Self { written, is_quoted }) }
    }

    /// Returns the first identifier of `text`, and what follows it.
    fn read(text: &str) -> Result<(Self, &str), NameError> {
        if let Some(quoted) = Self::read_quoted(text) {
            return quoted;
        }
        let ends_a_name = |c: char| matches!(c, '.' | ',' | '"') || c.is_ascii_whitespace();
        let (name, rest) = text.split_at(text.find(ends_a_name).unwrap_or(text.len()));
        Ok((Self::new(name.to_owned(), false)?, rest))
    }

    /// `None` if `text` does not start with a quoted identifier.
    pub(super) fn read_quoted(text: &str) -> Option<Result<(Self, &str), NameError>> {
        let escaped = text.strip_prefix(['U', 'u']).and_then(|rest| rest.strip_prefix('&'));
        let inside = escaped.unwrap_or(text).strip_prefix('"')?;
        Some(until_closing_quote(inside).and_then(|(name, rest)| {
            let name = if escaped.is_some() { unescape(&name)? } else { name };
            Ok((Self::new(name, true)?, rest))
        }))
    }

    /// The name that SQL takes it for.
    pub(super) fn folded(&self) -> String {
        if self.is_quoted { self.written.clone() } else { self.written.to_ascii_lowercase() }
    }

    pub(super) fn unfolded(&self) -> String {
        self.written.clone()
    }

    pub(super) fn is_quoted(&self) -> bool {
        self.is_quoted
    }

    pub(super) fn as_oid(&self) -> Option<Oid> {
        let is_number = !self.is_quoted && self.written.bytes().all(|byte| byte.is_ascii_digit());
        self.written.parse().ok().filter(|_| is_number).map(Oid)
    }
}

fn until_closing_quote(mut rest: &str) -> Result<(String, &str), NameError> {
    let mut name = String::new();
    loop {
        let (piece, after) = rest.split_once('"').ok_or(NameError::OpenQuote)?;
        name.push_str(piece);
        let Some(after) = after.strip_prefix('"') else { return Ok((name, after)) };
        name.push('"');
        rest = after;
    }
}

fn unescape(mut rest: &str) -> Result<String, NameError> {
    let mut name = String::new();
    while let Some((plain, escape)) = rest.split_once('\\') {
        let (character, after) = read_escape(escape).ok_or(NameError::BadEscape)?;
        name.push_str(plain);
        name.push(character);
        rest = after;
    }
    Ok(name + rest)
}

/// Starts just after the backslash.
fn read_escape(text: &str) -> Option<(char, &str)> {
    if let Some(rest) = text.strip_prefix('\\') {
        return Some(('\\', rest));
    }
    let (digits, rest) = match text.strip_prefix('+') {
        Some(long) => long.split_at_checked(6)?,
        None => text.split_at_checked(4)?,
    };
    let code = digits.chars().try_fold(0, |code, digit| Some(code << 4 | digit.to_digit(16)?))?;
    Some((char::from_u32(code).filter(|_| code != 0)?, rest))
}

/// One name of a comma list, such as `ONLY sales."Items"`.
pub(super) struct WrittenName {
    pub(super) is_only: bool,
    pub(super) parts: Vec<Identifier>,
}

/// What follows the keyword ONLY. By itself, or before a dot, the word is a name.
pub(super) fn after_only(text: &str) -> Option<&str> {
    let (word, rest) = text.split_at_checked("only".len())?;
    let is_apart = rest.starts_with(|next: char| next.is_whitespace() || next == '"');
    let rest = rest.trim_start();
    let has_name = !rest.is_empty() && !rest.starts_with(['.', ',']);
    (word.eq_ignore_ascii_case("only") && is_apart && has_name).then_some(rest)
}

/// Splits `a.b, ONLY c` into its names. A comma may end the list.
pub(super) fn split_list(list: &str) -> Result<Vec<WrittenName>, NameError> {
    let (mut names, mut rest) = (Vec::new(), list.trim());
    loop {
        let mut name = WrittenName { is_only: after_only(rest).is_some(), parts: Vec::new() };
        rest = after_only(rest).unwrap_or(rest);
        loop {
            let (part, after) = Identifier::read(rest)?;
            name.parts.push(part);
            rest = after.trim_start();
            let Some(after_dot) = rest.strip_prefix('.') else { break };
            rest = after_dot.trim_start();
        }
        names.push(name);
        if matches!(rest, "" | ",") {
            return Ok(names);
        }
        rest = rest.strip_prefix(',').ok_or(NameError::NoSeparator)?.trim_start();
    }
}
