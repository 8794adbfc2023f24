//! What of a collation can be reproduced without the server's C library or ICU.
//!
//! Equality and `LIKE` need neither: a filter may name only the collations that `initdb` made,
//! and under all of those, strings are equal only if their bytes are.

use crate::pg::Major;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct FilterCollation {
    /// For messages.
    pub(super) name: String,
    pub(super) orders_by_bytes: bool,
    pub(super) case: Option<CaseMap>,
}

/// How `lower` and `upper` change letters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CaseMap {
    Ascii,
    /// The simple mappings of Unicode 15.1, which the builtin `C.UTF-8` has in PostgreSQL 17.
    Unicode15,
    /// The same in PostgreSQL 18.
    Unicode16,
}

impl FilterCollation {
    pub(super) fn libc(name: String, collate: &[u8], ctype: &[u8]) -> Self {
        let is_c = |locale: &[u8]| matches!(locale, b"C" | b"POSIX");
        Self { name, orders_by_bytes: is_c(collate), case: is_c(ctype).then_some(CaseMap::Ascii) }
    }

    pub(super) fn builtin(name: String, locale: &[u8], major: Major) -> Self {
        let case = match (locale, major) {
            (b"C", _) => Some(CaseMap::Ascii),
            (b"C.UTF-8", 17) => Some(CaseMap::Unicode15),
            (b"C.UTF-8", 18) => Some(CaseMap::Unicode16),
            _ => None,
        };
        Self { name, orders_by_bytes: true, case }
    }

    pub(super) fn icu(name: String) -> Self {
        Self { name, orders_by_bytes: false, case: None }
    }
}

/// Ranges that hold every letter with a case mapping in Unicode 15.1, and no code that was
/// unassigned then. Rust's tables are newer, but a pair of letters never changes once both exist.
#[rustfmt::skip]
const CASED_IN_15: &[(u32, u32)] = &[
    (0x41, 0x377), (0x37B, 0x37F), (0x386, 0x38A), (0x38C, 0x38C), (0x38E, 0x3A1), (0x3A3, 0x52F),
    (0x531, 0x556), (0x561, 0x586), (0x10A0, 0x10C5), (0x10C7, 0x10C7), (0x10CD, 0x10CD),
    (0x10D0, 0x10FF), (0x13A0, 0x13F5), (0x13F8, 0x13FD), (0x1C80, 0x1C88), (0x1C90, 0x1CBA),
    (0x1CBD, 0x1CBF), (0x1D79, 0x1F15), (0x1F18, 0x1F1D), (0x1F20, 0x1F45), (0x1F48, 0x1F4D),
    (0x1F51, 0x1F57), (0x1F59, 0x1F59), (0x1F5B, 0x1F5B), (0x1F5D, 0x1F5D), (0x1F5F, 0x1F7D),
    (0x1F80, 0x1FB3), (0x1FB8, 0x1FC3), (0x1FC8, 0x1FD1), (0x1FD8, 0x1FDB), (0x1FE0, 0x1FEC),
    (0x1FF3, 0x1FF3), (0x1FF8, 0x1FFC), (0x2126, 0x2184), (0x24B6, 0x24E9), (0x2C00, 0x2CF3),
    (0x2D00, 0x2D25), (0x2D27, 0x2D27), (0x2D2D, 0x2D2D), (0xA640, 0xA69B), (0xA722, 0xA7CA),
    (0xA7D0, 0xA7D1), (0xA7D6, 0xA7D9), (0xA7F5, 0xA7F6), (0xAB53, 0xAB53), (0xAB70, 0xABBF),
    (0xFF21, 0xFF5A), (0x10400, 0x1044F), (0x104B0, 0x104D3), (0x104D8, 0x104FB),
    (0x10570, 0x1057A), (0x1057C, 0x1058A), (0x1058C, 0x10592), (0x10594, 0x10595),
    (0x10597, 0x105A1), (0x105A3, 0x105B1), (0x105B3, 0x105B9), (0x105BB, 0x105BC),
    (0x10C80, 0x10CB2), (0x10CC0, 0x10CF2), (0x118A0, 0x118DF), (0x16E40, 0x16E7F),
    (0x1E900, 0x1E943),
];

const CASED_SINCE_16: &[(u32, u32)] =
    &[(0x1C89, 0x1C8A), (0xA7CB, 0xA7CD), (0xA7DA, 0xA7DC), (0x10D50, 0x10D65), (0x10D70, 0x10D85)];

impl CaseMap {
    pub(super) fn lower(self, text: &[u8]) -> Vec<u8> {
        // Only İ has a longer mapping, whose first letter is its simple one.
        self.map(text, u8::to_ascii_lowercase, |letter| letter.to_lowercase().next())
    }

    pub(super) fn upper(self, text: &[u8]) -> Vec<u8> {
        self.map(text, u8::to_ascii_uppercase, |letter| match u32::from(letter) {
            // Of the letters with a longer mapping, only these have a simple one too.
            code @ (0x1F80..=0x1F87 | 0x1F90..=0x1F97 | 0x1FA0..=0x1FA7) => {
                char::from_u32(code + 8)
            }
            code @ (0x1FB3 | 0x1FC3 | 0x1FF3) => char::from_u32(code + 9),
            _ => Some(letter.to_uppercase()).filter(|upper| upper.len() == 1)?.next(),
        })
    }

    fn map(self, text: &[u8], ascii: fn(&u8) -> u8, unicode: fn(char) -> Option<char>) -> Vec<u8> {
        if self == Self::Ascii || text.is_ascii() {
            return text.iter().map(ascii).collect();
        }
        let map = |letter| match unicode(letter) {
            Some(other) if other != letter && self.has(letter) && self.has(other) => other,
            _ => letter,
        };
        String::from_utf8_lossy(text).chars().map(map).collect::<String>().into_bytes()
    }

    fn has(self, letter: char) -> bool {
        let holds = |&(first, last): &(u32, u32)| (first..=last).contains(&letter.into());
        CASED_IN_15.iter().any(holds) || self == Self::Unicode16 && CASED_SINCE_16.iter().any(holds)
    }
}
