//! Begin, Origin and Commit, and when Relation and Type messages are due.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::encoder::Pgoutput;
use super::relation::SchemaMessages;
use super::wire::Put;
use crate::changes::error::Error;
use crate::changes::format::entry::{Entry, EntryKind};
use crate::changes::format::plugin::{Consumer, NO_LSN, locate};
use crate::changes::format::traits::{BeginsAt, Opening, TransactionSink};
use crate::changes::model::operation::ChangeKind;
use crate::changes::model::transaction::{CommittedXact, Invalidated};
use crate::pg::{Lsn, Oid};

/// The name that a replication origin had at an LSN, in the consumer's encoding.
pub(crate) type OriginNames<'a> = &'a dyn Fn(u16, Lsn) -> Result<Option<Vec<u8>>, String>;

pub(crate) struct PgoutputSink<'a> {
    encoder: &'a Pgoutput<'a>,
    consumer: &'a mut dyn Consumer,
    origin_names: OriginNames<'a>,
    /// By their ids.
    schemas: Vec<Arc<SchemaMessages>>,
    /// For each relation, the schema that was sent and has not been invalidated (`schema_sent`).
    sent: FxHashMap<Oid, usize>,
    message: Vec<u8>,
}

impl<'a> PgoutputSink<'a> {
    pub(crate) fn new(
        encoder: &'a Pgoutput<'a>,
        consumer: &'a mut dyn Consumer,
        origin_names: OriginNames<'a>,
    ) -> Self {
        let (schemas, sent, message) = Default::default();
        Self { encoder, consumer, origin_names, schemas, sent, message }
    }

    fn send(&mut self, lsn: Lsn, write: impl FnOnce(&mut Vec<u8>)) -> Result<(), Error> {
        self.message.clear();
        write(&mut self.message);
        self.consumer.message(lsn, &self.message).map_err(Error::Write)
    }

    #[inline]
    fn send_schema_if_due(&mut self, id: usize) -> Result<(), Error> {
        if id >= self.schemas.len() {
            self.encoder.schemas.extend(&mut self.schemas);
        }
        let schema = &self.schemas[id];
        let is_current = |&sent: &usize| sent == id || self.schemas[sent].shape == schema.shape;
        if self.sent.get(&schema.relation).is_some_and(is_current) {
            return Ok(());
        }
        self.sent.insert(schema.relation, id);
        let mut messages = schema.messages.iter();
        messages.try_for_each(|bytes| self.consumer.message(NO_LSN, bytes)).map_err(Error::Write)
    }
}

impl TransactionSink for PgoutputSink<'_> {
    fn opening(&self) -> Opening {
        let skips_empty = self.encoder.layout.pgoutput.skips_empty_transactions;
        if skips_empty { Opening::AtFirstChange } else { Opening::Always }
    }

    fn begin(&mut self, commit: &CommittedXact, start: BeginsAt<'_>) -> Result<(), Error> {
        let lsn = match start {
            BeginsAt::FirstRecord(lsn) => lsn,
            BeginsAt::Change(entry) => locate(entry).0,
        };
        let origin = commit.origin.as_deref();
        let name = origin.map_or(Ok(None), |origin| (self.origin_names)(origin.id, lsn));
        let name = name.map_err(|cause| Error::Inexact { lsn: commit.lsn, cause })?;
        self.send(if origin.is_some() { NO_LSN } else { lsn }, |out| {
            out.push(b'B');
            out.put_lsn(commit.lsn);
            out.put_time(commit.original_time());
            out.put_u32(commit.xid.0);
        })?;
        let Some((origin, name)) = origin.zip(name) else { return Ok(()) };
        self.send(lsn, |out| {
            out.push(b'O');
            out.put_lsn(origin.commit.lsn);
            out.put_string(&name);
        })
    }

    fn change(&mut self, entry: Entry<'_>) -> Result<(), Error> {
        let (lsn, mut bytes) = locate(entry);
        if entry.kind != EntryKind::Change(ChangeKind::Message)
            && let Some((id, message)) = bytes.split_first_chunk()
        {
            self.send_schema_if_due(u32::from_be_bytes(*id) as usize)?;
            bytes = message;
        }
        if bytes.is_empty() {
            return Ok(());
        }
        self.consumer.message(lsn, bytes).map_err(Error::Write)
    }

    fn commit(&mut self, commit: &CommittedXact) -> Result<(), Error> {
        self.send(commit.end, |out| {
            out.extend_from_slice(&[b'C', 0]);
            out.put_lsn(commit.lsn);
            out.put_lsn(commit.end);
            out.put_time(commit.original_time());
        })
    }

    fn invalidate(&mut self, invalidated: &[Invalidated]) {
        for one in invalidated {
            match one {
                Invalidated::Relation(oid) => drop(self.sent.remove(oid)),
                Invalidated::AllRelations => self.sent.clear(),
            }
        }
    }

    fn progress(&mut self, lsn: Lsn) -> Result<(), Error> {
        self.consumer.progress(lsn).map_err(Error::Write)
    }
}
