//! `money`, a count of the currency's smallest unit (`cash_out`).

use crate::pg::Append;

/// What the setting `lc_monetary` decides. The texts are in the database's encoding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct MoneyFormat {
    positive: Affixes,
    negative: Affixes,
    group_separator: Vec<u8>,
    group_len: usize,
    /// The decimal point and the number of digits after it, if the currency has a smaller unit.
    fraction: Option<(u8, u32)>,
}

/// The sign, the currency's symbol and any spaces, as they stand around the number.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Affixes {
    before: Vec<u8>,
    after: Vec<u8>,
}

/// The C locale's: `-$1,234.50`.
impl Default for MoneyFormat {
    fn default() -> Self {
        let [positive, negative] =
            ["$", "-$"].map(|before| Affixes { before: before.into(), after: Vec::new() });
        Self {
            positive,
            negative,
            group_separator: b",".into(),
            group_len: 3,
            fraction: Some((b'.', 2)),
        }
    }
}

impl MoneyFormat {
    /// Learns a locale from how the server prints 12,345,678 whole units, and the negative of that.
    /// So the locale need not be installed here.
    pub(super) fn from_samples(positive: &[u8], negative: &[u8]) -> Option<Self> {
        let ((positive, number), (negative, _)) = (split(positive)?, split(negative)?);
        let (whole, fraction) = number.split_at(memchr::memchr(b'8', number)? + 1);
        let group_len = whole.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        let group_separator = whole.split(u8::is_ascii_digit).find(|run| !run.is_empty())?.into();
        let fraction = match fraction {
            [] => None,
            [point, zeros @ ..] if zeros.len() <= 10 => Some((*point, zeros.len() as u32)),
            _ => return None,
        };
        Some(Self { positive, negative, group_separator, group_len, fraction })
    }

    pub(super) fn print(&self, count: i64, out: &mut Vec<u8>) {
        let affixes = if count < 0 { &self.negative } else { &self.positive };
        let unit = self.fraction.map_or(1, |(_, digits)| 10u64.pow(digits));
        out.extend_from_slice(&affixes.before);
        let mut buffer = itoa::Buffer::new();
        let whole = buffer.format(count.unsigned_abs() / unit);
        for (index, group) in whole.as_bytes().rchunks(self.group_len).rev().enumerate() {
            if index > 0 {
                out.extend_from_slice(&self.group_separator);
            }
            out.extend_from_slice(group);
        }
        if let Some((point, digits)) = self.fraction {
            out.push(point);
            out.padded(count.unsigned_abs() % unit, digits as usize);
        }
        out.extend_from_slice(&affixes.after);
    }
}

/// Parts an amount into what surrounds the number, and the number.
fn split(amount: &[u8]) -> Option<(Affixes, &[u8])> {
    let start = amount.iter().position(u8::is_ascii_digit)?;
    let end = amount.iter().rposition(u8::is_ascii_digit)? + 1;
    let affixes = Affixes { before: amount[..start].into(), after: amount[end..].into() };
    Some((affixes, &amount[start..end]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_is_what_the_c_locale_shows() {
        let learnt = MoneyFormat::from_samples(b"$12,345,678.00", b"-$12,345,678.00");
        assert_eq!(learnt, Some(MoneyFormat::default()));
    }

    #[test]
    fn refuses_samples_of_another_shape() {
        for sample in ["", "$", "12345678", "1,234.00", "12,345,678.00000000000"] {
            assert_eq!(MoneyFormat::from_samples(sample.as_bytes(), b"-1"), None, "{sample}");
        }
    }
}
