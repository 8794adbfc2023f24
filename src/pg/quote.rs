//! Quoting that keeps a user's text as text in SQL, in a shell and on a terminal.

use std::borrow::Cow;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::layout::Major;

/// The keywords that cannot be bare names, by the first supported major that restricts them.
const KEYWORDS: [(Major, &str); 3] = [(13, KEYWORDS_13), (16, KEYWORDS_16), (17, KEYWORDS_17)];

const KEYWORDS_13: &str = "\
    all analyse analyze and any array as asc asymmetric authorization between bigint binary bit \
    boolean both case cast char character check coalesce collate collation column concurrently \
    constraint create cross current_catalog current_date current_role current_schema \
    current_time current_timestamp current_user dec decimal default deferrable desc distinct do \
    else end except exists extract false fetch float for foreign freeze from full grant greatest \
    group grouping having ilike in initially inner inout int integer intersect interval into is \
    isnull join lateral leading least left like limit localtime localtimestamp national natural \
    nchar none normalize not notnull null nullif numeric offset on only or order out outer \
    overlaps overlay placing position precision primary real references returning right row \
    select session_user setof similar smallint some substring symmetric table tablesample then \
    time timestamp to trailing treat trim true union unique user using values varchar variadic \
    verbose when where window with xmlattributes xmlconcat xmlelement xmlexists xmlforest \
    xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable";
const KEYWORDS_16: &str = "json_array json_arrayagg json_object json_objectagg system_user";
const KEYWORDS_17: &str =
    "json json_exists json_query json_scalar json_serialize json_table json_value merge_action";

static KEYWORD_SINCE: LazyLock<FxHashMap<&str, Major>> = LazyLock::new(|| {
    let by_word = |(major, words): (Major, &'static str)| words.split(' ').map(move |w| (w, major));
    KEYWORDS.into_iter().flat_map(by_word).collect()
});

/// A name as SQL needs it on every supported major.
pub(crate) fn identifier(name: &str) -> Cow<'_, str> {
    identifier_in(Major::MAX, name)
}

/// A name exactly as one major's `quote_ident` writes it.
pub(crate) fn identifier_in(major: Major, name: &str) -> Cow<'_, str> {
    let is_bare = name.starts_with(|first| matches!(first, 'a'..='z' | '_'))
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        && KEYWORD_SINCE.get(name).is_none_or(|&since| major < since);
    if is_bare { name.into() } else { format!("\"{}\"", name.replace('"', "\"\"")).into() }
}

/// As [`identifier`], but a name with a control character is written as `U&"a\001Bb"`. This is the
/// form for commands that are printed.
pub(crate) fn printable_identifier(name: &str) -> Cow<'_, str> {
    if !name.contains(is_display_control) {
        return identifier(name);
    }
    format!("U&{}", escape_controls(&identifier(name), "\\")).into()
}

/// A string constant that means the same under either `standard_conforming_strings`, and that holds
/// no control character.
pub(crate) fn literal(text: &str) -> String {
    let has_escapes = text.contains(|character| character == '\\' || is_display_control(character));
    let prefix = if has_escapes { "E" } else { "" };
    format!("{prefix}'{}'", escape_controls(text, "\\u").replace('\'', "''"))
}

/// Doubles backslashes, and writes each control character as `prefix` and four hexadecimal digits.
fn escape_controls(text: &str, prefix: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\\' => escaped.push_str(r"\\"),
            _ if is_display_control(character) => {
                let _ = write!(escaped, "{prefix}{:04X}", u32::from(character));
            }
            _ => escaped.push(character),
        }
    }
    escaped
}

/// One word of a POSIX shell's command line. It holds no control character, so it can be printed.
pub(crate) fn shell(word: &str) -> Cow<'_, str> {
    if !word.is_empty() && word.bytes().all(is_inert_in_shell) {
        word.into()
    } else if word.contains(is_display_control) {
        shell_printf(word.as_bytes()).into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''")).into()
    }
}

/// A path as one word of a command line, even if it is not UTF-8 or starts like an option.
pub(crate) fn shell_path(path: &Path) -> String {
    let bytes = path.as_os_str().as_bytes();
    let prefix = if bytes.starts_with(b"-") { "./" } else { "" };
    let word = path.to_str().map_or_else(|| shell_printf(bytes).into(), shell);
    format!("{prefix}{word}")
}

fn is_inert_in_shell(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-+./:,@%".contains(&byte)
}

/// dash has no `$'\033'`, so `printf` makes the bytes that cannot be printed.
fn shell_printf(bytes: &[u8]) -> String {
    // `$(...)` drops newlines at the end. A newline is the third character of a new shell's IFS.
    let newlines = bytes.iter().rev().take_while(|&&byte| byte == b'\n').count();
    let mut word = "\"$(printf %b '".to_owned();
    for &byte in &bytes[..bytes.len() - newlines] {
        if is_inert_in_shell(byte) {
            word.push(byte.into());
        } else {
            let _ = write!(word, "\\0{byte:03o}");
        }
    }
    word + "')" + &"${IFS#??}".repeat(newlines) + "\""
}

/// Text that cannot move the cursor, start a line or reorder what is around it.
pub(crate) fn terminal(text: &str) -> Cow<'_, str> {
    let is_plain_ascii = text.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~'));
    if is_plain_ascii || !text.contains(is_display_control) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_display_control(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped.into()
}

/// Text in a database's encoding. If it is not UTF-8, it is escaped.
pub(crate) fn lossless(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| bytes.escape_ascii().to_string().into(), Cow::from)
}

/// Control characters, line separators and the marks that change the direction of text.
pub(crate) fn is_display_control(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{61C}' | '\u{200E}' | '\u{200F}' | '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}'
        )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_only_the_names_that_need_it() {
        for name in ["orders", "_a1", "name", "text"] {
            assert_eq!(identifier(name), name);
        }
        for name in ["", "Orders", "1a", "a$", "é", "a b", "all", "user", "xmltable"] {
            assert_eq!(identifier(name), format!("\"{name}\""));
        }
        assert_eq!(identifier("a\"b"), "\"a\"\"b\"");
    }

    #[test]
    fn keywords_follow_the_major() {
        assert_eq!(identifier_in(16, "json"), "json");
        assert_eq!(identifier_in(17, "json"), "\"json\"");
    }

    #[test]
    fn printed_sql_holds_no_control_character() {
        assert_eq!(printable_identifier("Orders"), "\"Orders\"");
        assert_eq!(printable_identifier("a\x1b\\\"\u{202E}"), r#"U&"a\001B\\""\202E""#);
        assert_eq!(literal("a'\n"), r"E'a''\u000A'");
    }

    #[test]
    fn sh_reads_every_word_back() {
        let words: [&[u8]; 7] =
            [b"", b"$(it's) `a` !b", b"a\x1b[2J%s\\c'\"", b"\n", b"a\nb\n\n", b"\t7", b"caf\xE9"];
        for word in words {
            let quoted = shell_path(Path::new(std::ffi::OsStr::from_bytes(word)));
            assert!(!quoted.contains(is_display_control), "{quoted:?}");
            let mut sh = std::process::Command::new("sh");
            let printed = sh.args(["-c", &format!("printf '<%s>' {quoted}")]).output().unwrap();
            assert_eq!(printed.stdout, [b"<", word, b">"].concat(), "{quoted}");
        }
        assert_eq!(shell_path(Path::new("-a b")), "./'-a b'");
    }

    #[test]
    fn text_stays_text() {
        assert_eq!(literal("it's"), "'it''s'");
        assert_eq!(literal(r"a\'"), r"E'a\\'''");
        assert_eq!(shell("pg_wal/0-1.gz"), "pg_wal/0-1.gz");
        assert_eq!(shell("$(it's)"), r"'$(it'\''s)'");
        assert_eq!(shell(""), "''");
        assert_eq!(terminal("é\n\x1b[2J\u{202E}"), r"é\n\u{1b}[2J\u{202e}");
    }
}
