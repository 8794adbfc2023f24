//! One transaction as a line of text or JSON. There are millions, so text avoids `std::fmt`.

use crate::cli::text;
use crate::inspect::units::append_size;
use crate::inspect::xacts::{RowCounts, TableRows, XactSummary};
use crate::pg::{Append, FileNode, Lsn, quote};

/// A line of text names this many tables.
const TABLES_IN_TEXT: usize = 4;
const GAP: usize = 2;

#[derive(Clone, Copy)]
enum Alignment {
    Left(usize),
    Right(usize),
}

const TIME: Alignment = Alignment::Left(23);
const XID: Alignment = Alignment::Right(10);
const OUTCOME: Alignment = Alignment::Left(9);
const LSN: Alignment = Alignment::Left(13);
const SIZE: Alignment = Alignment::Right(8);

impl Alignment {
    /// Appends the ASCII that `write` gives, padded, and the gap after it.
    #[inline(always)]
    fn fill(self, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
        let start = out.len();
        write(out);
        let (Self::Left(width) | Self::Right(width)) = self;
        let (end, padding) = (out.len(), width.saturating_sub(out.len() - start));
        // A copy of fixed length, cut back afterwards, is far cheaper than one of varying length.
        out.extend_from_slice(&[b' '; 32]);
        out.truncate(end + padding + GAP);
        if matches!(self, Self::Right(_)) && padding > 0 {
            out.copy_within(start..end, start + padding);
            out[start..start + padding].fill(b' ');
        }
    }
}

pub(super) fn heading() -> Vec<u8> {
    let mut out = Vec::new();
    let titles = ["time", "xid", "outcome", "first LSN", "finish LSN", "recover to", "size "];
    for (column, title) in [TIME, XID, OUTCOME, LSN, LSN, LSN, SIZE].into_iter().zip(titles) {
        column.fill(&mut out, |out| out.text(title));
    }
    out.text("rows\n");
    out
}

pub(super) fn json(xact: &XactSummary<'_>, out: &mut Vec<u8>) {
    let json = serde_json::to_string(xact).expect("a summary has only strings as keys");
    out.extend_from_slice(&text::escape_json_controls(json));
    out.push(b'\n');
}

pub(super) fn text(xact: &XactSummary<'_>, out: &mut Vec<u8>) {
    TIME.fill(out, |out| match xact.time {
        Some(time) if let Some(civil) = time.to_civil() => {
            out.date_time(civil, b' ');
            out.text(" UTC");
        }
        Some(time) => out.display(time),
        None => out.push(b'-'),
    });
    XID.fill(out, |out| out.integer(xact.xid.0));
    OUTCOME.fill(out, |out| out.text(xact.outcome));
    let mut position = |lsn: Option<Lsn>| {
        LSN.fill(out, |out| match lsn {
            Some(lsn) => out.lsn(lsn),
            None => out.push(b'-'),
        });
    };
    [xact.first_lsn, xact.finish_lsn, xact.recovery_target_lsn].into_iter().for_each(&mut position);
    SIZE.fill(out, |out| {
        append_size(out, xact.bytes);
        out.push(if xact.whole { b' ' } else { b'+' });
    });
    contents(xact, out);
    out.truncate(out.trim_ascii_end().len());
    out.push(b'\n');
}

/// As in `public.orders +3 ~1 -2, catalogs, origin 1`.
fn contents(xact: &XactSummary<'_>, out: &mut Vec<u8>) {
    let start = out.len();
    let separate = |out: &mut Vec<u8>| {
        if out.len() > start {
            out.text(", ");
        }
    };
    let mut tables = xact.tables.iter().filter(|table| !table.is_catalog);
    for table in tables.by_ref().take(TABLES_IN_TEXT) {
        separate(out);
        table_rows(table, out);
    }
    if let more @ 1.. = tables.count() {
        separate(out);
        out.text(&text::count_of(more as u64, "more table"));
    }
    if xact.tables.iter().any(|table| table.is_catalog) {
        separate(out);
        out.text("catalogs");
    }
    if let Some(origin) = xact.origin {
        separate(out);
        out.text("origin ");
        out.integer(origin);
    }
    if let Some(gid) = &xact.gid {
        separate(out);
        out.display(format_args!("gid {}", quote::literal(gid)));
    }
}

#[inline]
fn table_rows(table: &TableRows<'_>, out: &mut Vec<u8>) {
    let FileNode { tablespace, database, number } = table.file;
    match table.relation {
        Some(relation) => out.text(&relation.printable),
        None => out.separated("/", [tablespace, database, number], |out, oid| out.integer(oid.0)),
    }
    let RowCounts { inserted, updated, deleted } = table.rows;
    for (sign, count) in [(b" +", inserted), (b" ~", updated), (b" -", deleted)] {
        if count > 0 {
            out.extend_from_slice(sign);
            out.integer(count);
        }
    }
}
