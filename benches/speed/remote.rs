//! An archive in an object store that is 50 ms away, against copying it with rclone.

use std::collections::HashSet;
use std::fs;
use std::process::Command;
use std::time::Duration;

use walscan::Lsn;

use crate::corpus::{Corpus, PAGE_IMAGES, published};
use crate::measure::{Run, compare};
use crate::support::{Fault, ObjectStore, Proxy, copy_tree, files_in, scratch_dir};

const LATENCY: Duration = Duration::from_millis(50);

/// `WALSCAN_BENCH_MIB` sets the size of the corpus that is verified.
pub fn remote() {
    let mib = std::env::var("WALSCAN_BENCH_MIB").map_or(1024, |mib| mib.parse().unwrap());
    let corpus = Corpus::of(&published(mib));
    // A real store knows each object's checksum, where this one would compute it for every request.
    let store = ObjectStore::with(&["--etag-hash="]);
    copy_tree(&corpus.wal(), &store.path("plain"));
    copy_tree(&corpus.packed("zstd", "zst"), &store.path("zstd"));
    let proxy = Proxy::start(&store, |_| Some(Fault::Delay(LATENCY)));
    let mut variables: Vec<_> =
        proxy.variables().iter().map(|(name, value)| format!("{name}={value}")).collect();
    variables.push(format!("RCLONE_S3_ENDPOINT={}", proxy.endpoint()));
    variables.push(format!("RCLONE_S3_ACCESS_KEY_ID={}", ObjectStore::KEY_ID));
    variables.push(format!("RCLONE_S3_SECRET_ACCESS_KEY={}", ObjectStore::SECRET));
    let through_proxy = || variables.iter().fold(Run::new("env").arg("-i"), Run::arg);
    let walscan = env!("CARGO_BIN_EXE_walscan");

    crate::comparison_heading();
    for folder in ["plain", "zstd"] {
        let copy = scratch_dir();
        let ours = through_proxy().arg(walscan).arg("verify").arg(format!("s3://bucket/{folder}"));
        let peer = through_proxy().arg(ObjectStore::rclone());
        let peer = peer.words("copy --quiet --config= --s3-provider=Rclone");
        let peer = peer.arg(format!(":s3:bucket/{folder}")).arg(copy.path());
        let clear = || files_in(copy.path()).iter().for_each(|file| fs::remove_file(file).unwrap());
        let corpus = format!("{mib} MiB of small-records, {folder}");
        crate::comparison_row("verify", "`rclone copy`", &corpus, &compare(&ours, &peer, clear));
    }

    // This one has checkpoints, and so a restart point near the target.
    let corpus = Corpus::of(&PAGE_IMAGES);
    copy_tree(&corpus.wal(), &store.path("long"));
    proxy.take_requests();
    let target = Lsn(corpus.end.0 - (corpus.end.0 - corpus.start.0) / 8).to_string();
    let mut judge = Command::new(walscan);
    judge.env_clear().envs(proxy.variables());
    judge.args(["find-restart", "--format=json", "--lsn", &target, "s3://bucket/long"]);
    let report: serde_json::Value =
        serde_json::from_slice(&judge.output().unwrap().stdout).unwrap();
    let requests = proxy.take_requests();
    let downloads = requests.iter().filter(|request| request.is_download);
    let objects = downloads.map(|request| &request.target).collect::<HashSet<_>>();
    println!(
        "\nA verdict on the last eighth needs {} of {} segments, and fetches all or part of {}.",
        report["required_segments"].as_array().unwrap().len(),
        files_in(&store.path("long")).len(),
        objects.len()
    );
}
