//! Quoting that keeps a user's text as text in SQL, in a shell and on a terminal.

use std::borrow::Cow;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::Major;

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

/// A string constant that means the same under either `standard_conforming_strings`.
pub(crate) fn literal(text: &str) -> String {
    let prefix = if text.contains('\\') { "E" } else { "" };
    format!("{prefix}'{}'", text.replace('\\', r"\\").replace('\'', "''"))
}

/// One word of a POSIX shell's command line.
pub(crate) fn shell(word: &str) -> Cow<'_, str> {
    let is_inert = |byte: u8| byte.is_ascii_alphanumeric() || b"_-+./:,@%".contains(&byte);
    if !word.is_empty() && word.bytes().all(is_inert) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''")).into()
    }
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
    fn text_stays_text() {
        assert_eq!(literal("it's"), "'it''s'");
        assert_eq!(literal(r"a\'"), r"E'a\\'''");
        assert_eq!(shell("pg_wal/0-1.gz"), "pg_wal/0-1.gz");
        assert_eq!(shell("$(it's)"), r"'$(it'\''s)'");
        assert_eq!(shell(""), "''");
        assert_eq!(terminal("é\n\x1b[2J\u{202E}"), r"é\n\u{1b}[2J\u{202e}");
    }
}
