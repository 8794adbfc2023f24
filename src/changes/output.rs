//! Writes committed transactions in their format's frame, and keeps count of the warnings.

use std::io::Write;

use super::entry::{Entries, Entry, Kind};
use super::filter::Operation;
use super::format::{Format, json, sql};
use super::report::Report;
use super::store::{Store, Stream};
use super::{Error, Options};
use crate::pg::{Append, Layout, Lsn, Oid, Timestamp, Xid, quote};

/// Lines are passed on to the writer once they add up to this.
const BUFFER_LEN: usize = 128 << 10;

#[derive(Clone, Copy, Debug)]
pub(super) struct Commit {
    pub(super) xid: Xid,
    pub(super) lsn: Lsn,
    pub(super) end: Lsn,
    pub(super) time: Timestamp,
    pub(super) database: Oid,
}

pub(super) struct Output<'a> {
    format: Format,
    layout: &'static Layout,
    lines: Lines<'a>,
    /// For `undo`, every line so far. They are written at the end, last first.
    held: Option<(Store, Stream)>,
    commit: Option<Commit>,
    has_begun: bool,
    /// The one database that a script is for.
    database: Option<Oid>,
    /// For `json`, the members that the current transaction's lines share.
    shared_members: Vec<u8>,
    scratch: Vec<u8>,
    pub(super) report: Report,
}

impl<'a> Output<'a> {
    pub(super) fn new(
        options: &Options,
        layout: &'static Layout,
        writer: &'a mut dyn Write,
    ) -> Self {
        let Options { format, is_terminal, .. } = *options;
        let preamble = if format.is_script() { sql::PREAMBLE } else { "" };
        Self {
            format,
            layout,
            lines: Lines { buffer: preamble.into(), writer, is_terminal },
            held: (format == Format::Undo).then(|| (options.store(), Stream::default())),
            commit: None,
            has_begun: false,
            database: None,
            shared_members: Vec::new(),
            scratch: Vec::new(),
            report: Report { xids_not_found: options.filter.xids.clone(), ..Report::default() },
        }
    }

    /// Starts a transaction, or with `None` a message outside any. Its frame is written only
    /// if it has a line.
    pub(super) fn open(&mut self, commit: Option<Commit>) {
        (self.commit, self.has_begun) = (commit, false);
        if self.format == Format::Json {
            self.shared_members.clear();
            json::transaction_members(commit.as_ref(), &mut self.shared_members);
        }
    }

    #[inline]
    pub(super) fn entry(&mut self, entry: Entry<'_>) -> Result<(), Error> {
        let operation = match entry.kind {
            Kind::Line(operation) => operation,
            Kind::Warning => {
                self.report.warn(&String::from_utf8_lossy(entry.text), entry.lsn);
                return Ok(());
            }
            Kind::NotLogical => return Err(Error::NotLogical(entry.lsn)),
        };
        let is_unframed = operation == Operation::Message
            && self.format == Format::TestDecoding
            && !self.layout.message_begins_transaction;
        if !self.has_begun
            && !is_unframed
            && let Some(commit) = self.commit
        {
            self.begin(&commit)?;
        }
        if self.format == Format::Json {
            let action = operation.keyword().as_bytes()[0];
            json::opening(action, &self.shared_members, &mut self.lines.buffer);
        }
        self.line(entry.text)
    }

    fn begin(&mut self, commit: &Commit) -> Result<(), Error> {
        let database = *self.database.get_or_insert(commit.database);
        if self.format.is_script() && database != commit.database {
            return Err(Error::SeveralDatabases(database, commit.database));
        }
        self.has_begun = true;
        self.boundary(commit, Boundary::Begin)
    }

    /// Says why the open transaction's lines may not be all.
    pub(super) fn doubt(&mut self, reason: &str, lsn: Lsn) -> Result<(), Error> {
        self.report.warn(reason, lsn);
        if self.has_begun && self.format.is_script() {
            self.line(format!("{}{reason}", sql::INCOMPLETE).as_bytes())?;
        }
        Ok(())
    }

    pub(super) fn close(&mut self) -> Result<(), Error> {
        let Some(commit) = self.commit.filter(|_| self.has_begun) else { return Ok(()) };
        self.report.transactions += 1;
        self.boundary(&commit, Boundary::End)
    }

    fn boundary(&mut self, commit: &Commit, boundary: Boundary) -> Result<(), Error> {
        let mut text = std::mem::take(&mut self.scratch);
        text.clear();
        match (self.format, boundary) {
            (Format::TestDecoding, _) => {
                text.text(if boundary == Boundary::Begin { "BEGIN " } else { "COMMIT " });
                text.integer(commit.xid.0);
            }
            (Format::Json, _) => {
                let action = if boundary == Boundary::Begin { b'B' } else { b'C' };
                json::opening(action, &self.shared_members, &mut text);
                json::boundary(commit, &mut text);
            }
            (Format::Sql, Boundary::Begin) | (Format::Undo, Boundary::End) => {
                sql::begin(commit, &mut text);
            }
            (Format::Sql, Boundary::End) | (Format::Undo, Boundary::Begin) => text.text("COMMIT;"),
        }
        let written = self.line(&text);
        self.scratch = text;
        written
    }

    #[inline]
    fn line(&mut self, text: &[u8]) -> Result<(), Error> {
        let Some((store, stream)) = &mut self.held else { return self.lines.push(text) };
        let mut packed = Vec::new();
        // Nothing reads the position or the operation of a line that is held.
        Entries { lsn: Lsn::MIN, packed: &mut packed }
            .line(Operation::Insert, |out| out.extend(text));
        store.append(stream, &packed)
    }

    pub(super) fn finish(mut self) -> Result<Report, Error> {
        if let Some((mut store, stream)) = self.held.take() {
            store.drain_backwards(stream, |entry| self.lines.push(entry.text))?;
        }
        self.lines.flush()?;
        Ok(self.report)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Boundary {
    Begin,
    End,
}

struct Lines<'a> {
    buffer: Vec<u8>,
    writer: &'a mut dyn Write,
    is_terminal: bool,
}

impl Lines<'_> {
    #[inline]
    fn push(&mut self, text: &[u8]) -> Result<(), Error> {
        if self.is_terminal {
            escape_controls(text, &mut self.buffer);
        } else if text.len() > BUFFER_LEN {
            self.flush()?;
            self.writer.write_all(text).map_err(Error::Write)?;
        } else {
            self.buffer.extend_from_slice(text);
        }
        self.buffer.push(b'\n');
        if self.buffer.len() >= BUFFER_LEN { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.writer.write_all(&self.buffer).map_err(Error::Write)?;
        self.buffer.clear();
        Ok(())
    }
}

/// Uses JSON's escapes, so that JSON stays valid.
fn escape_controls(text: &[u8], out: &mut Vec<u8>) {
    for character in String::from_utf8_lossy(text).chars() {
        if quote::is_display_control(character) {
            out.display(format_args!("\\u{:04x}", u32::from(character)));
        } else {
            out.text(character.encode_utf8(&mut [0; 4]));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_terminal_gets_no_control_characters() {
        let mut written = Vec::new();
        let mut lines = Lines { buffer: Vec::new(), writer: &mut written, is_terminal: true };
        lines.push(b"a\n\x1b[2J\x9b").unwrap();
        lines.flush().unwrap();
        assert_eq!(written, "a\\u000a\\u001b[2J\u{FFFD}\n".as_bytes());
    }
}
