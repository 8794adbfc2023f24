//! Seeded random values of each type. `WALSCAN_TYPE_VALUES=2000` tries that many of each.

use fastrand::Rng;
use serde_json::Value;

use crate::changes::{apply, changes, contents, copy_database};
use crate::support::{
    Install, Server, TypeTables, Witness, assert_same_text, for_each_major, for_oldest_and_newest,
    majors,
};

pub(super) fn server_with_extensions(major: u8) -> Server {
    let mut server = Server::of(Install::with_extensions(major), &[]);
    // An empty tsquery raises a notice.
    server.configure("client_min_messages = warning");
    server.start();
    server
}

fn values_of_each_type() -> usize {
    std::env::var("WALSCAN_TYPE_VALUES").map_or(40, |count| count.parse().unwrap())
}

#[test]
fn every_type_prints_as_on_the_server_and_survives_both_scripts() {
    for_each_major(|major| {
        let server = server_with_extensions(major);
        let tables = TypeTables::create(&server);
        copy_database(&server, "behind");
        let witness = Witness::new(&server);
        let start = witness.advance();
        tables.fill(values_of_each_type(), &mut Rng::with_seed(major.into()));
        tables.fill_large();
        let expected = witness.stream("");
        let found = changes(&server, start, "--format test-decoding").run().exits(0);
        assert_same_text(&found.stdout, &expected);

        let json = changes(&server, start, "--format json").run().exits(0).json_lines();
        check_json(&server, tables.samples.len(), &json);

        let script = changes(&server, start, "--format sql").run().exits(0);
        let start = witness.advance();
        tables.fill_other_postgis_versions();
        let expected = witness.stream("");
        let found = changes(&server, start, "--format test-decoding").run().exits(0);
        assert_same_text(&found.stdout, &expected);
        assert_eq!(expected.contains("[geography]"), major >= Install::FIRST_WITH_EXTENSIONS);
        apply(&server, "postgres", &changes(&server, start, "--format undo").run().exits(0));

        apply(&server, "behind", &script);
        assert_same_text(&contents(&server, "behind"), &contents(&server, "postgres"));
    });
}

/// Each table's inserts have the server's name for each type, and the server's text as a string.
fn check_json(server: &Server, table_count: usize, lines: &[Value]) {
    for table in (0..table_count).map(|index| format!("t{index}")) {
        let inserts = lines.iter().filter(|line| line["action"] == "I" && line["table"] == table);
        let rows: Vec<_> = inserts.map(|line| line["columns"].as_array().unwrap()).collect();
        let types: Vec<_> = rows[0].iter().map(|column| column["type"].as_str().unwrap()).collect();
        let expected = server.column(&format!(
            "SELECT format_type(atttypid, atttypmod) FROM pg_attribute
             WHERE attrelid = '{table}'::regclass AND attnum > 0 ORDER BY attnum"
        ));
        assert_eq!(types, expected);

        let mut found: Vec<_> = rows.iter().filter_map(|row| row[1]["value"].as_str()).collect();
        let mut expected = server.column(&format!("SELECT one FROM {table} WHERE pad"));
        found.sort_unstable();
        expected.sort_unstable();
        assert_eq!(found, expected, "{}", types[1]);
    }
}

/// The server's own text of these values does not read back as the same value.
#[test]
fn a_script_keeps_what_the_servers_text_loses() {
    for_each_major(|major| {
        let server = Server::started(major);
        server.sql(
            "CREATE EXTENSION seg; CREATE EXTENSION isn;
             CREATE TABLE t (path jsonpath, range seg, serial issn, code upc);
             ALTER TABLE t REPLICA IDENTITY FULL;
             INSERT INTO t VALUES
                 ('1 + ($.a * 2).b', '1.2345678', '977-1234-567-05-?', '036000291450!'),
                 ('$ ? ((-@).a > (1).b && (@ like_regex \"a\").c == (!(@ == 1)).d)', '~6.5 .. 8', NULL, NULL),
                 ('(exists($)).type()', '1 .. ~8', NULL, NULL);
             CREATE TABLE kept AS TABLE t",
        );
        let start = server.lsn();
        server.sql("DELETE FROM t");
        apply(&server, "postgres", &changes(&server, start, "--format undo").run().exits(0));
        let identical = "SELECT count(*) FROM t, kept WHERE t::record *= kept::record";
        assert_eq!(server.value(identical), "3");
    });
}

#[test]
fn a_key_of_any_type_finds_its_row_through_the_index() {
    for_oldest_and_newest(|major| {
        let server = server_with_extensions(major);
        let tables = TypeTables::create(&server);
        let (rng, mut keyed) = (&mut Rng::with_seed(major.into()), Vec::new());
        for (index, sample) in tables.samples.iter().enumerate() {
            let key =
                if index % 2 == 0 { sample.name.to_owned() } else { format!("domain{index}") };
            let create = format!("CREATE TABLE k{index} (key {key} PRIMARY KEY, n int)");
            match server.try_sql(&create) {
                Ok(_) => keyed.push(index),
                Err(error) => assert!(error.0.contains("no default operator class"), "{error}"),
            }
        }
        assert!(keyed.len() >= 30, "{keyed:?}");
        copy_database(&server, "behind");
        let start = server.lsn();
        for &index in &keyed {
            for value in (0..6).map(|_| tables.samples[index].any(rng)) {
                let insert =
                    format!("INSERT INTO k{index} VALUES ({value}) ON CONFLICT DO NOTHING");
                if let Err(error) = server.try_sql(&insert) {
                    assert!(error.0.contains("index row"), "{error}");
                }
            }
            server.sql(&format!(
                "UPDATE k{index} SET n = 1; DELETE FROM k{index} WHERE ctid = (SELECT min(ctid) FROM k{index})"
            ));
        }
        let script = changes(&server, start, "").run().exits(0);
        apply(&server, "behind", &script);
        assert_same_text(&contents(&server, "behind"), &contents(&server, "postgres"));

        server.sql("SET search_path = ''; SET enable_seqscan = off");
        for delete in script.stdout.lines().filter(|line| line.starts_with("DELETE")) {
            let plan = server.column(&format!("EXPLAIN {delete}")).concat();
            assert!(plan.contains("Index Cond"), "{delete}\n{plan}");
        }
    });
}

/// Tries the numbers on both sides of each place where walscan's hyphens change, and many others.
#[test]
fn product_numbers_are_hyphenated_as_on_the_server() {
    let ranges = include_str!("../../../../src/changes/types/extension/isn_ranges.txt");
    let lines = ranges.lines().filter(|line| !line.starts_with('#'));
    let starts = lines.filter_map(|line| line.split_once(' ')).flat_map(|(lead, starts)| {
        starts
            .split(' ')
            .map(move |start| format!("{:0<12}", [lead, start].concat().replace('-', "")))
    });
    let starts = starts.collect::<Vec<_>>().join(",");
    for_oldest_and_newest(|major| {
        let server = Server::started(major);
        server.sql("CREATE EXTENSION isn; CREATE TABLE t (long ean13, short isbn)");
        let witness = Witness::new(&server);
        let start = witness.advance();
        server.sql(&format!(
            "INSERT INTO t
             SELECT code::ean13, CASE WHEN code ~ '^97(8|9[^0])' THEN code::isbn END FROM (
                 SELECT start - step FROM unnest('{{{starts}}}'::int8[]) start, generate_series(0, 1) step
                 UNION ALL SELECT generate_series(0, 999999999999, 1000000000)
                 UNION ALL SELECT generate_series(977000000000, 980000000000, 999983)
             ) numbers (number), concat(lpad(number::text, 12, '0'), '?') code WHERE number >= 0"
        ));
        let expected = witness.stream("");
        let found = changes(&server, start, "--format test-decoding").run().exits(0);
        assert_same_text(&found.stdout, &expected);
    });
}

#[test]
fn deep_queries_and_arrays_of_arrays_print() {
    let server = Server::started(*majors().last().unwrap());
    server.sql(
        "CREATE EXTENSION ltree; CREATE DOMAIN boxes AS box[];
         CREATE TABLE t (words tsquery[], path jsonpath, labels ltxtquery, boxes boxes[])",
    );
    let witness = Witness::new(&server);
    let start = witness.advance();
    server.sql(
        "INSERT INTO t VALUES (
             ARRAY[(repeat('a|', 3000) || 'b')::tsquery], (repeat('$+', 3000) || '1')::jsonpath,
             (repeat('a&', 3000) || 'b')::ltxtquery, '{\"{(0,0),(1,1);(0,0),(2,2)}\";\"{}\"}')",
    );
    let expected = witness.stream("");
    let found = changes(&server, start, "--format test-decoding").run().exits(0);
    assert_same_text(&found.stdout, &expected);
}
