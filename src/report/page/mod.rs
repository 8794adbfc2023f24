//! The page. The template escapes every value, and the script gets its data from an attribute, so
//! that a name from the WAL is never anything but text.

mod events;
mod lists;
mod parts;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::chart::Chart;
use super::events::ReportEvent;
use super::incident::Incident;
use super::summary;

const LARGEST_PAGE: usize = 4_500_000;

/// The entries of each list, unless the page would be too large.
const MOST_ENTRIES: usize = 400;

/// The browser itself refuses any request.
const POLICY: &str =
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

pub(crate) fn render(incident: &Incident<'_>) -> String {
    let mut most = MOST_ENTRIES;
    loop {
        let page = page(incident, most).into_string();
        if page.len() <= LARGEST_PAGE || most == 0 {
            return page;
        }
        most /= 2;
    }
}

fn page(incident: &Incident<'_>, most: usize) -> Markup {
    let (identity, covered) = (incident.wal.identity(), &incident.covered);
    let period = incident.activity.times.map(|(first, last)| {
        let last = summary::moment(last, incident);
        format!("{} to {last} UTC", first.to_string().trim_end_matches(" UTC"))
    });
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { "WAL report" @if let Some(period) = &period { ", " (period) } }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                header {
                    p.eyebrow { "PostgreSQL " (identity.layout.major) " · WAL report" }
                    h1 { (period.as_deref().unwrap_or("A range with no times")) }
                    p.meta {
                        "Cluster " (identity.system_id) " · timeline " (incident.wal.timeline())
                        " · " (covered.start) " to " (covered.end)
                    }
                }
                main {
                    section #summary {
                        h2 { "What happened" }
                        p { (summary::overview(incident)) }
                        ul { @for sentence in summary::findings(incident) { li { (sentence) } } }
                    }
                    (timeline(incident, most))
                    (events::destructive(incident, most))
                    (lists::transactions(incident))
                    (lists::tables(incident, most / 8))
                    (events::others(incident, most))
                    (lists::timelines(incident, most))
                    (lists::slots(incident, most))
                }
                footer {
                    "Made by walscan " (env!("CARGO_PKG_VERSION")) ". Times are in UTC. The WAL has no "
                    "user names and no SQL; the server's log has them, under the transaction's xid."
                }
                script { (PreEscaped(include_str!("page.js"))) }
            }
        }
    }
}

fn timeline(incident: &Incident<'_>, most: usize) -> Markup {
    let Incident { losses, mass_changes, ddl, gaps, promotions, activity, .. } = incident;
    let stride = activity.checkpoints.len().div_ceil(2 * most + 1).max(1);
    let checkpoints = activity.checkpoints.iter().step_by(stride).map(ReportEvent::of_checkpoint);
    let unlisted: Vec<_> = checkpoints.chain(incident.slot_positions().take(most)).collect();
    let listed =
        [losses, mass_changes, ddl, gaps, promotions].map(|list| list.kept.iter().take(most));
    let events: Vec<_> = listed.into_iter().flatten().chain(&unlisted).collect();
    let Some(chart) = Chart::new(incident, &events, most / 2) else { return html! {} };
    let data = serde_json::to_string(&chart).expect("the chart has only strings and numbers");
    html! {
        section #timeline {
            h2 { "Timeline" }
            div.controls {
                label {
                    span { "Table" }
                    select #table {
                        option value="" { "All tables" }
                        @for series in &chart.series { option value=(series.table) { (series.name) } }
                    }
                }
                div.buttons {
                    button #earlier type="button" aria-label="Earlier" { "‹" }
                    button #zoom-in type="button" aria-label="Zoom in" { "+" }
                    button #zoom-out type="button" aria-label="Zoom out" { "−" }
                    button #later type="button" aria-label="Later" { "›" }
                    button #reset type="button" { "Show all" }
                }
            }
            p #view aria-live="polite" {}
            div #chart data-chart=(data) { div #tooltip role="tooltip" hidden {} }
            noscript { p { "The chart needs JavaScript. The lists below do not." } }
            ul #legend {}
            p.note {
                span.screen { "Drag across the chart to zoom in, and point at it for details. " }
                "WAL counts at the time of the next commit, and an index with its table."
                @if stride > 1 { " One checkpoint in " (stride) " is marked." }
            }
        }
    }
}
