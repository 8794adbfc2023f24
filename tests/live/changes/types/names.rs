//! `reg*` values and `aclitem` while the objects that they name change.

use crate::changes::{apply, changes};
use crate::support::{Server, Witness, assert_same_text, for_each_major, majors};

const CREATE: &str = r#"
CREATE SCHEMA s; CREATE ROLE r; CREATE TABLE target (); CREATE TYPE mood AS ENUM ();
CREATE FUNCTION f(mood) RETURNS bool LANGUAGE sql AS 'SELECT true';
CREATE OPERATOR !!! (rightarg = mood, function = f);
CREATE COLLATION c FROM "C";
CREATE TEXT SEARCH CONFIGURATION config (COPY = simple);
CREATE TEXT SEARCH DICTIONARY words (TEMPLATE = simple);
CREATE TABLE t AS SELECT 'target'::regclass, 'mood[]'::regtype, 'f'::regproc, 'f(mood)'::regprocedure,
    '!!!'::regoper, '!!!(NONE,mood)'::regoperator, 'c'::regcollation, 'config'::regconfig,
    'words'::regdictionary, 's'::regnamespace, 'r'::regrole, '{r=r/r}'::aclitem[];
"#;

const CHANGES: &[&str] = &[
    r#"ALTER TABLE target RENAME TO "Target"; ALTER TYPE mood RENAME TO feeling"#,
    "CREATE FUNCTION f(int) RETURNS int LANGUAGE sql AS 'SELECT 1'",
    "CREATE OPERATOR !!! (rightarg = int, function = f)",
    "CREATE FUNCTION pg_catalog.f(feeling) RETURNS int LANGUAGE sql AS 'SELECT 1'",
    "DROP FUNCTION pg_catalog.f(feeling), f(int) CASCADE",
    r#"ALTER TABLE "Target" RENAME TO pg_type; ALTER TYPE feeling RENAME TO int4"#,
    r#"ALTER COLLATION c RENAME TO "C"; ALTER TEXT SEARCH CONFIGURATION config RENAME TO simple"#,
    "ALTER TEXT SEARCH DICTIONARY words SET SCHEMA s; ALTER FUNCTION f SET SCHEMA s",
    "ALTER OPERATOR !!! (NONE, public.int4) SET SCHEMA s; ALTER SCHEMA s RENAME TO \"order\"",
    "ALTER ROLE r RENAME TO \"a b\"",
    "ALTER SCHEMA public RENAME TO old; CREATE SCHEMA public; ALTER TABLE old.t SET SCHEMA public",
    "DROP SCHEMA old, \"order\" CASCADE; DROP ROLE \"a b\"",
];

#[test]
fn a_value_has_the_names_of_its_own_moment() {
    for_each_major(|major| {
        let server = Server::started(major);
        server.sql(CREATE);
        let witness = Witness::new(&server);
        let start = witness.advance();
        let touch = "UPDATE t SET regclass = regclass";
        server.connect("template1").unwrap().sql("ALTER ROLE r RENAME TO elsewhere");
        server.each(&[touch, "ALTER ROLE elsewhere RENAME TO r"]);
        server.sql(&format!("BEGIN; SAVEPOINT s; {}; ROLLBACK TO s; {touch}; COMMIT", CHANGES[0]));
        for change in CHANGES {
            server.each(&[&format!("{touch}; {change}; {touch}"), touch]);
        }
        let expected = witness.stream("");
        witness.dismiss();
        server.sql("VACUUM");
        let found = changes(&server, start, "--format test-decoding").run().exits(0);
        assert_same_text(&found.stdout, &expected);
    });
}

#[test]
fn undo_names_objects_as_the_database_now_does() {
    let server = Server::started(*majors().last().unwrap());
    server.sql(
        "CREATE TABLE a (); CREATE TABLE b (); CREATE TABLE gone ();
         CREATE TABLE t AS SELECT unnest('{a,b,gone}'::regclass[]) AS target;
         ALTER TABLE t REPLICA IDENTITY FULL",
    );
    let oids = || server.column("SELECT target::oid FROM t ORDER BY 1");
    let (before, start) = (oids(), server.lsn());
    server.each(&[
        "DELETE FROM t",
        "ALTER TABLE a RENAME TO c; ALTER TABLE b RENAME TO a; DROP TABLE gone",
    ]);
    apply(&server, "postgres", &changes(&server, start, "--format undo").run().exits(0));
    assert_eq!(oids(), before);
}

#[test]
fn a_name_that_the_server_would_not_read_back_is_a_comment() {
    let server = Server::started(*majors().last().unwrap());
    server.sql(
        "CREATE FUNCTION f(int) RETURNS int LANGUAGE sql AS 'SELECT 1';
         CREATE FUNCTION f(text) RETURNS int LANGUAGE sql AS 'SELECT 1';
         CREATE ROLE gone; CREATE TABLE kept AS SELECT 'gone=r/gone'::aclitem; DROP ROLE gone;
         CREATE TABLE t (f regproc, acl aclitem)",
    );
    let start = server.lsn();
    server.sql("INSERT INTO t VALUES ('f(int)'::regprocedure, NULL), (NULL, (TABLE kept))");
    let script = changes(&server, start, "").run().exits(3);
    assert_eq!(script.stdout.matches("\n-- INCOMPLETE").count(), 2, "{script}");
    assert!(script.stderr.contains("several functions") && script.stderr.contains("dropped"));
    changes(&server, start, "--format json").run().exits(0);
}
