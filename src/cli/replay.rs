//! `walscan replay`: give a consumer the range that it lost, and then its live stream.

use std::path::PathBuf;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use clap::Args;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::args::{CatalogArgs, SourceArgs, SpillArgs, TimeArg};
use super::console::Console;
use super::status::{Error, Status};
use super::text::{count_of, size};
use crate::cluster::SlotName;
use crate::pg::Lsn;
use crate::replay::{
    BacklogDecoder, Config, Conninfo, Encryption, Inputs, RelayEvent, Service, StartPosition,
};
use crate::source::{Branch, Wal};
use crate::wal::{self, ScanOptions};
use crate::xact::{FirstCommit, first_commit_since};

/// How far stderr may fall behind.
const MAX_UNTOLD_EVENTS: usize = 1024;

const AFTER_HELP: &str = "\
Examples:
  # Give the consumer of slot orders all that committed from 8/B0814AC0 on; point it at port 5433
  walscan replay --slot orders --lsn 8/B0814AC0 --upstream 'host=db port=5432' \\
      /var/lib/postgresql/data /backups/wal

  # After a failover: a subscription on another machine says itself where it stopped
  walscan replay --slot orders --upstream 'host=db sslmode=verify-full sslrootcert=root.crt' \\
      --listen 10.0.0.5:5433 --tls-cert server.crt --tls-key server.key /var/lib/postgresql/data

It runs until it is interrupted, and then exits with status 0.";

/// Give a consumer the changes that its slot no longer has, and then its live stream
///
/// Point the consumer at walscan, which passes its connections through to the server. When it starts
/// the slot, it first gets the transactions from the target up to the slot's position, decoded from
/// the WAL, and then the server's own stream. The server authenticates every connection.
#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub(super) struct Replay {
    /// The consumer's logical slot, which must exist on the server
    #[arg(long, value_name = "NAME")]
    slot: SlotName,

    /// The server, as a libpq connection string with no password: 'host=db port=5432'
    #[arg(long, value_name = "CONNINFO")]
    upstream: String,

    /// Send each commit from this position on [default: the one that the consumer asks for]
    ///
    /// Write it like 8/B0814AC0, or as a decimal integer. If the consumer asks for a later one, that
    /// wins, as on the server.
    #[arg(long, value_name = "LSN", help_heading = "Target")]
    lsn: Option<Lsn>,

    /// From the first commit at or after this time. One with no zone is in the local zone
    #[arg(long, value_name = "TIME", conflicts_with = "lsn", help_heading = "Target")]
    time: Option<TimeArg>,

    #[command(flatten)]
    listening: ListeningArgs,

    #[command(flatten)]
    catalog: CatalogArgs,

    #[command(flatten)]
    source: SourceArgs,

    #[command(flatten)]
    spill: SpillArgs,

    /// Wait this long for an archive that has not reached the slot's position
    #[arg(long, value_name = "SECONDS", default_value_t = 10, help_heading = "Reading")]
    wal_timeout: u32,
}

#[derive(Args)]
struct ListeningArgs {
    /// HOST:PORT, or the directory for a Unix socket, with or without :PORT
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:5433")]
    #[arg(help_heading = "Listening")]
    listen: String,

    /// Require TLS of consumers, with this certificate chain in PEM form
    #[arg(long, value_name = "FILE", requires = "tls_key", help_heading = "Listening")]
    tls_cert: Option<PathBuf>,

    /// The certificate's private key, in PEM form
    #[arg(long, value_name = "FILE", requires = "tls_cert", help_heading = "Listening")]
    tls_key: Option<PathBuf>,

    /// Listen without TLS on an address that is not loopback
    #[arg(long, conflicts_with_all = ["tls_cert", "tls_key"], help_heading = "Listening")]
    no_tls: bool,

    /// Pass on connections that the server admits with no password
    ///
    /// The server sees walscan's address and account. So under trust, peer or ident in pg_hba.conf,
    /// anyone who can reach walscan gets in.
    #[arg(long, help_heading = "Listening")]
    allow_passwordless: bool,

    /// Refuse connections beyond this many
    #[arg(long, value_name = "N", default_value_t = 50, help_heading = "Listening")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    max_connections: u16,

    /// Close a connection that has not logged in after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 15, help_heading = "Listening")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    login_timeout: u32,
}

impl ListeningArgs {
    fn encryption(&self) -> Encryption {
        match self.tls_cert.clone().zip(self.tls_key.clone()) {
            Some((certificate, key)) => Encryption::Tls { certificate, key },
            None if self.no_tls => Encryption::Declined,
            None => Encryption::Unstated,
        }
    }
}

impl Replay {
    pub(super) fn run(self, console: &Console) -> Result<Status, Error> {
        let config = self.config(console)?;
        let target = config.target;
        let (sender, events) = mpsc::sync_channel(MAX_UNTOLD_EVENTS);
        let mut signals = Signals::new([SIGINT, SIGTERM])?;
        let service = Service::start(config, sender.clone())?;
        thread::spawn(move || signals.forever().next().map(|_| sender.send(RelayEvent::Stop)));

        let slot = &self.slot;
        console
            .note(format_args!("listening on {service}; point the consumer of slot {slot} there"));
        for event in events.iter().take_while(|event| !matches!(event, RelayEvent::Stop)) {
            tell(event, target, console);
        }
        match service.confirmed() {
            Some(lsn) => console.note(format_args!(
                "stopped; the consumer has confirmed {lsn}, so --lsn {lsn} would go on from there"
            )),
            None => console.note("stopped; no consumer has confirmed anything"),
        }
        Ok(Status::Yes)
    }

    fn config(&self, console: &Console) -> Result<Config, Error> {
        // Not parsed by clap, whose error would repeat a password.
        let upstream = Conninfo::parse(&self.upstream)?;
        let (archive, wal) = self.source.open_near(self.lsn, Some(&self.catalog), console)?;
        let scan = ScanOptions { progress: None, ..self.source.scan_options(console) };
        let target = self.target(&wal, &scan, console)?;
        let catalogs = self.catalog.open(&archive, console)?;
        let inputs = Inputs {
            paths: self.source.paths.clone(),
            restore: archive.restore().cloned(),
            source: archive.options(),
            _cache: archive.cache(),
            scan,
            system_id: wal.identity().system_id,
            timeline: self.source.timeline,
            data_directory: catalogs.directory.map(|directory| directory.path().to_owned()),
            catalog_file: catalogs.file,
            patience: Duration::from_secs(self.wal_timeout.into()),
        };
        Ok(Config {
            slot: self.slot.to_string(),
            target,
            decoder: BacklogDecoder::new(inputs, self.spill.limits()?),
            upstream,
            listen: self.listening.listen.clone(),
            encryption: self.listening.encryption(),
            allows_passwordless: self.listening.allow_passwordless,
            max_connections: self.listening.max_connections.into(),
            login_timeout: Duration::from_secs(self.listening.login_timeout.into()),
        })
    }

    fn target(
        &self,
        wal: &Wal,
        scan: &ScanOptions,
        console: &Console,
    ) -> Result<Option<Lsn>, Error> {
        let Some(time) = &self.time else {
            let (target, first) = (self.lsn.and_then(Lsn::if_valid), wal::extent(wal).start);
            if let Some(target) = target.filter(|&target| target < first) {
                console.warn(format_args!(
                    "the WAL given begins at {first}, after {target}; add older WAL as a PATH"
                ));
            }
            return Ok(target);
        };
        let time = time.resolve(console);
        let cause = match first_commit_since(wal, time, scan)? {
            FirstCommit::At(lsn) => {
                console.note(format_args!("the first commit at or after {time} is at {lsn}"));
                return Ok(Some(lsn));
            }
            FirstCommit::MayPrecedeTheWal { .. } => {
                format!("the WAL given begins after {time}; add older WAL as a PATH")
            }
            FirstCommit::MayBeInBreak(lsn) => format!(
                "the first commit at or after {time} may be in the WAL that is missing or damaged \
                 from {lsn}; add another copy of it as a PATH"
            ),
            FirstCommit::None { .. } => {
                format!("the WAL given has no commit at or after {time}; add newer WAL as a PATH")
            }
        };
        Err(cause.into())
    }
}

fn tell(event: RelayEvent, target: Option<Lsn>, console: &Console) {
    const POINT_BACK: &str = "it can be pointed back at the server";
    match event {
        RelayEvent::Refused { peer, cause } => {
            console.warn(format_args!("connection from {peer}: {cause}"))
        }
        RelayEvent::Warning(warning) => console.warn(warning),
        RelayEvent::Started { start, seam, fork } => {
            if let Some(Branch { parent, child, lsn }) = fork {
                console.note(format_args!(
                    "{} is taken as a position on timeline {child}, which left timeline {parent} at \
                     {lsn}; a consumer that read that far from the old primary misses what \
                     committed in between",
                    start.lsn()
                ));
            }
            match (start, target) {
                (StartPosition::Asked(lsn), Some(target)) => console.warn(format_args!(
                    "the consumer asked for {lsn}, which is later than the target {target}, so the \
                     stream starts there"
                )),
                (StartPosition::Confirmed(lsn), _) => {
                    console.note(format_args!("resuming at {lsn}, which the consumer confirmed"));
                }
                (StartPosition::Asked(_) | StartPosition::Target(_), _) => {}
            }
            console.note(match start.lsn() {
                from if from < seam => format!(
                    "checking and then replaying {} of WAL, from {from} to the slot's position {seam}",
                    size(seam.bytes_since(from))
                ),
                from => format!(
                    "nothing to replay: the consumer is at {from} and the slot at {seam}; {POINT_BACK}"
                ),
            });
        }
        RelayEvent::WaitingForWal { end } => {
            console.note(format_args!("waiting for the WAL given to reach {end}"));
        }
        RelayEvent::Progress { sent_before: None, .. } => {
            console.note("still checking that every row can be decoded");
        }
        RelayEvent::Progress { commits, sent_before: Some(lsn) } => {
            let (done, all) =
                (lsn.bytes_since(commits.start), commits.end.bytes_since(commits.start));
            console.note(format_args!("replayed {} of {}, up to {lsn}", size(done), size(all)));
        }
        RelayEvent::Replayed { transactions } => console.note(format_args!(
            "replayed {}; the server's stream follows",
            count_of(transactions, "transaction")
        )),
        RelayEvent::CaughtUp => {
            console.note(format_args!("the consumer has confirmed the whole replay; {POINT_BACK}"));
        }
        RelayEvent::Interrupted { confirmed } => console.note(format_args!(
            "the stream ended before the consumer confirmed the whole replay; it will resume at \
             {confirmed}"
        )),
        RelayEvent::Stop => {}
    }
}
