//! `walscan replay` against the server's own pgoutput, to the same client.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use walscan::Lsn;

use crate::corpus::{Corpus, published};
use crate::measure::{Cost, median};
use crate::support::{Consumer, Relay, Server, XLogData};

const PAIRS: usize = 3;
const OPTIONS: &str = "proto_version '1', publication_names 'everything'";
const UNLIMITED: f64 = f64::INFINITY;
const SLOW_BYTES_PER_SECOND: f64 = 10e6;
/// The unit of the times in `/proc`.
const TICKS_PER_SECOND: f64 = 100.0;

/// A server with the slot `present` at the end of the corpus. The client confirms nothing, so a slot
/// serves any number of runs.
struct Bench {
    server: Server,
    start: Lsn,
    /// One transaction past `present`, so that a replay also crosses to the live stream.
    end: Lsn,
}

/// What the client got, but for Relation messages, which a sender may repeat.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Stream {
    messages: u64,
    bytes: u64,
    checksum: u64,
}

/// `WALSCAN_BENCH_MIB` sets the size of the corpus.
pub fn replay() {
    let mib = env::var("WALSCAN_BENCH_MIB").map_or(1024, |mib| mib.parse().unwrap());
    let bench = Bench::new(&Corpus::of(&published(mib)));
    bench.server.sql("SELECT pg_copy_logical_replication_slot('peer', 'own', false, 'pgoutput')");
    let (_, expected) = bench.by_server();
    let by_walscan = |bytes_per_second| {
        let (cost, stream) = bench.by_walscan(bytes_per_second);
        assert_eq!(stream, expected);
        cost
    };
    let pairs = [(); PAIRS].map(|()| (by_walscan(UNLIMITED), bench.by_server().0));
    let ratio = median(pairs.map(|(ours, peer)| peer / ours.wall_seconds));
    let (ours, peer) = (Cost::typical(&pairs.map(|pair| pair.0)), median(pairs.map(|pair| pair.1)));
    let slow = by_walscan(SLOW_BYTES_PER_SECOND);

    let Stream { messages, bytes, .. } = expected;
    println!("{mib} MiB of WAL gives {messages} messages, {} MiB in all.\n", bytes >> 20);
    println!("| Client | Ratio | Wall s | CPU s | Peak MiB | Server's wall s |");
    println!("|---|---|---|---|---|---|");
    println!("| As fast as it can | {ratio:.1}x | {ours} | {peer:.2} |");
    println!("| {} MB/s | | {slow} | |", SLOW_BYTES_PER_SECOND / 1e6);
}

/// The best of three replays of a corpus that has the publication `everything`.
pub fn cost_of_replay(corpus: &Corpus) -> Cost {
    let bench = Bench::new(corpus);
    Cost::best([(); 3].map(|()| bench.by_walscan(UNLIMITED).0))
}

impl Bench {
    fn new(corpus: &Corpus) -> Self {
        let server = corpus.server();
        server.each(&[
            "SELECT pg_create_logical_replication_slot('present', 'pgoutput')",
            "SET synchronous_commit = on; INSERT INTO history VALUES (0, 0, now())",
        ]);
        let end = server.value("SELECT pg_current_wal_flush_lsn()").parse().unwrap();
        Self { server, start: corpus.start, end }
    }

    fn by_server(&self) -> (f64, Stream) {
        let started = self.wait_for_slots();
        let stream = self.read(&self.server.socket(), "own", UNLIMITED);
        (started.elapsed().as_secs_f64(), stream)
    }

    /// The time includes walscan's start, and all its checks before the first row.
    fn by_walscan(&self, bytes_per_second: f64) -> (Cost, Stream) {
        let started = self.wait_for_slots();
        let relay = Relay::of(&self.server, "--slot present");
        let stream = self.read(&relay.socket(), "present", bytes_per_second);
        (cost_of(relay.pid(), started), stream)
    }

    fn wait_for_slots(&self) -> Instant {
        self.server.wait_until("SELECT NOT bool_or(active) FROM pg_replication_slots");
        Instant::now()
    }

    fn read(&self, socket: &Path, slot: &str, bytes_per_second: f64) -> Stream {
        let (mut stream, started) = (Stream::default(), Instant::now());
        let mut consumer = Consumer::connect(socket, "postgres");
        consumer.start(slot, self.start, OPTIONS).unwrap();
        let take = |message| {
            stream.add(&message);
            if stream.messages.is_multiple_of(4096) {
                let due = Duration::from_secs_f64(stream.bytes as f64 / bytes_per_second);
                thread::sleep(due.saturating_sub(started.elapsed()));
            }
        };
        consumer.for_each_until(self.end, take).unwrap();
        stream
    }
}

impl Stream {
    fn add(&mut self, XLogData { lsn, data }: &XLogData) {
        if data[0] != b'R' {
            self.messages += 1;
            self.bytes += data.len() as u64;
            let own = u64::from(crc32fast::hash(data)) ^ lsn.0;
            self.checksum = self.checksum.wrapping_mul(31).wrapping_add(own);
        }
    }
}

/// What a process that is still running has cost so far.
fn cost_of(pid: u32, started: Instant) -> Cost {
    let wall_seconds = started.elapsed().as_secs_f64();
    let read = |name| fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap();
    let number = |word: &str| word.parse::<f64>().unwrap();
    // The 14th and 15th fields are the time in user mode and in the kernel.
    let ticks: f64 = read("stat").split(' ').skip(13).take(2).map(number).sum();
    let status = read("status");
    let peak_kib = status.split_whitespace().skip_while(|&word| word != "VmHWM:").nth(1).unwrap();
    Cost {
        wall_seconds,
        cpu_seconds: ticks / TICKS_PER_SECOND,
        peak_mib: number(peak_kib) / 1024.0,
    }
}
