//! Histories of real WAL, against what the server said of its tables between the statements.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::base::Base;
use super::scan::{Reach, Sources};
use crate::catalog::history::{History, Moment, OperationKind};
use crate::catalog::mvcc::{CommitPoint, Version};
use crate::catalog::rows::{Catalog, Class, Database};
use crate::cluster::DataDirectory;
use crate::pg::{Lsn, Oid};
use crate::testing::{Fixture, for_each_major, open_wal};
use crate::wal::ScanOptions;

#[derive(Deserialize)]
struct ServerTable {
    oid: Oid,
    relfilenode: Option<Oid>,
}

#[derive(Deserialize)]
struct Case {
    before: Lsn,
    after: Lsn,
    tables_before: BTreeMap<String, ServerTable>,
    tables_after: BTreeMap<String, ServerTable>,
}

struct Replayed {
    history: History,
    database: Oid,
    cases: BTreeMap<String, Case>,
}

impl Replayed {
    fn new(fixture: &Fixture, has_directory: bool) -> Self {
        let directory = DataDirectory::open(&fixture.path("data")).unwrap();
        let history = History::build(&Sources {
            wal: &open_wal(&fixture.path("wal")),
            range: Lsn::MIN..Lsn::MAX,
            base: if has_directory { Base::Directory(&directory) } else { Base::None },
            database: None,
            reach: Reach::AsNeeded { max_segments: None },
            options: &ScanOptions::default(),
        })
        .unwrap();
        let database = directory.databases().unwrap().last().unwrap().database;
        let cases = serde_json::from_value(fixture.facts["cases"].clone()).unwrap();
        Self { history, database, cases }
    }

    /// Compares each table that the history knows with the server's. Returns how many it did not know.
    fn compare_tables(&self) -> usize {
        let mut unknown = 0;
        for case in self.cases.values() {
            for (lsn, tables) in
                [(case.before, &case.tables_before), (case.after, &case.tables_after)]
            {
                let view = self.history.view(self.database, Moment::at(lsn));
                for (name, table) in tables {
                    let Some(class) = view.get::<Class>(table.oid) else {
                        unknown += 1;
                        continue;
                    };
                    assert!(
                        name.ends_with(&format!(".{}", class.name)),
                        "{name} at {lsn}: {class:?}"
                    );
                    assert_eq!(
                        class.file,
                        table.relfilenode.unwrap_or_default(),
                        "{name} at {lsn}"
                    );
                }
            }
        }
        unknown
    }

    fn operations_in(&self, case: &str) -> Vec<(OperationKind, Option<&str>)> {
        let Case { before, after, .. } = self.cases[case];
        let operations = self.history.operations().iter();
        let inside = operations.filter(|operation| (before..after).contains(&operation.lsn));
        inside.map(|operation| (operation.kind, operation.detail.as_deref())).collect()
    }

    /// The pg_class versions of the table of a case that has only one.
    fn versions_in(&self, case: &str) -> Vec<&Version> {
        let table = self.cases[case].tables_before.values().next().unwrap();
        self.history.versions_of(self.database, Catalog::Class, table.oid).collect()
    }

    fn check_operations(&self) {
        use OperationKind::{AlterTable, Cluster, Drop, Truncate, VacuumFull};
        for (case, kind) in [
            ("truncate", Truncate),
            ("vacuum_full", VacuumFull),
            ("cluster", Cluster),
            ("drop", Drop),
            ("savepoint_released", Truncate),
        ] {
            assert_eq!(self.operations_in(case), [(kind, None)], "{case}");
        }
        for (case, detail) in [
            ("add_column", "ADD COLUMN "),
            ("drop_column", "DROP COLUMN "),
            ("rename", "RENAME TO "),
            ("set_unlogged", "SET UNLOGGED"),
        ] {
            let found = self.operations_in(case);
            assert!(
                matches!(found[..], [(AlterTable, Some(found))] if found.starts_with(detail)),
                "{found:?}"
            );
        }
        for case in
            ["vacuum_tail", "grant", "refresh", "temporary", "savepoint_rolled_back", "crashed"]
        {
            assert_eq!(self.operations_in(case), [], "{case}");
        }
    }

    fn check_versions(&self) {
        let [old, new] = self.versions_in("truncate")[..] else {
            panic!("TRUNCATE makes one version")
        };
        let Case { before, after, .. } = self.cases["truncate"];
        assert!((before..after).contains(&old.superseded().unwrap()));
        assert_eq!(Some(new.inserted.commit()), old.superseded().map(CommitPoint::At));
        assert!(std::ptr::eq(self.history.successor(old).unwrap(), new));
        for case in ["rolled_back", "prepared_rolled_back", "crashed"] {
            let versions = self.versions_in(case);
            assert!(
                matches!(versions[..], [only] if only.deleted().is_none()),
                "{case}: {versions:?}"
            );
        }
        assert!(self.history.temporary_rows().any(|(database, _)| database == self.database));
        assert!(
            self.history
                .every::<Class>()
                .all(|(v, class)| !class.is_temporary() || v.deleted().is_none())
        );
    }
}

#[test]
fn a_data_directory_and_its_wal_give_every_version_and_operation() {
    for_each_major("operations/cases", |fixture| {
        let replayed = Replayed::new(fixture, true);
        assert_eq!(replayed.compare_tables(), 0);
        replayed.check_operations();
        replayed.check_versions();
        // The fixture keeps only the catalogs that describe tables.
        let view = replayed.history.view(replayed.database, Moment::at(replayed.history.end().lsn));
        assert!(view.is_whole::<Class>() && view.is_whole::<Database>());
        assert!(!view.is_whole::<crate::catalog::rows::Function>());
    });
}

#[test]
fn the_wal_alone_knows_less_but_is_never_wrong() {
    for_each_major("operations/cases", |fixture| {
        let replayed = Replayed::new(fixture, false);
        let tables: usize = replayed.cases.values().map(|case| case.tables_after.len()).sum();
        assert!(replayed.compare_tables() < tables);
        let view = replayed.history.view(replayed.database, Moment::at(replayed.history.end().lsn));
        assert!(!view.is_whole::<Class>() && view.all::<Class>().count() > 0);
    });
}

#[test]
fn a_row_keeps_one_history_through_a_rewrite_of_its_catalog() {
    for_each_major("operations/rewritten-catalogs", |fixture| {
        let replayed = Replayed::new(fixture, true);
        assert_eq!(replayed.compare_tables(), 0);
        let operations = replayed.history.operations().iter();
        let rewritten =
            operations.filter(|operation| operation.kind == OperationKind::CatalogRewrite);
        let names: Vec<_> = rewritten.map(|it| it.name.as_ref().unwrap().name.text()).collect();
        assert_eq!(names, ["pg_class", "pg_namespace"]);
    });
}
