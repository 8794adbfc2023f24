//! The catalog file: a [`Snapshot`] as JSON Lines, written by walscan or by a query in psql.
//!
//! ```text
//! {"format": "walscan catalog", "format_version": 1, ..., "rows": N}
//! {"file": [tablespace, database, number], "tid": [block, offset], "xmin": ..., "row": {...}}   N times
//! ```
//!
//! Whatever psql prints around the objects is passed over. The count shows if any were lost.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::error::{Error, FORMAT_VERSION, Problem};
use super::format_rows::{RowKind, StoredRow};
use super::rows::{Snapshot, SnapshotRow};
use super::text::Objects;
use crate::catalog::rows::Catalog;
use crate::pg::{BlockNumber, FileNode, Layout, Lsn, Major, Oid, SystemId, Tid, TimelineId, Xid};

/// Prints a catalog file when psql runs it.
pub(crate) const QUERY: &str = include_str!("query.sql");

const FORMAT: &str = "walscan catalog";
/// `MaxHeapTuplesPerPage`.
const MAX_OFFSET: u16 = 291;

/// What every version of the format starts with.
#[derive(Serialize, Deserialize)]
struct Signature {
    format: String,
    format_version: u32,
}

#[derive(Serialize, Deserialize)]
struct Header {
    #[serde(flatten)]
    signature: Signature,
    /// A string, because it does not fit a double.
    system_id: String,
    major: Major,
    timeline: Option<TimelineId>,
    lsn: Lsn,
    oldest_xid: Xid,
    next_xid: Xid,
    /// The kinds of which the file has every row. Without it, those that describe tables.
    catalogs: Option<Vec<RowKind>>,
    rows: usize,
}

#[derive(Serialize, Deserialize)]
struct RowLine {
    file: (Oid, Oid, Oid),
    tid: (BlockNumber, u16),
    xmin: Xid,
    xmax: Option<Xid>,
    row: StoredRow,
}

#[derive(Serialize)]
#[serde(untagged)]
enum FileLine {
    Header(Header),
    Row(RowLine),
}

/// The objects of a catalog file, each to be written on a line of its own.
pub(crate) fn lines(snapshot: &Snapshot) -> impl Iterator<Item = impl Serialize> {
    let &Snapshot { system_id, major, timeline, lsn, oldest_xid, next_xid, ref catalogs, ref rows } =
        snapshot;
    let header = Header {
        signature: Signature { format: FORMAT.to_owned(), format_version: FORMAT_VERSION },
        system_id: system_id.to_string(),
        major,
        timeline,
        lsn,
        oldest_xid,
        next_xid,
        catalogs: Some(catalogs.iter().copied().filter_map(RowKind::store).collect()),
        rows: rows.iter().filter(|it| RowKind::store(it.row.catalog()).is_some()).count(),
    };
    let rows = rows.iter().filter_map(|&SnapshotRow { file, tid, xmin, xmax, ref row }| {
        let (file, tid) = ((file.tablespace, file.database, file.number), (tid.block, tid.offset));
        Some(FileLine::Row(RowLine { file, tid, xmin, xmax, row: StoredRow::store(row)? }))
    });
    std::iter::once(FileLine::Header(header)).chain(rows)
}

pub(crate) fn read(path: &Path) -> Result<Snapshot, Error> {
    let opened = File::open(path).map_err(Problem::Io);
    opened
        .and_then(|file| parse(BufReader::new(file)))
        .map_err(|problem| Error { path: path.display().to_string(), problem })
}

pub(in crate::catalog) fn parse(input: impl BufRead) -> Result<Snapshot, Problem> {
    let mut objects = Objects::new(input);
    let (number, first) = objects.next_object()?.ok_or(Problem::NoHeader)?;
    let (mut snapshot, expected) = parse_header(number, &first)?;
    while let Some((number, object)) = objects.next_object()? {
        match parse_row(&object) {
            Ok(row) => snapshot.rows.push(row),
            Err(_) if object.contains(FORMAT) && parse_header(number, &object).is_ok() => {
                return Err(Problem::SecondHeader(number));
            }
            Err(cause) => return Err(Problem::Line { number, cause }),
        }
    }
    match snapshot.rows.len() {
        found if found == expected => Ok(snapshot),
        found => Err(Problem::RowCount { found, expected }),
    }
}

/// Returns a snapshot with no rows yet, and how many are to come.
fn parse_header(number: u64, object: &str) -> Result<(Snapshot, usize), Problem> {
    let bad_line = |cause: String| Problem::Line { number, cause };
    if !object.contains(FORMAT) {
        return Err(Problem::NoHeader);
    }
    let signature: Signature = from_json(object).map_err(bad_line)?;
    if signature.format_version != FORMAT_VERSION {
        return Err(Problem::Version(signature.format_version));
    }
    let Header { system_id, major, timeline, lsn, oldest_xid, next_xid, catalogs, rows, .. } =
        from_json(object).map_err(bad_line)?;
    let system_id = system_id.parse().map_err(|_| bad_line("system_id is no number".to_owned()))?;
    Layout::for_major(major).ok_or(Problem::Major(major))?;
    let system_id = SystemId(system_id);
    let catalogs = match catalogs {
        Some(kinds) => kinds.into_iter().map(RowKind::load).collect(),
        None => Catalog::ALL.iter().copied().filter(|catalog| catalog.describes_tables()).collect(),
    };
    Ok((
        Snapshot {
            system_id,
            major,
            timeline,
            lsn,
            oldest_xid,
            next_xid,
            catalogs,
            rows: Vec::new(),
        },
        rows,
    ))
}

fn parse_row(object: &str) -> Result<SnapshotRow, String> {
    let RowLine { file: (tablespace, database, number), tid: (block, offset), xmin, xmax, row } =
        from_json(object)?;
    if !(1..=MAX_OFFSET).contains(&offset) || !number.is_valid() || !xmin.is_valid() {
        return Err("no row can have this file, tid and xmin".to_owned());
    }
    let (file, tid) = (FileNode { tablespace, database, number }, Tid { block, offset });
    Ok(SnapshotRow { file, tid, xmin, xmax, row: row.load() })
}

fn from_json<'a, T: Deserialize<'a>>(object: &'a str) -> Result<T, String> {
    serde_json::from_str(object).map_err(|error| {
        // Its position is within the object, and would be mistaken for one in the file.
        let text = error.to_string();
        text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause).to_owned()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = r#"{"format":"walscan catalog","format_version":1,"system_id":"7723128904336991408","major":17,"timeline":2,"lsn":"8/B0814AC0","oldest_xid":740,"next_xid":745,"catalogs":["namespace"],"rows":2}"#;
    const ROWS: [&str; 2] = [
        r#"{"file":[1663,5,2615],"tid":[0,7],"xmin":739,"xmax":741,"row":{"namespace":{"oid":16400,"name":"café {\"x\"}"}}}"#,
        r#"{"file":[1663,5,2615],"tid":[0,8],"xmin":739,"xmax":null,"row":{"namespace":{"oid":16401,"name":[233]}}}"#,
    ];

    fn file(decorate: impl Fn(&str) -> String) -> String {
        [HEADER, ROWS[0], ROWS[1]].map(decorate).concat()
    }

    fn plain() -> String {
        file(|line| format!("{line}\n"))
    }

    fn rewritten(bytes: &[u8]) -> Result<String, String> {
        let snapshot = parse(bytes).map_err(|problem| problem.to_string())?;
        Ok(lines(&snapshot).map(|line| serde_json::to_string(&line).unwrap() + "\n").collect())
    }

    #[test]
    fn survives_editors_and_psql() {
        let texts = [
            plain(),
            plain().trim_end().to_owned(),
            format!("\u{FEFF}{}", file(|line| format!("\r\n{line}  \r\n"))),
            file(|line| format!("{line}\r")),
            format!(
                "SET\n walscan_catalog\n-----\n{}(3 rows)\n",
                file(|line| format!(" {line}\n"))
            ),
            file(|line| format!("-[ RECORD 1 ]---\nwalscan_catalog │ {line} │\n")),
            file(|line| format!("\"{}\"\n", line.replace('"', "\"\""))),
        ];
        for text in texts {
            assert_eq!(rewritten(text.as_bytes()), Ok(plain()), "{text}");
        }
    }

    #[test]
    fn reads_utf16_that_has_a_byte_order_mark() {
        for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            let text = format!("\u{FEFF}{}", plain());
            let bytes: Vec<u8> = text.encode_utf16().flat_map(to_bytes).collect();
            assert_eq!(rewritten(&bytes), Ok(plain()));
            assert!(rewritten(&bytes[2..]).unwrap_err().contains("UTF-16 with no byte order mark"));
        }
    }

    #[test]
    fn refuses_a_file_that_is_cut_anywhere() {
        let text = plain();
        for len in 0..text.len() - 1 {
            assert!(rewritten(&text.as_bytes()[..len]).is_err(), "{len}");
        }
    }

    #[test]
    fn says_what_is_wrong() {
        let cases = [
            (plain().replace("n\":1", "n\":2").into_bytes(), "format_version is 2"),
            (plain().replace(":17", ":19").into_bytes(), "PostgreSQL 19"),
            (plain().replace(HEADER, "").into_bytes(), "does not start with"),
            (plain().replace(ROWS[0], "").into_bytes(), "1 of its 2 rows"),
            (plain().replace("[0,8]", "[0,9000]").into_bytes(), "line 3 "),
            (plain().replace('\n', "\r\n").replace("\"oid\":16401,", "").into_bytes(), "line 3 "),
            (plain().repeat(2).into_bytes(), "line 4 starts a second"),
            (encoding_rs::WINDOWS_1252.encode(&plain()).0.into_owned(), "UTF-8"),
            (vec![b'x'; 40 << 20], "longer than"),
        ];
        for (bytes, cause) in cases {
            let problem = rewritten(&bytes).unwrap_err();
            assert!(problem.contains(cause), "{problem}");
        }
    }
}
