//! Which types walscan takes for known ones, and the types that only the server can fill.

use std::fs;

use fastrand::Rng;

use super::values::server_with_extensions;
use crate::changes::changes;
use crate::support::{
    Server, TypeTables, Witness, assert_same_text, copy_tree, for_each_major, majors, walscan,
};

#[test]
fn a_type_is_known_by_its_output_function_and_not_by_a_name() {
    let server = Server::started(*majors().last().unwrap());
    let create = |name: &str, input: &str, output: &str, like: &str| {
        server.sql(&format!(
            "CREATE TYPE {name};
             CREATE FUNCTION {name}_in(cstring) RETURNS {name} STRICT IMMUTABLE {input};
             CREATE FUNCTION {name}_out({name}) RETURNS cstring STRICT IMMUTABLE {output};
             CREATE TYPE {name} (input = {name}_in, output = {name}_out, like = {like});
             CREATE TABLE of_{name} (value {name})"
        ));
    };
    let internal = |symbol| format!("LANGUAGE internal AS '{symbol}'");
    let hstore = |symbol| format!("LANGUAGE c AS '$libdir/hstore', '{symbol}'");
    create("tags", &hstore("hstore_in"), &hstore("hstore_out"), "bytea");
    create("hstore", &internal("textin"), &internal("textout"), "text");
    create("vector", &internal("textin"), &internal("cstring_out"), "text");
    create("cube", &internal("int8in"), &internal("int4out"), "int8");

    let witness = Witness::new(&server);
    let start = witness.advance();
    server.sql("INSERT INTO of_tags VALUES ('a=>1'); INSERT INTO of_hstore VALUES ('a=>1')");
    let expected = witness.stream("");
    let found = changes(&server, start, "--format test-decoding").run().exits(0);
    assert_same_text(&found.stdout, &expected);

    let start = server.lsn();
    server.sql("INSERT INTO of_vector VALUES ('[1]'); INSERT INTO of_cube VALUES ('1')");
    let found = changes(&server, start, "--format json").run().exits(3);
    for raw in [r#""type":"vector","raw":"5b315d""#, r#""type":"cube","raw":"0100000000000000""#] {
        assert!(found.stdout.contains(raw), "{found}");
    }
}

#[test]
fn types_with_no_input_function_print_but_cannot_be_in_a_script() {
    for_each_major(|major| {
        let server = Server::started(major);
        server.sql(
            "CREATE TABLE source AS SELECT n % 7 AS a, n % 14 AS b, n % 3 AS c FROM generate_series(1, 99) n;
             CREATE STATISTICS s ON a, b, c FROM source; ANALYZE source;
             CREATE VIEW filled AS SELECT ev_action, stxdndistinct, stxddependencies, stxdmcv
             FROM pg_rewrite, pg_statistic_ext_data WHERE ev_class = 'pg_settings'::regclass;
             CREATE TABLE t AS TABLE filled WITH NO DATA;
             ALTER TABLE t ADD id serial PRIMARY KEY",
        );
        let witness = Witness::new(&server);
        let start = witness.advance();
        server.sql("INSERT INTO t TABLE filled");
        let expected = witness.stream("");
        assert!(expected.contains("\"2 => 1\": 1.000000"), "{expected}");
        let found = changes(&server, start, "--format test-decoding").run().exits(0);
        assert_same_text(&found.stdout, &expected);

        let script = changes(&server, start, "--format sql").run().exits(3);
        assert!(script.stderr.contains("accepts no text"), "{script}");
        assert!(!script.stdout.contains("\nINSERT"), "{script}");
    });
}

#[test]
fn a_catalog_file_serves_for_extensions_and_names() {
    let server = server_with_extensions(*majors().last().unwrap());
    let tables = TypeTables::create(&server);
    let (query, catalog) = (server.dir().join("query.sql"), server.dir().join("catalog"));
    fs::write(&query, walscan("catalog sql").run().exits(0).stdout).unwrap();
    fs::write(&catalog, server.run("psql", &["-X", "--file", query.to_str().unwrap()])).unwrap();
    let witness = Witness::new(&server);
    let start = witness.advance();
    tables.fill(1, &mut Rng::with_seed(0));
    let expected = witness.stream("");

    let wal = server.dir().join("archive");
    copy_tree(&server.wal_dir(), &wal);
    let command = walscan(&format!("changes --format test-decoding --start {start} --catalog"));
    assert_same_text(&command.arg(catalog).arg(wal).run().exits(0).stdout, &expected);
}
