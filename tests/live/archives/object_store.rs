//! A real S3 server, behind a proxy that counts requests and spoils replies.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use sha1::{Digest, Sha1};

use super::backups::Backup;
use super::fill;
use super::history::{History, answer};
use crate::support::{
    Fault, Fixture, ObjectStore, Outcome, Proxy, Request, Server, Walscan, copy_tree, files_in,
    pasted, scratch_dir, stdout_of, walscan,
};

fn name_of(file: &Path) -> &str {
    file.file_name().unwrap().to_str().unwrap()
}

/// Stores WAL files as pgBackRest does.
fn upload(store: &ObjectStore, prefix: &str, files: &[impl AsRef<Path>]) {
    for file in files {
        let (name, bytes) = (name_of(file.as_ref()), fs::read(file).unwrap());
        let key = match name.len() {
            24 => format!("{}/{name}-{}", &name[..16], hex::encode(Sha1::digest(&bytes))),
            _ => name.to_owned(),
        };
        store.put(&format!("{prefix}/{key}.zst"), &zstd::encode_all(&*bytes, 1).unwrap());
    }
}

/// The objects that were fetched, none of them twice.
#[track_caller]
fn downloads(requests: &[Request]) -> BTreeSet<&str> {
    let whole = requests.iter().filter(|request| request.is_download && !request.has_range);
    whole.inspect(|it| assert_eq!(it.attempt, 0, "{it:?}")).map(|it| &*it.target).collect()
}

#[test]
fn every_command_gives_the_folders_answer_and_fetches_each_object_once() {
    let (history, store) = (History::write(17), ObjectStore::start());
    upload(&store, "my repo/archive/main/17-1", &files_in(&history.archive));
    let (proxy, url) = (Proxy::faithful(&store), "s3://bucket/my repo");
    history.assert_same_from(|command| {
        downloads(&proxy.take_requests());
        proxy.lead(command.arg(url))
    });

    let judge = walscan(&format!("find-restart --table gone --lsn {} --pgdata", history.start));
    let report = proxy.lead(judge.arg(history.backup.data_dir()).arg(url)).run();
    let line =
        report.stdout.lines().find_map(|line| Some(&line[line.find("walscan changes --")?..]));
    let rerun = proxy.lead(pasted(line.unwrap_or_else(|| panic!("{report}")))).run().exits(0);
    assert!(rerun.stdout.contains("gone"), "{rerun}");

    history.assert_rewinds_from(|command| proxy.lead(command), &[url]);
}

#[cfg(feature = "replay")]
#[test]
fn replay_reads_a_url_and_a_restore_command() {
    use super::archive_current_segment;
    use crate::support::{Consumer, Relay};

    let (history, store) = (History::write(16), ObjectStore::start());
    let server = &history.server;
    server.sql("SELECT pg_create_logical_replication_slot('present', 'test_decoding')");
    server.sql("INSERT INTO t VALUES (3)");
    let end = server.value("SELECT pg_current_wal_flush_lsn()").parse().unwrap();
    archive_current_segment(server);
    upload(&store, "wal", &files_in(&history.archive));
    let stream = |socket: &Path, slot| {
        server.wait_until("SELECT NOT bool_or(active) FROM pg_replication_slots");
        let mut consumer = Consumer::connect(socket, "postgres");
        consumer.start(slot, history.target, "\"skip-empty-xacts\" 'on'").unwrap();
        consumer.read_until(end).unwrap()
    };
    let (expected, proxy) = (stream(&server.socket(), "witness"), Proxy::faithful(&store));
    let copy = format!("--restore-command=cp {}/%f %p", history.archive.display());
    for source in ["s3://bucket/wal", &copy] {
        let command = Relay::command(server).words("--slot present --pgdata");
        let relay = Relay::start(proxy.lead(command.arg(history.backup.data_dir()).arg(source)));
        assert!(expected.len() > 30_000 && stream(&relay.socket(), "present") == expected);
    }
    assert!(!downloads(&proxy.take_requests()).is_empty());
}

#[test]
fn a_backups_tars_are_read_where_they_lie() {
    let store = ObjectStore::start();
    let proxy = Proxy::faithful(&store);
    for (compression, base) in [("none", ""), ("zstd:1", "/base.tar.zst")] {
        let backup = Backup::take(17, compression);
        copy_tree(&backup.tars.data_dir(), &store.path(&compression[..4]));
        let url = format!("s3://bucket/{:.4}", compression);
        backup.assert_is_at(format!("{url}{base}").as_ref(), |command| proxy.lead(command));
        let local = walscan("verify").arg(backup.tars.data_dir()).run().exits(0);
        let expected = local.stdout.replace(backup.tars.data_dir().to_str().unwrap(), &url);
        assert_eq!(proxy.lead(walscan("verify").arg(url)).run().stdout, expected);
    }
}

/// Over a thousand segments, and then a few in each of several later blocks of 4 GB.
#[test]
fn a_long_archive_is_listed_and_fetched_only_as_far_as_the_answer_needs() {
    let (mut server, store) = (Server::started(17), ObjectStore::start());
    let write = |server: &Server, segments: u32| {
        server.sql(&format!(
            "DO $$ BEGIN FOR n IN 1..{segments} LOOP
                 INSERT INTO filler VALUES (n); COMMIT; PERFORM pg_switch_wal();
             END LOOP; END $$"
        ));
    };
    let archive = |server: &mut Server| {
        let current = server.value("SELECT pg_walfile_name(pg_current_wal_insert_lsn() + 1)");
        server.stop();
        let mut finished = files_in(&server.wal_dir());
        finished.retain(|file| *name_of(file) < *current);
        upload(&store, "wal", &finished);
    };
    fill(&server, 1);
    write(&server, 1010);
    for block in [1, 2, 3, 10, 40] {
        archive(&mut server);
        server.run(
            "pg_resetwal",
            &["-l", &format!("00000001{block:08X}00000000"), server.data_dir().to_str().unwrap()],
        );
        server.start();
        write(&server, if block == 40 { 100 } else { 2 });
    }
    server.each(&["CHECKPOINT", "INSERT INTO filler VALUES (0)"]);
    let time = server.value("SELECT clock_timestamp()");
    write(&server, 30);
    archive(&mut server);

    let proxy = Proxy::faithful(&store);
    let same = |command: &dyn Fn() -> Walscan| {
        let expected = command().arg(store.path("wal")).run();
        let outcome = proxy.lead(command().arg("s3://bucket/wal")).run().exits(expected.status);
        assert!(answer(&outcome) == answer(&expected), "{expected}\n{outcome}");
        (outcome.json(), proxy.take_requests())
    };
    let (report, requests) = same(&|| walscan("verify --format json"));
    assert_eq!(report["problems"].as_array().unwrap().len(), 5);
    assert!(downloads(&requests).len() > 1140 && report["segments"] == downloads(&requests).len());

    let (report, requests) =
        same(&|| walscan("find-restart --format json --jobs 32 --time").arg(&time));
    let needed = report["required_segments"].as_array().unwrap().len();
    assert!(needed >= 30 && downloads(&requests).len() <= needed + 8, "{needed}: {requests:#?}");
    let of_a_middle_block =
        |request: &Request| request.target.contains("prefix=wal%2F0000000100000003");
    assert!(!requests.iter().any(of_a_middle_block), "{requests:#?}");

    let broken = Proxy::start(&store, move |it| {
        of_a_middle_block(it).then_some(Fault::Status(403, "AccessDenied"))
    });
    let unlisted = broken.lead(walscan("dump --start 3/0 s3://bucket/wal")).run();
    unlisted.refuses(&["the list of s3://bucket/wal/0000000100000003*", "AccessDenied"]);
}

/// The store with a fixture's WAL, what `verify` says of that, and its third and its last segment.
fn sample(store: ObjectStore) -> (ObjectStore, String, [String; 2]) {
    let wal = Fixture::open(17, "framing/boundaries").path("wal");
    copy_tree(&wal, &store.path("wal"));
    let files = files_in(&wal);
    let names = [&files[2], files.last().unwrap()].map(|file| name_of(file).to_owned());
    (store, walscan("verify").arg(wal).run().exits(0).stdout, names)
}

fn verify(proxy: &Proxy, url: &str) -> Outcome {
    let outcome = proxy.lead(walscan("verify").arg(url)).env("AWS_READ_TIMEOUT", "1s").run();
    assert!(!format!("{outcome}").contains(ObjectStore::SECRET), "{outcome}");
    outcome
}

#[test]
fn a_compressed_tar_in_any_order_is_read_once_though_its_wal_is_scanned_twice() {
    let (store, ..) = sample(ObjectStore::start());
    let mut tar = tar::Builder::new(Vec::new());
    for file in files_in(&store.path("wal")).iter().rev() {
        tar.append_path_with_name(file, name_of(file)).unwrap();
    }
    store.put("wal.tar.zst", &zstd::encode_all(&*tar.into_inner().unwrap(), 1).unwrap());
    let (proxy, dump) = (Proxy::faithful(&store), || walscan("dump --names"));
    let outcome = proxy.lead(dump().arg("s3://bucket/wal.tar.zst")).run().exits(0);
    assert!(outcome.stdout == dump().arg(store.path("wal")).run().stdout);
    assert_eq!(proxy.take_requests().iter().filter(|it| it.is_download).count(), 1);
}

#[test]
fn a_request_that_fails_once_is_made_again() {
    let (store, expected, [middle, _]) = sample(ObjectStore::start());
    let statuses = [
        Fault::Status(503, "SlowDown"),
        Fault::Status(429, "Busy"),
        Fault::Status(500, "InternalError"),
    ];
    for fault in statuses.into_iter().chain([Fault::Hangup, Fault::Cut, Fault::Stall]) {
        // Each stall takes a second.
        let middle = middle.clone();
        let is_chosen = move |it: &Request| {
            !matches!(fault, Fault::Stall) || !it.is_download || it.target.ends_with(&middle)
        };
        let proxy =
            Proxy::start(&store, move |it| (it.attempt == 0 && is_chosen(it)).then_some(fault));
        assert_eq!(verify(&proxy, "s3://bucket/wal").exits(0).stdout, expected, "{fault:?}");
        let retried: BTreeSet<_> = proxy
            .take_requests()
            .iter()
            .filter(|it| it.attempt > 0)
            .map(|it| it.is_download)
            .collect();
        assert_eq!(retried.len(), 2, "{fault:?} should have hit a listing and a download");
    }
}

#[test]
fn a_request_that_keeps_failing_is_reported_and_is_no_gap_and_no_end() {
    let (store, _, [middle, last]) = sample(ObjectStore::start());
    let faults = [
        (Fault::Status(403, "AccessDenied"), "403 Forbidden (AccessDenied)", false),
        (Fault::Status(404, "NoSuchKey"), "404 Not Found (NoSuchKey)", false),
        (Fault::Status(503, "SlowDown"), "503 Service Unavailable (SlowDown)", true),
        (Fault::Cut, "cut short", true),
        (Fault::Stall, "timed out", true),
    ];
    std::thread::scope(|scope| {
        for (fault, words, is_retried) in faults {
            for victim in [middle.as_str(), &last, "prefix="] {
                let (store, own) = (&store, victim.to_owned());
                scope.spawn(move || {
                    let proxy =
                        Proxy::start(store, move |it| it.target.contains(&own).then_some(fault));
                    let named = if victim.len() == 24 { victim } else { "" };
                    let outcome = verify(&proxy, "s3://bucket/wal");
                    assert_eq!(outcome.refuses(&["s3://bucket/wal", named, words]).stdout, "");
                    let tries = proxy
                        .take_requests()
                        .iter()
                        .filter(|it| it.target.contains(victim))
                        .count();
                    assert!(
                        if is_retried { (2..=11).contains(&tries) } else { tries == 1 },
                        "{fault:?}: {tries}"
                    );
                });
            }
        }
    });
}

#[test]
fn wrong_keys_and_wrong_urls_are_refused_without_repeating_a_secret() {
    let (store, expected, [middle, _]) = sample(ObjectStore::start());
    let proxy = Proxy::faithful(&store);
    assert_eq!(verify(&proxy, "s3://bucket").stdout, expected);
    verify(&proxy, &format!("s3://bucket/wal/{middle}")).exits(0);
    verify(&proxy, "s3://bucket/wa").refuses(&["s3://bucket/wa", "no such object"]);
    verify(&proxy, "s3://other/wal").refuses(&["NoSuchBucket"]);
    let wrong =
        proxy.lead(walscan("verify s3://bucket/wal")).env("AWS_SECRET_ACCESS_KEY", "sesame");
    assert!(!wrong.run().refuses(&["403", "credentials"]).stderr.contains("sesame"));
    for url in
        ["s3://id:sesame@bucket/wal", "az://bucket/wal?sig=sesame", "https://127.0.0.1/?sesame"]
    {
        let pgdata = walscan("ddl s3://bucket/wal --pgdata").arg(url);
        for outcome in [verify(&proxy, url), proxy.lead(pgdata).run()] {
            assert!(!outcome.refuses(&["URL"]).stderr.contains("sesame"));
        }
    }
}

#[test]
fn an_endpoint_with_tls_must_have_a_trusted_certificate() {
    let dir = scratch_dir();
    let [key, certificate] =
        ["key", "certificate"].map(|name| dir.path().join(name).display().to_string());
    let options = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=store \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    stdout_of(Command::new("openssl").args(options.split(' ')).args([
        "-keyout",
        &key,
        "-out",
        &certificate,
    ]));
    let (store, expected, _) = sample(ObjectStore::with(&["--key", &key, "--cert", &certificate]));
    let (proxy, endpoint) =
        (Proxy::faithful(&store), format!("https://127.0.0.1:{}", store.port()));
    let direct =
        || proxy.lead(walscan("verify s3://bucket/wal")).env("AWS_ENDPOINT_URL_S3", &endpoint);
    assert_eq!(direct().env("SSL_CERT_FILE", &certificate).run().exits(0).stdout, expected);
    direct().run().refuses(&["cannot connect", "certificate"]);
}

/// Google's XML API lists and reads as S3 does. Azure's does not, so only its refusal is seen.
#[test]
fn the_other_two_schemes_reach_their_endpoints() {
    let (store, expected, _) = sample(ObjectStore::with(&[]));
    assert_eq!(verify(&Proxy::faithful(&store), "gs://bucket/wal").exits(0).stdout, expected);
    let refusing = Proxy::start(&store, |_| Some(Fault::Status(403, "AuthenticationFailed")));
    verify(&refusing, "az://bucket/wal").refuses(&["az://bucket/wal", "AuthenticationFailed"]);
    assert!(refusing.take_requests()[0].target.contains("restype=container"));
}
