//! The schema of the random histories, and the statements that they are drawn from.

/// Every table has `id`, `v` and `n`. `orders`, `sales.customers` and `events` are published.
pub const SCHEMA: &str = "
    CREATE ROLE clerk;
    CREATE ROLE readers;
    CREATE ROLE consumer REPLICATION IN ROLE readers;
    CREATE SCHEMA sales;
    GRANT USAGE ON SCHEMA sales TO readers;
    SELECT pg_replication_origin_create('origin_0');
    CREATE FUNCTION gap(time, time) RETURNS float8 IMMUTABLE LANGUAGE sql AS 'SELECT 0::float8';
    CREATE FUNCTION scaled(bigint) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
    CREATE FUNCTION compare(int, int) RETURNS int IMMUTABLE LANGUAGE internal AS 'btint4cmp';
    CREATE OPERATOR CLASS own_ops FOR TYPE int USING btree AS
        OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, FUNCTION 1 compare(int, int);
    CREATE TYPE shift AS RANGE (subtype = time, subtype_diff = gap);
    CREATE TYPE sales.grade AS ENUM ('gold');
    CREATE TYPE mood AS ENUM ('calm', 'cross');
    CREATE TYPE pair AS (a int, b text);
    CREATE TYPE span AS RANGE (subtype = int4);
    CREATE DOMAIN positive AS int CHECK (VALUE > 0);
    CREATE TABLE orders (id int PRIMARY KEY, v text, n int, m mood DEFAULT 'calm');
    CREATE TABLE sales.customers (id int PRIMARY KEY, v text, n positive, p pair DEFAULT (1, 'b'), ms mood[] DEFAULT '{cross}',
        g sales.grade DEFAULT 'gold', code information_schema.sql_identifier DEFAULT 'code', hours shift DEFAULT '[09:00,17:00)');
    CREATE TABLE events (id int PRIMARY KEY, v text, n int) PARTITION BY RANGE (id);
    CREATE TABLE events_low PARTITION OF events FOR VALUES FROM (0) TO (40);
    CREATE TABLE events_high PARTITION OF events FOR VALUES FROM (40) TO (1000000) PARTITION BY RANGE (id);
    CREATE TABLE events_leaf PARTITION OF events_high DEFAULT;
    CREATE TABLE readings (id int PRIMARY KEY, v text, n int) PARTITION BY RANGE (id);
    CREATE TABLE readings_mid PARTITION OF readings FOR VALUES FROM (1000000) TO (2000000) PARTITION BY RANGE (id);
    CREATE TABLE readings_leaf PARTITION OF readings_mid DEFAULT;
    CREATE TABLE orders_old (PRIMARY KEY (id)) INHERITS (orders);
    CREATE TABLE links (id int PRIMARY KEY, v text, n int, r regclass);
    CREATE TABLE audit (id int, v text, n int, s span DEFAULT '[1,2)');
    CREATE TABLE jobs (id int NOT NULL, v text, n int);
    CREATE UNIQUE INDEX jobs_key ON jobs (id);
    CREATE INDEX jobs_own ON jobs (id own_ops);
    CREATE INDEX orders_own ON orders (id own_ops);
    CREATE INDEX orders_scaled ON orders (scaled(id)) WHERE scaled(id) > 0;
    CREATE POLICY wordy ON orders USING (v <> 'long text');
    CREATE TRIGGER wordy AFTER UPDATE ON sales.customers FOR EACH ROW WHEN (NEW.v = 'long text')
        EXECUTE FUNCTION suppress_redundant_updates_trigger();
    CREATE RULE wordy AS ON DELETE TO audit WHERE OLD.v = 'long text' DO INSTEAD NOTHING;
    ALTER TABLE jobs ADD CONSTRAINT wordy CHECK (v <> 'long text');
    CREATE TABLE archive (id int PRIMARY KEY, v text, n int);
    CREATE UNLOGGED TABLE cache (id int, v text, n int);
    CREATE MATERIALIZED VIEW summary AS SELECT count(*) AS id FROM orders;
    CREATE UNIQUE INDEX ON summary (id);
    ALTER TABLE orders ALTER v SET STORAGE EXTERNAL;
    ALTER TABLE audit ALTER v SET STORAGE EXTERNAL, REPLICA IDENTITY FULL;
    ALTER TABLE jobs REPLICA IDENTITY USING INDEX jobs_key;
    CREATE PUBLICATION pub FOR TABLE orders, sales.customers, events";

/// From 15. It calls a built-in function, and is TOASTed.
pub const ROW_FILTER: &str = "ALTER PUBLICATION pub SET TABLE orders, events, \
    sales.customers WHERE (abs(id) > 0 AND 'text' <> 'long text')";

pub const OTHER_SCHEMA: &str = "CREATE TABLE notes (id int, v text)";

// In these statements `@` is a table, `#` is a new number and `?` is one used before.

pub const ROW_CHANGES: &[&str] = &[
    "INSERT INTO @ (id, v) VALUES (#, 'row #')",
    "INSERT INTO @ (id, v) VALUES (#, 'row #')",
    "INSERT INTO @ (id, v, n) VALUES (#, 'row #', #), (# + 5000, NULL, 1)",
    "INSERT INTO @ (id, v) VALUES (#, repeat('toasted # ', 400))",
    "INSERT INTO @ (id, v) VALUES (?, 'upsert #') ON CONFLICT DO NOTHING",
    "COPY @ (id) FROM PROGRAM 'seq #00 #03'",
    "UPDATE @ SET v = 'changed #' WHERE id = (SELECT max(id) FROM @ WHERE id <= ?)",
    "UPDATE @ SET n = # WHERE id = (SELECT max(id) FROM @)",
    "UPDATE @ SET id = # WHERE id = (SELECT min(id) FROM @)",
    "DELETE FROM @ WHERE id = (SELECT min(id) FROM @)",
    "SELECT FROM @ WHERE id = ? FOR SHARE",
    "INSERT INTO readings (id) VALUES (1000000 + #)",
    "SELECT pg_logical_emit_message(true, 'outbox', 'message #')",
];

pub const CHANGE_EVERY_TABLE: &str = "INSERT INTO orders VALUES (#); INSERT INTO orders_old VALUES (#); \
    INSERT INTO sales.customers VALUES (#); INSERT INTO events VALUES (#); INSERT INTO audit VALUES (#); \
    INSERT INTO jobs VALUES (#); INSERT INTO readings VALUES (1000000 + #)";

/// What goes on in any database, and mostly leaves a rewind possible.
pub const EVERYDAY_DDL: &[&str] = &[
    "ANALYZE @",
    "CREATE INDEX index_# ON @ (n)",
    "COMMENT ON TABLE @ IS 'remark #'",
    "CREATE TABLE made_# (id int PRIMARY KEY, v text, n int)",
    "CREATE TABLE made_# (id int PRIMARY KEY, v text, n int); INSERT INTO made_# VALUES (#)",
    "CREATE TABLE made_# AS SELECT # AS id, 'copied'::text AS v, 1 AS n",
    "CREATE TABLE events_# PARTITION OF events FOR VALUES FROM (-#1) TO (-#0); INSERT INTO events VALUES (-#1)",
    "CREATE TEMP TABLE scratch_# ON COMMIT DROP AS SELECT id, v FROM @",
    "CREATE TEMP TABLE scratch_# (id int PRIMARY KEY); TRUNCATE scratch_#",
    "CREATE OR REPLACE FUNCTION answer() RETURNS int LANGUAGE sql AS 'SELECT #'",
    "DROP VIEW IF EXISTS shown; CREATE VIEW shown AS SELECT # AS id",
    "CREATE SEQUENCE counter_#; SELECT nextval('counter_#'); ALTER SEQUENCE counter_# RESTART",
    "CREATE SCHEMA schema_#; CREATE TYPE schema_#.kind AS ENUM ('a')",
    "CREATE ROLE role_#",
    "CREATE ROLE role_# IN ROLE readers",
    "CREATE TABLE made_# (PRIMARY KEY (id)) INHERITS (archive); INSERT INTO made_# VALUES (#)",
    "CREATE INDEX index_# ON @ (abs(id), scaled(n)) WHERE n > #",
    "SELECT pg_replication_origin_create('origin_#')",
    "ALTER TYPE mood ADD VALUE 'mood #'",
    "ALTER TABLE archive ADD extra_# int",
    "TRUNCATE archive",
    "TRUNCATE cache",
    "LOCK TABLE @",
    "SAVEPOINT undone; TRUNCATE @; ROLLBACK TO undone",
];

/// What a migration does.
pub const MIGRATION_DDL: &[&str] = &[
    "TRUNCATE @",
    "DROP TABLE @",
    "CLUSTER jobs USING jobs_key",
    "ALTER TABLE @ ADD extra_# int",
    "ALTER TABLE @ ADD extra_# text DEFAULT 'default #'",
    "ALTER TABLE @ ADD extra_# int DEFAULT random() * 0",
    "ALTER TABLE @ DROP n; ALTER TABLE @ ADD n int",
    "ALTER TABLE @ ALTER n TYPE bigint",
    "ALTER TABLE @ RENAME n TO old_#; ALTER TABLE @ ADD n int",
    "ALTER TABLE @ ALTER v SET DEFAULT 'default #'",
    "ALTER TABLE @ ALTER v SET STATISTICS #",
    "ALTER TABLE @ SET (fillfactor = 80)",
    "ALTER TABLE @ REPLICA IDENTITY FULL",
    "ALTER TABLE @ ADD CHECK (id <> -#)",
    "ALTER TABLE @ OWNER TO clerk",
    "ALTER TABLE audit RENAME TO swap; ALTER TABLE archive RENAME TO audit; ALTER TABLE swap RENAME TO archive",
    "ALTER TABLE jobs SET SCHEMA sales; INSERT INTO sales.jobs VALUES (#); ALTER TABLE sales.jobs SET SCHEMA public",
    "ALTER TABLE audit SET UNLOGGED",
    "ALTER TABLE cache SET LOGGED",
    "ALTER TABLE events DETACH PARTITION events_low",
    "CREATE TABLE events_# (LIKE events); INSERT INTO events_# (id) VALUES (-#1); \
     ALTER TABLE events ATTACH PARTITION events_# FOR VALUES FROM (-#1) TO (-#0)",
    "CREATE TABLE brief (id int); INSERT INTO brief VALUES (#); DROP TABLE brief",
    "GRANT SELECT ON @ TO clerk",
    "GRANT UPDATE (v) ON @ TO clerk",
    "GRANT USAGE ON SCHEMA sales TO clerk",
    "CREATE TRIGGER trigger_# AFTER UPDATE ON @ FOR EACH ROW WHEN (false) EXECUTE FUNCTION suppress_redundant_updates_trigger()",
    "CREATE POLICY policy_# ON @ USING (true)",
    "REINDEX TABLE @",
    "ALTER INDEX jobs_key RENAME TO swap; ALTER INDEX swap RENAME TO jobs_key",
    "CREATE INDEX index_# ON @ (id, n); INSERT INTO @ (id) VALUES (#); DROP INDEX index_#",
    "REFRESH MATERIALIZED VIEW summary",
    "REFRESH MATERIALIZED VIEW CONCURRENTLY summary",
    "ALTER TYPE mood RENAME VALUE 'calm' TO 'calm #'",
    "ALTER TYPE mood ADD VALUE 'mood #' BEFORE 'cross'",
    "ALTER TYPE mood RENAME TO mood_#",
    "ALTER TYPE span RENAME TO span_#",
    "ALTER TYPE pair ADD ATTRIBUTE extra_# int",
    "ALTER TYPE pair RENAME ATTRIBUTE b TO b_#",
    "ALTER DOMAIN positive SET DEFAULT #",
    "ALTER DOMAIN positive RENAME TO positive_#",
    "ALTER SCHEMA sales RENAME TO swap; INSERT INTO swap.customers (id) VALUES (#); ALTER SCHEMA swap RENAME TO sales",
    "ALTER PUBLICATION pub ADD TABLE @",
    "ALTER PUBLICATION pub DROP TABLE @",
    "ALTER PUBLICATION pub ADD TABLES IN SCHEMA sales",
    "ALTER PUBLICATION pub SET TABLE orders (id, v) WHERE (id > ?), sales.customers, events",
    "ALTER PUBLICATION pub SET (publish = 'insert, delete')",
    "ALTER PUBLICATION pub SET (publish_via_partition_root)",
    "CREATE PUBLICATION other_# FOR TABLE @",
];

/// Migration steps on the less obvious things that decoding reads.
pub const INDIRECT_DDL: &[&str] = &[
    // TOASTed parts of a table's definition.
    "ALTER POLICY wordy ON orders USING (v <> 'long text' AND id <> -#)",
    "DROP POLICY wordy ON orders",
    "DROP TRIGGER wordy ON sales.customers",
    "CREATE OR REPLACE RULE wordy AS ON DELETE TO audit WHERE OLD.v = 'long text' AND OLD.id = -# DO INSTEAD NOTHING",
    "DROP RULE wordy ON audit",
    "ALTER TABLE jobs DROP CONSTRAINT wordy",
    "ALTER TABLE @ ADD CHECK (v <> 'long text')",
    "CREATE POLICY policy_# ON @ USING (v <> 'long text')",
    // What opening an index loads.
    "ALTER FUNCTION compare COST #",
    "ALTER FUNCTION scaled COST #",
    "ALTER OPERATOR CLASS own_ops USING btree OWNER TO clerk",
    "ALTER OPERATOR FAMILY own_ops USING btree ADD FUNCTION 1 (int, bigint) btint48cmp(int, bigint)",
    "DROP OPERATOR CLASS own_ops USING btree CASCADE",
    "DROP INDEX orders_scaled",
    // What a check of permissions or of the search_path reads.
    "REVOKE readers FROM consumer",
    "GRANT clerk TO consumer; GRANT USAGE ON SCHEMA sales TO clerk",
    "REVOKE USAGE ON SCHEMA sales FROM readers",
    "ALTER ROLE consumer CONNECTION LIMIT #",
    "ALTER ROLE readers NOINHERIT",
    "ALTER DATABASE postgres CONNECTION LIMIT 100#",
    "CREATE TYPE public.grade AS ENUM ('shadow')",
    "CREATE SCHEMA AUTHORIZATION consumer; CREATE TYPE consumer.mood AS ENUM ('shadow')",
    "GRANT EXECUTE ON FUNCTION abs(int) TO readers; REVOKE EXECUTE ON FUNCTION abs(int) FROM PUBLIC",
    // Built-in and temporary rows.
    "ALTER FUNCTION abs(int) COST #",
    "ALTER FUNCTION textout COST #",
    "GRANT USAGE ON TYPE text TO clerk",
    "GRANT USAGE ON SCHEMA information_schema TO clerk",
    "GRANT SELECT ON pg_enum TO clerk",
    "REINDEX TABLE pg_toast.pg_toast_2618",
    "CREATE TEMP TABLE scratch_# (id int); INSERT INTO links VALUES (#, '', 1, 'scratch_#'); DROP TABLE scratch_#",
    // A range's function.
    "CREATE OR REPLACE FUNCTION gap(time, time) RETURNS float8 IMMUTABLE LANGUAGE sql AS 'SELECT #::float8'",
    // Ancestors.
    "ALTER TABLE events ATTACH PARTITION readings FOR VALUES FROM (1000000) TO (2000000)",
    "ALTER TABLE events DETACH PARTITION events_high",
    "ALTER TABLE orders_old NO INHERIT orders",
    "ALTER TABLE jobs INHERIT archive",
    // Publications and origins.
    "CREATE PUBLICATION later FOR TABLE @",
    "CREATE PUBLICATION later FOR TABLE readings WITH (publish_via_partition_root)",
    "SELECT pg_replication_origin_drop('origin_0')",
];

/// What the session in the other database does.
pub const ELSEWHERE: &[&str] = &[
    "INSERT INTO notes VALUES (#, 'note #')",
    "INSERT INTO notes VALUES (#, 'note #')",
    "ALTER TABLE notes ADD extra_# int",
];

/// Migration steps that cannot run inside a transaction.
pub const STANDALONE_DDL: &[&str] = &[
    "VACUUM FULL @",
    "VACUUM FULL @",
    "REINDEX TABLE CONCURRENTLY @",
    "REINDEX TABLE CONCURRENTLY jobs",
    "CREATE INDEX CONCURRENTLY index_# ON @ (n)",
    "ALTER TABLE events DETACH PARTITION events_high CONCURRENTLY",
    "VACUUM FULL pg_namespace",
    "VACUUM FULL pg_description",
    "REINDEX TABLE pg_class",
];

/// A vacuum that cuts a file would wait seconds for the open transactions.
pub const VACUUMS: &[&str] = &[
    "VACUUM (TRUNCATE false, SKIP_LOCKED)",
    "VACUUM (TRUNCATE false, SKIP_LOCKED, FREEZE)",
    // Autovacuum takes each catalog and each TOAST table by itself.
    "VACUUM (TRUNCATE false, SKIP_LOCKED) pg_toast.pg_toast_3256, pg_toast.pg_toast_2620, \
     pg_toast.pg_toast_2618, pg_toast.pg_toast_2606",
    "VACUUM (TRUNCATE false, SKIP_LOCKED, FREEZE) pg_inherits, pg_publication, pg_publication_rel, pg_auth_members",
];

pub const MAINTENANCE: &[&str] = &[
    VACUUMS[0],
    VACUUMS[1],
    "VACUUM (TRUNCATE false, SKIP_LOCKED, ANALYZE) @",
    "VACUUM (TRUNCATE false) pg_class",
    "VACUUM (TRUNCATE false) pg_attribute, pg_type",
    "VACUUM (TRUNCATE false, FREEZE) pg_class, pg_inherits, pg_publication_rel",
    "VACUUM (TRUNCATE false) pg_policy, pg_trigger, pg_rewrite, pg_constraint, pg_proc",
    "SELECT count(*) FROM pg_attribute JOIN pg_class c ON attrelid = c.oid WHERE relnamespace = 2200",
    "SELECT pg_switch_wal()",
    "SELECT pg_logical_emit_message(false, 'heartbeat', 'beat #')",
    "elsewhere: CREATE TABLE orders (id int); INSERT INTO orders VALUES (#); DROP TABLE orders",
];
