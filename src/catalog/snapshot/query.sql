-- Prints a walscan catalog file for the database it runs in. It changes nothing, needs no
-- privileges, and works on PostgreSQL 13 to 18 and on a standby.
SET search_path = pg_catalog, pg_temp;
WITH moment AS MATERIALIZED (
    -- In this order: a transaction that gets its id later does all its work after the LSN.
    SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn()
                ELSE pg_current_wal_insert_lsn() END AS lsn,
           oldest::text::int8 + age(oldest::xid) AS next_xid,
           oldest::text::int8 AS oldest_xid
    FROM pg_snapshot_xmin(pg_current_snapshot()) AS oldest
), versions (catalog, ctid, xmin, xmax, kind, name, fields) AS (
    -- Columns that only some majors have are read through to_jsonb.
    SELECT tableoid, ctid, xmin, xmax, 'class', relname::text, jsonb_build_object(
        'oid', oid::int8, 'namespace', relnamespace::int8, 'of_type', reloftype::int8,
        'owner', relowner::int8, 'access_method', relam::int8, 'file', relfilenode::int8,
        'tablespace', reltablespace::int8, 'toast', reltoastrelid::int8,
        'persistence', relpersistence, 'kind', relkind, 'columns', relnatts,
        'row_security', relrowsecurity, 'force_row_security', relforcerowsecurity,
        'replica_identity', relreplident, 'is_partition', relispartition,
        'may_have_children', relhassubclass, 'rewrites', relrewrite::int8)
    FROM pg_class
    UNION ALL SELECT tableoid, ctid, xmin, xmax, 'attribute', attname, jsonb_build_object(
        'relation', attrelid::int8, 'number', attnum, 'type_oid', atttypid::int8,
        'type_modifier', atttypmod, 'len', attlen, 'align', attalign, 'not_null', attnotnull,
        'identity', attidentity, 'generated', attgenerated, 'is_dropped', attisdropped,
        'has_custom_collation', attcollation NOT IN (0, 100, 950, 951),
        'missing', CASE WHEN atthasmissing THEN 'unknown' END)
    FROM pg_attribute WHERE attnum > 0
    UNION ALL SELECT tableoid, ctid, xmin, xmax, 'type', typname, jsonb_build_object(
        'oid', oid::int8, 'namespace', typnamespace::int8, 'len', typlen, 'align', typalign,
        'kind', typtype, 'delimiter', typdelim, 'relation', typrelid::int8,
        'element', typelem::int8, 'base', typbasetype::int8, 'output', typoutput::oid::int8,
        'send', typsend::oid::int8)
    FROM pg_type
    UNION ALL SELECT tableoid, ctid, xmin, xmax, 'function', proname, jsonb_build_object(
        'oid', oid::int8, 'namespace', pronamespace::int8, 'language', prolang::int8,
        'details', jsonb_build_object(
            'arguments', proargtypes::oid[]::int8[], 'result', prorettype::int8,
            'symbol', CASE WHEN prolang IN (12, 13) THEN prosrc END, 'library', probin))
    FROM pg_proc
    UNION ALL SELECT tableoid, ctid, xmin, xmax, 'enum', enumlabel, jsonb_build_object(
        'oid', oid::int8, 'type_oid', enumtypid::int8)
    FROM pg_enum
    UNION ALL SELECT tableoid, ctid, xmin, xmax, 'range', NULL, jsonb_build_object(
        'type_oid', rngtypid::int8, 'subtype', rngsubtype::int8,
        'canonical', rngcanonical::oid::int8, 'difference', rngsubdiff::oid::int8,
        'multirange', coalesce((to_jsonb(r) ->> 'rngmultitypid')::int8, 0))
    FROM pg_range r
    UNION ALL SELECT tableoid, ctid, xmin, xmax, 'namespace', nspname, jsonb_build_object(
        'oid', oid::int8)
    FROM pg_namespace
    UNION ALL SELECT tableoid, ctid, xmin, xmax, 'index', NULL, jsonb_build_object(
        'oid', indexrelid::int8, 'relation', indrelid::int8, 'is_primary', indisprimary,
        'is_immediate', indimmediate, 'is_clustered', indisclustered, 'is_valid', indisvalid,
        'is_replica_identity', indisreplident, 'key', (indkey::int2[])[0:indnkeyatts - 1])
    FROM pg_index
    UNION ALL SELECT tableoid, ctid, xmin, xmax, 'inherits', NULL, jsonb_build_object(
        'relation', inhrelid::int8, 'parent', inhparent::int8,
        'is_detaching', coalesce(to_jsonb(i) -> 'inhdetachpending', 'false'))
    FROM pg_inherits i
    UNION ALL SELECT tableoid, ctid, xmin, xmax, 'constraint', conname, jsonb_build_object(
        'oid', oid::int8, 'relation', conrelid::int8, 'kind', contype,
        'is_inherited', conparentid <> 0 OR coninhcount <> 0, 'is_validated', convalidated)
    FROM pg_constraint
    UNION ALL SELECT tableoid, ctid, xmin, xmax, 'column_default', NULL, jsonb_build_object(
        'oid', oid::int8, 'relation', adrelid::int8, 'number', adnum)
    FROM pg_attrdef
    UNION ALL SELECT tableoid, ctid, xmin, xmax, 'trigger', tgname, jsonb_build_object(
        'oid', oid::int8, 'relation', tgrelid::int8, 'enabled', tgenabled)
    FROM pg_trigger
    UNION ALL SELECT tableoid, ctid, xmin, xmax, 'rule', rulename, jsonb_build_object(
        'oid', oid::int8, 'relation', ev_class::int8, 'enabled', ev_enabled)
    FROM pg_rewrite
    UNION ALL SELECT tableoid, ctid, xmin, xmax, 'policy', NULL, jsonb_build_object(
        'oid', oid::int8, 'relation', polrelid::int8)
    FROM pg_policy
    UNION ALL SELECT tableoid, ctid, xmin, xmax, 'operator', oprname, jsonb_build_object(
        'oid', oid::int8, 'namespace', oprnamespace::int8, 'left', oprleft::int8,
        'right', oprright::int8)
    FROM pg_operator
    UNION ALL SELECT tableoid, ctid, xmin, xmax, 'collation', collname, jsonb_build_object(
        'oid', oid::int8, 'namespace', collnamespace::int8, 'encoding', collencoding,
        'is_deterministic', collisdeterministic, 'locale', jsonb_build_object(
            'provider', collprovider, 'collate', collcollate, 'ctype', collctype,
            'name', coalesce(to_jsonb(c) ->> 'colllocale', to_jsonb(c) ->> 'colliculocale')))
    FROM pg_collation c
    UNION ALL SELECT tableoid, ctid, xmin, xmax, 'text_search_config', cfgname, jsonb_build_object(
        'oid', oid::int8, 'namespace', cfgnamespace::int8)
    FROM pg_ts_config
    UNION ALL SELECT tableoid, ctid, xmin, xmax, 'text_search_dictionary', dictname,
        jsonb_build_object('oid', oid::int8, 'namespace', dictnamespace::int8)
    FROM pg_ts_dict
    UNION ALL SELECT tableoid, ctid, xmin, xmax, 'origin', roname, jsonb_build_object(
        'oid', roident::int8)
    FROM pg_replication_origin
    UNION ALL SELECT tableoid, ctid, xmin, xmax, 'role_member', NULL, jsonb_build_object(
        'oid', coalesce((to_jsonb(m) ->> 'oid')::int8, roleid::int8), 'role', roleid::int8,
        'member', member::int8)
    FROM pg_auth_members m
    UNION ALL SELECT tableoid, ctid, xmin, xmax, 'publication', pubname, jsonb_build_object(
        'oid', oid::int8, 'all_tables', puballtables, 'inserts', pubinsert, 'updates', pubupdate,
        'deletes', pubdelete, 'truncates', pubtruncate, 'via_root', pubviaroot,
        'generated_columns', coalesce(to_jsonb(p) ->> 'pubgencols' = 's', false))
    FROM pg_publication p
    UNION ALL SELECT tableoid, ctid, xmin, xmax, 'published_table', NULL, jsonb_build_object(
        'oid', oid::int8, 'publication', prpubid::int8, 'relation', prrelid::int8,
        'has_row_filter', to_jsonb(p) ->> 'prqual' IS NOT NULL,
        'row_filter', to_jsonb(p) ->> 'prqual', 'columns', to_jsonb(p) -> 'prattrs')
    FROM pg_publication_rel p
    -- This catalog is new in 15. ts_stat is the one way to run a query from text in every build.
    UNION ALL SELECT 6237, w[1]::tid, w[2]::xid, w[3]::xid, 'published_schema', NULL,
        jsonb_build_object('oid', w[4]::int8, 'publication', w[5]::int8, 'namespace', w[6]::int8)
    FROM ts_stat(CASE WHEN to_regclass('pg_publication_namespace') IS NOT NULL THEN
             'SELECT array_to_tsvector(ARRAY[concat_ws(chr(32), ctid, xmin, xmax, oid, pnpubid,
              pnnspid)]) FROM pg_publication_namespace' END),
         string_to_array(word, ' ') AS w
    UNION ALL SELECT tableoid, ctid, xmin, xmax, 'database', datname, jsonb_build_object(
        'oid', oid::int8, 'encoding', encoding, 'tablespace', dattablespace::int8,
        'locale', jsonb_build_object(
            'provider', coalesce(to_jsonb(d) ->> 'datlocprovider', 'c'),
            'collate', datcollate, 'ctype', datctype,
            'name', coalesce(to_jsonb(d) ->> 'datlocale', to_jsonb(d) ->> 'daticulocale')))
    FROM pg_database d
    -- Only pg_authid says where a role's row lies, and few may read it. No password is selected.
    UNION ALL SELECT 1260, w[1]::tid, w[2]::xid, w[3]::xid, 'role', rolname, jsonb_build_object(
        'oid', oid::int8, 'can_replicate', rolsuper OR rolreplication)
    FROM ts_stat(CASE WHEN has_table_privilege('pg_authid', 'SELECT') THEN
             'SELECT array_to_tsvector(ARRAY[concat_ws(chr(32), ctid, xmin, xmax, oid)])
              FROM pg_authid' END),
         string_to_array(word, ' ') AS w, pg_roles
    WHERE oid = w[4]::oid
), files AS MATERIALIZED (
    SELECT c.oid AS catalog, CASE WHEN relisshared
        THEN jsonb_build_array(1664, 0, pg_relation_filenode(c.oid)::int8)
        ELSE jsonb_build_array(dattablespace::int8, d.oid::int8, pg_relation_filenode(c.oid)::int8)
    END AS file
    FROM pg_class c, pg_database d
    WHERE c.oid < 16384 AND relkind = 'r' AND datname = current_database()
), lines AS MATERIALIZED (
    SELECT jsonb_build_object(
        'file', file,
        'tid', translate(ctid::text, '()', '[]')::jsonb,
        'xmin', xmin::text::int8,
        -- Only a transaction that may still have been running can have ended a row that is seen.
        'xmax', CASE WHEN age(xmax) BETWEEN 1 AND next_xid - oldest_xid THEN
            CASE WHEN pg_xact_status((next_xid - age(xmax))::text::xid8) <> 'aborted'
                 THEN xmax::text::int8 END END,
        'row', jsonb_build_object(kind, CASE WHEN name IS NULL THEN fields
            ELSE fields || jsonb_build_object(CASE kind WHEN 'enum' THEN 'label' ELSE 'name' END,
                -- Other names go as bytes, which no client encoding can change.
                CASE WHEN encode(bytes, 'hex') ~ '^([2-6].|7[^f])*$' THEN to_jsonb(name)
                ELSE (SELECT jsonb_agg(get_byte(bytes, i) ORDER BY i)
                      FROM generate_series(0, length(bytes) - 1) AS i) END) END))::text AS line
    FROM moment, versions JOIN files USING (catalog),
         LATERAL (SELECT replace(name, chr(92), chr(92) || chr(92))::bytea) AS b (bytes)
)
SELECT line AS walscan_catalog FROM (
    SELECT 1, json_build_object(
        'format', 'walscan catalog', 'format_version', 1,
        'system_id', (SELECT (system_identifier + CASE WHEN system_identifier < 0
                          THEN 18446744073709551616 ELSE 0 END)::text FROM pg_control_system()),
        'major', current_setting('server_version_num')::int / 10000,
        'timeline', CASE WHEN NOT pg_is_in_recovery()
                         THEN ('x' || left(pg_walfile_name(lsn), 8))::bit(32)::int8 END,
        'lsn', lsn, 'oldest_xid', oldest_xid % 4294967296, 'next_xid', next_xid % 4294967296,
        'catalogs', string_to_array('class attribute type function enum range namespace index '
            'inherits constraint column_default trigger rule policy operator collation '
            'text_search_config text_search_dictionary origin role_member publication '
            'published_table published_schema database', ' ')
            || CASE WHEN has_table_privilege('pg_authid', 'SELECT') THEN ARRAY['role'] END,
        'rows', (SELECT count(*) FROM lines))::text
    FROM moment
    UNION ALL SELECT 2, line FROM lines
) AS file (part, line)
ORDER BY part;
