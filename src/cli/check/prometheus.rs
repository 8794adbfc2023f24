//! Prometheus' text format, for a textfile collector.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Write};

use crate::check::{CheckReport, Health, Way, WayBack};
use crate::pg::{Timestamp, quote};

/// With no report, only the status and the time are written.
pub(super) fn write(
    out: &mut impl Write,
    report: Option<&CheckReport>,
    now: Timestamp,
) -> io::Result<()> {
    let status = report.map_or(Health::Unknown, |report| report.status);
    let help = "0 for OK, 1 for WARNING, 2 for CRITICAL and 3 for UNKNOWN.";
    gauge(out, "check_status", help, [(String::new(), status as u8)])?;
    let seconds = now.to_jiff().unwrap_or_default().as_second();
    gauge(out, "check_timestamp_seconds", "When the check ran.", [(String::new(), seconds)])?;
    let Some(report) = report else { return Ok(()) };

    let ways = report.databases.iter().flat_map(|database| {
        let name = label_value(database.database.as_deref().unwrap_or_default());
        database.routes.iter().map(move |way| (format!("database={name}"), way))
    });
    let with_route =
        |(labels, way): &(String, &WayBack)| format!("{labels},route=\"{}\"", way.route);
    let routes = ways.clone().filter(|(_, way)| way.route != Way::OldRows);
    let help = "How far back a consumer could be rewound; 0 if not at all.";
    gauge(out, "rewindable_seconds", help, routes.map(|it| (with_route(&it), it.1.age.0)))?;
    let old_rows = ways.clone().filter(|(_, way)| way.route == Way::OldRows);
    let help = "How far back a DELETE or an UPDATE could be taken back; 0 if not at all.";
    gauge(out, "old_rows_seconds", help, old_rows.map(|(labels, way)| (labels, way.age.0)))?;
    let limits = ways.map(|it| (format!("{},limit=\"{}\"", with_route(&it), it.1.limit.code), 1));
    gauge(out, "limit_info", "What keeps it from going further back.", limits)?;

    let mut counts = BTreeMap::<_, usize>::new();
    for hazard in &report.warnings {
        *counts.entry(format!("code=\"{}\"", hazard.code)).or_default() += 1;
    }
    gauge(out, "warnings", "The things of one kind that would defeat a recovery.", counts)
}

fn gauge(
    out: &mut impl Write,
    name: &str,
    help: &str,
    samples: impl IntoIterator<Item = (String, impl Display)>,
) -> io::Result<()> {
    writeln!(out, "# HELP walscan_{name} {help}\n# TYPE walscan_{name} gauge")?;
    samples.into_iter().try_for_each(|(labels, value)| match labels.as_str() {
        "" => writeln!(out, "walscan_{name} {value}"),
        labels => writeln!(out, "walscan_{name}{{{labels}}} {value}"),
    })
}

fn label_value(text: &str) -> String {
    format!("\"{}\"", quote::terminal(text).replace('\\', r"\\").replace('"', "\\\""))
}
