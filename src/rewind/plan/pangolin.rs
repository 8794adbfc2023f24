//! The route through Pangolin's psql_logical_slot_rewind extension.

use super::site::{Site, segment_span};
use super::step::Steps;
use super::{Plan, Route};
use crate::pg::Lsn;
use crate::pg::quote::literal;

const SCHEMA: &str = "psql_logical_slot_rewind_schema";

pub(super) fn plan(site: &Site<'_>, restart: Lsn) -> Plan {
    let (name, target) = (literal(&site.slot_name()), site.request.target);
    let mut steps = Steps::default();
    if site.is_stopped() {
        site.start_server(&mut steps);
    }
    let missing = site.missing_segments();
    if !missing.is_empty() {
        steps.manual(format!("Restore {} into pg_wal, unpacked.", segment_span(&missing)));
    }

    let register = |table: &str| format!("SELECT {SCHEMA}.add_replicated_table({name}, {table})");
    let statements = match site.request.tables {
        [] => vec![format!("{} FROM {};", register(QUALIFIED_NAME), tables_view(site))],
        tables => tables.iter().map(|table| register(&literal(table)) + ";").collect(),
    };
    steps.sql(format!("Register the tables, {}.", site.in_database()), statements);

    let create = format!(
        "SELECT pg_create_logical_replication_slot_lsn({name}, {}, false, \
         pg_lsn('{target}'));",
        literal(site.plugin())
    );
    steps.sql("Create the slot at the target.", vec![create]);
    site.check_and_resume(&mut steps);

    let summary = "create the slot with the psql_logical_slot_rewind extension.".to_owned();
    Plan { segments_to_restore: missing, ..site.plan(Route::Pangolin, summary, steps, restart) }
}

const QUALIFIED_NAME: &str = "format('%I.%I', schemaname, tablename)";

/// Where the server lists the tables, when the user named none.
fn tables_view(site: &Site<'_>) -> String {
    let names: Vec<_> = site.request.publications.iter().map(|name| literal(name)).collect();
    if names.is_empty() {
        return "pg_tables WHERE schemaname !~ '^(pg_|information_schema$|psql_logical_slot_rewind)'"
            .to_owned();
    }
    format!(
        "pg_publication_tables WHERE pubname IN \
         (SELECT (parse_ident(name))[1] FROM unnest(ARRAY[{}]) AS name) \
         GROUP BY schemaname, tablename",
        names.join(", ")
    )
}
