//! A stream from a committed fixture, against what a slot's pgoutput sent.

use std::{fs, io};

use super::plugin::Plugin;
use super::proven::{Stream, StreamRequest};
use crate::catalog::{Base, DatabaseName};
use crate::changes::error::Error;
use crate::changes::format::plugin::Consumer;
use crate::cluster::DataDirectory;
use crate::pg::Lsn;
use crate::source::{Archive, SourceOptions, Wal};
use crate::testing::{Fixture, for_each_major};
use crate::wal::ScanOptions;

/// Takes messages until it has this many.
struct Messages(Vec<String>, usize);

impl Consumer for Messages {
    fn message(&mut self, lsn: Lsn, bytes: &[u8]) -> io::Result<()> {
        if self.0.len() == self.1 {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        self.0.push(format!("{lsn} {}\n", bytes.escape_ascii()));
        Ok(())
    }
}

fn position(fixture: &Fixture, name: &str) -> Lsn {
    fixture.facts[name].as_str().unwrap().parse().unwrap()
}

fn prove(fixture: &Fixture, wal: &Wal, end: Lsn) -> Result<Stream, Error> {
    let options = [("publication_names".to_owned(), Some("some_tables".to_owned()))];
    let request = StreamRequest {
        database: DatabaseName::Name("postgres".to_owned()),
        commits: position(fixture, "start")..end,
        plugin: Plugin::parse("pgoutput", &options)?,
        client_encoding: "UTF8".to_owned(),
        settings: <_>::default(),
        work_mem: 1 << 10,
        spill_directory: std::env::temp_dir(),
    };
    let directory = DataDirectory::open(&fixture.path("data")).unwrap();
    Stream::prove(wal, Base::Directory(&directory), &ScanOptions::default(), request)
}

#[test]
fn the_messages_are_pgoutputs_until_the_consumer_stops() {
    for_each_major("scripts/history", |fixture| {
        let archive =
            Archive::open(&[fixture.path("data")], &SourceOptions { mmap: false }).unwrap();
        let (wal, scan) = (archive.follow(None).unwrap(), ScanOptions::default());
        let stream = prove(fixture, &wal, position(fixture, "end")).unwrap();
        let mut all = Messages(Vec::new(), usize::MAX);
        stream.send(&wal, &scan, Lsn(0), &mut all).unwrap();
        assert_eq!(all.0.concat(), fs::read_to_string(fixture.path("pgoutput.txt")).unwrap());

        let mut few = Messages(Vec::new(), 5);
        assert!(matches!(stream.send(&wal, &scan, Lsn(0), &mut few), Err(Error::Write(_))));
        assert_eq!(few.0, all.0[..5]);

        let beyond = position(fixture, "end") + (1 << 20);
        assert!(matches!(prove(fixture, &wal, beyond), Err(Error::EndsEarly { .. })));
    });
}
