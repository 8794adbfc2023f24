//! The table of system catalogs is complete. A unit test keeps the manual's copy equal to the code's.

use std::collections::BTreeSet;

use crate::support::{Server, for_each_major};

const MANUAL: &str = include_str!("../../docs/system-catalogs.md");

/// Each catalog's name, whether it is shared, and the OID of one of its relations.
const RELATIONS: &str = "
    SELECT format('`%s`%s %s %s', relname, CASE WHEN relisshared THEN ', shared' END, part, relation)
    FROM pg_class c, LATERAL (
        SELECT 'table', c.oid
        UNION ALL SELECT 'toast', reltoastrelid WHERE reltoastrelid <> 0
        UNION ALL SELECT 'index', indexrelid FROM pg_index WHERE indrelid IN (c.oid, reltoastrelid)
    ) AS parts (part, relation)
    WHERE relnamespace = 'pg_catalog'::regnamespace AND relkind = 'r'";

fn listed() -> BTreeSet<String> {
    let mut listed = BTreeSet::new();
    for line in MANUAL.lines().filter(|line| line.starts_with("| `pg_")) {
        let cells: Vec<&str> = line.split('|').map(str::trim).collect();
        for (part, oids) in ["table", "toast", "index", "index"].into_iter().zip(&cells[2..]) {
            listed.extend(oids.split_whitespace().map(|oid| format!("{} {part} {oid}", cells[1])));
        }
    }
    listed
}

#[test]
fn every_catalog_toast_table_and_index_of_every_major_is_in_the_table() {
    let listed = listed();
    for_each_major(|major| {
        let server = Server::started(major);
        let relations = server.column(RELATIONS);
        let missing: Vec<_> = relations.iter().filter(|found| !listed.contains(*found)).collect();
        assert!(missing.is_empty(), "decide whether decoding reads these: {missing:?}");
        let stored =
            "SELECT count(*) FROM pg_class WHERE oid < 12000 AND relkind IN ('r', 't', 'i')";
        assert_eq!(relations.len().to_string(), server.value(stored));
    });
}
