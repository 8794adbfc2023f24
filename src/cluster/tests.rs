//! Every reader against what the server, `pageinspect` and `pg_controldata` said of the same files.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::*;
use crate::pg::page::{Item, Page};
use crate::pg::{BlockNumber, FileNode, Lsn, Oid, PAGE_SIZE, WalLevel, Xid};
use crate::testing::{Fixture, for_each_major};

fn open(fixture: &Fixture) -> DataDirectory {
    DataDirectory::open(&fixture.path("data")).unwrap()
}

fn with_each_directory(test: impl Fn(&Fixture, &DataDirectory)) {
    for_each_major("cluster/files", |fixture| test(fixture, &open(fixture)));
}

fn rows(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn number(value: &Value) -> u32 {
    value.as_u64().unwrap().try_into().unwrap()
}

fn file_node(value: &Value) -> FileNode {
    let [tablespace, database, number] =
        ["tablespace", "database", "number"].map(|key| Oid(self::number(&value[key])));
    FileNode { tablespace, database, number }
}

fn file_path(directory: &DataDirectory, node: FileNode) -> PathBuf {
    let folder = DatabaseFolder { database: node.database, tablespace: node.tablespace };
    directory.folder_path(folder).join(node.number.to_string())
}

fn flip_byte(fixture: &Fixture, path: &std::path::Path, offset: usize) {
    let mut bytes = fs::read(path).unwrap();
    bytes[offset] ^= 1;
    fixture.put(path, bytes);
}

#[test]
fn the_control_file_reads_as_pg_controldata_prints_it() {
    with_each_directory(|fixture, directory| {
        let control = directory.control();
        assert_eq!(control.layout.major, fixture.major);
        for (label, value) in [
            ("Database system identifier", control.system_id.to_string()),
            ("Catalog version number", control.layout.catalog_version.to_string()),
            ("Database cluster state", control.state.to_string()),
            ("Latest checkpoint location", control.checkpoint.to_string()),
            ("Latest checkpoint's REDO location", control.redo.to_string()),
            ("Latest checkpoint's TimeLineID", control.timeline.to_string()),
            ("Latest checkpoint's NextXID", format!("0:{}", control.next_xid)),
            ("Latest checkpoint's NextMultiXactId", control.next_multi.to_string()),
            ("Latest checkpoint's NextMultiOffset", control.next_multi_offset.to_string()),
            ("Latest checkpoint's oldestXID", control.oldest_xid.to_string()),
            ("wal_level setting", control.wal_level.to_string()),
            ("Blocks per segment of large relation", control.blocks_per_file.to_string()),
            ("Bytes per WAL segment", control.segment_size.to_string()),
            ("Data page checksum version", u8::from(control.has_checksums).to_string()),
        ] {
            assert_eq!(fixture.facts["control"][label], value, "{label}");
        }
        assert!(directory.is_cleanly_stopped() && !directory.is_standby());

        fs::remove_file(fixture.path("data/PG_VERSION")).unwrap();
        assert_eq!(open(fixture).control(), control);
    });
}

#[test]
fn a_backup_is_replayed_from_its_label() {
    with_each_directory(|fixture, stopped| {
        let label = fs::read_to_string(fixture.path("backup_label")).unwrap();
        fixture.put("data/backup_label", &label);
        let backup = open(fixture);
        assert!(label.starts_with(&format!("START WAL LOCATION: {} ", backup.replay_start())));
        assert!(backup.replay_start() < stopped.replay_start() && !backup.is_cleanly_stopped());
    });
}

#[test]
fn what_is_not_a_supported_directory_is_refused_by_name() {
    for_each_major("cluster/files", |fixture| {
        let error = |path| DataDirectory::open(&fixture.path(path)).unwrap_err().to_string();
        assert!(error("data/global").contains("is not a data directory"));
        assert!(error("absent").contains("cannot read"));
        flip_byte(fixture, &fixture.path("data/global/pg_control"), 40);
        assert!(error("data").contains("pg_control is damaged: its checksum"));
        fixture.put("data/global/pg_control", [0; 10]);
        assert!(error("data").contains("pg_control is damaged"));
        fixture.put("data/global/pg_control", [0; 8192]);
        fixture.put("data/PG_VERSION", "12\n");
        assert!(error("data").contains("is from PostgreSQL 12"));
    });
}

#[test]
fn finds_databases_and_their_mapped_catalogs() {
    with_each_directory(|fixture, directory| {
        let folders = directory.databases().unwrap();
        let names = directory.database_names().unwrap();
        let named =
            |folder: &DatabaseFolder| format!("{} {}", folder.database, names[&folder.database]);
        assert_eq!(json!(Vec::from_iter(folders.iter().map(named))), fixture.facts["databases"]);
        let mut mapped: Vec<_> = directory.relation_map(folders[0]).unwrap().entries().collect();
        mapped.sort();
        let mapped: Vec<_> = mapped.iter().map(|(oid, file)| format!("{oid} {file}")).collect();
        assert_eq!(json!(mapped), fixture.facts["mapped"]);

        let global = || directory.relation_map(DatabaseFolder::GLOBAL);
        assert!(global().unwrap().entries().any(|entry| entry == (Oid(1262), Oid(1262))));
        flip_byte(fixture, &fixture.path("data/global/pg_filenode.map"), 12);
        assert!(matches!(global(), Err(Error::Damaged { .. })));
    });
}

#[test]
fn heap_pages_read_as_pageinspect_shows_them() {
    with_each_directory(|fixture, directory| {
        let table = file_node(&fixture.facts["table"]);
        let mut tuples = Vec::new();
        let found = directory.read_pages(table, |block, bytes| {
            for item in Page::parse(bytes)?.items() {
                if let (offset, Item::Tuple(row)) = item? {
                    tuples
                        .push(format!("({block},{offset}) {} {} {}", row.xmin, row.xmax, row.next));
                }
            }
            Ok(())
        });
        assert!(found.unwrap());
        assert_eq!(json!(tuples), fixture.facts["tuples"]);
        assert!(
            !directory.read_pages(FileNode { number: Oid(1), ..table }, |_, _| Ok(())).unwrap()
        );

        flip_byte(fixture, &file_path(directory, table), 34 * PAGE_SIZE - 1);
        let error = directory.read_pages(table, |_, _| Ok(())).unwrap_err().to_string();
        assert!(error.starts_with("block 33 of") && error.contains("checksum"), "{error}");
    });
}

#[test]
fn a_relation_is_followed_over_its_pieces() {
    const BLOCKS_PER_FILE: u32 = 7;
    with_each_directory(|fixture, directory| {
        let table = file_node(&fixture.facts["table"]);
        let path = file_path(directory, table);
        let whole = fs::read(&path).unwrap();
        for (piece, bytes) in whole.chunks(BLOCKS_PER_FILE as usize * PAGE_SIZE).enumerate() {
            let suffix = if piece == 0 { String::new() } else { piece.to_string() };
            fixture.put(path.with_extension(suffix), bytes);
        }
        let mut control = fs::read(fixture.path("data/global/pg_control")).unwrap();
        let crc_offset = directory.control().layout.control_file.crc_offset;
        control[220..224].copy_from_slice(&BLOCKS_PER_FILE.to_le_bytes());
        let crc = crate::pg::crc32c::checksum(&control[..crc_offset]);
        control[crc_offset..][..4].copy_from_slice(&crc.to_le_bytes());
        fixture.put("data/global/pg_control", control);

        // Each page's checksum covers its block number, so the numbers are checked too.
        let mut joined = Vec::new();
        let read = open(fixture).read_pages(table, |_, page| {
            joined.extend_from_slice(page);
            Ok(())
        });
        assert!(read.unwrap() && joined == whole);
    });
}

#[test]
fn a_page_may_be_torn_only_in_a_copy_and_only_if_it_changed_during_it() {
    with_each_directory(|fixture, stopped| {
        let (table, block) = (file_node(&fixture.facts["table"]), BlockNumber(3));
        let read = |block| {
            let file = open(fixture).open_relation(table).unwrap().unwrap();
            file.read_block(block, &mut [0; PAGE_SIZE])
        };
        let label_from = |lsn: Lsn| {
            fixture.put("data/backup_label", format!("START WAL LOCATION: {lsn} (file x)\n"));
        };
        let blocks = stopped.open_relation(table).unwrap().unwrap().blocks();
        assert_eq!(read(BlockNumber(blocks - 1)).unwrap(), Some(PageIntegrity::Whole));
        assert_eq!(read(BlockNumber(blocks)).unwrap(), None);
        label_from(Lsn(1));
        assert_eq!(read(block).unwrap(), Some(PageIntegrity::Whole));

        flip_byte(fixture, &file_path(stopped, table), 4 * PAGE_SIZE - 1);
        assert_eq!(read(block).unwrap(), Some(PageIntegrity::MayBeTorn));
        label_from(stopped.replay_start());
        assert!(matches!(read(block), Err(Error::DamagedPage { .. })));

        fixture.put("data/backup_label", "START WAL LOCATION: 0/1 \nINCREMENTAL FROM LSN: 0/1\n");
        assert!(matches!(open(fixture).open_relation(table), Err(Error::IncrementalBackup(_))));
    });
}

/// Packs the fixture as `pg_basebackup` would, and returns the tablespace's tar.
fn pack_as_a_backup(fixture: &Fixture, suffix: &str) -> PathBuf {
    let write = |stem: &str, folder: PathBuf| {
        let mut tar = tar::Builder::new(Vec::new());
        tar.append_dir_all(".", folder).unwrap();
        let (plain, name) = (tar.into_inner().unwrap(), format!("backup/{stem}.{suffix}"));
        let packed = zstd::encode_all(&*plain, 1).unwrap();
        fixture.put(&name, if suffix == "tar" { plain } else { packed });
        fixture.path(&name)
    };
    let link = fs::read_dir(fixture.path("data/pg_tblspc")).unwrap().next().unwrap().unwrap();
    let oid = link.file_name().into_string().unwrap();
    fs::rename(link.path(), fixture.path("tablespace")).unwrap();
    fixture.put("data/tablespace_map", format!("{oid} /somewhere\n"));
    write("base", fixture.path("data"));
    write(&oid, fixture.path("tablespace"))
}

#[test]
fn tars_read_as_the_folder_does() {
    let facts = |fixture: &Fixture, directory: &DataDirectory| {
        let mut pages = Vec::new();
        for relation in ["table", "index"] {
            let is_found = directory.read_pages(file_node(&fixture.facts[relation]), |_, page| {
                pages.extend_from_slice(page);
                Ok(())
            });
            assert!(is_found.unwrap());
        }
        let status = directory.commit_log().status(directory.control().oldest_xid).unwrap();
        let (databases, names) = (directory.databases(), directory.database_names());
        (databases.unwrap(), names.unwrap(), directory.slots().unwrap(), status, pages)
    };
    for suffix in ["tar", "tar.zst"] {
        with_each_directory(|fixture, folder| {
            let expected = facts(fixture, folder);
            let tablespace = pack_as_a_backup(fixture, suffix);
            let open = |path: &str| DataDirectory::open(&fixture.path(path));
            for path in ["backup", &format!("backup/base.{suffix}")] {
                let backup = open(path).unwrap();
                assert!(facts(fixture, &backup) == expected, "{path}");
                assert!(matches!(backup.check_writable(), Err(WriteError::InTars(_))));
            }

            fs::remove_file(tablespace).unwrap();
            let relations = ["table", "index"].map(|name| file_node(&fixture.facts[name]));
            let moved = relations.into_iter().find(|it| it.tablespace != Oid::DEFAULT_TABLESPACE);
            let lost = open("backup").unwrap().open_relation(moved.unwrap());
            assert!(matches!(lost, Err(Error::MissingTablespace { .. })));
            fixture.put("backup/base.tar.gz", "");
            assert!(matches!(open("backup"), Err(Error::TwoTars(_))));
        });
    }
}

#[test]
fn an_index_leads_to_the_rows_that_pageinspect_lists() {
    with_each_directory(|fixture, directory| {
        let tids = directory.reachable_tids(file_node(&fixture.facts["index"])).unwrap().unwrap();
        let mut tids = Vec::from_iter(tids);
        tids.sort();
        let tids: Vec<_> = tids.iter().map(ToString::to_string).collect();
        assert_eq!(json!(tids), fixture.facts["index_entries"]);
    });
}

#[test]
fn outcomes_and_updaters_are_the_servers() {
    with_each_directory(|fixture, directory| {
        let mut log = directory.commit_log();
        for row in rows(&fixture.facts["outcomes"]) {
            let expected = match row["status"].as_str().unwrap() {
                "committed" => XactStatus::Committed,
                "aborted" => XactStatus::Aborted,
                _ => XactStatus::InProgress,
            };
            assert_eq!(log.status(Xid(number(&row["xid"]))).unwrap(), Some(expected), "{row}");
        }
        assert_eq!(log.status(Xid(u32::MAX)).unwrap(), None);
        assert_eq!(log.status(Xid(5_000_000)).unwrap(), Some(XactStatus::InProgress));

        for row in rows(&fixture.facts["updaters"]) {
            let updater = directory.multixact_updater(number(&row["multi"])).unwrap();
            assert_eq!(json!(updater), row["xid"], "{row}");
        }
        assert!(directory.multixact_updater(100_000).is_err());

        fs::remove_dir_all(fixture.path("data/pg_xact")).unwrap();
        assert!(directory.commit_log().status(directory.control().oldest_xid).is_err());
    });
}

#[test]
fn a_slot_is_written_byte_for_byte_as_the_server_writes_it() {
    with_each_directory(|_, directory| {
        let slots = directory.slots().unwrap();
        let valid: Vec<_> = slots.iter().filter(|slot| slot.is_valid()).collect();
        assert!(valid.len() >= 2);
        for slot in valid {
            let written = fs::read(directory.slot_state_path(&slot.name)).unwrap();
            assert_eq!(slot.to_bytes(directory.control().layout), written, "{slot:?}");
        }
    });
}

#[test]
fn settings_follow_includes_then_alter_system_then_the_command_line() {
    with_each_directory(|fixture, directory| {
        assert!(matches!(directory.settings(), Err(Error::NoConfiguration(_))));
        let slots = || directory.settings().unwrap().max_replication_slots().unwrap();
        fixture.put("data/postgresql.conf", "include_if_exists 'no'\ninclude_dir 'conf.d'\n");
        fixture.put("data/conf.d/.hidden.conf", "max_replication_slots = 98");
        fixture.put("data/conf.d/z.conf.old", "max_replication_slots = 99");
        assert_eq!(slots(), 10);
        fixture.put("data/conf.d/b.conf", "include '../more'");
        fixture.put("data/more", "MAX_replication_slots '2' # two\r\n");
        fixture.put("data/conf.d/a.conf", "max_replication_slots = 1");
        assert_eq!(slots(), 2);
        fixture.put("data/postgresql.auto.conf", "max_replication_slots = '3'");
        assert_eq!(slots(), 3);
        fixture.put("data/postmaster.opts", r#"postgres "--max-replication-slots=4""#);
        assert_eq!(slots(), 4);

        fixture.put("data/more", "\ninclude 'more'");
        let error = directory.settings().unwrap_err().to_string();
        assert!(error.starts_with("line 2 of") && error.contains("too deeply"), "{error}");
    });
}

#[test]
fn a_configuration_kept_elsewhere_is_found() {
    with_each_directory(|fixture, directory| {
        let root = fixture.path("etc");
        let folder = root.join(fixture.major.to_string()).join("shop");
        let file = folder.join("postgresql.conf");
        let data = directory.path().display();
        fixture.put(&file, format!("data_directory = '{data}'\nwal_level = logical"));
        fixture.put(folder.with_file_name("other/postgresql.conf"), "data_directory = '/'");
        assert_eq!(directory.find_main_file(&root).unwrap().as_ref(), Some(&file));

        fixture.put("data/postgresql.conf", "");
        for options in [
            format!(r#""-D" "{}""#, folder.display()),
            format!(r#""-D" "{data}" "-c" "config_file={}""#, file.display()),
        ] {
            fixture.put("data/postmaster.opts", format!("postgres {options}\n"));
            assert_eq!(directory.settings().unwrap().wal_level().unwrap(), WalLevel::Logical);
        }
    });
}

fn new_slot(directory: &DataDirectory) -> Slot {
    let plain = directory.slots().unwrap().into_iter().find(|slot| slot.name == "plain").unwrap();
    Slot { name: "new".to_owned(), confirmed_flush: Some(Lsn(1 << 40)), ..plain }
}

#[test]
fn a_writer_that_loses_its_lock_takes_everything_back() {
    with_each_directory(|fixture, directory| {
        fixture.put("data/pg_wal/archive_status/other", "");
        let mut writer = DirectoryWriter::lock(directory).unwrap();
        assert!(open(fixture).is_running());
        assert!(matches!(DirectoryWriter::lock(directory), Err(WriteError::Busy(_))));
        writer.add_wal_file("restored", |write| write(b"WAL")).unwrap();
        assert_eq!(fs::read(fixture.path("data/pg_wal/restored")).unwrap(), b"WAL");

        fixture.put("data/postmaster.pid", "1\n/data\n");
        assert!(matches!(writer.add_slot(&new_slot(directory)), Err(WriteError::Started(_))));
        for gone in
            ["pg_wal/restored", "pg_wal/archive_status/restored.done", "pg_replslot/new.tmp"]
        {
            assert!(!directory.path().join(gone).exists(), "{gone}");
        }
        assert!(directory.check_slot_is_new("new").is_ok());
        assert_eq!(fs::read(fixture.path("data/postmaster.pid")).unwrap(), b"1\n/data\n");
    });
}

#[test]
fn a_writer_never_replaces_a_file() {
    with_each_directory(|fixture, directory| {
        fixture.put("data/pg_wal/present", "old");
        let mut writer = DirectoryWriter::lock(directory).unwrap();
        assert!(writer.add_wal_file("present", |write| write(b"new")).is_err());
        writer.add_slot(&new_slot(directory)).unwrap();
        assert!(directory.slots().unwrap().contains(&new_slot(directory)));

        let again = DirectoryWriter::lock(directory).unwrap().add_slot(&new_slot(directory));
        assert!(matches!(again, Err(WriteError::SlotExists(_))));
        assert_eq!(fs::read(fixture.path("data/pg_wal/present")).unwrap(), b"old");
        assert_eq!(fs::read_dir(directory.wal_path()).unwrap().count(), 1);
        assert!(!fixture.path("data/postmaster.pid").exists());
    });
}
