//! Which tables a command is about, and where their names come from.

use std::path::{Path, PathBuf};

use clap::Args;

use crate::catalog::{self, Base, Choice, ChosenTable, DatabaseName, Snapshot, TablePattern};
use crate::cli::console::Console;
use crate::cli::status::Error;
use crate::cluster::DataDirectory;
use crate::source::Archive;

#[derive(Args)]
pub(in crate::cli) struct CatalogArgs {
    /// Read names from this data directory or base backup [default: the one that PATH is in]
    ///
    /// A backup may be in pg_basebackup's tars: give their folder or base.tar, as a path or a URL.
    #[arg(long, value_name = "DIR", help_heading = "Names")]
    pgdata: Option<PathBuf>,

    /// Read names from this file, made by `walscan catalog sql` or `walscan catalog export`
    #[arg(long, value_name = "FILE", conflicts_with = "pgdata", help_heading = "Names")]
    pub(in crate::cli) catalog: Option<PathBuf>,
}

impl CatalogArgs {
    /// Reads the catalog file, if one was given.
    pub(in crate::cli) fn snapshot(&self, console: &Console) -> Result<Option<Snapshot>, Error> {
        let Some(path) = &self.catalog else { return Ok(None) };
        let snapshot = catalog::file::read(path)?;
        if let [only] = snapshot.covered().collect::<Vec<_>>()[..] {
            console.note(format_args!("the catalog file covers database {} only", only.name));
        }
        Ok(Some(snapshot))
    }

    /// Opens the catalog file, and the data directory: the one given, or else the archive's own.
    pub(in crate::cli) fn open(
        &self,
        archive: &Archive,
        console: &Console,
    ) -> Result<Catalogs, Error> {
        let directory = self.data_directory(archive.data_directory());
        Ok(Catalogs {
            directory: directory.map(DataDirectory::open).transpose()?,
            file: self.snapshot(console)?,
        })
    }

    /// The flag that was given, and its value.
    pub(in crate::cli) fn as_option(&self) -> Option<(&'static str, &Path)> {
        let pgdata = self.pgdata.as_deref().map(|path| ("--pgdata", path));
        pgdata.or(self.catalog.as_deref().map(|path| ("--catalog", path)))
    }

    pub(in crate::cli) fn is_given(&self) -> bool {
        self.pgdata.is_some() || self.catalog.is_some()
    }

    /// The data directory given, or else the one that the WAL was `found_in`.
    pub(in crate::cli) fn data_directory<'a>(
        &'a self,
        found_in: Option<&'a Path>,
    ) -> Option<&'a Path> {
        self.pgdata.as_deref().or(found_in)
    }
}

/// The catalog rows that there are besides those in the WAL.
#[derive(Default)]
pub(in crate::cli) struct Catalogs {
    pub(in crate::cli) directory: Option<DataDirectory>,
    pub(in crate::cli) file: Option<Snapshot>,
}

impl Catalogs {
    pub(in crate::cli) fn base(&self) -> Base<'_> {
        match (&self.file, &self.directory) {
            (Some(file), _) => Base::File(file),
            (None, Some(directory)) => Base::Directory(directory),
            (None, None) => Base::None,
        }
    }
}

#[derive(Args)]
pub(in crate::cli) struct TableArgs {
    /// A table's name as SQL writes it, or its OID. Repeat it, or give a comma list
    ///
    /// Names are folded to lower case unless quoted, and the schema is public by default. A name
    /// covers every relation that bore it in the range, with its partitions and its inheritance
    /// children. 'ONLY name' leaves out the inheritance children. With no table chosen, all are.
    #[arg(long = "table", value_name = "NAME", help_heading = "Tables")]
    tables: Vec<String>,

    /// A file with a table on each line. The output of psql will do
    #[arg(long, value_name = "FILE", help_heading = "Tables")]
    tables_file: Option<PathBuf>,

    /// The tables of this publication. Repeat it, or give a comma list
    #[arg(long = "publication", value_name = "NAME", help_heading = "Tables")]
    publications: Vec<String>,

    /// A database's name or OID [default: those that hold the chosen tables]
    #[arg(short, long, value_name = "NAME", help_heading = "Tables")]
    database: Option<DatabaseName>,
}

impl TableArgs {
    pub(in crate::cli) fn choice(&self) -> Result<Choice, Error> {
        let mut choice = Choice { database: self.database.clone(), ..Choice::default() };
        for list in &self.tables {
            let tables = ChosenTable::parse_list(list);
            choice.tables.extend(tables.map_err(|error| format!("--table {list}: {error}"))?);
        }
        if let Some(path) = &self.tables_file {
            choice.add_tables_file(path)?;
        }
        for list in &self.publications {
            let names = Choice::parse_publications(list);
            choice
                .publications
                .extend(names.map_err(|error| format!("--publication {list}: {error}"))?);
        }
        Ok(choice)
    }
}

/// For the commands that only read. A verdict must cover all that a consumer gets, so it takes no
/// exclusions.
#[derive(Args)]
pub(in crate::cli) struct ReadTableArgs {
    #[command(flatten)]
    chosen: TableArgs,

    /// Leave out the tables that match, such as 'staging.*'. Repeat it, or give a comma list
    ///
    /// It is read as --table is. Outside double quotes, * stands for any text and ? for one
    /// character. A table goes by the name that it has at the moment, and takes its partitions and
    /// inheritance children with it.
    #[arg(long = "exclude-table", value_name = "PATTERN", help_heading = "Tables")]
    excluded: Vec<String>,
}

impl ReadTableArgs {
    pub(in crate::cli) fn choice(&self) -> Result<Choice, Error> {
        let mut choice = self.chosen.choice()?;
        for list in &self.excluded {
            let patterns = TablePattern::parse_list(list);
            let patterns = patterns.map_err(|error| format!("--exclude-table {list}: {error}"))?;
            choice.excluded.extend(patterns);
        }
        Ok(choice)
    }
}

/// For the commands that can do without names.
#[derive(Args)]
pub(in crate::cli) struct NamingArgs {
    #[command(flatten)]
    pub(in crate::cli) tables: ReadTableArgs,

    #[command(flatten)]
    pub(in crate::cli) catalog: CatalogArgs,

    /// Give numbers in place of names, which saves a pass over the WAL
    #[arg(long, conflicts_with_all = ["TableArgs", "excluded", "CatalogArgs"])]
    #[arg(help_heading = "Names")]
    pub(in crate::cli) no_names: bool,
}
