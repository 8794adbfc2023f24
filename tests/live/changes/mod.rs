//! `walscan changes` against the server's own decoding, and its scripts against real tables.

mod bombs;
mod filters;
pub(crate) mod histories;
mod limits;
mod recovery;
mod row_filters;
mod scripts;
mod subscribers;
mod types;
mod values;

use std::fs;

use walscan::Lsn;

use crate::support::{Outcome, Server, Walscan, walscan};

/// The command for what has committed on `server` since `start`.
fn changes(server: &Server, start: Lsn, words: &str) -> Walscan {
    walscan(&format!("changes --start {start}")).arg(server.data_dir()).words(words)
}

/// Makes a database with the present contents of `postgres`.
fn copy_database(server: &Server, name: &str) {
    let strategy = if server.major() >= 15 { "STRATEGY file_copy" } else { "" };
    server.sql(&format!("CREATE DATABASE {name} TEMPLATE postgres {strategy}"));
}

/// Runs a script as a user would, under settings that it must override.
#[track_caller]
fn apply(server: &Server, database: &str, script: &Outcome) {
    apply_text(server, database, &script.stdout);
}

#[track_caller]
fn apply_text(server: &Server, database: &str, script: &str) {
    let file = server.dir().join("script.sql");
    fs::write(&file, script).unwrap();
    let mut psql = server.command("psql");
    psql.env(
        "PGOPTIONS",
        "-c standard_conforming_strings=off -c DateStyle=German -c TimeZone=UTC-9 \
        -c extra_float_digits=0 -c IntervalStyle=sql_standard -c array_nulls=off",
    );
    let output = psql.args(["-Xq", "-d", database, "-f"]).arg(file).output().unwrap();
    let said = [output.stdout, output.stderr].concat();
    assert!(output.status.success() && said.is_empty(), "{:.2000}", String::from_utf8_lossy(&said));
}

/// Every row of every user table, in a fixed order.
fn contents(server: &Server, database: &str) -> String {
    let mut session = server.connect(database).unwrap();
    let tables = session.column(
        "SELECT oid::regclass FROM pg_class WHERE oid > 16383 AND relkind = 'r' ORDER BY oid",
    );
    let mut rows = |table| {
        let rows = session.column(&format!("SELECT (t.*)::text FROM ONLY {table} t ORDER BY 1"));
        format!("{table}:\n{}\n", rows.join("\n"))
    };
    tables.iter().map(&mut rows).collect()
}
