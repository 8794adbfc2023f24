//! The small pieces that the sections share.

use maud::{Markup, html};

use crate::inspect::units::count;
use crate::pg::Timestamp;
use crate::report::chart::unix_millis;
use crate::report::incident::Incident;
use crate::report::summary;
use crate::report::tables::TableId;

/// For `data-tables`, by which the script filters.
pub(super) fn table_ids(tables: impl IntoIterator<Item = TableId>) -> String {
    tables.into_iter().map(|table| table.to_string()).collect::<Vec<_>>().join(" ")
}

/// For `data-time`, by which the script follows a zoom.
pub(super) fn millis(time: Option<Timestamp>) -> Option<i64> {
    time.map(unix_millis)
}

pub(super) fn time(time: Option<Timestamp>, incident: &Incident<'_>) -> Markup {
    html! {
        @match time {
            Some(time) => time title=(format!("{time:#}")) { (summary::moment(time, incident)) },
            None => "–",
        }
    }
}

/// A table whose headings that start with `>` are those of numbers. On a narrow screen each row
/// wraps, and the style sheet puts the headings before its cells.
pub(super) fn table(headings: &[&'static str], rows: &Markup) -> Markup {
    let label = |(heading, column): (&&str, u32)| {
        format!("--column{column}:'{} ';", heading.trim_start_matches('>'))
    };
    let labels: String = headings.iter().zip(1..).map(label).collect();
    html! {
        div.scroll {
            table style=(labels) {
                thead {
                    tr {
                        @for heading in headings {
                            th.number[heading.starts_with('>')] { (heading.trim_start_matches('>')) }
                        }
                    }
                }
                tbody { (rows) }
            }
        }
        p.note.none hidden { "None in this view." }
    }
}

/// Says how many entries a list leaves out, and where to find them.
pub(super) fn left_out(total: u64, shown: usize, advice: &str) -> Markup {
    html! {
        @if let more @ 1.. = total.saturating_sub(shown as u64) {
            p.note { (count(more)) " more are not shown. " (advice) }
        }
    }
}
