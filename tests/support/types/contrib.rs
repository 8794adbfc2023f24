//! The types of the extensions that come with PostgreSQL.

use fastrand::Rng;

use super::random::{list, query, word};
use crate::support::Sample;
use crate::support::workload::{TEXTS, chars, double, listed, pick, text};

#[rustfmt::skip]
pub(super) const TYPES: &[Sample] = &[
    listed("citext", TEXTS).or(text),
    listed("lo", "0 | 4294967295"),
    listed("hstore", r#" | a=>NULL | ""=>"" | "NULL"=>"NULL" | "a\"b"=>"c\\d", é=>"{1,2}""#)
        .or(|rng| list(0..12, ",", rng, hstore_pair)),
    listed("ltree", " | a | Top.Science_1.abcdef.abcdefg").or(|rng| list(0..9, ".", rng, label)),
    listed("lquery", "* | a | *{2}.*{,3}.*{1,}.*{1,4}.*{0} | !a*@%|bc@.d{,}.e{1}.f{2,}.g{,5}")
        .or(|rng| list(1..6, ".", rng, level)),
    listed("ltxtquery", "a | !(!a) | Europe & Russia*@ & !Transport%").or(|rng| query(4, "& |", variant, rng)),
    listed("\"Add ons\".query_int", "0 | -2147483648&!(2147483647|1)")
        .or(|rng| query(4, "& |", |rng| rng.i32(..).to_string(), rng)),
    listed("cube", "() | 1 | (1,2),(1,2) | (0),(-0) | (NaN),(NaN) | (3,Infinity),(1,-Infinity)").or(cube),
    listed("seg", "0 | -0 | 1e1 | 100 | 1.20e2 | 5e-3 | 1e5 | 1.2345678 | ~5 | <1 .. >2 | ~1 .. ~2 | 1 .. | .. 1 \
        | ~1 .. | 5(+-)0.25 | 1.0 .. 1.000").or(seg),
    listed("ean13", "0000000000000 | 9999999999994 | 9780393040020!").or(|rng| isn("", rng)),
    listed("isbn", "0-393-04002-X | 9780393040020! | 979-10-90636-07-1").or(|rng| isn("978", rng)),
    listed("isbn13", "0-393-04002-X").or(|rng| isn(word("9781 97899 9791", rng), rng)),
    listed("ismn", "M-230-67118-7").or(|rng| isn("9790", rng)),
    listed("ismn13", "M-230-67118-7").or(|rng| isn("9790", rng)),
    listed("issn", "1436-4522 | 977-1234-567-05-?").or(|rng| isn("977", rng)),
    listed("issn13", "1436-4522").or(|rng| isn("977", rng)),
    listed("upc", "036000291452").or(|rng| isn("0", rng)),
];

/// A type, and an expression for a value of it that repeats `$n` times.
pub(super) const LARGE: &[(&str, &str)] = &[
    ("citext", "repeat('Abc ', $n)"),
    (
        "hstore",
        "SELECT hstore(array_agg(n::text), array_agg(repeat('v', $n / 5))) FROM generate_series(1, 20) n",
    ),
    ("ltree", "repeat('label.', $n) || 'end'"),
    ("lquery", "repeat('a|b*.', $n / 4) || '*'"),
    ("ltxtquery", "repeat('word & ', $n / 4) || 'end'"),
    ("jsonpath", "'$' || repeat('.key', $n / 2)"),
    ("refcursor", "repeat('name', $n)"),
    ("tsquery[]", "array_fill('a & !b'::tsquery, ARRAY[$n / 4])"),
    ("regclass[]", "array_fill('pg_class'::regclass, ARRAY[$n])"),
];

fn hstore_pair(rng: &mut Rng) -> String {
    let string = |rng: &mut Rng| format!("{:?}", chars("ab é\"\\,=>", rng.usize(..8), rng));
    format!("{}=>{}", string(rng), if rng.u8(..4) == 0 { "NULL".to_owned() } else { string(rng) })
}

fn label(rng: &mut Rng) -> String {
    chars("abZ09_", rng.usize(1..20), rng)
}

fn variant(rng: &mut Rng) -> String {
    label(rng) + &chars("*@%", rng.usize(..3), rng)
}

fn level(rng: &mut Rng) -> String {
    let repeats = pick(&["", "", "{2}", "{,}", "{,7}", "{3,}", "{1,9}"], rng);
    match rng.u8(..4) {
        0 => format!("*{repeats}"),
        _ => format!("{}{}{repeats}", pick(&["", "!"], rng), list(1..4, "|", rng, variant)),
    }
}

fn cube(rng: &mut Rng) -> String {
    let dimensions = rng.usize(1..6);
    list(1..3, ",", rng, |rng| format!("({})", list(dimensions..dimensions + 1, ",", rng, double)))
}

/// Older servers misprint `~` on only one bound of a range, so that is left out.
fn seg(rng: &mut Rng) -> String {
    let bound = |sign: &str, rng: &mut Rng| {
        let fraction = chars("0001259", rng.usize(..8), rng);
        let point = if fraction.is_empty() { "" } else { "." };
        let mark = pick(&["", "", "<", ">"], rng);
        format!("{mark}{sign}{}{point}{fraction}e{}", rng.u8(1..10), rng.i8(-7..8))
    };
    match rng.u8(..4) {
        0 => bound(pick(&["", "-"], rng), rng),
        1 => format!("{} ..", bound("", rng)),
        _ => format!("{} .. {}", bound("-", rng), bound("", rng)),
    }
}

/// Twelve digits, and a request for the right check digit or a wrong one that is marked.
fn isn(prefix: &str, rng: &mut Rng) -> String {
    let digits = chars("0123456789", 12 - prefix.len(), rng);
    format!("{prefix}{digits}{}", word("? ? 0!", rng))
}
