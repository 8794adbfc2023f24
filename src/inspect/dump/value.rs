//! Writing named values as `key=value` text or as JSON, straight into a buffer.
//!
//! `JSON` is a constant, so that each form compiles to its own run of byte copies.

use crate::pg::{
    Append, BlockNumber, FileNode, Fork, Lsn, Oid, Tid, TimelineId, Timestamp, WalLevel, Xid, quote,
};

pub(super) trait DumpValue {
    fn write<const JSON: bool>(self, out: &mut Vec<u8>);
}

/// Appends ` key=value` pairs, or the members of a JSON object.
pub(super) struct PairWriter<'a, const JSON: bool>(&'a mut Vec<u8>);

impl<'a, const JSON: bool> PairWriter<'a, JSON> {
    #[inline(always)]
    pub(super) fn open(out: &'a mut Vec<u8>) -> Self {
        if JSON {
            out.push(b'{');
        }
        Self(out)
    }

    #[inline(always)]
    pub(super) fn close(self) {
        if JSON {
            close(self.0, b'}');
        }
    }

    #[inline(always)]
    pub(super) fn add(&mut self, key: &'static str, value: impl DumpValue) -> &mut Self {
        self.0.text(if JSON { "\"" } else { " " });
        self.0.text(key);
        self.0.text(if JSON { "\":" } else { "=" });
        value.write::<JSON>(self.0);
        if JSON {
            self.0.push(b',');
        }
        self
    }

    /// Text leaves the pair out if `is_notable` is false. JSON always has it.
    #[inline(always)]
    pub(super) fn add_if(
        &mut self,
        is_notable: bool,
        key: &'static str,
        value: impl DumpValue,
    ) -> &mut Self {
        if JSON || is_notable { self.add(key, value) } else { self }
    }

    #[inline(always)]
    pub(super) fn optional(
        &mut self,
        key: &'static str,
        value: Option<impl DumpValue>,
    ) -> &mut Self {
        self.add_if(value.is_some(), key, value)
    }

    #[inline(always)]
    pub(super) fn flag(&mut self, key: &'static str, is_set: bool) -> &mut Self {
        self.add_if(is_set, key, is_set)
    }

    #[inline(always)]
    pub(super) fn list(
        &mut self,
        key: &'static str,
        items: impl Iterator<Item = impl DumpValue>,
    ) -> &mut Self {
        let mut items = items.peekable();
        self.add_if(items.peek().is_some(), key, ValueList(items))
    }
}

/// Ends a list or an object, in place of its last comma.
#[inline(always)]
pub(super) fn close(out: &mut Vec<u8>, bracket: u8) {
    match out.last_mut() {
        Some(last @ b',') => *last = bracket,
        _ => out.push(bracket),
    }
}

/// Puts quotes around what JSON takes as a string, when it needs no escaping.
#[inline(always)]
pub(super) fn word<const JSON: bool>(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let quote = if JSON { "\"" } else { "" };
    out.text(quote);
    write(out);
    out.text(quote);
}

pub(super) struct ValueList<I>(pub(super) I);

impl<I: Iterator<Item: DumpValue>> DumpValue for ValueList<I> {
    #[inline]
    fn write<const JSON: bool>(self, out: &mut Vec<u8>) {
        out.push(b'[');
        for item in self.0 {
            item.write::<JSON>(out);
            out.push(b',');
        }
        close(out, b']');
    }
}

impl<T: DumpValue> DumpValue for Option<T> {
    #[inline(always)]
    fn write<const JSON: bool>(self, out: &mut Vec<u8>) {
        match self {
            Some(value) => value.write::<JSON>(out),
            None => out.text("null"),
        }
    }
}

/// Whatever a function appends, in either form.
pub(super) struct Appended<F>(pub(super) F);

impl<F: FnOnce(&mut Vec<u8>)> DumpValue for Appended<F> {
    #[inline(always)]
    fn write<const JSON: bool>(self, out: &mut Vec<u8>) {
        self.0(out);
    }
}

/// A byte of flags: hexadecimal in text, as in the server's headers.
pub(super) struct Bits(pub(super) u8);

impl DumpValue for Bits {
    #[inline]
    fn write<const JSON: bool>(self, out: &mut Vec<u8>) {
        if JSON {
            out.integer(self.0);
        } else {
            out.text("0x");
            out.hex(&[self.0]);
        }
    }
}

/// A user's text, in double quotes. Text escapes the bytes that are not UTF-8, and JSON gives such
/// a value as `{"hex": ...}`.
pub(super) struct Quoted<'a>(pub(super) &'a [u8]);

impl DumpValue for Quoted<'_> {
    fn write<const JSON: bool>(self, out: &mut Vec<u8>) {
        if self.0.iter().all(|byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\')) {
            return word::<true>(out, |out| out.extend_from_slice(self.0));
        }
        if JSON && str::from_utf8(self.0).is_err() {
            out.text("{\"hex\":\"");
            out.hex(self.0);
            return out.text("\"}");
        }
        out.push(b'"');
        for chunk in self.0.utf8_chunks() {
            for character in chunk.valid().chars() {
                match character {
                    '"' | '\\' => out.extend_from_slice(&[b'\\', character as u8]),
                    '\n' => out.text("\\n"),
                    _ if quote::is_display_control(character) => {
                        out.text("\\u");
                        out.hex(&(character as u16).to_be_bytes());
                    }
                    _ => out.text(character.encode_utf8(&mut [0; 4])),
                }
            }
            chunk.invalid().chunks(1).for_each(|byte| out.bytea(byte));
        }
        out.push(b'"');
    }
}

/// RFC 3339, which has no space to confuse a reader of `key=value` pairs.
impl DumpValue for Timestamp {
    #[inline]
    fn write<const JSON: bool>(self, out: &mut Vec<u8>) {
        let Some(civil) = self.to_civil() else { return out.integer(self.0) };
        word::<JSON>(out, |out| {
            out.date_time(civil, b'T');
            out.push(b'.');
            out.padded((civil.subsec_nanosecond().unsigned_abs() / 1000).into(), 6);
            out.push(b'Z');
        });
    }
}

/// Implements [`DumpValue`] for types that are `bare` in JSON, or a `word` there.
macro_rules! values {
    ($($type:ty => $form:ident |$value:ident, $out:ident| $write:expr;)*) => {$(
        impl DumpValue for $type {
            #[inline(always)]
            fn write<const JSON: bool>(self, out: &mut Vec<u8>) {
                let $value = self;
                $form::<JSON>(out, |$out| $write);
            }
        }
    )*};
}

#[inline(always)]
fn bare<const JSON: bool>(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    write(out);
}

values! {
    u8 => bare |number, out| out.integer(number);
    u16 => bare |number, out| out.integer(number);
    u32 => bare |number, out| out.integer(number);
    usize => bare |number, out| out.integer(number);
    bool => bare |flag, out| out.text(if flag { "true" } else { "false" });
    Oid => bare |oid, out| out.integer(oid.0);
    Xid => bare |xid, out| out.integer(xid.0);
    TimelineId => bare |timeline, out| out.integer(timeline.0);
    BlockNumber => bare |block, out| out.integer(block.0);
    &str => word |keyword, out| out.text(keyword);
    Fork => word |fork, out| out.text(fork.name());
    WalLevel => word |level, out| out.display(level);
    Lsn => word |lsn, out| out.lsn(lsn);
    FileNode => word |file, out| {
        out.integer(file.tablespace.0);
        out.push(b'/');
        out.integer(file.database.0);
        out.push(b'/');
        out.integer(file.number.0);
    };
    Tid => word |tid, out| {
        out.push(b'(');
        out.integer(tid.block.0);
        out.push(b',');
        out.integer(tid.offset);
        out.push(b')');
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written<const JSON: bool>(value: impl DumpValue) -> String {
        let mut out = Vec::new();
        value.write::<JSON>(&mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn a_users_text_stays_on_its_line_and_loses_no_byte() {
        let text = "a\"\\\n\u{1b}[2J\u{202e}é";
        let json = written::<true>(Quoted(text.as_bytes()));
        assert_eq!(json, r#""a\"\\\n\u001b[2J\u202eé""#);
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
        assert_eq!(written::<false>(Quoted(b"a\xFF")), r#""a\xff""#);
        assert_eq!(written::<true>(Quoted(b"a\xFF")), r#"{"hex":"61ff"}"#);
    }

    #[test]
    fn a_time_is_written_as_the_reports_serialize_it() {
        for time in [0, -1, 825_780_184_000_250].map(Timestamp) {
            assert_eq!(written::<true>(time), serde_json::to_string(&time).unwrap());
        }
    }
}
