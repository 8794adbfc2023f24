//! Small rows whose text is huge or deep, under a memory cap.

use super::changes;
use crate::support::{Server, majors};

/// A column `deep` whose type is `depth` composites around a text, and a row for it.
fn nest(server: &Server, table: &str, depth: usize, text: &str) -> String {
    let (mut name, mut value) = ("text".to_owned(), format!("'{text}'"));
    for level in 0..depth {
        server.sql(&format!("CREATE TYPE {table}{level} AS (inside {name})"));
        name = format!("{table}{level}");
        value = format!("ROW({value})::{name}");
    }
    server.sql(&format!("CREATE TABLE {table} (deep {name})"));
    format!("INSERT INTO {table} VALUES ({value})")
}

#[test]
fn a_value_past_a_limit_is_given_raw_and_the_next_row_follows() {
    // Filling 512 MiB takes an unoptimised build too long for every run.
    let cap = std::env::var("WALSCAN_CAP_MIB").map_or(48, |cap| cap.parse().unwrap());
    let server = Server::started(*majors().last().unwrap());
    server.sql("CREATE TABLE t (body text, numbers numeric[], document jsonb)");
    let (memory, unsupported) = ("not enough memory", "cannot print this type");
    let numbers = "array_fill(1e131000, ARRAY[10000])";
    let cases = [
        (format!("INSERT INTO t (body) VALUES (repeat('x', {cap} * 400000))"), memory),
        (format!("INSERT INTO t (numbers) VALUES ({numbers})"), memory),
        (
            format!(
                "INSERT INTO t (document) VALUES (('[' || repeat('1e131000,', 10000) || '0]')::jsonb)"
            ),
            memory,
        ),
        (nest(&server, "quoted", 40, "\""), memory),
        (nest(&server, "tall", 70, "x"), unsupported),
    ];
    for (insert, cause) in cases {
        let start = server.lsn();
        server.each(&[&insert, "INSERT INTO t (body) VALUES ('the next row')"]);
        let command = changes(&server, start, "--format json --jobs 2");
        let outcome = command.capped_at(cap).run().exits(3);
        assert!(outcome.stderr.contains(cause), "{insert:.60}\n{}", outcome.stderr);
        assert!(outcome.stdout.contains("the next row"));
    }
}
