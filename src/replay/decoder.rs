//! From what the consumer asked for and what the server said, to a stream that is proved exact.

use std::fmt::Display;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::error::{ErrorResponse, SqlState};
use super::event::{EventSender, RelayEvent};
use super::inputs::Inputs;
use super::protocol::command::PluginOption;
use super::server::ServerState;
use super::slot::StartPosition;
use crate::catalog::{Base, DatabaseName};
use crate::changes::session::Limits;
use crate::changes::stream::{self, Consumer, Plugin, Stream, StreamRequest};
use crate::cluster::DataDirectory;
use crate::pg::Lsn;
use crate::source::Wal;

/// One replay.
pub(super) struct Job {
    pub(super) server: ServerState,
    pub(super) start: StartPosition,
    pub(super) request: StreamRequest,
    pub(super) events: EventSender,
}

pub(crate) struct BacklogDecoder {
    pub(super) inputs: Inputs,
    limits: Limits,
    /// A check cannot be stopped, so a consumer that keeps reconnecting must not pile them up.
    one_check_at_a_time: Mutex<()>,
}

impl BacklogDecoder {
    pub(crate) fn new(inputs: Inputs, limits: Limits) -> Self {
        Self { inputs, limits, one_check_at_a_time: Mutex::default() }
    }

    /// Refuses by name what walscan cannot send.
    pub(super) fn request(
        &self,
        server: &ServerState,
        options: &[PluginOption],
        commits: Range<Lsn>,
    ) -> Result<StreamRequest, ErrorResponse> {
        let slot = server.slot.as_ref().ok_or_else(|| {
            ErrorResponse::cannot_replay(
                "the slot was created while replication started; connect again",
            )
        })?;
        if slot.is_two_phase {
            return Err(unsupported(
                "the slot has two_phase set; replay through a slot without it, and with two_phase \
                 off in the consumer",
            ));
        }
        let encoding = stream::encoding_named(match &*server.client_encoding {
            "SQL_ASCII" => &server.database_encoding,
            client_encoding => client_encoding,
        });
        let text = |bytes: &[u8]| {
            let text = encoding.decode(bytes).map(String::from);
            text.ok_or_else(|| {
                unsupported("an option's text is unreadable; set client_encoding to UTF8")
            })
        };
        let option = |(name, value): &PluginOption| {
            Ok((text(name)?, value.as_deref().map(text).transpose()?))
        };
        let options: Vec<_> = options.iter().map(option).collect::<Result<_, ErrorResponse>>()?;
        Ok(StreamRequest {
            database: DatabaseName::Oid(slot.database),
            commits,
            plugin: Plugin::parse(&slot.plugin, &options).map_err(unsupported)?,
            client_encoding: server.client_encoding.clone(),
            settings: server.settings.clone()?,
            work_mem: self.limits.work_mem,
            spill_directory: self.limits.spill_directory.clone(),
        })
    }

    /// Checks everything, and then sends. `is_wanted` is asked when the job's turn has come.
    pub(super) fn decode(
        &self,
        job: Job,
        consumer: &mut dyn Consumer,
        is_wanted: impl FnOnce() -> bool,
    ) -> Result<u64, ErrorResponse> {
        let turn = self.one_check_at_a_time.lock().unwrap_or_else(PoisonError::into_inner);
        if !is_wanted() {
            return Err(ErrorResponse::cannot_replay("the consumer has left"));
        }
        let from = job.start.lsn();
        let (wal, stream) = self.check(job)?;
        drop(turn);
        stream.send(&wal, &self.inputs.scan, from, consumer).map_err(ErrorResponse::cannot_replay)
    }

    fn check(
        &self,
        Job { server, start, request, events }: Job,
    ) -> Result<(Wal, Stream), ErrorResponse> {
        // Opened first, so that its checkpoint is not newer than the list of segments.
        let directory = self.inputs.data_directory.as_deref().map(DataDirectory::open);
        let directory = directory.transpose().map_err(ErrorResponse::cannot_replay)?;
        let file = self.inputs.catalog_file.as_ref().map(Base::File);
        let base = file.or(directory.as_ref().map(Base::Directory)).unwrap_or(Base::None);

        let seam = request.commits.end;
        let end = seam.max(base.lsn().unwrap_or(seam));
        let on_wait = || events.tell(RelayEvent::WaitingForWal { end });
        let wal = self.inputs.open_wal(&server, seam, end, on_wait)?;
        self.inputs.check_start(&wal, &server, start)?;
        let stream = Stream::prove(&wal, base, &self.inputs.scan, request);
        let stream = stream.map_err(ErrorResponse::cannot_replay)?;

        let bad_copies = wal.bad_copies().list().into_iter().map(|copy| copy.to_string());
        for warning in bad_copies.chain(stream.warnings().iter().cloned()) {
            events.tell(RelayEvent::Warning(warning));
        }
        Ok((wal, stream))
    }
}

fn unsupported(cause: impl Display) -> ErrorResponse {
    ErrorResponse { state: SqlState::FEATURE_NOT_SUPPORTED, ..ErrorResponse::cannot_replay(cause) }
}
