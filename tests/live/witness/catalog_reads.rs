//! Catalog rows that decoding reads though no one would expect it to, and some that it does not read.
//!
//! Each case runs on the oldest and the newest major that it applies to.

use std::collections::BTreeSet;

use super::named::Expected::{self, Breaks, Doubted, Refused, Works};
use super::named::{check, play};
use super::stream::Consumer;
use super::trial::Trial;
use crate::support::{Verdict, majors};

const SCHEMA: &str = "
    CREATE TABLE t (id int PRIMARY KEY, v text);
    CREATE TABLE u (id int PRIMARY KEY, v text);
    CREATE PUBLICATION pub FOR TABLE t";

const REMOVED: &str = "catalog-removed";
const UNRESOLVED: &str = "unresolved-relation";

const PGOUTPUT: &str = "--publication pub";
const ANY_PLUGIN: &str = "--table t";

/// `window` follows a change to each table, and comes before `vacuum`.
fn history(setup: &str, window: &str, vacuum: &str) -> String {
    format!(
        "{setup}\nVACUUM\nforget\ntarget\nINSERT INTO t VALUES (1, 'a'); INSERT INTO u VALUES (1, 'a')\n{window}\n{vacuum}"
    )
}

fn ends_of_majors_since(oldest: u8) -> Vec<u8> {
    let mut majors = majors();
    majors.retain(|&major| major >= oldest);
    let mut ends: Vec<u8> = majors.first().into_iter().chain(majors.last()).copied().collect();
    ends.dedup();
    ends
}

fn check_as(login: &'static str, oldest: u8, tables: &str, script: &str, expected: Expected) {
    for major in ends_of_majors_since(oldest) {
        let consumer = Consumer { login, ..Consumer::SUPERUSER };
        check(
            Trial { consumer, ..Trial::choosing(tables) },
            &mut play(major, SCHEMA, script),
            expected,
        );
    }
}

macro_rules! cases {
    ($login:expr; $($name:ident: $oldest:literal, $tables:expr, $script:expr => $expected:expr;)*) => {$(
        #[test]
        fn $name() {
            check_as($login, $oldest, $tables, &$script, $expected);
        }
    )*};
}

const POLICY: &str =
    "ALTER TABLE u ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON u USING (v <> 'long text')";
const TRIGGER: &str = "CREATE TRIGGER g BEFORE UPDATE ON t FOR EACH ROW WHEN (new.v <> 'long text') \
                       EXECUTE FUNCTION suppress_redundant_updates_trigger()";

// The relcache fetches the TOASTed parts of rows that decoding has no use for.
cases! {
    "";
    toasted_policy: 13, PGOUTPUT, history(POLICY, "ALTER POLICY p ON u USING (true)", "VACUUM pg_toast.pg_toast_3256") => Breaks(REMOVED);
    toasted_policy_that_is_gone_altogether: 18, PGOUTPUT, history(POLICY, "ALTER POLICY p ON u USING (true)", "VACUUM pg_policy") => Works;
    toasted_policy_that_is_intact: 18, PGOUTPUT, history(POLICY, "ALTER POLICY p ON u USING (true)", "") => Works;
    toasted_value_that_outlives_an_update: 18, PGOUTPUT, history(
        POLICY,
        "ALTER POLICY p ON u TO pg_monitor\nALTER POLICY p ON u USING (true)",
        "VACUUM pg_toast.pg_toast_3256",
    ) => Breaks(REMOVED);
    toasted_trigger: 13, PGOUTPUT, history(TRIGGER, "DROP TRIGGER g ON t", "VACUUM pg_toast.pg_toast_2620") => Breaks(REMOVED);
    toasted_rule: 13, PGOUTPUT, history(
        "CREATE RULE r AS ON DELETE TO t WHERE old.v = 'long text' DO INSTEAD NOTHING",
        "DROP RULE r ON t",
        "VACUUM pg_toast.pg_toast_2618",
    ) => Breaks(REMOVED);
    toasted_check: 13, PGOUTPUT, history(
        "ALTER TABLE u ADD CONSTRAINT c CHECK (v <> 'long text')",
        "ALTER TABLE u DROP CONSTRAINT c",
        "VACUUM pg_toast.pg_toast_2606",
    ) => Breaks(REMOVED);
    toasted_default: 18, PGOUTPUT, history(
        "ALTER TABLE u ALTER v SET DEFAULT 'long text'",
        "ALTER TABLE u ALTER v DROP DEFAULT",
        "VACUUM pg_toast.pg_toast_2604",
    ) => Breaks(REMOVED);
    toasted_body_of_a_function_that_is_not_called: 18, ANY_PLUGIN, history(
        "CREATE FUNCTION f() RETURNS text LANGUAGE sql AS $$ SELECT 'long text' $$",
        "CREATE OR REPLACE FUNCTION f() RETURNS text LANGUAGE sql AS $$ SELECT 'short' $$",
        "VACUUM FREEZE",
    ) => Works;
}

const OPERATOR_CLASS: &str = "
    CREATE OPERATOR CLASS mine FOR TYPE int USING btree AS OPERATOR 1 <, OPERATOR 3 =, FUNCTION 1 btint4cmp(int, int)
    ALTER TABLE t ALTER id SET NOT NULL; CREATE UNIQUE INDEX key ON t (id mine); ALTER TABLE t REPLICA IDENTITY USING INDEX key";

/// The WAL then shows no catalog row that is older than it.
const NO_IMAGES: &str = "restart full_page_writes = off";

const RANGE_WITH_A_COMPARISON: &str = "
    CREATE FUNCTION compare(int, int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT btint4cmp($1, $2)'
    CREATE OPERATOR CLASS mine FOR TYPE int USING btree AS OPERATOR 1 <, OPERATOR 3 =, FUNCTION 1 compare(int, int)
    CREATE TYPE span AS RANGE (subtype = int, subtype_opclass = mine); ALTER TABLE t ADD s span DEFAULT '[1,2)'";

const ROW_COMPARISON: &str = "ALTER PUBLICATION pub SET TABLE t WHERE ((id, v) < (5::bigint, 'z'))";

// What opening an index and the type cache load, and rows that are built in or temporary.
cases! {
    "";
    operator_class_of_the_key: 13, PGOUTPUT, history(OPERATOR_CLASS, "ALTER OPERATOR CLASS mine USING btree RENAME TO ours", "VACUUM") => Doubted(UNRESOLVED);
    operator_class_of_a_range: 13, PGOUTPUT, history(RANGE_WITH_A_COMPARISON, "ALTER OPERATOR CLASS mine USING btree RENAME TO ours", "VACUUM") => Doubted(UNRESOLVED);
    operator_class_beside_a_range_and_a_row_filter: 15, PGOUTPUT, history(
        &format!("{RANGE_WITH_A_COMPARISON}\nALTER TABLE t DROP s\n{USER_RANGE}\n{ROW_COMPARISON}"),
        "ALTER OPERATOR CLASS mine USING btree RENAME TO ours\nALTER FUNCTION compare COST 5
         ALTER OPERATOR FAMILY mine USING btree ADD FUNCTION 1 (int, bigint) btint48cmp(int, bigint)",
        "VACUUM FREEZE",
    ) => Works;
    operator_class_of_another_index: 14, PGOUTPUT, history(
        &format!("{OPERATOR_CLASS}; ALTER TABLE t REPLICA IDENTITY DEFAULT"),
        "ALTER OPERATOR CLASS mine USING btree RENAME TO ours",
        "VACUUM",
    ) => Works;
    operator_class_that_is_built_in: 13, PGOUTPUT, history(
        "ALTER TABLE t ALTER id TYPE numeric",
        "ALTER OPERATOR CLASS numeric_ops USING btree OWNER TO pg_monitor",
        "VACUUM",
    ) => Doubted(UNRESOLVED);
    cross_type_support_function: 13, PGOUTPUT, history(
        OPERATOR_CLASS,
        "ALTER OPERATOR FAMILY mine USING btree ADD FUNCTION 1 (int, bigint) btint48cmp(int, bigint)",
        "VACUUM FREEZE",
    ) => Works;
    unshown_row_of_an_idle_table: 13, PGOUTPUT, history(
        &format!("CREATE TABLE idle (id int)\n{NO_IMAGES}"),
        "GRANT SELECT ON idle TO PUBLIC",
        "VACUUM",
    ) => Works;
    unshown_row_of_a_changed_table: 13, PGOUTPUT, history(NO_IMAGES, "GRANT SELECT ON u TO PUBLIC", "VACUUM") => Doubted(UNRESOLVED);
    unshown_row_of_the_key: 13, PGOUTPUT, history(NO_IMAGES, "UPDATE t SET id = 2\nALTER INDEX t_pkey RENAME TO key", "VACUUM") => Doubted(UNRESOLVED);
    comparison_function_of_a_range: 13, PGOUTPUT, history(RANGE_WITH_A_COMPARISON, "ALTER FUNCTION compare COST 5", "VACUUM") => Doubted(UNRESOLVED);
    builtin_function_in_a_row_filter: 15, PGOUTPUT, history(
        "ALTER PUBLICATION pub SET TABLE t WHERE (lower(v) = 'a')",
        "ALTER FUNCTION lower(text) LEAKPROOF",
        "VACUUM",
    ) => Doubted(UNRESOLVED);
    function_of_a_default_class_in_a_row_filter: 15, PGOUTPUT, history(
        "CREATE FUNCTION compare(json, json) RETURNS int LANGUAGE internal IMMUTABLE STRICT AS 'byteacmp'
         CREATE OPERATOR CLASS mine DEFAULT FOR TYPE json USING btree AS FUNCTION 1 compare(json, json)
         ALTER TABLE t ADD j json DEFAULT '1'
         ALTER PUBLICATION pub SET TABLE t WHERE (GREATEST(j, j) IS NOT NULL)",
        "ALTER FUNCTION compare COST 5",
        "VACUUM",
    ) => Doubted(UNRESOLVED);
    builtin_function_with_no_row_filter: 18, PGOUTPUT, history("", "ALTER FUNCTION lower(text) LEAKPROOF", "VACUUM") => Works;
    builtin_element_type: 13, PGOUTPUT, history(
        "ALTER TABLE t ADD list date[] DEFAULT '{2000-01-01}'",
        "GRANT USAGE ON TYPE date TO PUBLIC",
        "VACUUM",
    ) => Breaks(REMOVED);
    index_of_a_catalogs_toast_table: 15, PGOUTPUT, history(
        "ALTER PUBLICATION pub SET TABLE t WHERE (v <> 'long text')",
        "REINDEX TABLE pg_toast.pg_toast_6106",
        "VACUUM",
    ) => Breaks(REMOVED);
    catalog_that_is_never_read: 18, ANY_PLUGIN, history("", "REINDEX TABLE pg_depend\nVACUUM FULL pg_extension, pg_description", "VACUUM") => Works;
    information_schema_domain: 13, ANY_PLUGIN, history(
        "ALTER TABLE t ADD n information_schema.sql_identifier DEFAULT 'x'",
        "GRANT USAGE ON SCHEMA information_schema TO pg_monitor",
        "VACUUM",
    ) => Breaks(REMOVED);
    information_schema_table: 18, ANY_PLUGIN, history(
        "",
        "DELETE FROM information_schema.sql_parts\nGRANT SELECT ON information_schema.sql_parts TO pg_monitor",
        "VACUUM",
    ) => Breaks(REMOVED);
    regclass_of_a_temporary_table: 13, PGOUTPUT, history(
        "ALTER TABLE t ADD r regclass",
        "CREATE TEMP TABLE x (i int); INSERT INTO t VALUES (2, 'b', 'x'); DROP TABLE x",
        "VACUUM",
    ) => Doubted(UNRESOLVED);
    type_that_hid_another: 13, ANY_PLUGIN, history(
        "CREATE SCHEMA postgres; CREATE TYPE public.mood AS ENUM ('calm'); ALTER TABLE t ADD m public.mood
         CREATE TYPE postgres.mood AS ENUM ()",
        "DROP TYPE postgres.mood",
        "VACUUM",
    ) => Doubted(UNRESOLVED);
}

const TWO_TREES: &str = "
    CREATE TABLE root (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE middle (LIKE root INCLUDING ALL) PARTITION BY RANGE (id)
    CREATE TABLE leaf PARTITION OF middle FOR VALUES FROM (0) TO (10); ALTER PUBLICATION pub ADD TABLE root";

// What pgoutput reads to find a table's publications, and what it does not go on to read.
cases! {
    "";
    frozen_link_of_an_ancestor: 13, PGOUTPUT, history(
        TWO_TREES,
        "INSERT INTO middle VALUES (1)\nALTER TABLE root ATTACH PARTITION middle FOR VALUES FROM (0) TO (100)",
        "VACUUM FREEZE pg_inherits",
    ) => Breaks(REMOVED);
    later_publication: 18, ANY_PLUGIN, history(
        "DROP PUBLICATION pub",
        "CREATE PUBLICATION pub FOR TABLE t\nINSERT INTO t VALUES (2)",
        "VACUUM FREEZE",
    ) => Doubted(UNRESOLVED);
    publication_made_between_two_changes: 18, ANY_PLUGIN, history(
        "DROP PUBLICATION pub",
        "",
        "VACUUM FREEZE",
    ).replace(
        "INSERT INTO u VALUES (1, 'a')",
        "CREATE PUBLICATION pub FOR ALL TABLES; INSERT INTO t VALUES (2)",
    ) => Breaks(REMOVED);
    later_publication_that_is_not_chosen: 18, PGOUTPUT, history("", "CREATE PUBLICATION other FOR ALL TABLES", "VACUUM FREEZE") => Works;
    key_types_and_schema_of_an_unpublished_table: 13, PGOUTPUT, history(
        "CREATE SCHEMA s; CREATE TYPE s.mood AS ENUM ('calm'); ALTER TABLE u ADD m s.mood DEFAULT 'calm'
         CREATE TABLE s.w (id int PRIMARY KEY)",
        "INSERT INTO s.w VALUES (1)\nREINDEX TABLE CONCURRENTLY u\nALTER TYPE s.mood RENAME VALUE 'calm' TO 'serene'\nALTER SCHEMA s RENAME TO z",
        "VACUUM",
    ) => Works;
    key_of_a_published_table: 18, PGOUTPUT, history("", "REINDEX TABLE CONCURRENTLY t", "VACUUM") => Refused(REMOVED);
}

const DOMAIN: &str = "CREATE DOMAIN label AS text; ALTER TABLE t ADD l label DEFAULT 'x'";
const USER_RANGE: &str = "
    CREATE FUNCTION gap(time, time) RETURNS float8 IMMUTABLE LANGUAGE sql AS 'SELECT 1::float8'
    CREATE TYPE shift AS RANGE (subtype = time, subtype_diff = gap); ALTER TABLE t ADD s shift DEFAULT '[9:00,17:00)'";

// A frozen successor is found in place of a lost row, which is right if they are equal where it counts.
cases! {
    "";
    equal_frozen_type_function_and_schema: 13, PGOUTPUT, history(
        &format!("{DOMAIN}\n{USER_RANGE}"),
        "ALTER DOMAIN label SET DEFAULT 'y'\nALTER FUNCTION gap COST 5\nGRANT USAGE ON SCHEMA public TO pg_monitor",
        "VACUUM FREEZE",
    ) => Works;
    frozen_catalog_with_other_privileges: 13, ANY_PLUGIN, history(DOMAIN, "GRANT SELECT ON pg_type, pg_enum TO pg_monitor", "VACUUM FREEZE") => Works;
    frozen_publication_with_another_owner: 13, PGOUTPUT, history("", "ALTER PUBLICATION pub OWNER TO pg_monitor", "VACUUM FREEZE") => Works;
    frozen_publication_with_other_actions: 13, PGOUTPUT, history("", "ALTER PUBLICATION pub SET (publish = 'delete')", "VACUUM FREEZE") => Breaks(REMOVED);
    frozen_type_with_another_name: 18, ANY_PLUGIN, history(DOMAIN, "ALTER DOMAIN label RENAME TO tag", "VACUUM FREEZE") => Breaks(REMOVED);
    compiled_in_output_function: 13, ANY_PLUGIN, history("", "ALTER FUNCTION textout COST 5", "VACUUM") => Works;
}

const READER: &str = "
    CREATE ROLE readers; CREATE ROLE cdc REPLICATION IN ROLE readers; CREATE ROLE clerk
    CREATE SCHEMA s; GRANT USAGE ON SCHEMA s TO readers; CREATE TYPE s.mood AS ENUM ('calm')";
const TYPE_IN_THE_PATH: &str = "ALTER TABLE t ADD m s.mood DEFAULT 'calm'";

// A consumer that is no superuser has its privileges checked against the catalog of the time.
cases! {
    "SET ROLE cdc; SET search_path = s, public";
    revoked_membership: 13, ANY_PLUGIN, history(&format!("{READER}\n{TYPE_IN_THE_PATH}"), "REVOKE readers FROM cdc", "VACUUM") => Doubted(UNRESOLVED);
    frozen_schema_with_other_privileges: 13, ANY_PLUGIN, history(&format!("{READER}\n{TYPE_IN_THE_PATH}"), "REVOKE USAGE ON SCHEMA s FROM readers", "VACUUM FREEZE") => Breaks(REMOVED);
    frozen_schema_granted_to_another_role: 13, ANY_PLUGIN, history(&format!("{READER}\n{TYPE_IN_THE_PATH}"), "GRANT USAGE ON SCHEMA s TO clerk", "VACUUM FREEZE") => Works;
    frozen_schema_granted_to_all: 13, ANY_PLUGIN, history(&format!("{READER}\n{TYPE_IN_THE_PATH}\nREVOKE USAGE ON SCHEMA s FROM readers"), "GRANT USAGE ON SCHEMA s TO PUBLIC", "VACUUM FREEZE") => Breaks(REMOVED);
    altered_database: 14, ANY_PLUGIN, history(READER, "ALTER DATABASE postgres CONNECTION LIMIT 50", "VACUUM") => Doubted(UNRESOLVED);
    roles_and_database_under_pgoutput: 13, PGOUTPUT, history(
        &format!("{READER}\n{TYPE_IN_THE_PATH}"),
        "REVOKE readers FROM cdc\nALTER ROLE cdc CONNECTION LIMIT 5\nALTER DATABASE postgres CONNECTION LIMIT 50",
        "VACUUM",
    ) => Works;
    role_that_cannot_read_a_slot: 18, ANY_PLUGIN, history(
        &format!("{READER}\n{TYPE_IN_THE_PATH}"),
        "ALTER ROLE clerk CONNECTION LIMIT 5\nGRANT readers TO clerk",
        "VACUUM FREEZE",
    ) => Works;
}

#[test]
fn the_wal_alone_does_not_show_that_a_replaced_function_is_not_read() {
    const GAP: &str = "CREATE OR REPLACE FUNCTION gap(time, time) RETURNS float8 IMMUTABLE LANGUAGE sql AS 'SELECT 1::float8'";
    for major in ends_of_majors_since(13) {
        let mut player = play(major, SCHEMA, &history(USER_RANGE, GAP, "VACUUM pg_proc"));
        let rewind = &Trial::choosing(PGOUTPUT).hold(&mut player)[0];
        assert!(rewind.from_wal_alone == Verdict::Unknown && !rewind.works(), "{rewind}");
    }
}

#[test]
fn a_lost_row_is_blamed_on_the_statement_that_the_user_ran() {
    let setup = "CREATE MATERIALIZED VIEW m AS TABLE t; CREATE UNIQUE INDEX ON m (id)";
    let window = "REFRESH MATERIALIZED VIEW CONCURRENTLY m\nREFRESH MATERIALIZED VIEW CONCURRENTLY m\nGRANT SELECT ON u TO PUBLIC\nREINDEX TABLE t";
    for major in ends_of_majors_since(13) {
        let mut player = play(major, SCHEMA, &history(setup, window, "VACUUM"));
        let rewind = &Trial::choosing(PGOUTPUT).hold(&mut player)[0];
        let blamed: BTreeSet<_> = rewind
            .report
            .objections()
            .map(|it| (it.operation.as_deref(), it.relation.as_deref()))
            .collect();
        let statements = [
            ("GRANT or REVOKE", "public.u"),
            ("REFRESH MATERIALIZED VIEW", "public.m"),
            ("REINDEX", "public.t_pkey"),
        ];
        assert_eq!(
            blamed,
            statements.map(|(command, on)| (Some(command), Some(on))).into(),
            "{rewind}"
        );
    }
}
