//! The built-in types that [`crate::support::TYPES`] leaves out.

use fastrand::Rng;

use super::random::{list, query, word};
use crate::support::Sample;
use crate::support::workload::{chars, listed, pick};

#[rustfmt::skip]
pub(super) const TYPES: &[Sample] = &[
    listed("tsquery", r" | a | 'it''s':*AD & 'a\\b':C | !!é | a <-> (b <-> c) | (a <0> b) <16384> !(c|d)")
        .or(|rng| query(4, "& | <-> <3>", lexeme, rng)),
    listed("jsonpath", r#"$ | strict $.a[*].* | $.**.**{2}.**{1 to last}.**{last}.**{last to 3} | null | -1.50
        | $[1, 2 to last - 1] | $"é\n\"" | (1).type() | (-1.5).a | 1 + ($.a * 2).b | $ ? (@ starts with $x)
        | $ ? (@ like_regex "^a\\d" flag "ismq") | (exists($)).size() | $.datetime().datetime("HH24") | 1e300"#)
        .or(|rng| format!("{} {}", word("lax strict", rng), path(3, rng))),
    listed("jsonpath", "$.bigint().boolean().date().integer().number().string() | $.decimal() | $.decimal(4) \
        | $.decimal(+4, -2) | $.time().time(1).time_tz().time_tz(2) \
        | $.timestamp().timestamp(3).timestamp_tz().timestamp_tz(4)").since(17),
    listed("tid", "(0,0) | (4294967295,65535)").or(|rng| format!("({},{})", rng.u32(..), rng.u16(..))),
    listed("xid", "0 | 4294967295").or(|rng| rng.u32(..).to_string()),
    listed("cid", "0 | 4294967295").or(|rng| rng.u32(..).to_string()),
    listed("xid8", "0 | 18446744073709551615").or(|rng| rng.u64(..).to_string()),
    listed("pg_snapshot", "3:3: | 10:20:10,14,15").or(snapshot),
    listed("txid_snapshot", "1:9223372036854775807:5").or(snapshot),
    listed("refcursor", " | <unnamed portal 1> | it's"),
    listed("int2vector", " | 0 | -32768 32767").or(|rng| list(0..30, " ", rng, |rng| rng.i16(..).to_string())),
    listed("oidvector", " | 4294967295 0").or(|rng| list(0..30, " ", rng, |rng| rng.u32(..).to_string())),
    listed("aclitem", "=/postgres | =r/postgres | Mixed_1=a*r*w*d*D*x*t*X*U*C*T*c*/user").or(acl_item),
    listed("aclitem", "=s*A/postgres").since(15),
    listed("aclitem", "=m*/postgres").since(17),
    listed("regclass", r#"- | 4000000000 | pg_class | public.pg_class | "select" | "Add ons".plain | pg_toast.pg_toast_1255"#),
    listed("regtype", r#"- | 4000000000 | text | public.text[] | "Add ons"."Count"[] | json | "char"[] | bit | bpchar[] | 2276 | 2287"#)
        .or(|rng| rng.u32(16..1300).to_string()),
    listed("regproc", r#"- | 4000000000 | single | pg_catalog.pi | public.pi | "Add ons"."Odd f""#)
        .or(|rng| rng.u32(..6400).to_string()),
    listed("regprocedure", r#"- | 4000000000 | single() | pi() | public.pi() | hstore(text, text)
        | "Add ons"."Odd f"("Add ons"."Count"[], varchar, public.text)"#).or(|rng| rng.u32(..6400).to_string()),
    listed("regoper", r#"0 | 4000000000 | === | "Add ons".!!! | public.|/ | pg_catalog.|/"#)
        .or(|rng| rng.u32(..1100).to_string()),
    listed("regoperator", r#"0 | 4000000000 | ===(int,int) | "Add ons".!!!(NONE,int) | public.|/(NONE,float8)
        | =(citext,citext)"#).or(|rng| rng.u32(..1100).to_string()),
    listed("regcollation", r#"- | 4000000000 | own | "POSIX" | public."POSIX" | "default" | ucs_basic"#),
    listed("regconfig", r#"- | 4000000000 | english | public.english | "Own""#),
    listed("regdictionary", r#"- | 4000000000 | simple | "Add ons".words"#),
    listed("regnamespace", r#"- | 4000000000 | public | "Add ons""#),
    listed("regrole", r#"- | 4000000000 | postgres | "Mixed_1" | "user" | "it's ""é""""#),
    listed("span", "0 | -5 | 7"),
    listed("\"Add ons\".vector", "[1,2] | not numbers"),
];

fn lexeme(rng: &mut Rng) -> String {
    let text = chars("ab é'\\&", rng.usize(1..6), rng).replace('\\', r"\\").replace('\'', "''");
    format!("'{text}':{}", chars("*ABCD", rng.usize(..3), rng))
}

fn snapshot(rng: &mut Rng) -> String {
    let mut xid = rng.u64(1..1 << 60) | 1 << 8;
    let xmin = xid;
    let running = list(0..20, ",", rng, |rng| {
        xid += rng.u64(1..1000);
        xid.to_string()
    });
    format!("{xmin}:{}:{running}", (xid + 1) | 1)
}

fn acl_item(rng: &mut Rng) -> String {
    let role = |rng: &mut Rng| pick(&["postgres", "Mixed_1", "user", r#""it's ""é""""#], rng);
    let privilege = |rng: &mut Rng| chars("arwdDxtXUCTc", 1, rng) + pick(&["", "*"], rng);
    format!("{}={}/{}", role(rng), list(0..6, "", rng, privilege), role(rng))
}

fn path(depth: u8, rng: &mut Rng) -> String {
    let start = match rng.u8(..if depth == 0 { 1 } else { 6 }) {
        0 | 1 => word(r#"$ $ $x (12) (0.5) "text" true false null"#, rng).to_owned(),
        2 => format!("({}{})", word("+ -", rng), path(depth - 1, rng)),
        3 => format!("({}).type()", predicate(depth - 1, rng)),
        _ => format!(
            "({} {} {})",
            path(depth - 1, rng),
            word("+ - * / %", rng),
            path(depth - 1, rng)
        ),
    };
    let step = |rng: &mut Rng| match rng.u8(..if depth == 0 { 4 } else { 6 }) {
        ..2 => word(r#".key ."é\t" .* [*] .**{1} [last]"#, rng).to_owned(),
        2..4 => format!(".{}()", word("type size abs floor ceiling double keyvalue", rng)),
        4 => format!("[{} to 9, 0]", path(depth - 1, rng)),
        _ => format!(" ? (@ > 0 && {})", predicate(depth - 1, rng)),
    };
    start + &list(0..3, "", rng, step)
}

fn predicate(depth: u8, rng: &mut Rng) -> String {
    let inner = |rng: &mut Rng| predicate(depth - 1, rng);
    match rng.u8(..if depth == 0 { 4 } else { 8 }) {
        0 => format!("{} {} {}", path(depth, rng), word("== != < > <= >=", rng), path(0, rng)),
        1 => format!("exists({})", path(depth, rng)),
        2 => format!("{} starts with \"a\"", path(depth, rng)),
        3 => format!("{} like_regex \"a+\" {}", path(depth, rng), pick(&["", "flag \"i\""], rng)),
        4 => format!("!({})", inner(rng)),
        5 => format!("({}) is unknown", inner(rng)),
        _ => format!("({} {} {})", inner(rng), word("&& ||", rng), inner(rng)),
    }
}
