//! Named histories: the known ways in which a rewind breaks, and the things that must not count.
//!
//! Table `t` is published and `u` is not. Both change before and after each case's statements.

use super::history::Player;
use super::named::Expected::{Breaks, Doubted, Refused, Works};
use super::named::cases;
use super::trial::hold_trial;

const SCHEMA: &str = "
    CREATE SCHEMA s;
    CREATE TYPE mood AS ENUM ('calm', 'cross');
    CREATE TABLE t (id int PRIMARY KEY, v text, n int, m mood DEFAULT 'calm');
    CREATE TABLE u (LIKE t INCLUDING ALL);
    CREATE TABLE s.w (id int PRIMARY KEY);
    CREATE TABLE idle (id int PRIMARY KEY);
    CREATE TABLE p (id int PRIMARY KEY) PARTITION BY RANGE (id);
    CREATE TABLE p_low PARTITION OF p FOR VALUES FROM (0) TO (100);
    CREATE MATERIALIZED VIEW summary AS SELECT 1 AS id;
    CREATE PUBLICATION pub FOR TABLE t, s.w, p WITH (publish_via_partition_root)";

const CHANGES_BEFORE: &str = "
    INSERT INTO t VALUES (1, 'one', 1), (2, 'two', 2); INSERT INTO u VALUES (1, 'one', 1)
    UPDATE t SET id = 3 WHERE id = 2; INSERT INTO s.w VALUES (1); INSERT INTO p VALUES (1)";

/// These go on working when a table has been renamed or dropped.
const CHANGES_AFTER: &str = "
    DO $$ BEGIN INSERT INTO t (id) VALUES (8); DELETE FROM t WHERE id = 1; EXCEPTION WHEN undefined_table THEN END $$
    DO $$ BEGIN INSERT INTO u (id) VALUES (8); EXCEPTION WHEN undefined_table THEN END $$";

const PUBLICATION: &str = "--publication pub";
/// The same tables. This verdict covers test_decoding too, which reads all about every table.
const TABLES: &str = "--table t --table s.w --table p";

const RESTRICTED: &str = "restricted-operation";
const REMOVED: &str = "catalog-removed";

/// `statements` follow the target, between changes, and then the database is vacuumed.
fn after_target(statements: &str) -> String {
    format!("forget\ntarget\n{CHANGES_BEFORE}\n{statements}\n{CHANGES_AFTER}\nvacuum")
}

// Operations on the published table.
cases! {
    SCHEMA, PUBLICATION;
    truncate: after_target("TRUNCATE t") => Breaks(RESTRICTED);
    vacuum_full: after_target("VACUUM FULL t") => Breaks(RESTRICTED);
    cluster: after_target("CLUSTER t USING t_pkey") => Breaks(RESTRICTED);
    drop: after_target("DROP TABLE t") => Breaks(RESTRICTED);
    rewriting_alter: after_target("ALTER TABLE t ALTER n TYPE bigint") => Breaks(RESTRICTED);
    add_column: after_target("ALTER TABLE t ADD extra int") => Breaks(RESTRICTED);
    drop_column: after_target("ALTER TABLE t DROP n") => Breaks(RESTRICTED);
    rename_column: after_target("ALTER TABLE t RENAME n TO k") => Breaks(RESTRICTED);
    rename: after_target("ALTER TABLE t RENAME TO renamed") => Breaks(RESTRICTED);
    replica_identity: after_target("ALTER TABLE t REPLICA IDENTITY FULL") => Breaks(RESTRICTED);
    set_options: after_target("ALTER TABLE t SET (fillfactor = 50)") => Refused(RESTRICTED);
    grant: after_target("GRANT SELECT ON t TO PUBLIC") => Refused(REMOVED);
    first_trigger: after_target(
        "CREATE TRIGGER quiet BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()"
    ) => Refused(REMOVED);
    reindex: after_target("REINDEX TABLE t") => Refused(REMOVED);
}

// Operations on tables that are not published.
cases! {
    SCHEMA, TABLES;
    truncate_unpublished: after_target("TRUNCATE u") => Breaks(REMOVED);
    drop_unpublished: after_target("DROP TABLE u") => Breaks(REMOVED);
    grant_unpublished: after_target("GRANT SELECT ON u TO PUBLIC") => Refused(REMOVED);
    add_column_unpublished: after_target("ALTER TABLE u ADD extra int") => Breaks(REMOVED);
    drop_column_unpublished: after_target("ALTER TABLE u DROP n") => Breaks(REMOVED);
    short_lived_table: after_target("CREATE TABLE brief (id int)\nINSERT INTO brief VALUES (1)\nDROP TABLE brief") => Breaks(REMOVED);
    refresh_view: after_target("REFRESH MATERIALIZED VIEW summary") => Breaks(REMOVED);
}

// Operations on other things that decoding reads.
cases! {
    SCHEMA, PUBLICATION;
    rename_enum_value: after_target("ALTER TYPE mood RENAME VALUE 'calm' TO 'serene'") => Breaks(REMOVED);
    rename_schema: after_target("ALTER SCHEMA s RENAME TO renamed") => Breaks(REMOVED);
    grant_on_schema: format!("target\n{CHANGES_BEFORE}\nGRANT USAGE ON SCHEMA s TO PUBLIC\nVACUUM") => Refused(REMOVED);
    publication_drops_table: after_target("ALTER PUBLICATION pub DROP TABLE t") => Breaks(REMOVED);
    publication_adds_table: after_target("ALTER PUBLICATION pub ADD TABLE u\nVACUUM FREEZE") => Breaks(REMOVED);
    publication_options: after_target("ALTER PUBLICATION pub SET (publish = 'insert')") => Breaks(REMOVED);
    publication_made_later: format!("DROP PUBLICATION pub\n{}", after_target("CREATE PUBLICATION pub FOR TABLE t")) => Refused("publication-missing");
    rewrite_pg_class: format!("target\n{CHANGES_BEFORE}\nVACUUM FULL pg_class\n{CHANGES_AFTER}") => Refused("catalog-rewritten");
    rewrite_pg_attribute: format!("target\n{CHANGES_BEFORE}\nVACUUM FULL pg_attribute\n{CHANGES_AFTER}") => Refused("catalog-rewritten");
    wal_level_lowered: after_target("restart wal_level = replica\nINSERT INTO t VALUES (5)\nrestart wal_level = logical") => Breaks("wal-level");
    grant_before_the_target_under_an_open_writer: "
        1: BEGIN; INSERT INTO t VALUES (1)
        GRANT SELECT ON t TO PUBLIC
        target
        1: COMMIT
        VACUUM" => Breaks(REMOVED);
}

// Things that must stay safe.
cases! {
    SCHEMA, PUBLICATION;
    maintenance: after_target("ANALYZE\nVACUUM\nCREATE INDEX ON t (n)\nCOMMENT ON TABLE t IS 'remarked on'\nANALYZE") => Works;
    new_enum_value: after_target("ALTER TYPE mood ADD VALUE 'glad'\nINSERT INTO t VALUES (5, '', 5, 'glad')") => Works;
    rolled_back_truncate: after_target("BEGIN; TRUNCATE t; ROLLBACK\nBEGIN; SAVEPOINT a; DROP TABLE t; ROLLBACK TO a; INSERT INTO t VALUES (5); COMMIT") => Works;
    temporary_tables: after_target("CREATE TEMP TABLE scratch AS TABLE t\nTRUNCATE scratch\nALTER TABLE scratch ADD extra int\nDROP TABLE scratch") => Works;
    new_objects: after_target("
        CREATE TABLE fresh (id serial PRIMARY KEY, v text)
        INSERT INTO fresh (v) VALUES ('new')
        CREATE FUNCTION one() RETURNS int LANGUAGE sql AS 'SELECT 1'
        CREATE VIEW shown AS SELECT id FROM t
        CREATE OR REPLACE VIEW shown AS SELECT id, v FROM t
        DROP VIEW shown; DROP FUNCTION one") => Works;
    new_partition: after_target("CREATE TABLE p_high PARTITION OF p FOR VALUES FROM (100) TO (200)\nINSERT INTO p VALUES (2), (101)") => Works;
    truncate_of_an_idle_table: after_target("TRUNCATE idle") => Works;
    ddl_on_an_idle_table: after_target("ALTER TABLE idle ADD extra int\nVACUUM FULL idle\nDROP TABLE idle") => Works;
    ddl_in_another_database: after_target("elsewhere: CREATE TABLE t AS SELECT 1 AS id\nelsewhere: TRUNCATE t\nelsewhere: VACUUM FULL pg_class\nelsewhere: VACUUM") => Works;
    crash: after_target("1: BEGIN; TRUNCATE t\ncrash") => Works;
    restart_with_other_settings: format!("forget\nrestart max_connections = 31\ntarget\n{CHANGES_BEFORE}") => Works;
    failover: after_target("failover") => Works;
    grant_that_nothing_has_pruned: format!("VACUUM\ntarget\n{CHANGES_BEFORE}\nGRANT USAGE ON TYPE mood TO PUBLIC") => Works;
    ddl_between_the_restart_point_and_the_target: format!("
        forget
        INSERT INTO t VALUES (5)
        TRUNCATE t
        ALTER TABLE t ADD extra int
        target
        {CHANGES_BEFORE}
        vacuum") => Works;
    prepared_before_the_target: "
        1: BEGIN; INSERT INTO t VALUES (1); PREPARE TRANSACTION 'early'
        CHECKPOINT
        target
        COMMIT PREPARED 'early'
        vacuum" => Works;
    one_transaction_open_across_the_nearest_record: "
        1: BEGIN; INSERT INTO t VALUES (1)
        CHECKPOINT
        target
        INSERT INTO t VALUES (2)
        INSERT INTO t VALUES (3)
        1: INSERT INTO t VALUES (4); COMMIT
        CHECKPOINT
        INSERT INTO t VALUES (5)
        vacuum" => Works;
    transactions_that_always_overlap: "
        1: BEGIN; INSERT INTO t VALUES (1)
        forget
        2: BEGIN; INSERT INTO t VALUES (2)
        1: COMMIT; BEGIN; INSERT INTO t VALUES (3)
        CHECKPOINT
        2: COMMIT; BEGIN; INSERT INTO t VALUES (4)
        1: COMMIT; BEGIN; INSERT INTO t VALUES (5)
        CHECKPOINT
        target
        2: COMMIT; BEGIN; INSERT INTO t VALUES (6)
        CHECKPOINT
        1: INSERT INTO t VALUES (7)
        target
        1: COMMIT
        2: COMMIT
        vacuum" => Works;
}

/// The snapshot builder does not notice the catalog changes that transaction 2 makes
/// before the second record, and goes on reading the catalog without them. So decoding cannot
/// restart at `first_record`, although the builder is consistent by the target.
fn ddl_while_the_builder_starts(
    first_record: &str,
    before_second: &str,
    after_second: &str,
) -> String {
    format!(
        "1: BEGIN; INSERT INTO u VALUES (1)
         {first_record}
         4: BEGIN; INSERT INTO u VALUES (4)
         2: BEGIN; CREATE TABLE made (id int PRIMARY KEY); ALTER TABLE idle RENAME id TO k
         1: COMMIT
         {before_second}
         CHECKPOINT
         3: BEGIN; INSERT INTO u VALUES (3)
         4: COMMIT
         {after_second}
         CHECKPOINT
         target
         3: INSERT INTO t VALUES (1); INSERT INTO idle VALUES (1); INSERT INTO made VALUES (1); COMMIT"
    )
}

cases! {
    SCHEMA, PUBLICATION;
    ddl_that_commits_before_the_full_snapshot: ddl_while_the_builder_starts("CHECKPOINT", "2: COMMIT", "") => Works;
    ddl_that_commits_after_the_full_snapshot: ddl_while_the_builder_starts("CHECKPOINT", "", "2: COMMIT") => Works;
    ddl_that_spoils_the_only_restart_point: ddl_while_the_builder_starts("forget", "2: COMMIT", "") => Refused("no-restart-point");
}

const CREATE_TABLE: &str = "CREATE TABLE made (id int PRIMARY KEY)";

/// A builder that restarts at `first_record` overlooks `ddl`, and sees `once_full`. Transaction 3 is
/// left open.
fn overlooked(first_record: &str, ddl: &str, once_full: &str, once_consistent: &str) -> String {
    format!(
        "1: BEGIN; INSERT INTO u VALUES (1)
         {first_record}
         4: BEGIN; INSERT INTO u VALUES (4)
         {ddl}
         1: COMMIT
         CHECKPOINT
         {once_full}
         3: BEGIN; INSERT INTO u VALUES (3)
         4: COMMIT
         CHECKPOINT
         {once_consistent}"
    )
}

// What follows from how the server's own code reads the catalog.
cases! {
    SCHEMA, PUBLICATION;
    // The builder goes by the id in each row. Here only the subtransaction's is one that it overlooks.
    ddl_in_a_subtransaction_while_the_builder_starts: "
        1: BEGIN; INSERT INTO u VALUES (1)
        CHECKPOINT
        4: BEGIN; INSERT INTO u VALUES (4)
        1: SAVEPOINT a; CREATE TABLE made (id int PRIMARY KEY); COMMIT
        CHECKPOINT
        3: BEGIN; INSERT INTO u VALUES (3)
        4: COMMIT
        CHECKPOINT
        target
        3: INSERT INTO t VALUES (1); INSERT INTO made VALUES (1); COMMIT" => Works;
    overlooked_ddl_that_only_a_later_change_needs:
        overlooked("CHECKPOINT", CREATE_TABLE, "", "target\n3: INSERT INTO t VALUES (1); COMMIT") => Works;
    overlooked_ddl_on_a_row_that_is_changed_again: overlooked(
        "CHECKPOINT",
        "ALTER TYPE mood RENAME VALUE 'calm' TO 'quiet'",
        "ALTER TYPE mood RENAME VALUE 'quiet' TO 'serene'",
        "target\n3: INSERT INTO t VALUES (1); COMMIT",
    ) => Works;
    overlooked_role_that_a_column_names: format!("ALTER TABLE t ADD signer regrole\n{}", overlooked(
        "CHECKPOINT",
        "CREATE ROLE clerk",
        "",
        "target\n3: INSERT INTO t (id, signer) VALUES (1, 'clerk'); COMMIT",
    )) => Works;
    overlooked_ddl_that_later_ddl_makes_up_for: overlooked("forget", CREATE_TABLE, "", "
        CREATE TABLE later (id int)
        3: COMMIT
        target
        INSERT INTO t VALUES (1); INSERT INTO made VALUES (1)") => Works;
    origin_dropped_after_its_transaction: "
        SELECT pg_replication_origin_create('upstream')
        target
        1: SELECT pg_replication_origin_session_setup('upstream')
        1: SELECT pg_replication_origin_xact_setup('0/1', now()); INSERT INTO t VALUES (1)
        1: SELECT pg_replication_origin_session_reset()
        SELECT pg_replication_origin_drop('upstream')
        VACUUM pg_replication_origin" => Doubted("catalog-exposed");
    role_altered_in_a_rewritten_catalog: "
        CREATE ROLE clerk; ALTER TABLE t ADD signer regrole
        VACUUM FULL pg_authid
        forget
        target
        INSERT INTO t (id, signer) VALUES (1, 'clerk')
        ALTER ROLE clerk CONNECTION LIMIT 5
        VACUUM" => Doubted("unresolved-relation");
    published_between_two_changes_of_one_transaction: "
        target
        INSERT INTO u VALUES (1); ALTER PUBLICATION pub ADD TABLE u; INSERT INTO u VALUES (2)
        VACUUM FREEZE" => Breaks(REMOVED);
    catalog_rewritten_under_a_transaction_that_changed_it: "
        1: BEGIN; CREATE TABLE made (id int)
        VACUUM FULL pg_class
        target
        1: INSERT INTO made VALUES (1); INSERT INTO t VALUES (1); COMMIT
        INSERT INTO t VALUES (2)" => Breaks("catalog-rewritten");
    support_function_of_a_range_replaced: "
        CREATE FUNCTION gap(time, time) RETURNS float8 IMMUTABLE LANGUAGE sql AS 'SELECT 1::float8'
        CREATE TYPE shift AS RANGE (subtype = time, subtype_diff = gap); ALTER TABLE t ADD hours shift
        target
        INSERT INTO t (id, hours) VALUES (1, '[09:00,17:00)')
        CREATE OR REPLACE FUNCTION gap(time, time) RETURNS float8 IMMUTABLE LANGUAGE sql AS 'SELECT 2::float8'
        INSERT INTO t VALUES (2)
        VACUUM" => Breaks(REMOVED);
    role_altered_that_a_column_names: "
        CREATE ROLE clerk; ALTER TABLE t ADD signer regrole
        forget
        target
        INSERT INTO t (id, signer) VALUES (1, 'clerk')
        ALTER ROLE clerk CONNECTION LIMIT 5
        INSERT INTO t VALUES (2)
        VACUUM pg_authid" => Doubted("unresolved-relation");
    role_altered_that_no_column_names:
        format!("CREATE ROLE clerk\n{}", after_target("ALTER ROLE clerk CONNECTION LIMIT 5")) => Works;
}

/// The rewrite's own inserts, into the same file, never reach the plugin and so need no type.
#[test]
fn a_change_after_a_rewrite_in_one_transaction_needs_the_tables_types() {
    let mut player = Player::new(18, SCHEMA);
    for line in [
        "INSERT INTO u VALUES (1)",
        "target",
        "ALTER TABLE u ALTER n TYPE bigint; INSERT INTO u VALUES (2)",
        "ALTER TYPE mood RENAME VALUE 'calm' TO 'serene'",
        "VACUUM pg_enum",
    ] {
        assert!(player.play(line), "{}", player.script());
    }
    let rewind = &hold_trial(&mut player, TABLES)[0];
    let is_named = rewind.report.objections().any(|finding| finding.message.contains("type mood"));
    assert!(is_named && !rewind.works(), "{rewind}");
}

#[test]
fn a_row_filter_can_be_lost_from_the_catalogs_toast_table() {
    let values: Vec<_> =
        (0..2000).map(|seed| fastrand::Rng::with_seed(seed).i32(..).to_string()).collect();
    let mut player = Player::new(18, SCHEMA);
    for line in [
        &format!("ALTER PUBLICATION pub SET TABLE t WHERE (id NOT IN ({}))", values.join(", ")),
        "target",
        "INSERT INTO t VALUES (1)",
        "ALTER PUBLICATION pub SET TABLE t",
        "VACUUM pg_toast.pg_toast_6106",
    ] {
        assert!(player.play(line), "{}", player.script());
    }
    let rewind = &hold_trial(&mut player, PUBLICATION)[0];
    let is_named = rewind.report.objections().any(|finding| finding.message.contains("TOASTed"));
    assert!(is_named && !rewind.works(), "{rewind}");
}
