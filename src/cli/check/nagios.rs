//! The text of a monitoring plugin: one line with the state and the performance data, then details.

use std::io::{self, Write};

use crate::check::{CheckReport, Health, WayBack};
use crate::cli::text::{self, or_dash};
use crate::inspect::units::Age;
use crate::pg::quote;

pub(super) fn write(out: &mut impl Write, report: &CheckReport) -> io::Result<()> {
    let state = match report.status {
        Health::Ok => "OK",
        Health::Warning => "WARNING",
        Health::Critical => "CRITICAL",
        Health::Unknown => "UNKNOWN",
    };
    writeln!(out, "WALSCAN {state} - {} | {}", plain(&summary(report)), performance_data(report))?;
    let rows = report.databases.iter().flat_map(|database| {
        database.routes.iter().map(|way| {
            let name = or_dash(database.database.as_ref());
            let cells = [or_dash(way.lsn), or_dash(way.time), age(way), way.limit.message.clone()];
            [name, way.route.to_string()].into_iter().chain(cells).map(|it| plain(&it)).collect()
        })
    });
    text::write_table(out, &["database", "route", "back to", "time", "age", "limit"], rows)?;
    for hazard in &report.warnings {
        writeln!(out, "warning: {}", plain(&format!("{}; {}", hazard.message, hazard.hint)))?;
    }
    let in_trouble = report.worst_database().filter(|database| database.status != Health::Ok);
    let hint = in_trouble.and_then(|database| database.graded().limit.hint.as_ref());
    hint.iter().try_for_each(|hint| writeln!(out, "hint: {}", plain(hint)))
}

pub(super) fn write_failure(out: &mut impl Write, message: &str) -> io::Result<()> {
    writeln!(out, "WALSCAN UNKNOWN - {}", plain(message.lines().next().unwrap_or_default()))
}

/// The cause of the state comes first, since a pager may cut the line short.
fn summary(report: &CheckReport) -> String {
    let mut parts: Vec<_> = report.warnings.iter().take(1).map(|it| it.message.clone()).collect();
    if let Some(database) = report.worst_database() {
        let (way, name) =
            (database.graded(), database.database.as_deref().unwrap_or("the cluster"));
        let (route, limit) = (way.route, &way.limit.message);
        let reach = match way.lsn {
            None if way.limit.certain => format!("{name} has no way back by {route}: {limit}"),
            None => format!("{name} has no proven way back by {route}: {limit}"),
            Some(_) if way.limit.is_threshold() => {
                format!("{name} can go back {} by {route}", age(way))
            }
            Some(_) => format!("{name} can go back {} by {route}: {limit}", age(way)),
        };
        parts.insert(if database.status == Health::Ok { parts.len() } else { 0 }, reach);
    }
    parts.join("; ")
}

fn age(way: &WayBack) -> String {
    match way.lsn {
        None => "-".to_owned(),
        Some(_) if way.limit.is_threshold() => format!("{} or more", way.age),
        Some(_) => way.age.to_string(),
    }
}

/// `label=value;warning;critical;minimum`, where the range `60:` alerts below 60.
fn performance_data(report: &CheckReport) -> String {
    let range =
        |least: Option<Age>| least.map_or(String::new(), |Age(seconds)| format!("{seconds}:"));
    let [warning, critical] = [report.thresholds.warning, report.thresholds.critical].map(range);
    let worst = report.worst_database().map(|database| database.graded().age).unwrap_or_default();
    let mut values = vec![format!("rewindable={}s;{warning};{critical};0", worst.0)];
    for database in &report.databases {
        // Graphing tools make file names of labels.
        let name = database.database.as_deref().unwrap_or("cluster");
        let name = name.replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
        let ways = database.routes.iter();
        values.extend(ways.map(|way| format!("{name}.{}={}s;;;0", way.route, way.age.0)));
    }
    values.join(" ")
}

/// A bar starts the performance data, on any line.
fn plain(text: &str) -> String {
    quote::terminal(text).replace('|', "\\x7c")
}
