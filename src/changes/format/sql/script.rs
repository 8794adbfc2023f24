//! The frame of a script: its settings, its transactions, and how a strict one fails.

use super::statement::INCOMPLETE;
use crate::changes::error::Error;
use crate::changes::format::entry::Entry;
use crate::changes::format::lines::LineWriter;
use crate::changes::format::traits::{BeginsAt, TransactionSink};
use crate::changes::model::transaction::CommittedXact;
use crate::changes::types::print_timestamp_utc;
use crate::pg::{Append, Oid, quote};

/// The settings under which the values were printed. The replica role keeps triggers and foreign
/// keys from repeating changes that the script already holds.
pub(crate) const PREAMBLE: &str = r"\set ON_ERROR_STOP on
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SET search_path = '';
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET IntervalStyle = 'postgres';
SET extra_float_digits = 3;
SET bytea_output = 'hex';
SET lc_monetary = 'C';
SET xmloption = content;
SET array_nulls = on;
SET row_security = off;
SET session_replication_role = replica;
";

pub(crate) const COMMIT: &[u8] = b"COMMIT;";

/// Under `ON_ERROR_STOP` this ends psql with status 3, and rolls back any open transaction.
const FAILURE: &[u8] = b"DO $$BEGIN RAISE EXCEPTION 'this script is incomplete' \
    USING HINT = 'Its last comment says why.'; END$$;";

pub(crate) struct SqlScript<'a, 'w> {
    pub(crate) lines: &'a mut LineWriter<'w>,
    /// The one database that it is for.
    database: Option<Oid>,
}

impl<'a, 'w> SqlScript<'a, 'w> {
    pub(crate) fn new(lines: &'a mut LineWriter<'w>) -> Self {
        lines.start().text(PREAMBLE);
        Self { lines, database: None }
    }

    pub(crate) fn check_database(&mut self, commit: &CommittedXact) -> Result<(), Error> {
        match *self.database.get_or_insert(commit.database) {
            first if first == commit.database => Ok(()),
            first => Err(Error::SeveralDatabases(first, commit.database)),
        }
    }
}

/// The comment that starts a transaction's statements.
pub(crate) fn write_heading(commit: &CommittedXact, out: &mut Vec<u8>) {
    out.text("-- xid ");
    out.integer(commit.xid.0);
    out.text(", committed at ");
    out.lsn(commit.lsn);
    out.text(", ");
    print_timestamp_utc(commit.time.0, out);
}

pub(crate) fn incomplete_comment(reason: &str) -> Vec<u8> {
    format!("{INCOMPLETE}{}", quote::terminal(reason)).into_bytes()
}

impl TransactionSink for SqlScript<'_, '_> {
    fn begin(&mut self, commit: &CommittedXact, _: BeginsAt<'_>) -> Result<(), Error> {
        self.check_database(commit)?;
        self.lines.start().text("BEGIN; ");
        write_heading(commit, self.lines.start());
        self.lines.push(b"")
    }

    fn change(&mut self, entry: Entry<'_>) -> Result<(), Error> {
        self.lines.push(entry.bytes)
    }

    fn doubt(&mut self, reason: &str) -> Result<(), Error> {
        self.lines.push(&incomplete_comment(reason))
    }

    fn commit(&mut self, _: &CommittedXact) -> Result<(), Error> {
        self.lines.push(COMMIT)
    }

    fn finish(&mut self, failure: Option<&str>) -> Result<(), Error> {
        let Some(reason) = failure else { return Ok(()) };
        self.lines.push(&incomplete_comment(reason))?;
        self.lines.push(FAILURE)
    }
}
