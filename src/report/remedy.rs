//! The command that takes a destructive event back.

use crate::catalog::rows::{Class, Persistence};
use crate::catalog::{Base, Catalog, History, Moment, Operation, OperationKind};
use crate::pg::{Lsn, Oid, Xid};
use crate::rewind::{GivenInputs, ShellCommand};

/// The shell stops with a message if it is not set.
const BACKUP: &str = r#"--pgdata "${BACKUP:?}""#;

#[derive(Clone, Debug)]
pub(crate) struct Remedy {
    pub(crate) command: String,
    /// Whether the user has to set `BACKUP` to a base backup from before.
    pub(crate) needs_backup: bool,
}

/// TRUNCATE, DROP and DROP COLUMN.
pub(super) fn loses_rows(operation: &Operation) -> bool {
    use OperationKind::{Drop, DropDatabase, Truncate};
    matches!(operation.kind, Truncate | Drop | DropDatabase)
        || operation.detail.as_ref().is_some_and(|detail| detail.starts_with("DROP COLUMN "))
}

#[derive(Clone, Copy)]
pub(crate) struct Remedies<'a> {
    pub(crate) history: &'a History,
    pub(crate) base: Base<'a>,
    pub(crate) inputs: GivenInputs<'a>,
    /// Whether `"$@"` stands for the paths, which are too many to repeat.
    pub(crate) has_paths_in_arguments: bool,
}

impl Remedies<'_> {
    /// For a committed operation that loses rows, unless none of them can be in the WAL or in a
    /// backup: the table was unlogged, or new in that transaction.
    pub(crate) fn extract(&self, operation: &Operation) -> Option<Remedy> {
        let &Operation { kind, database, xid, .. } = operation;
        let (table, commit) = (operation.relation?, operation.outcome.commit()?);
        if !loses_rows(operation) {
            return None;
        }
        let class = self.history.view(database, Moment::at(commit.lsn)).get::<Class>(table);
        let is_unlogged = class.is_some_and(|class| class.persistence != Persistence::PERMANENT);
        if is_unlogged || self.creation(database, table) == Some(commit.lsn) {
            return None;
        }
        // A name that may not read back gives way to the OID.
        let is_plain = |name: &String| name.chars().all(|c| c.is_ascii_graphic() && c != '?');
        let name = class.map(|class| self.history.name_of(database, class, commit.lsn).to_string());
        let command = ShellCommand::walscan("extract")
            .option("--table", name.filter(is_plain).unwrap_or_else(|| table.to_string()))
            .option("--xid", xid)
            .word("--format sql");
        let command =
            if kind == OperationKind::Drop { command.word("--create-table") } else { command };

        // The rows of a partitioned table are in those that went with it.
        let is_logged = |oid| self.is_logged_whole(database, oid, commit.lsn);
        let are_partitions_logged =
            || self.history.operations_of(xid).iter().filter_map(|it| it.relation).all(is_logged);
        let is_all_in_the_wal = self.history.is_complete()
            && is_logged(table)
            && class.is_some_and(|class| !class.is_partitioned() || are_partitions_logged());
        let needs_backup = !is_all_in_the_wal && !self.has_files_from_before(operation.lsn);
        Some(self.finish(command, database, commit.lsn, needs_backup))
    }

    /// For the DELETEs and UPDATEs of the transaction that commits at `commit`.
    pub(crate) fn undo(&self, xid: Xid, database: Oid, commit: Lsn) -> Remedy {
        let command = ShellCommand::walscan("changes").option("--xid", xid);
        let lacks_catalog = matches!(self.base, Base::None);
        self.finish(command.word("--format undo --strict"), database, commit, lacks_catalog)
    }

    fn finish(&self, command: ShellCommand, database: Oid, lsn: Lsn, needs_backup: bool) -> Remedy {
        let name = self.history.database_name(database, lsn).map(|name| name.text());
        let command = command.database(database, name.as_deref());
        let (command, inputs) = match needs_backup {
            true => (command.word(BACKUP), GivenInputs { catalog: None, ..self.inputs }),
            false => (command, self.inputs),
        };
        let command = match self.has_paths_in_arguments {
            true => command.reading(GivenInputs { paths: &[], ..inputs }).word(r#""$@""#),
            false => command.reading(inputs),
        };
        Remedy { command: command.to_string(), needs_backup }
    }

    /// The commit that created the table, if the WAL that was read has it.
    fn creation(&self, database: Oid, table: Oid) -> Option<Lsn> {
        let first = self.history.versions_of(database, Catalog::Class, table).next()?;
        let xact = self.history.transaction_of(first.inserted.xid)?;
        // An UPDATE whose old row is not known has no predecessor either, but is an operation.
        let is_update = self.history.predecessor(first).is_some()
            || (self.history.operations_of(xact.xid).iter())
                .any(|it| it.kind == OperationKind::Unidentified);
        first.inserted.record().filter(|_| !is_update).and(first.inserted.commit().lsn())
    }

    fn is_logged_whole(&self, database: Oid, table: Oid, until: Lsn) -> bool {
        self.creation(database, table).is_some_and(|created| {
            !self.history.breaks().iter().any(|broken| (created..until).contains(&broken.start))
        })
    }

    fn has_files_from_before(&self, lsn: Lsn) -> bool {
        matches!(self.base, Base::Directory(directory)
            if (directory.is_base_backup() || directory.is_cleanly_stopped())
                && directory.replay_start() < lsn)
    }
}
