//! Every type and every encoding, against what the server prints.

use fastrand::Rng;
use serde_json::Value;

use super::{apply, changes, contents, copy_database};
use crate::support::{
    CREATE_TYPES, Server, TYPES, Witness, assert_same_text, for_each_major, majors,
};

#[test]
fn every_type_prints_as_on_the_server_and_survives_a_script() {
    for_each_major(|major| {
        let server = Server::started(major);
        let rng = &mut Rng::with_seed(major.into());
        let samples: Vec<_> = TYPES.iter().filter(|sample| sample.since <= major).collect();
        server.sql(CREATE_TYPES);
        for (index, sample) in samples.iter().enumerate() {
            server.sql(&format!(
                "CREATE TYPE wrapped{index} AS (pad \"char\", one {0}, many {0}[]);
                 CREATE TABLE t{index} (pad bool, one {0}, many {0}[], wrapped wrapped{index});
                 ALTER TABLE t{index} REPLICA IDENTITY FULL",
                sample.name
            ));
        }
        copy_database(&server, "behind");
        let witness = Witness::new(&server);
        let start = witness.advance();
        for (index, sample) in samples.iter().enumerate() {
            let count = if ["real", "double precision"].contains(&sample.name) { 500 } else { 40 };
            let arrays: Vec<_> = (0..8).map(|_| sample.any_array(rng)).collect();
            server.sql(&format!(
                "INSERT INTO t{index} (pad, one) VALUES (true, {});
                 INSERT INTO t{index} (many) VALUES ({});
                 UPDATE t{index} SET wrapped = ROW('x', one, many)
                 WHERE ctid IN (SELECT ctid FROM t{index} ORDER BY ctid DESC LIMIT 30)",
                sample.all(count, rng).join("), (true, "),
                arrays.join("), (")
            ));
        }
        let expected = witness.stream("");
        let found = changes(&server, start, "--format test-decoding").run().exits(0);
        assert_same_text(&found.stdout, &expected);

        // Only the server can read numbers of any size.
        let json = changes(&server, start, "--format json").run().exits(0).stdout;
        server.sql(&format!("SELECT $j$[{}]$j$::json IS NULL", json.trim_end().replace('\n', ",")));
        for index in 0..samples.len() {
            let line = json.lines().find(|line| line.contains(&format!(":\"t{index}\""))).unwrap();
            let line: Value = serde_json::from_str(line).unwrap();
            let found =
                line["columns"].as_array().unwrap().iter().map(|column| column["type"].as_str());
            let expected = server.column(&format!(
                "SELECT format_type(atttypid, atttypmod) FROM pg_attribute
                 WHERE attrelid = 't{index}'::regclass AND attnum > 0 ORDER BY attnum"
            ));
            assert_eq!(found.flatten().collect::<Vec<_>>(), expected);
        }

        apply(&server, "behind", &changes(&server, start, "--format sql").run().exits(0));
        assert_same_text(&contents(&server, "behind"), &contents(&server, "postgres"));
    });
}

/// Each code that the server accepts in an encoding becomes a row, with what `convert` makes of it.
const EVERY_CODE: &str = r"
CREATE TABLE codes (code text, utf8 bytea);
DO $$
DECLARE
    code bytea;
    utf8 bytea;
BEGIN
    FOR code IN
        SELECT decode(to_hex(byte), 'hex') FROM generate_series(128, 255) byte
        UNION ALL
        SELECT decode(shift || to_hex(first * 256 + second), 'hex')
        FROM unnest(ARRAY['', '8f']) shift, generate_series(142, 254) first, generate_series(161, 254) second
        WHERE getdatabaseencoding() LIKE 'EUC%' AND (shift = '' OR getdatabaseencoding() = 'EUC_JP')
    LOOP
        BEGIN
            utf8 := convert(code, getdatabaseencoding(), 'UTF8');
        EXCEPTION WHEN OTHERS THEN
            utf8 := NULL;
        END;
        BEGIN
            INSERT INTO codes VALUES (convert_from(code, getdatabaseencoding()), utf8);
        EXCEPTION WHEN character_not_in_repertoire THEN
        END;
    END LOOP;
END $$";

#[test]
fn every_code_of_every_encoding_converts_as_on_the_server() {
    let server = Server::started(*majors().last().unwrap());
    let encodings = server.column(
        "SELECT pg_encoding_to_char(n) FROM generate_series(1, 34) n WHERE n NOT IN (4, 5, 6, 7)",
    );
    let strategy = if server.major() >= 15 { "STRATEGY file_copy" } else { "" };
    for encoding in &encodings {
        server.sql(&format!(
            "CREATE DATABASE \"{encoding}\" TEMPLATE template0 ENCODING '{encoding}' {strategy}"
        ));
    }
    let start = server.lsn();
    for encoding in &encodings {
        server.connect(encoding).unwrap().sql(EVERY_CODE);
    }
    let lines = changes(&server, start, "--format json").run().exits(3).json_lines();
    let transactions: Vec<_> = lines.split_inclusive(|line| line["action"] == "C").collect();
    assert_eq!(transactions.len(), encodings.len());
    for (encoding, lines) in encodings.iter().zip(transactions) {
        let rows = lines.iter().filter_map(|line| line["columns"].as_array());
        assert!(rows.clone().count() >= 128, "{encoding}");
        let differs = |row: &&Vec<Value>| {
            row[0]["value"].as_str().map(hex::encode).as_deref() != row[1]["value"].as_str()
        };
        let wrong: Vec<_> = rows.filter(differs).take(20).collect();
        assert!(wrong.is_empty(), "{encoding}: {wrong:?}");
    }
}

#[test]
fn names_and_labels_are_converted_too() {
    for_each_major(|major| {
        let mut server = Server::started(major);
        server.sql("CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN9'");
        server.use_database("latin");
        let witness = Witness::new(&server);
        let start = witness.advance();
        server.sql(
            "CREATE SCHEMA été; CREATE TYPE été.goût AS ENUM ('sucré');
             CREATE TABLE été.crème (prix€ text[], goût été.goût);
             INSERT INTO été.crème VALUES ('{5 €}', 'sucré')",
        );
        let expected = witness.stream("");
        let found = changes(&server, start, "--format test-decoding --table été.crème").run();
        assert_same_text(&found.exits(0).stdout, &expected);
    });
}
