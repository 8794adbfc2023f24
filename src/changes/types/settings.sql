SELECT name, pg_catalog.encode(pg_catalog.convert_to(value, pg_catalog.getdatabaseencoding()), 'hex')
FROM (
    SELECT name, pg_catalog.current_setting(name)
    FROM pg_catalog.unnest(ARRAY[
        'DateStyle', 'TimeZone', 'IntervalStyle', 'extra_float_digits', 'bytea_output',
        'lc_monetary', 'search_path', 'quote_all_identifiers'
    ]) AS name
    UNION ALL
    VALUES
        ('current_user', CURRENT_USER::pg_catalog.text COLLATE pg_catalog."default"),
        ('positive money', (12345678)::bigint::pg_catalog.money::pg_catalog.text),
        ('negative money', (-12345678)::bigint::pg_catalog.money::pg_catalog.text)
    UNION ALL
    SELECT 'unusable schema', nspname::pg_catalog.text COLLATE pg_catalog."default"
    FROM pg_catalog.pg_namespace
    WHERE NOT pg_catalog.has_schema_privilege(oid, 'USAGE')
    UNION ALL
    SELECT 'zone offset', pg_catalog.concat(unix_time, ' ', east)
    FROM (
        SELECT unix_time, east, pg_catalog.lag(east) OVER (ORDER BY unix_time) AS previous
        FROM pg_catalog.generate_series(-4102444800, 4102444800, 86400::bigint) AS unix_time,
            CAST(pg_catalog.date_part('timezone', pg_catalog.to_timestamp(unix_time::float)) AS int) AS east
        WHERE pg_catalog.current_setting('TimeZone') OPERATOR(pg_catalog.<>) 'UTC'
    ) AS samples
    WHERE (east OPERATOR(pg_catalog.=) previous) IS NOT TRUE
) AS settings (name, value)
