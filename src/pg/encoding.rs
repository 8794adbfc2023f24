//! Conversion from a database's encoding to UTF-8, with the result that the server would give.
//!
//! `encoding_rs` has the web's tables, which assign more codes than PostgreSQL's and a few
//! differently. The exceptions here come from comparing every code with the server's `convert`.

use std::borrow::Cow;

use encoding_rs as web;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    /// Also SQL_ASCII, whose text the server passes on if it is valid UTF-8.
    Utf8,
    /// One byte a character, of which 0x80 to 0x9F are the C1 controls.
    Iso(&'static web::Encoding),
    /// One byte a character, with no C1 controls.
    CodePage(&'static web::Encoding),
    EucJp,
    EucCn,
    EucKr,
    /// EUC_TW, EUC_JIS_2004, MULE_INTERNAL, or not in the catalog. Only ASCII is certain.
    Other,
}

/// EUC_JP's codes from 0x8FF3F3 to 0x8FF4FE.
#[rustfmt::skip]
const IBM_EXTENSIONS: [u16; 106] = [
    0x2170, 0x2171, 0x2172, 0x2173, 0x2174, 0x2175, 0x2176, 0x2177, 0x2178, 0x2179, 0x2160, 0x2161,
    0x2162, 0x2163, 0x2164, 0x2165, 0x2166, 0x2167, 0x2168, 0x2169, 0xFF07, 0xFF02, 0x3231, 0x2116,
    0x2121, 0x70BB, 0x4EFC, 0x50F4, 0x51EC, 0x5307, 0x5324, 0xFA0E, 0x548A, 0x5759, 0xFA0F, 0xFA10,
    0x589E, 0x5BEC, 0x5CF5, 0x5D53, 0xFA11, 0x5FB7, 0x6085, 0x6120, 0x654E, 0x663B, 0x6665, 0xFA12,
    0xF929, 0x6801, 0xFA13, 0xFA14, 0x6A6B, 0x6AE2, 0x6DF8, 0x6DF2, 0x7028, 0xFA15, 0xFA16, 0x7501,
    0x7682, 0x769E, 0xFA17, 0x7930, 0xFA18, 0xFA19, 0xFA1A, 0xFA1B, 0x7AE7, 0xFA1C, 0xFA1D, 0x7DA0,
    0x7DD6, 0xFA1E, 0x8362, 0xFA1F, 0x85B0, 0xFA20, 0xFA21, 0x8807, 0xFA22, 0x8B7F, 0x8CF4, 0x8D76,
    0xFA23, 0xFA24, 0xFA25, 0x90DE, 0xFA26, 0x9115, 0xFA27, 0xFA28, 0x9592, 0xF9DC, 0xFA29, 0x973B,
    0x974D, 0x9751, 0xFA2A, 0xFA2B, 0xFA2C, 0x999E, 0x9AD9, 0x9B72, 0xFA2D, 0x9ED1,
];

impl Encoding {
    /// Reads `pg_database.encoding`.
    pub(crate) fn from_code(code: i32) -> Self {
        match code {
            0 | 6 => Self::Utf8,
            1 => Self::EucJp,
            2 => Self::EucCn,
            3 => Self::EucKr,
            8 => Self::Iso(web::WINDOWS_1252),
            9 => Self::Iso(web::ISO_8859_2),
            10 => Self::Iso(web::ISO_8859_3),
            11 => Self::Iso(web::ISO_8859_4),
            12 => Self::Iso(web::WINDOWS_1254),
            13 => Self::Iso(web::ISO_8859_10),
            14 => Self::Iso(web::ISO_8859_13),
            15 => Self::Iso(web::ISO_8859_14),
            16 => Self::Iso(web::ISO_8859_15),
            17 => Self::Iso(web::ISO_8859_16),
            18 => Self::CodePage(web::WINDOWS_1256),
            19 => Self::CodePage(web::WINDOWS_1258),
            20 => Self::CodePage(web::IBM866),
            21 => Self::CodePage(web::WINDOWS_874),
            22 => Self::CodePage(web::KOI8_R),
            23 => Self::CodePage(web::WINDOWS_1251),
            24 => Self::CodePage(web::WINDOWS_1252),
            25 => Self::Iso(web::ISO_8859_5),
            26 => Self::Iso(web::ISO_8859_6),
            27 => Self::Iso(web::ISO_8859_7),
            28 => Self::Iso(web::ISO_8859_8),
            29 => Self::CodePage(web::WINDOWS_1250),
            30 => Self::CodePage(web::WINDOWS_1253),
            31 => Self::CodePage(web::WINDOWS_1254),
            32 => Self::CodePage(web::WINDOWS_1255),
            33 => Self::CodePage(web::WINDOWS_1257),
            34 => Self::CodePage(web::KOI8_U),
            _ => Self::Other,
        }
    }

    /// `None` where the server would refuse the text too, or the encoding is [`Self::Other`].
    pub(crate) fn decode(self, mut text: &[u8]) -> Option<Cow<'_, str>> {
        if self == Self::Utf8 || text.is_ascii() {
            return str::from_utf8(text).ok().map(Cow::Borrowed);
        }
        let mut converted = String::with_capacity(text.len() * 2);
        while let Some(&first) = text.first() {
            let code = text.split_off(..self.code_len(first))?;
            converted.push(if first.is_ascii() { first.into() } else { self.character(code)? });
        }
        Some(converted.into())
    }

    fn code_len(self, first: u8) -> usize {
        match (self, first) {
            (Self::EucJp, 0x8F) => 3,
            (Self::EucJp | Self::EucCn | Self::EucKr, 0x80..) => 2,
            _ => 1,
        }
    }

    fn character(self, code: &[u8]) -> Option<char> {
        match (self, code) {
            (Self::Iso(_), &[control @ ..=0x9F]) => Some(control.into()),
            (Self::Iso(table), _) => look_up(table, code),

            (Self::CodePage(table), [0xAE]) if table == web::KOI8_U => Some('\u{255D}'),
            (Self::CodePage(table), [0xBE]) if table == web::KOI8_U => Some('\u{256C}'),
            (Self::CodePage(table), [0xCA]) if table == web::WINDOWS_1255 => None,
            (Self::CodePage(table), _) => look_up(table, code).filter(|found| !found.is_control()),

            (Self::EucJp, [0x8F, 0xA2, 0xC3]) => Some('\u{FFE4}'),
            (Self::EucJp, &[0x8F, 0xF3, cell @ 0xF3..=0xFE]) => ibm_extension(cell - 0xF3),
            (Self::EucJp, &[0x8F, 0xF4, cell @ 0xA1..=0xFE]) => ibm_extension(cell - 0xA1 + 12),
            (Self::EucJp, [0xF5..=0xFF, _] | [0x8F, 0xA2, 0xB7]) => None,
            (Self::EucJp, _) => look_up(web::EUC_JP, code),

            (Self::EucCn, [0xA1, 0xA4]) => Some('\u{30FB}'),
            (Self::EucCn, [0xA1, 0xAA]) => Some('\u{2015}'),
            (Self::EucCn, [0xA2, ..=0xB0 | 0xE3] | [0xA6, 0xD9..=0xFF] | [0xA8, 0xBB..=0xC4]) => {
                None
            }
            (Self::EucCn, [0xA1..=0xF7, 0xA1..=0xFF]) => {
                look_up(web::GBK, code).filter(|found| !matches!(found, '\u{E000}'..='\u{F8FF}'))
            }

            (Self::EucKr, [0xA2, 0xE8]) => Some('\u{327E}'),
            (Self::EucKr, [0xA1..=0xFF, 0xA1..=0xFF]) => look_up(web::EUC_KR, code),
            _ => None,
        }
    }
}

fn look_up(table: &'static web::Encoding, code: &[u8]) -> Option<char> {
    let mut buffer = [0; 8];
    let mut decoder = table.new_decoder_without_bom_handling();
    let (_, _, len) = decoder.decode_to_utf8_without_replacement(code, &mut buffer, true);
    str::from_utf8(&buffer[..len]).ok()?.parse().ok()
}

fn ibm_extension(index: u8) -> Option<char> {
    char::from_u32(IBM_EXTENSIONS[usize::from(index)].into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn latin1_is_not_the_webs() {
        assert_eq!(Encoding::from_code(8).decode(b"\xE9\x80").unwrap(), "é\u{80}");
        assert_eq!(Encoding::from_code(24).decode(b"\xE9\x80").unwrap(), "é€");
    }

    #[test]
    fn never_guesses() {
        assert_eq!(Encoding::from_code(24).decode(b"\x81"), None);
        assert_eq!(Encoding::EucJp.decode(b"\xA4"), None);
        assert_eq!(Encoding::Utf8.decode(b"\xE9"), None);
        assert_eq!(Encoding::Other.decode("é".as_bytes()), None);
        assert_eq!(Encoding::Other.decode(b"plain").unwrap(), "plain");
    }
}
