//! Seeded random filters over seeded random rows.

use fastrand::Rng;

use crate::support::Server;

/// A type's SQL name, its values, and the expressions that give it. In an expression `{int4}` is
/// any expression of that type, `{T}` of the one being defined, and `{cmp}` a comparison operator.
struct Type {
    name: &'static str,
    values: &'static str,
    expressions: &'static str,
}

const INTEGER: &str = "{T} + {T}; {T} - {int2}; {T} * {T}; {int2} * {T}; {T} / {T}; {T} % {T}; -{T}; +{T};
    abs({T}); {T} & {T}; {T} | {T}; {T} # {T}; ~{T}; {int2}; {int4}; {int8}; {float4}; {float8}; {numeric}; {bytea}";
const FLOAT: &str = "{T} + {T}; {T} - {float4}; {float4} * {T}; {T} / {T}; -{T}; abs({T});
    {int2}; {int4}; {int8}; {float4}; {float8}; {numeric}";
const TEXTS: &str = r"|a|A|a |ab|aB|abc|b|é|É|éa|日本|a%|%a|%|_|a_|_%b|%a%b%|\%|a\|#%|%#|a\\|\303|ß|
ééééééééééééééééééééééééééééééé aéé";
const TIMESTAMPS: &str = "2000-01-01|1999-12-31 23:59:59.5|2024-02-29|2024-02-29 12:00:00.125|
4714-11-24 BC|294276-12-31 23:59:58.4|infinity|-infinity";

#[rustfmt::skip]
const TYPES: [Type; 20] = [
    Type {
        name: "bool",
        values: "t|f",
        expressions: "{bool} AND {bool}; {bool} OR {bool} OR {bool}; NOT {bool}; {int4};
            {bool} IS TRUE; {bool} IS NOT TRUE; {bool} IS FALSE; {bool} IS NOT FALSE;
            {bool} IS UNKNOWN; {bool} IS NOT UNKNOWN; {U} IS NULL; {U} IS NOT NULL;
            ({U}, {int4}) IS NULL; ({U}, {text}) IS NOT NULL;
            {U} {cmp} {U}; {U} {cmp} {U}; {U} {cmp} {U}; {U} {cmp} {U}; {U} BETWEEN {U} AND {U};
            {U} IS DISTINCT FROM {U}; {U} IS NOT DISTINCT FROM {U}; ({U}, {int4}) {cmp} ({U}, {int8});
            {U} IN ({U}, {U}, {U}); {U} NOT IN ({U}, {U}); {U} {cmp} ANY ({U[]}); {U} {cmp} ALL ({U[]});
            {U} {cmp} ALL (ARRAY[{U}, {U}]); {int8} {cmp} ANY (int4_list); {text} {cmp} ALL (text_list);
            {int2} {cmp} {int8}; {int4} {cmp} {int2}; {int8} {cmp} {int4}; {float4} {cmp} {float8};
            {numeric} {cmp} {int4}; {float8} {cmp} {numeric}; {name} {cmp} {text}; {text} {cmp} {name};
            {date} {cmp} {timestamp}; {timestamp} {cmp} {date}; {bpchar} {cmp} {varchar};
            {text} ~<~ {text}; {bpchar} ~>=~ {bpchar}; {text} COLLATE \"POSIX\" {cmp} {text};
            {text} LIKE {text}; {text} NOT LIKE {text}; {bpchar} LIKE {text}; {name} NOT LIKE {text};
            {text} ILIKE {text}; {name} NOT ILIKE {text}; {bytea} LIKE {bytea}; {text} ^@ {text};
            {text} LIKE {text} ESCAPE '#'; {text} LIKE {text} ESCAPE {text}; {text} LIKE ANY (text_list)",
    },
    Type { name: "int2", values: "0|1|-1|2|3|7|-100|32767|-32768", expressions: INTEGER },
    Type { name: "int4", values: "0|1|-1|2|3|97|-128|40000|16777217|2147483647|-2147483648", expressions: INTEGER },
    Type {
        name: "int8",
        values: "0|1|-1|2|3|4294967295|9007199791611905|9223372036854775807|-9223372036854775808",
        expressions: INTEGER,
    },
    Type { name: "float4", values: "0|-0|1|0.1|2.5|-3.5|1234565|1e-40|3e38|NaN|inf|-inf", expressions: FLOAT },
    Type {
        name: "float8",
        values: "0|-0|1|0.1|2.5|0.30000000000000004|-2147483648.5|9223372036854775807|5e-324|1e308|NaN|inf|-inf",
        expressions: FLOAT,
    },
    Type {
        name: "numeric",
        values: "0|0.000|1|1.00|0.1|2.5|-2.5|-0.05|99.995|10000|32767.5|123456789012345678901234567890.123|
1e-50|1e400|1e-400|NaN|inf|-inf",
        expressions: "{T} + {T}; {T} - {T}; {T} * {T}; {T} % {T}; -{T}; +{T}; abs({T}); {int2}; {int4}; {int8};
            {float4}; {float8}; {T}::numeric(4, 2); {T}::numeric(3, -2); {T}::numeric(1, 2); {T}::numeric(40)",
    },
    Type { name: "oid", values: "0|1|97|2147483648|4294967295", expressions: "{int2}; {int4}; {int8}; {oid}::int4 + 1; {oid}::int8 - 1" },
    Type { name: "\"char\"", values: r"|a|b|A|\303|\177", expressions: "{int4}; {text}; {bpchar}; {T}::int4 + 1" },
    Type {
        name: "text",
        values: TEXTS,
        expressions: "{T} || {T}; lower({T}); upper({T}); {varchar}; {bpchar}; {name}; {bool}; {\"char\"}",
    },
    Type { name: "varchar", values: TEXTS, expressions: "{text}; {bpchar}; {name}; {T}::varchar(1); {text}::varchar(2)" },
    Type { name: "bpchar", values: TEXTS, expressions: "{text}; {name}; {T}::char(1); {text}::char(4)" },
    Type { name: "name", values: TEXTS, expressions: "{text}; {bpchar}; {text} || {text}" },
    Type { name: "bytea", values: r"|a|ab|é|%|__|\x00|\xff|\x5c", expressions: "{T} || {T}; {T} || {T}; {int2}; {int4}; {int8}" },
    Type {
        name: "uuid",
        values: "00000000000000000000000000000001|01000000000000000000000000000000|ff000000000000000000000000000000",
        expressions: "{T}",
    },
    Type {
        name: "date",
        values: "2000-01-01|1999-12-31|2024-02-29|4714-11-24 BC|294277-01-01|5874897-12-31|infinity|-infinity",
        expressions: "{T} + {int4}; {T} - {int4}; {timestamp}; {T} + ({T} - {T})",
    },
    Type { name: "time", values: "00:00|12:00:00.125|23:59:59.5|24:00", expressions: "{timestamp}; {interval}; {T}::time(0); {T}::time(2)" },
    Type { name: "timestamp", values: TIMESTAMPS, expressions: "{date}; {T}::timestamp(0); {T}::timestamp(2)" },
    Type { name: "timestamptz", values: TIMESTAMPS, expressions: "{T}::timestamptz(0)" },
    Type { name: "interval", values: "0|1 day|24:00|1 mon|30 days|-1 day +25:00|-00:00:01|12:00:00.125|178000000 years|
-14 mons 3 days -01:02:03.55", expressions: "{time}; {T}::interval(0); {T}::interval year; {T}::interval year to month;
            {T}::interval day; {T}::interval hour; {T}::interval day to minute; {T}::interval minute to second(1)" },
];

/// The further expressions of `int4`.
const COUNTS: &str =
    "length({text}); length({bpchar}); octet_length({bpchar}); octet_length({text});
    length({bytea}); {bool}; {\"char\"}; {oid}; {date} - {date}";

/// The expressions of every type.
const CHOICES: &str = "COALESCE({T}, {T}, {T}); NULLIF({T}, {T}); GREATEST({T}, {T}); LEAST({T}, {T}, {T});
    CASE WHEN {bool} THEN {T} WHEN {bool} THEN {T} ELSE {T} END; CASE {U} WHEN {U} THEN {T} WHEN {U} THEN {T} END";

struct Generator(Rng);

fn column(data_type: &Type, number: u8) -> String {
    format!("{}_{number}", data_type.name.trim_matches('"'))
}

impl Generator {
    fn any_type(&mut self) -> &'static Type {
        self.0.choice(&TYPES).unwrap()
    }

    fn literal(&mut self, data_type: &Type) -> String {
        let values: Vec<_> =
            data_type.values.split('|').map(|value| value.trim_matches('\n')).collect();
        match self.0.u8(..10) {
            0 => format!("NULL::{}", data_type.name),
            _ => format!("'{}'::{}", self.0.choice(values).unwrap(), data_type.name),
        }
    }

    fn array(&mut self, element: &Type) -> String {
        let elements: Vec<_> = (0..self.0.u8(..4)).map(|_| self.literal(element)).collect();
        format!("ARRAY[{}]::{}[]", elements.join(", "), element.name)
    }

    fn expression(&mut self, data_type: &'static Type, depth: u8) -> String {
        if depth == 0 {
            return match self.0.u8(..3) {
                0 => format!("({})", self.literal(data_type)),
                number => column(data_type, number),
            };
        }
        let forms = match self.0.u8(..6) {
            0 => CHOICES,
            1 | 2 if data_type.name == "int4" => COUNTS,
            _ => data_type.expressions,
        };
        let mut form = self.0.choice(forms.split(';').collect::<Vec<_>>()).unwrap().trim();
        let (other, mut sql) = (self.any_type(), String::new());
        while let Some((before, rest)) = form.split_once('{') {
            let hole;
            (hole, form) = rest.split_once('}').unwrap();
            let depth = self.0.u8(..depth);
            sql += before;
            sql += &match hole {
                "cmp" => self.0.choice(["=", "<>", "<", "<=", ">", ">="]).unwrap().to_owned(),
                "T" => self.expression(data_type, depth),
                "U" => self.expression(other, depth),
                "U[]" => self.array(other),
                name => self.expression(TYPES.iter().find(|own| own.name == name).unwrap(), depth),
            };
        }
        format!("(({sql}{form})::{})", data_type.name)
    }

    fn row(&mut self, id: usize) -> String {
        let values: Vec<_> =
            TYPES.iter().flat_map(|own| [own; 2]).map(|own| self.literal(own)).collect();
        let [integers, texts] = [&TYPES[2], &TYPES[9]].map(|element| self.array(element));
        format!("({id}, {integers}, {texts}, {})", values.join(", "))
    }
}

const RAISES: &str = "
CREATE FUNCTION raises(expression text, id int) RETURNS bool LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT %s FROM source WHERE id = %s', expression, id);
    RETURN false;
EXCEPTION WHEN data_exception OR feature_not_supported THEN
    RETURN true;
END $$";

/// Gives each of `count` tables a filter and changes its rows. Returns the filters.
///
/// `t0`, `t1` and so on are in the publication `random`. The rows for which a filter raises an
/// error would stop the slot, so they go to `e0`, `e1` and so on in the publication `raising`,
/// whose filters are true of every row that they can be evaluated for.
pub fn publish_random(server: &Server, seed: u64, count: usize, rows: usize) -> Vec<String> {
    let mut generator = Generator(Rng::with_seed(seed));
    let columns: Vec<_> = TYPES.iter().flat_map(|own| [1, 2].map(|n| column(own, n))).collect();
    let columns = format!("int4_list, text_list, {}", columns.join(", "));
    let rows: Vec<_> = (0..rows).map(|id| generator.row(id)).collect();
    server.sql(&format!(
        "CREATE PUBLICATION random; CREATE PUBLICATION raising WITH (publish = 'insert');
         CREATE TABLE source (id, {columns}) AS VALUES {}; {RAISES}",
        rows.join(", ")
    ));
    let mut filters = Vec::new();
    while filters.len() < count {
        let n = filters.len();
        // Every other filter checks a value against the server's, which is kept in the row.
        let data_type = if n % 2 == 0 { &TYPES[0] } else { generator.any_type() };
        let depth = generator.0.u8(1..5);
        let value = generator.expression(data_type, depth);
        let filter = match n % 2 {
            0 => value.clone(),
            _ => format!("{value} IS NOT DISTINCT FROM own_value"),
        };
        let outcome = server.try_sql(&format!(
            "CREATE TABLE t{n} (LIKE source, own_value {}); CREATE TABLE e{n} (LIKE source);
             ALTER TABLE t{n} REPLICA IDENTITY FULL;
             ALTER PUBLICATION random ADD TABLE t{n} WHERE ({filter});
             ALTER PUBLICATION raising ADD TABLE e{n} WHERE (({value} IS NULL) IS NOT NULL)",
            data_type.name
        ));
        if let Err(error) = outcome {
            // Some of what the parser makes is not allowed in a filter, such as a cast of an array.
            // Only 18 casts between integers and `bytea`.
            let is_expected = ["invalid publication WHERE", "collation mismatch", "cannot cast"];
            assert!(
                is_expected.iter().any(|start| error.0.starts_with(start)),
                "{filter}\n{error}"
            );
            continue;
        }
        server.sql(&format!("INSERT INTO e{n} SELECT * FROM source WHERE raises($${value}$$, id)"));
        if server.value(&format!("SELECT count(*) < {} FROM e{n}", rows.len())) == "t" {
            server.sql(&format!(
                "INSERT INTO t{n} SELECT *, {value} FROM source WHERE id NOT IN (SELECT id FROM e{n});
                 UPDATE t{n} old SET ({columns}, own_value) =
                     (SELECT {columns}, own_value FROM t{n} ORDER BY id <= old.id, id LIMIT 1)
                 WHERE id % 3 = 1;
                 DELETE FROM t{n} WHERE id % 4 = 0"
            ));
        }
        filters.push(filter);
    }
    filters
}
