//! What consumers get from a written slot.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use super::{Incident, inserted_ids, peek};
use crate::support::{Server, files_in, for_each_major, walscan};

#[test]
fn a_subscriber_gets_its_lost_rows_back() {
    for_each_major(|major| {
        let mut incident = Incident::begin(major);
        let subscriber = Server::started(major);
        let has_rows = |ids| format!("SELECT array_agg(id ORDER BY id) = '{{{ids}}}' FROM t");
        subscriber.each(&[
            "CREATE TABLE t (id int PRIMARY KEY)",
            &format!(
                "CREATE SUBSCRIPTION sub CONNECTION 'host={} user=postgres dbname=postgres'
                 PUBLICATION pub WITH (copy_data = false)",
                incident.server.dir().display()
            ),
        ]);
        incident.insert([1]);
        subscriber.wait_until(&has_rows("1"));
        subscriber.sql("ALTER SUBSCRIPTION sub DISABLE");
        incident.server.wait_until("SELECT NOT active FROM pg_replication_slots");
        incident.server.sql("SELECT pg_drop_replication_slot('sub')");
        incident.insert(2..=3);
        incident.lose_wal();

        let position = subscriber.value("SELECT remote_lsn FROM pg_replication_origin_status");
        incident.target = position.parse().unwrap();
        incident.server.stop();
        let create = incident.slot_create(&incident.server, "pgoutput");
        create.words("--publication pub").run().exits(0);
        incident.server.start();
        subscriber.each(&[
            "ALTER SUBSCRIPTION sub SET (slot_name = rewound)",
            "ALTER SUBSCRIPTION sub ENABLE",
        ]);
        incident.insert([4]);
        subscriber.wait_until(&has_rows("1,2,3,4"));
    });
}

/// The witness's snapshots stay in `pg_logical`, where the written slot comes across them.
#[test]
fn a_two_phase_slot_streams_as_one_that_was_always_there() {
    for_each_major(|major| {
        let mut incident = Incident::begin(major);
        let prepare =
            |id| format!("BEGIN; INSERT INTO t VALUES ({id}); PREPARE TRANSACTION 'p{id}'");
        let (flags, arguments) = match major {
            13 => ("", ""),
            14..=16 => ("--two-phase", ", false, true"),
            _ => ("--two-phase --failover", ", false, true, true"),
        };
        incident.server.each(&[
            &format!("SELECT pg_create_logical_replication_slot('w', 'test_decoding'{arguments})"),
            &prepare(1),
            "CHECKPOINT",
        ]);
        incident.target = incident.server.lsn();
        incident.server.each(&[
            &format!("SELECT pg_replication_slot_advance('w', '{}')", incident.target),
            &prepare(2),
            "CHECKPOINT",
            "COMMIT PREPARED 'p1'",
            &prepare(3),
            "COMMIT PREPARED 'p2'",
        ]);
        let describe =
            "SELECT to_jsonb(slot) - '{slot_name, restart_lsn, catalog_xmin, two_phase_at,
                        inactive_since}'::text[] FROM pg_replication_slots slot";
        let witness = (incident.server.column(&peek("w")), incident.server.value(describe));
        assert_eq!(inserted_ids(&witness.0), if major == 13 { [1, 2] } else { [2, 3] });
        incident.server.stop();
        assert!(!files_in(&incident.server.data_dir().join("pg_logical/snapshots")).is_empty());

        incident.slot_create(&incident.server, "test_decoding").words(flags).run().exits(0);
        incident.server.start();
        let server = &incident.server;
        server.sql("SELECT pg_drop_replication_slot('w')");
        assert_eq!((server.column(&peek("rewound")), server.value(describe)), witness);
    });
}

#[test]
fn a_promoted_standby_gets_the_old_timelines_wal_as_its_own_files() {
    for_each_major(|major| {
        let incident = Incident::begin(major);
        incident.insert(1..=2);
        incident.lose_wal();
        let mut standby = incident.server.base_backup(&["--write-recovery-conf"]);
        let create = |server: &Server| incident.slot_create(server, "test_decoding").run();
        create(&standby).refuses(&["is a base backup"]);
        standby.configure("archive_mode = off\nwal_keep_size = 1GB");
        standby.start();
        incident.server.sql("INSERT INTO t VALUES (3)");
        standby.catch_up_with(&incident.server);
        standby.stop();
        create(&standby).refuses(&["belongs to a standby", "promote it"]);
        standby.start();
        standby.promote();
        standby.sql("INSERT INTO t VALUES (4)");
        standby.stop();

        let history = standby.wal_dir().join("00000002.history");
        fs::copy(&history, incident.archive.join("00000002.history")).unwrap();
        fs::remove_file(&history).unwrap();
        fs::set_permissions(standby.data_dir(), fs::Permissions::from_mode(0o750)).unwrap();
        create(&standby).exits(0);
        let data = fs::metadata(standby.data_dir()).unwrap();
        let slot = standby.data_dir().join("pg_replslot/rewound");
        let segment = files_in(&standby.wal_dir()).remove(0);
        for (path, mode) in
            [(slot.join("state"), 0o640), (slot, 0o750), (segment, 0o640), (history, 0o640)]
        {
            let made = fs::metadata(&path).unwrap();
            let made = (made.uid(), made.gid(), made.mode() & 0o777);
            assert_eq!(made, (data.uid(), data.gid(), mode), "{}", path.display());
        }
        standby.start();
        assert_eq!(inserted_ids(&standby.column(&peek("rewound"))), [1, 2, 3, 4]);
    });
}

#[test]
fn a_rewind_to_before_the_commit_log_is_safe_only_where_decoding_never_reads_it() {
    const XIDS_PER_FILE: u64 = 1 << 20;
    for_each_major(|major| {
        let mut server = Server::new(major, &[]);
        let (data, next_xid) = (server.data_dir(), (XIDS_PER_FILE - 20).to_string());
        let log = fs::File::options().write(true).open(data.join("pg_xact/0000")).unwrap();
        log.set_len(XIDS_PER_FILE / 4).unwrap();
        server.run("pg_resetwal", &["-x", &next_xid, data.to_str().unwrap()]);
        server.configure("logical_decoding_work_mem = 64kB");
        server.start();
        server.each(&[
            "UPDATE pg_database SET datistemplate = false",
            "DROP DATABASE template0",
            "DROP DATABASE template1",
            "CREATE TABLE t (id int)",
            "CHECKPOINT",
        ]);
        let target = server.lsn();
        server.sql("INSERT INTO t SELECT generate_series(1, 2000)");
        server.each(&["SELECT txid_current()"; 30]);
        server.sql("VACUUM FREEZE");
        server.stop();

        let create = |force| {
            let words =
                format!("rewound --plugin test_decoding -d postgres --lsn {target} {force}");
            walscan("slot create").words(&words).arg(&data).run()
        };
        if major == 13 {
            create("").exits(0);
            server.start();
            return assert_eq!(inserted_ids(&server.column(&peek("rewound"))).len(), 2000);
        }
        assert!(create("").exits(3).stdout.contains("commit-log-truncated"));
        create("--force").exits(0);
        server.start();
        let streamed = peek("rewound").replace("skip-empty-xacts", "stream-changes");
        assert!(server.try_sql(&streamed).unwrap_err().0.contains("could not access status"));
        server.sql("SET logical_decoding_work_mem = '64MB'");
        assert_eq!(inserted_ids(&server.column(&streamed)).len(), 2000);
    });
}
