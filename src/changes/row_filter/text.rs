//! Text in a database's encoding: its characters, its padding, and `LIKE`.

use super::error::Failure;

const ESCAPE: u8 = b'\\';

/// How an encoding divides text into characters (`pg_mblen`).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Characters {
    SingleByte,
    Utf8,
    Euc,
    EucTw,
}

impl Characters {
    /// Reads `pg_database.encoding`. MULE_INTERNAL has none.
    pub(super) fn from_code(code: i32) -> Option<Self> {
        match code {
            0 | 8..=34 => Some(Self::SingleByte),
            1..=3 | 5 => Some(Self::Euc),
            4 => Some(Self::EucTw),
            6 => Some(Self::Utf8),
            _ => None,
        }
    }

    /// Splits off the first character, which is empty only if the text is.
    fn split_first(self, text: &[u8]) -> (&[u8], &[u8]) {
        let len = match (self, text.first().copied().unwrap_or(0)) {
            (Self::SingleByte, _) | (_, ..0x80) => 1,
            (Self::Utf8, first) => first.leading_ones() as usize,
            (Self::EucTw, 0x8E) => 4,
            (_, 0x8F) => 3,
            _ => 2,
        };
        text.split_at(len.min(text.len()))
    }

    pub(super) fn characters(self, mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
        std::iter::from_fn(move || {
            let first;
            (first, text) = self.split_first(text);
            (!first.is_empty()).then_some(first)
        })
    }

    /// The whole characters that fit in `len` bytes.
    pub(super) fn clip(self, text: &[u8], len: usize) -> &[u8] {
        let ends = self.characters(text).scan(0, |end, character| {
            *end += character.len();
            Some(*end)
        });
        &text[..ends.take_while(|&end| end <= len).last().unwrap_or(0)]
    }

    /// As on the server, a pattern that ends in a backslash fails only if matching gets that far.
    pub(super) fn like(self, mut text: &[u8], mut pattern: &[u8]) -> Result<bool, Failure> {
        const LONE_ESCAPE: Failure = Failure::Raises("a LIKE pattern ends with its escape");
        // The text and the pattern just after the last `%`, which is the only one worth retrying.
        let mut retry = None;
        while let [first, rest @ ..] = text {
            match pattern {
                [b'%', ..] => {
                    while let [wildcard @ (b'%' | b'_'), after @ ..] = pattern {
                        match wildcard {
                            b'_' if text.is_empty() => return Ok(false),
                            b'_' => text = self.split_first(text).1,
                            _ => {}
                        }
                        pattern = after;
                    }
                    match pattern {
                        [] => return Ok(true),
                        [ESCAPE] => return Err(LONE_ESCAPE),
                        _ => retry = Some((text, pattern)),
                    }
                }
                [b'_', after @ ..] => (text, pattern) = (self.split_first(text).1, after),
                [ESCAPE] => return Err(LONE_ESCAPE),
                [ESCAPE, byte, after @ ..] if byte == first => (text, pattern) = (rest, after),
                [byte, after @ ..] if byte == first && *byte != ESCAPE => {
                    (text, pattern) = (rest, after);
                }
                _ => {
                    let Some((start, after)) = retry else { return Ok(false) };
                    (text, pattern) = (self.split_first(start).1, after);
                    retry = Some((text, pattern));
                }
            }
        }
        Ok(pattern.iter().all(|&byte| byte == b'%'))
    }

    /// Rewrites the pattern of `LIKE ... ESCAPE` to use a backslash.
    pub(super) fn like_escape(self, pattern: &[u8], escape: &[u8]) -> Result<Vec<u8>, Failure> {
        if self.characters(escape).count() > 1 {
            return Err(Failure::Raises("an ESCAPE has more than one character"));
        } else if escape == [ESCAPE] {
            return Ok(pattern.to_vec());
        }
        let (mut rewritten, mut is_escaped) = (Vec::new(), false);
        for character in self.characters(pattern) {
            let is_escape = character == escape && !is_escaped;
            if is_escape || (character == [ESCAPE] && !is_escaped) {
                rewritten.push(ESCAPE);
            }
            if !is_escape {
                rewritten.extend_from_slice(character);
            }
            is_escaped = is_escape;
        }
        Ok(rewritten)
    }
}

/// A `character(n)` value without its padding.
pub(super) fn unpadded(text: &[u8]) -> &[u8] {
    &text[..text.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_underscore_is_one_character_of_the_encoding() {
        assert_eq!(Characters::Utf8.like("é".as_bytes(), b"_"), Ok(true));
        assert_eq!(Characters::SingleByte.like("é".as_bytes(), b"_"), Ok(false));
        assert_eq!(Characters::Euc.like(b"\x8F\xB0\xA1a", b"_a"), Ok(true));
    }

    #[test]
    fn a_final_backslash_fails_only_when_it_is_reached() {
        assert_eq!(Characters::Utf8.like(b"a", br"a\"), Ok(false));
        assert_eq!(Characters::Utf8.like(b"bb", br"a\"), Ok(false));
        assert!(Characters::Utf8.like(b"ab", br"a\").is_err());
        assert!(Characters::Utf8.like(b"a", br"%_\").is_err());
    }
}
