//! The syntax of a configuration file's lines and values (guc-file.l, guc.c).

/// Splits `name [=] value [# comment]`. A blank or comment line gives `None`.
pub(super) fn assignment(line: &str) -> Result<Option<(String, String)>, &'static str> {
    let is_end = |rest: &str| matches!(rest.trim_ascii_start().chars().next(), None | Some('#'));
    if is_end(line) {
        return Ok(None);
    }
    let (name, rest) = split_word(line.trim_ascii_start(), "_.");
    let rest = rest.trim_ascii_start();
    let rest = rest.strip_prefix('=').unwrap_or(rest).trim_ascii_start();
    let (value, rest) = match (rest.strip_prefix('\''), split_word(rest, "_.:/+-")) {
        (Some(quoted), _) => unquote(quoted)?,
        (None, ("", _)) => return Err("a value is missing, or needs single quotes"),
        (None, (word, rest)) => (word.to_owned(), rest),
    };
    if name.is_empty() || !is_end(rest) {
        return Err("it is not of the form name = value");
    }
    Ok(Some((name.to_ascii_lowercase(), value)))
}

fn split_word<'a>(text: &'a str, punctuation: &str) -> (&'a str, &'a str) {
    let ends_word = |c: char| c.is_ascii() && !c.is_alphanumeric() && !punctuation.contains(c);
    text.split_at(text.find(ends_word).unwrap_or(text.len()))
}

/// Reads up to the closing quote, and returns the value and what follows it.
fn unquote(mut rest: &str) -> Result<(String, &str), &'static str> {
    let mut value = String::new();
    loop {
        let (plain, special) = rest.split_at(rest.find(['\'', '\\']).ok_or("a quote is open")?);
        value.push_str(plain);
        let (escaped, after) = match special.split_at(1) {
            ("\\", after) => unescape(after).ok_or("a quote is open")?,
            (_, after) => match after.strip_prefix('\'') {
                Some(after) => ('\'', after),
                None => return Ok((value, after)),
            },
        };
        value.push(escaped);
        rest = after;
    }
}

fn unescape(text: &str) -> Option<(char, &str)> {
    let digits = text.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
    if let Ok(code) = u16::from_str_radix(&text[..digits], 8) {
        return Some((char::from(code as u8), &text[digits..]));
    }
    let mut chars = text.chars();
    let escaped = match chars.next()? {
        'b' => '\u{8}',
        'f' => '\u{C}',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        other => other,
    };
    Some((escaped, chars.as_str()))
}

/// The units that a value may name, each as a multiple of the setting's own.
pub(super) type Units = &'static [(&'static str, f64)];

pub(super) const MEGABYTES: Units = &[
    ("B", 1.0 / 1024.0 / 1024.0),
    ("kB", 1.0 / 1024.0),
    ("MB", 1.0),
    ("GB", 1024.0),
    ("TB", 1024.0 * 1024.0),
];

pub(super) const SECONDS: Units =
    &[("us", 1e-6), ("ms", 1e-3), ("s", 1.0), ("min", 60.0), ("h", 3600.0), ("d", 86400.0)];

/// An integer setting: decimal, octal, hexadecimal or a fraction, then perhaps a unit.
pub(super) fn integer(value: &str, units: Units) -> Option<i32> {
    let value = value.trim_ascii();
    let with_unit = |&(unit, scale): &(&str, f64)| Some(number(value.strip_suffix(unit)?)? * scale);
    let rounded = number(value).or_else(|| units.iter().find_map(with_unit))?.round_ties_even();
    (f64::from(i32::MIN)..=f64::from(i32::MAX)).contains(&rounded).then_some(rounded as i32)
}

fn number(text: &str) -> Option<f64> {
    let text = text.trim_ascii_end();
    let in_radix = |digits, radix| u32::from_str_radix(digits, radix).ok().map(f64::from);
    match text.strip_prefix('0') {
        Some(rest) if rest.starts_with(['x', 'X']) => in_radix(&rest[1..], 16),
        Some(rest) if rest.bytes().all(|byte| byte.is_ascii_digit()) => in_radix(text, 8),
        _ => text.parse().ok(),
    }
}

/// A comma-separated list, whose items may be in double quotes.
pub(super) fn list(value: &str) -> Vec<String> {
    let mut is_quoted = false;
    let items = value.split(|c| {
        is_quoted ^= c == '"';
        c == ',' && !is_quoted
    });
    let unquoted = |item: &str| match item.strip_prefix('"').and_then(|s| s.strip_suffix('"')) {
        Some(inner) => inner.replace("\"\"", "\""),
        None => item.to_owned(),
    };
    items.map(|item| unquoted(item.trim_ascii())).filter(|item| !item.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_every_form_of_line() {
        for (line, name, value) in [
            ("wal_level = logical", "wal_level", "logical"),
            ("\tWAL_Level logical# why\r", "wal_level", "logical"),
            ("a.b=-1", "a.b", "-1"),
            ("a = ''", "a", ""),
            (r"a 'it''s \'#\\ \101\n' # 'no'", "a", "it's '#\\ A\n"),
        ] {
            assert_eq!(assignment(line), Ok(Some((name.into(), value.into()))), "{line}");
        }
        assert_eq!(assignment("  # wal_level = logical"), Ok(None));
    }

    #[test]
    fn refuses_what_the_server_refuses() {
        for line in ["a", "a =", "= 1", "a = 1 GB", "a = 'open", "a = 'b\\", "a = \"b\"", "a = b,c"]
        {
            assert!(assignment(line).is_err(), "{line}");
        }
    }

    #[test]
    fn converts_units() {
        for (value, megabytes) in
            [("-1", -1), ("0", 0), ("010", 8), ("0x1B", 27), ("1.5 GB", 1536), ("2048kB", 2)]
        {
            assert_eq!(integer(value, MEGABYTES), Some(megabytes), "{value}");
        }
        assert_eq!(integer("2min", SECONDS), Some(120));
        for value in ["", "1gb", "09", "nan", "4096TB", "1s"] {
            assert_eq!(integer(value, MEGABYTES), None, "{value}");
        }
    }

    #[test]
    fn splits_lists() {
        assert_eq!(list(r#"pgoutput , "a,""b""","""#), ["pgoutput", "a,\"b\""]);
    }

    proptest! {
        #[test]
        fn no_line_panics(line in r#"[a0é='\\#" ,x]{0,12}"#) {
            let _ = (assignment(&line), integer(&line, MEGABYTES), list(&line));
        }
    }
}
