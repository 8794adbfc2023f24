//! Awkward and random values of the common types. `support::types` has the others.

use fastrand::Rng;

/// The user-defined types among [`TYPES`].
pub const CREATE_TYPES: &str = r#"
CREATE SCHEMA "Odd ""schema";
CREATE TYPE mood AS ENUM ('sad', 'NULL', '', 'it''s "ok", \really', 'é');
CREATE DOMAIN "Odd ""schema".flag AS boolean;
CREATE DOMAIN price AS numeric(12, 2);
CREATE DOMAIN moods AS mood[];
CREATE TYPE text_range AS RANGE (subtype = text, collation = "C");
CREATE TYPE float_range AS RANGE (subtype = float8);
CREATE TYPE short_range AS RANGE (subtype = int2);
CREATE TYPE pair AS (a int2, gone int8, b text, c float8);
ALTER TYPE pair DROP ATTRIBUTE gone;
CREATE TYPE "order" AS (pairs pair[], mood mood, during tstzrange, doc jsonb);
CREATE TYPE "int4" AS (shadowed text);
"#;

/// A type, and input text for it.
pub struct Sample {
    /// The type, as SQL writes it.
    pub name: &'static str,
    /// The first major that has the type, or accepts these values.
    pub since: u8,
    /// The edge cases, separated by ` | `.
    awkward: &'static str,
    random: Option<fn(&mut Rng) -> String>,
}

pub(in crate::support) const fn listed(name: &'static str, awkward: &'static str) -> Sample {
    Sample { name, since: 13, awkward, random: None }
}

impl Sample {
    pub(in crate::support) const fn or(self, random: fn(&mut Rng) -> String) -> Self {
        Self { random: Some(random), ..self }
    }

    pub(in crate::support) const fn since(self, since: u8) -> Self {
        Self { since, ..self }
    }

    /// Every edge case, and `count` random values if the type has a generator, as SQL.
    pub fn all(&self, count: usize, rng: &mut Rng) -> Vec<String> {
        let random = (0..count).filter_map(|_| self.random.map(|random| random(rng)));
        let awkward = self.awkward.split(" | ").map(str::to_owned);
        awkward.chain(random).map(|text| self.cast(&text)).collect()
    }

    /// One value, as SQL.
    pub fn any(&self, rng: &mut Rng) -> String {
        match self.random {
            Some(random) if rng.bool() => self.cast(&random(rng)),
            _ => self.cast(pick(&self.awkward.split(" | ").collect::<Vec<_>>(), rng)),
        }
    }

    /// An array of any shape, as SQL.
    pub fn any_array(&self, rng: &mut Rng) -> String {
        let (name, shape) = (self.name, rng.u8(..8));
        let mut value = || if rng.u8(..5) == 0 { format!("NULL::{name}") } else { self.any(rng) };
        match shape {
            0 => format!("'{{}}'::{name}[]"),
            // An array of a domain over an array cannot be built in these two ways.
            1 if name != "moods" => format!("array_fill({}, '{{2,1,2}}', '{{-1,1,7}}')", value()),
            2 if name != "moods" => {
                format!("ARRAY[[{}, {}], [{}, {}]]", value(), value(), value(), value())
            }
            _ => {
                format!("ARRAY[{}]", (0..shape * 2).map(|_| value()).collect::<Vec<_>>().join(","))
            }
        }
    }

    fn cast(&self, text: &str) -> String {
        format!("'{}'::{}", text.replace('\'', "''"), self.name)
    }
}

pub(in crate::support) const TEXTS: &str = " | plain | NULL | null | it's | \"quoted\" | back\\slash\\ | two\nlines\r\n \
    | \n\\! echo INJECTED\n\\q\n | '); DROP TABLE keyed; -- | :variable :'x' `id` | \\. | {a,b} \
    | (1,2) | \t\u{b}\u{c} | \u{1b}[2J\u{7f}\u{9b}\u{202e} | é€😀 | $$ /* | trailing  ";

/// Every type, in no particular order.
#[rustfmt::skip]
pub const TYPES: &[Sample] = &[
    listed("boolean", "t | f"),
    listed("smallint", "0 | -32768 | 32767").or(|rng| rng.i16(..).to_string()),
    listed("integer", "0 | -2147483648 | 2147483647").or(|rng| rng.i32(..).to_string()),
    listed("bigint", "-9223372036854775808 | 9223372036854775807").or(|rng| rng.i64(..).to_string()),
    listed("oid", "0 | 4294967295"),
    listed("real", "0 | -0 | NaN | Infinity | -Infinity | 1e-45 | 3.4028235e38 | 999999 | 1e6 \
        | 0.0001 | 0.00001 | 33554448 | 16777216").or(real),
    listed("double precision", "0 | -0 | NaN | Infinity | -Infinity | 5e-324 | 1e23 | 8.41e21 \
        | 1.7976931348623157e308 | 999999999999999 | 1e15 | 0.1 | 9007199254740992").or(double),
    listed("numeric", "0 | 0.000 | 1.0 | 1.00 | NaN | -0.00001 | 10000 | 1e300 | 1e-300 \
        | 99999999.99999999").or(decimal),
    listed("numeric", "Infinity | -Infinity").since(14),
    listed("numeric(10, 3)", "0 | -1234567.891"),
    listed("numeric(5, -2)", "123456").since(15),
    listed("money", "0 | -0.01 | 999.99 | 1000 | -92233720368547758.08 | 92233720368547758.07"),
    listed("text", TEXTS).or(text),
    listed("varchar(40)", TEXTS),
    listed("char(30)", TEXTS),
    listed("bpchar", "a | a  | "),
    listed("name", TEXTS),
    listed("\"char\"", "a |  | ' | \\ | \""),
    listed("\"char\"", "\\377 | \\200").since(15),
    listed("bytea", "\\x | \\x00ff275c").or(|rng| format!("\\x{}", chars(HEX, 2 * length(rng), rng))),
    listed("uuid", "00000000-0000-0000-0000-000000000000").or(|rng| chars(HEX, 32, rng)),
    listed("date", "infinity | -infinity | 4713-01-01 BC | 0001-12-31 BC | 0001-01-01 | 1900-02-28 \
        | 2000-02-29 | 5874897-12-31").or(date),
    listed("time", "00:00 | 24:00 | 12:00:00.5 | 23:59:59.000001").or(time),
    listed("time(2) with time zone", "00:00+00 | 24:00-15:59:59 | 01:02:03.456+05:30 | 12:00+00:00:07"),
    listed("timestamp", "infinity | -infinity | 4713-01-01 BC | 294276-12-31 23:59:59.999999 \
        | 1999-12-31 23:59:59.999999").or(|rng| format!("{} {}", date(rng), time(rng))),
    listed("timestamp(3) with time zone", "infinity | 0044-03-15 12:00+01 BC | 2026-03-02 00:30+05:30")
        .or(|rng| format!("{} {}-03", date(rng), time(rng))),
    listed("interval", "0 | 1 day | 24 hours | -1 mon | -0.000001 s | 178000000 years \
        | -2147483648 days | 2147483647 hours").or(interval),
    listed("interval", "infinity | -infinity").since(17),
    listed("interval day to second(1)", "1 day 00:00:01.25"),
    listed("interval year", "3 years"),
    listed("json", "null |  { \"a\" : 1,\n\"a\": [1e2, \"\\u0000'\"] }  | \"\"").or(json),
    listed("jsonb", "null | true | 1.50 | \"\" | [] | {} | [[], {}] | {\"b\": 1, \"aa\": 1e40, \"\": false} \
        | \"\\u0001\\b\\f\\n\\r\\t\\\"\\\\/\\u007f'é\"").or(json),
    listed("xml", " | <a b='1'>&amp;</a> | text | \n<a/> | \n\n\n<a/> | <?xml version=\"1.0\"?>\n<a/> \
        | <?xml version='1.0' encoding='UTF-8' standalone='no' ?>\n<a/> | <?xml version=\"1.1\"?><a/> \
        | <?xml-stylesheet href=\"s\"?><a/>"),
    listed("bit(9)", "000000000 | 100000001"),
    listed("\"bit\"", "1 | 0101"),
    listed("varbit", " | 1 | 11111111").or(|rng| chars("01", length(rng), rng)),
    listed("inet", "0.0.0.0/0 | 10.1.2.3 | 10.1.2.3/8 | :: | ::1 | ::2 | ::1.2.3.4/100 | ::ffff:1.2.3.4 \
        | ::ffff:0:0 | 1:0:0:2:0:0:3:4").or(ipv6),
    listed("cidr", "10.0.0.0/8 | 1.2.3.4 | 0.0.0.0/0 | 2001:db8::/32 | ::/0").or(ipv6),
    listed("macaddr", "00:00:00:00:00:00").or(|rng| chars(HEX, 12, rng)),
    listed("macaddr8", "08:00:2b:01:02:03").or(|rng| chars(HEX, 16, rng)),
    listed("point", "(0,-0) | (NaN,Infinity)").or(|rng| format!("({},{})", double(rng), double(rng))),
    listed("line", "{1,-1,0} | {0.5,1e30,-3}"),
    listed("lseg", "[(0,0),(1.5,-2)]"),
    listed("box", "(0,0),(1,2) | (2,1),(0,0) | (1e100,-1),(3,3)"),
    listed("path", "[(0,0)] | [(0,0),(1,1)] | ((0,0),(1,1),(2,0.1))"),
    listed("polygon", "((0,0)) | ((0,0),(1,1),(2,0.1))"),
    listed("circle", "<(0,0),0> | <(1.5,-2),1e20>"),
    listed("pg_lsn", "0/0 | 8/B0814AC0 | FFFFFFFF/FFFFFFFF"),
    listed("tsvector", " | a | fat:2,4C cat:3A é:16383B ab:1 abc | 'it''s' 'a\\\\b' 'two words':7"),
    listed("int4range", "empty | (,) | [1,2] | (,5) | (5,)"),
    listed("int8range", "[-9223372036854775808,9223372036854775807)"),
    listed("numrange", "[1.0,1.00] | (-1e200,1e200] | (,NaN]"),
    listed("daterange", "[0044-03-15 BC,infinity] | (-infinity,)"),
    listed("tsrange", "[2026-01-01,2026-01-02 03:04:05.6)"),
    listed("tstzrange", "empty | (2026-01-01 00:00+02,)"),
    listed("text_range", "[\"\",\"a\"\"b\\\\\"] | (\"(\",\"x y\") | [a,)"),
    listed("float_range", "[-0,1e23] | (,0.1)"),
    listed("int4multirange", "{} | {(,)} | {(,0),[2,3),[5,6),[8,9),[11,12),[14,)}").since(14),
    listed("nummultirange", "{[1.5,2],(3,1e200),[1e201,)} | {(,0.001]}").since(14),
    listed("tstzmultirange", "{[2020-01-01,2021-01-01)} | {(,2020-01-01),[2021-01-01,2022-01-01)}").since(14),
    listed("text_multirange", "{[\"\",a],[bb,\"c c\"),(d,)}").since(14),
    listed("short_multirange", "{[1,2]} | {(,1],[3,4],[6,7]}").since(14),
    listed("mood", "sad | NULL |  | it's \"ok\", \\really | é"),
    listed("\"Odd \"\"schema\".flag", "t | f"),
    listed("price", "0 | -12.345"),
    listed("moods", "{} | {sad,\"NULL\",NULL,\"\"}"),
    listed("pair", "(,,) | (1,\"\",-0) | (-1,\"a \"\"b\"\" \\\\ (c)\",NaN)"),
    listed("\"order\"", "(,,,) | (\"{\"\"(1,x y,2)\"\",NULL}\",NULL,\"[2020-01-01,)\",\"{\"\"a\"\": [1]}\")"),
    listed("public.int4", "(x)"),
];

const HEX: &str = "0123456789abcdef";

pub(in crate::support) fn pick<T: Copy>(items: &[T], rng: &mut Rng) -> T {
    items[rng.usize(..items.len())]
}

pub(in crate::support) fn chars(alphabet: &str, len: usize, rng: &mut Rng) -> String {
    let alphabet: Vec<char> = alphabet.chars().collect();
    (0..len).map(|_| pick(&alphabet, rng)).collect()
}

/// Mostly short, but also around the one-byte header's limit, and long enough for TOAST.
fn length(rng: &mut Rng) -> usize {
    match rng.u8(..10) {
        0 => rng.usize(2000..6000),
        1 => rng.usize(120..135),
        _ => rng.usize(..20),
    }
}

/// Plain, compressed in place, TOASTed, or compressed and TOASTed.
pub(in crate::support) fn text(rng: &mut Rng) -> String {
    let repeats = pick(&[1, 1, 1, 1, 2, 40], rng);
    let len = length(rng).min(12_000 / repeats);
    chars("abcdefghijklmnopqrstuvwxyz0123456789 '\"\\\n,é", len, rng).repeat(repeats)
}

fn real(rng: &mut Rng) -> String {
    format!("{:e}", f32::from_bits(rng.u32(..)))
}

/// Any bits, or a large round number, whose shortest digits may be a halfway point.
pub(in crate::support) fn double(rng: &mut Rng) -> String {
    match rng.u8(..3) {
        0 => format!("{}e{}", rng.u32(1..100_000), rng.i8(-8..24)),
        1 => (rng.u64(..) >> rng.u8(..16)).to_string(),
        _ => format!("{:e}", f64::from_bits(rng.u64(..))),
    }
}

fn decimal(rng: &mut Rng) -> String {
    let (whole, fraction) = (rng.usize(1..12), rng.usize(..12));
    let [whole, fraction] = [whole, fraction].map(|len| chars("0000123456789", len, rng));
    format!("{}{whole}.{fraction}e{}", pick(&["", "-"], rng), pick(&[0, 0, 0, -70, 300], rng))
}

fn date(rng: &mut Rng) -> String {
    let last_day = pick(&[2_500_000, 100_000_000], rng);
    format!("J{}", rng.u32(2..last_day))
}

fn time(rng: &mut Rng) -> String {
    let (hour, minute, second) = (rng.u8(..24), rng.u8(..60), rng.u8(..60));
    format!("{hour:02}:{minute:02}:{second:02}.{}", chars("0019", rng.usize(1..7), rng))
}

fn interval(rng: &mut Rng) -> String {
    let mut part = |limit: i32| pick(&[0, 1, -1, rng.i32(-limit..limit)], rng);
    format!("{:+} mons {:+} days {:+}.5 secs", part(40), part(400), part(1_000_000))
}

fn ipv6(rng: &mut Rng) -> String {
    (0..8).map(|_| pick(&["0", "0", "0", "0", "1", "ffff"], rng)).collect::<Vec<_>>().join(":")
}

fn json(rng: &mut Rng) -> String {
    json_within(3, rng)
}

/// Containers of over 32 children store some offsets in place of lengths.
fn json_within(depth: u8, rng: &mut Rng) -> String {
    let count = pick(&[0, 1, 2, 3, if depth == 3 { 70 } else { 4 }], rng);
    let string =
        |rng: &mut Rng| serde_json::to_string(&chars("ab\"\n\\é", rng.usize(..6), rng)).unwrap();
    match rng.u8(..if depth == 0 { 3 } else { 6 }) {
        0 => pick(&["null", "true", "false"], rng).to_owned(),
        1 => format!("{}.{}", rng.i32(..), rng.u8(..)),
        2 => string(rng),
        3 => {
            let items: Vec<_> = (0..count).map(|_| json_within(depth - 1, rng)).collect();
            format!("[{}]", items.join(","))
        }
        _ => {
            let member = |_| format!("{}:{}", string(rng), json_within(depth - 1, rng));
            format!("{{{}}}", (0..count).map(member).collect::<Vec<_>>().join(","))
        }
    }
}
