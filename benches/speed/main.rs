//! walscan against PostgreSQL's own tools, on WAL that a real server writes.
//!
//! `cargo bench` prints every table of `docs/performance.md`; `cargo bench -- peers` prints one.
#![allow(clippy::print_stdout, reason = "the tables are its result")]

mod corpus;
mod growth;
mod measure;
mod recovery;
mod remote;
mod replay;
#[path = "../../tests/support/mod.rs"]
pub mod support;

use std::path::{Path, PathBuf};

use corpus::{Corpus, EXTREMES, MAJOR, MOSTLY_DDL, PAGE_IMAGES, SMALL_RECORDS, TEN_GIB};
use measure::{Comparison, Run, compare, evict, median};
use support::{Install, scratch_dir};

const VERDICT: &str = "find-restart --lsn START --pgdata";

const SECTIONS: [(&str, fn()); 13] = [
    ("corpora", corpora),
    ("peers", peers),
    ("replay", replay::replay),
    ("recovery", recovery::recovery),
    ("large-table", recovery::large_table),
    ("packed", packed),
    ("threads", threads),
    ("cold", cold),
    ("scale", scale),
    ("growth", growth::growth),
    ("week", growth::week),
    ("archive", archive),
    ("remote", remote::remote),
];

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    // `cargo test --all-targets` runs this too, without the flag.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return;
    }
    let chosen: Vec<_> = arguments.iter().filter(|argument| !argument.starts_with('-')).collect();
    for (name, section) in SECTIONS {
        if chosen.is_empty() || chosen.iter().any(|chosen| *chosen == name) {
            println!("\n## {name}\n");
            section();
        }
    }
}

fn walscan(words: &str) -> Run {
    Run::new(env!("CARGO_BIN_EXE_walscan")).words(words)
}

fn program(name: &str) -> PathBuf {
    Install::of(MAJOR).command(name).get_program().into()
}

fn pg_waldump(corpus: &Corpus, flags: &str, wal: &Path) -> Run {
    let range = format!("{flags} --start {} --end {} --path", corpus.start, corpus.end);
    Run::new(program("pg_waldump")).words(&range).arg(wal)
}

/// A command that reads the whole corpus. A last word `--pgdata` gets the data directory.
fn command(corpus: &Corpus, words: &str, wal: &Path) -> Run {
    let (name, flags) = words.split_once(' ').unwrap_or((words, ""));
    let run = walscan(name).arg(wal).words(&flags.replace("START", &corpus.start.to_string()));
    if words.ends_with("--pgdata") { run.arg(corpus.data()) } else { run }
}

fn heading(columns: &str) {
    println!("| {columns} |\n|{}", "---|".repeat(columns.split('|').count()));
}

fn comparison_heading() {
    heading("walscan | Against | Corpus | Ratio | Wall s | CPU s | Peak MiB | Peer's wall s");
}

fn comparison_row(ours: &str, peer: &str, corpus: &str, result: &Comparison) {
    let Comparison { ratio, ours: cost, peer: peer_cost } = result;
    println!(
        "| `{ours}` | {peer} | {corpus} | {ratio:.1}x | {cost} | {:.2} |",
        peer_cost.wall_seconds
    );
}

/// Writes every corpus first, so that no server disturbs a measurement.
fn corpora() {
    growth::write_corpora();
    heading("Corpus | MiB of WAL");
    for workload in
        [SMALL_RECORDS, PAGE_IMAGES, MOSTLY_DDL].iter().chain(&EXTREMES).chain([&TEN_GIB])
    {
        let corpus = Corpus::of(workload);
        println!("| {} | {} |", workload.name, (corpus.end.0 - corpus.start.0) >> 20);
    }
}

fn peers() {
    comparison_heading();
    let pairs = [
        ("verify", "--quiet"),
        ("stats", "--stats"),
        (VERDICT, "--quiet"),
        ("ddl --pgdata", "--quiet"),
        ("xacts", "--quiet"),
        ("xacts --pgdata", "--quiet"),
        ("xacts --no-names", "--quiet"),
        ("dump", ""),
        ("dump --pgdata", ""),
    ];
    for workload in [SMALL_RECORDS, PAGE_IMAGES] {
        let corpus = Corpus::of(&workload);
        let row = |ours, flags, wal: PathBuf, name: &str| {
            let result =
                compare(&command(&corpus, ours, &wal), &pg_waldump(&corpus, flags, &wal), || ());
            let peer = format!("`{}`", format!("pg_waldump {flags}").trim());
            comparison_row(ours, &peer, name, &result);
        };
        for ours in ["verify", VERDICT] {
            row(ours, "--quiet", corpus.pg_wal(), &format!("{}, in a `pg_wal`", workload.name));
        }
        for (ours, flags) in pairs {
            row(ours, flags, corpus.wal(), workload.name);
        }
    }
    let corpus = Corpus::of(&MOSTLY_DDL);
    let (ours, wal) = (VERDICT, corpus.wal());
    let verdict = command(&corpus, ours, &wal).or_objecting();
    let result = compare(&verdict, &pg_waldump(&corpus, "--quiet", &wal), || ());
    comparison_row(ours, "`pg_waldump --quiet`", MOSTLY_DDL.name, &result);

    let corpus = Corpus::of(&SMALL_RECORDS);
    let server = corpus.server();
    let query = "SELECT count(*) FROM pg_logical_slot_peek_changes('peer', NULL, NULL)";
    let psql =
        Run::new(program("psql")).arg("-h").arg(server.dir()).words("-U postgres -c").arg(query);
    for rows in ["", "--full-rows "] {
        let ours = &format!("changes {rows}--format test-decoding --start START --pgdata");
        let result = compare(&command(&corpus, ours, &corpus.wal()), &psql, || ());
        comparison_row(ours, "the server's test_decoding", SMALL_RECORDS.name, &result);
    }
}

fn packed() {
    comparison_heading();
    for workload in [SMALL_RECORDS, PAGE_IMAGES] {
        let corpus = Corpus::of(&workload);
        for (tool, suffix) in [("gzip", "gz"), ("lz4", "lz4"), ("zstd", "zst")] {
            let (packed, unpacked) = (corpus.packed(tool, suffix), scratch_dir());
            let script = r#"for f in "$1"/*; do n=${f##*/}; "$0" -dc "$f" > "$2/${n%.*}"; done; shift 2; "$@""#;
            let unpack =
                Run::new("sh").arg("-c").arg(script).arg(tool).arg(&packed).arg(unpacked.path());
            let peer = unpack.then(pg_waldump(&corpus, "--quiet", unpacked.path()));
            let clear = || {
                support::files_in(unpacked.path())
                    .iter()
                    .for_each(|file| std::fs::remove_file(file).unwrap())
            };
            let result = compare(&command(&corpus, "verify", &packed), &peer, clear);
            comparison_row(
                "verify",
                &format!("`{tool} -d`, then `pg_waldump --quiet`"),
                workload.name,
                &result,
            );
        }
    }
}

fn threads() {
    comparison_heading();
    let corpus = Corpus::of(&SMALL_RECORDS);
    let ours = |words| command(&corpus, words, &corpus.wal());
    let result =
        compare(&ours("verify --jobs 1"), &pg_waldump(&corpus, "--quiet", &corpus.wal()), || ());
    comparison_row("verify --jobs 1", "`pg_waldump --quiet`", SMALL_RECORDS.name, &result);
    let result = compare(&ours("verify --jobs 2"), &ours("verify --jobs 1"), || ());
    comparison_row("verify --jobs 2", "`verify --jobs 1`", SMALL_RECORDS.name, &result);

    // The first thread runs the ordered stage, and all else that is not parallel.
    println!();
    heading("walscan | CPU time outside the workers");
    for words in [
        "verify",
        "stats",
        VERDICT,
        "ddl --pgdata",
        "xacts",
        "dump",
        "changes --start START --pgdata",
        "check --pgdata",
        "report --output /dev/null --pgdata",
    ] {
        let run = command(&corpus, words, &corpus.wal()).or_objecting();
        let share = median((0..3).map(|_| run.main_thread_seconds() / run.cost().cpu_seconds));
        println!("| `{}` | {:.1}% |", words.split(' ').next().unwrap(), share * 100.0);
    }
}

fn cold() {
    comparison_heading();
    let corpus = Corpus::of(&SMALL_RECORDS);
    let wal = corpus.wal();
    let read = Run::new("sh").arg("-c").arg(r#"cat "$0"/0*"#).arg(&wal);
    for (name, peer) in
        [("`pg_waldump --quiet`", pg_waldump(&corpus, "--quiet", &wal)), ("`cat`", read)]
    {
        let result = compare(&command(&corpus, "verify", &wal), &peer, || evict(&wal));
        comparison_row("verify", name, SMALL_RECORDS.name, &result);
    }
}

fn scale() {
    let commands = [
        "verify",
        "stats --by relation --pgdata",
        VERDICT,
        "ddl --pgdata",
        "xacts --pgdata",
        "dump --pgdata",
        "changes --start START --pgdata",
    ];
    let names = commands.map(|words| format!("`{}`", words.split(' ').next().unwrap()));
    heading(&format!("Corpus | {}", names.join(" | ")));
    let row = |name: &str, run: &dyn Fn(&str) -> Run| {
        let costs = commands.map(|words| run(words).best_of_three());
        let cells =
            costs.map(|cost| format!("{:.2} s, {:.0} MiB", cost.wall_seconds, cost.peak_mib));
        println!("| {name} | {} |", cells.join(" | "));
    };
    for workload in &EXTREMES {
        let corpus = Corpus::of(workload);
        row(workload.name, &|words| command(&corpus, words, &corpus.wal()));
    }
    let corpus = Corpus::of(&TEN_GIB);
    row("the first GiB of ten-gib", &|words| {
        // The data directory is ahead of this part, so a verdict on it is unknown.
        command(&corpus, words, &corpus.first_gib()).or_objecting()
    });
    row(TEN_GIB.name, &|words| command(&corpus, words, &corpus.wal()));
}

fn archive() {
    comparison_heading();
    let (archive, target) = corpus::long_archive();
    let ours = walscan(&format!("find-restart --lsn {target}")).arg(archive.path());
    let result = compare(&ours, &Run::new("ls").arg("-f").arg(archive.path()), || ());
    comparison_row("find-restart", "`ls -f`", "100,000 segments", &result);
}
