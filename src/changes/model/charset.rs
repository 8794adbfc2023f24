//! The character set of the output, and conversion to it from a database's encoding.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use crate::pg::Encoding;

/// Every name that `client_encoding` can have, in the order of the codes in `pg_database.encoding`.
#[rustfmt::skip]
const NAMES: [&str; 42] = [
    "SQL_ASCII", "EUC_JP", "EUC_CN", "EUC_KR", "EUC_TW", "EUC_JIS_2004", "UTF8", "MULE_INTERNAL",
    "LATIN1", "LATIN2", "LATIN3", "LATIN4", "LATIN5", "LATIN6", "LATIN7", "LATIN8", "LATIN9",
    "LATIN10", "WIN1256", "WIN1258", "WIN866", "WIN874", "KOI8R", "WIN1251", "WIN1252",
    "ISO_8859_5", "ISO_8859_6", "ISO_8859_7", "ISO_8859_8", "WIN1250", "WIN1253", "WIN1254",
    "WIN1255", "WIN1257", "KOI8U", "SJIS", "BIG5", "GBK", "UHC", "GB18030", "JOHAB",
    "SHIFT_JIS_2004",
];
const SQL_ASCII: i32 = 0;
const UTF8: i32 = 6;

fn code_of(name: &str) -> Option<i32> {
    // UNICODE is the one alias that the server reports back as it was given.
    let name = if name == "UNICODE" { "UTF8" } else { name };
    NAMES.iter().position(|known| known.eq_ignore_ascii_case(name)).map(|code| code as i32)
}

/// How to read text that is in the encoding of this name.
pub(crate) fn encoding_named(name: &str) -> Encoding {
    code_of(name).map_or(Encoding::Other, Encoding::from_code)
}

pub(crate) struct Charset {
    /// Whether values go out in their database's own encoding.
    keeps_values: bool,
    /// The code of each character beyond ASCII. `None` for UTF-8.
    codes: Option<FxHashMap<char, Box<[u8]>>>,
}

impl Charset {
    pub(crate) const UTF8: Self = Self { keeps_values: false, codes: None };

    /// Text as a database with this `pg_database.encoding` stores it.
    pub(crate) fn of_database(database: i32) -> Self {
        Self { keeps_values: true, codes: codes(Encoding::from_code(database)) }
    }

    /// Text as the server sends it to a client (`pg_server_to_client`). `None` for an unknown name.
    pub(crate) fn of_client(client_encoding: &str, database: i32) -> Option<Self> {
        let client = code_of(client_encoding)?;
        Some(match (database, client) {
            _ if client == database || client == SQL_ASCII => Self::of_database(database),
            (_, UTF8) => Self::UTF8,
            (UTF8, _) => Self { keeps_values: false, codes: codes(Encoding::from_code(client)) },
            // The server converts such pairs by tables of their own, so only ASCII is certain.
            _ => Self { keeps_values: false, codes: Some(FxHashMap::default()) },
        })
    }

    /// Whether [`Self::value`] changes nothing, and so cannot fail.
    #[inline]
    pub(crate) fn keeps_values(&self) -> bool {
        self.keeps_values
    }

    /// Converts text that a database stores. `None` if it has no exact equivalent.
    #[inline]
    pub(crate) fn value<'a>(&self, text: &'a [u8], stored: Encoding) -> Option<Cow<'a, [u8]>> {
        if self.keeps_values || text.is_ascii() {
            return Some(text.into());
        }
        match stored.decode(text)? {
            Cow::Borrowed(text) => self.name(text),
            Cow::Owned(text) if self.codes.is_none() => Some(text.into_bytes().into()),
            Cow::Owned(text) => Some(self.name(&text)?.into_owned().into()),
        }
    }

    /// Converts from UTF-8, in which the model has its names.
    pub(crate) fn name<'a>(&self, text: &'a str) -> Option<Cow<'a, [u8]>> {
        let Some(codes) = &self.codes else { return Some(text.as_bytes().into()) };
        let mut converted = Vec::with_capacity(text.len());
        for character in text.chars() {
            if character.is_ascii() {
                converted.push(character as u8);
            } else {
                converted.extend_from_slice(codes.get(&character)?);
            }
        }
        Some(converted.into())
    }
}

/// Inverts an encoding, leaving out the characters that have more than one code.
fn codes(encoding: Encoding) -> Option<FxHashMap<char, Box<[u8]>>> {
    let high = || 0x80..=u8::MAX;
    let pairs = || high().flat_map(|first| high().map(move |second| vec![first, second]));
    let candidates: Vec<Vec<u8>> = match encoding {
        Encoding::Utf8 => return None,
        Encoding::Iso(_) | Encoding::CodePage(_) => high().map(|byte| vec![byte]).collect(),
        Encoding::EucCn | Encoding::EucKr => pairs().collect(),
        Encoding::EucJp => {
            pairs().chain(pairs().map(|pair| [&[0x8F], &pair[..]].concat())).collect()
        }
        Encoding::Other => Vec::new(),
    };
    let mut found = FxHashMap::<char, Option<Box<[u8]>>>::default();
    for code in candidates {
        if let Some(character) = encoding.decode(&code).and_then(|text| text.parse().ok()) {
            found.entry(character).and_modify(|code| *code = None).or_insert(Some(code.into()));
        }
    }
    Some(found.into_iter().filter_map(|(character, code)| Some((character, code?))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    const LATIN1: i32 = 8;

    fn sent(text: &[u8], database: i32, client: &str) -> Option<Vec<u8>> {
        let charset = Charset::of_client(client, database).unwrap();
        charset.value(text, Encoding::from_code(database)).map(Cow::into_owned)
    }

    #[test]
    fn converts_as_the_server_does() {
        assert_eq!(sent(b"\xE9", LATIN1, "UTF8").unwrap(), "é".as_bytes());
        assert_eq!(sent("é€".as_bytes(), UTF8, "WIN1252").unwrap(), b"\xE9\x80");
        assert_eq!(sent("あ".as_bytes(), UTF8, "EUC_JP").unwrap(), b"\xA4\xA2");
        assert_eq!(sent(b"\xE9", LATIN1, "SQL_ASCII").unwrap(), b"\xE9");
        assert_eq!(Charset::of_database(LATIN1).name("é").unwrap(), &b"\xE9"[..]);
    }

    #[test]
    fn never_guesses() {
        assert_eq!(sent("€".as_bytes(), UTF8, "LATIN1"), None);
        assert_eq!(sent("あ".as_bytes(), UTF8, "SJIS"), None);
        assert_eq!(sent(b"\xE9", SQL_ASCII, "UTF8"), None);
        assert_eq!(sent(b"plain", UTF8, "SJIS").unwrap(), b"plain");
    }
}
