//! Asking for a verdict.

use std::path::PathBuf;

use super::error::Error;
use super::wal::Wal;
use crate::catalog::{Base, Choice, ChosenTable};
use crate::cluster::DataDirectory;
use crate::pg::Lsn;
use crate::rewind::{self, GivenInputs, Report, Request, Route, RouteChoice, Rules, Target};
use crate::wal::ScanOptions;

/// A rewind to be judged. Each method does what the `find-restart` flag of its name does.
///
/// ```
/// use walscan::{Rewind, Verdict, Wal};
///
/// let wal = Wal::open(["fixtures/demo/pg_wal"])?;
/// let report = Rewind::to("8/B0814AC0".parse()?).table("public.orders").judge(&wal)?;
/// assert_eq!(report.verdict(), Verdict::Unsafe);
/// assert_eq!(report.findings()[0].code(), "restricted-operation");
///
/// let later = report.earliest_safe_lsn().expect("orders is left alone after its TRUNCATE");
/// assert_eq!(Rewind::to(later).table("orders").judge(&wal)?.verdict(), Verdict::Safe);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Rewind {
    target: Lsn,
    tables: Vec<String>,
    publications: Vec<String>,
    database: Option<String>,
    pgdata: Option<PathBuf>,
    rules: Rules,
    route: RouteChoice,
}

impl Rewind {
    /// A rewind that is to deliver every commit from `target` on, for all tables.
    pub fn to(target: Lsn) -> Self {
        let (tables, publications) = Default::default();
        let (rules, route) = (Rules::Stock, RouteChoice::Only(Route::WriteSlot));
        Self { target, tables, publications, database: None, pgdata: None, rules, route }
    }

    /// Chooses a table, by its name as SQL writes it or by OID.
    pub fn table(mut self, name: impl Into<String>) -> Self {
        self.tables.push(name.into());
        self
    }

    /// Chooses the tables of a publication, named as SQL writes it.
    pub fn publication(mut self, name: impl Into<String>) -> Self {
        self.publications.push(name.into());
        self
    }

    /// Names the slot's database, or gives its OID.
    pub fn database(self, name: impl Into<String>) -> Self {
        Self { database: Some(name.into()), ..self }
    }

    /// Reads the catalog from this data directory, and not from the one that the WAL is in.
    pub fn pgdata(self, path: impl Into<PathBuf>) -> Self {
        Self { pgdata: Some(path.into()), ..self }
    }

    /// Chooses whose rules decide.
    pub fn rules(self, rules: Rules) -> Self {
        Self { rules, ..self }
    }

    /// Chooses the route that the report's own verdict speaks of. The default is to write a slot.
    ///
    /// ```
    /// use walscan::{Rewind, Route, Verdict, Wal};
    ///
    /// let wal = Wal::open(["fixtures/demo/pg_wal"])?;
    /// let report = Rewind::to("8/B0814AC0".parse()?).route(Route::Replay).judge(&wal)?;
    /// assert_eq!(report.verdict(), Verdict::Safe);
    /// assert_eq!(report.verdict_of(Route::WriteSlot), Verdict::Unsafe);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn route(self, route: Route) -> Self {
        Self { route: RouteChoice::Only(route), ..self }
    }

    /// Lets the report's own verdict speak of the best route, as `--route any` does.
    pub fn any_route(self) -> Self {
        Self { route: RouteChoice::Any, ..self }
    }

    /// Reads as much of the WAL as the verdict needs.
    ///
    /// # Errors
    ///
    /// If no verdict can be given: a file is unreadable, a name is unknown, or the target is past
    /// the end. Gaps and damage are findings in the report.
    pub fn judge(&self, wal: &Wal) -> Result<Report, Error> {
        let pgdata = self.pgdata.as_deref().or(wal.archive.data_directory());
        let directory = pgdata.map(DataDirectory::open).transpose().map_err(Error::input)?;
        let request = Request {
            archive: &wal.archive,
            wal: &wal.followed,
            base: directory.as_ref().map_or(Base::None, Base::Directory),
            choice: &self.choice()?,
            target: Target::Lsn(self.target),
            rules: self.rules,
            max_segments: None,
            options: &ScanOptions::default(),
            route: self.route,
            inputs: GivenInputs {
                paths: &wal.paths,
                restore: None,
                catalog: self.pgdata.as_deref().map(|path| ("--pgdata", path)),
                timeline: wal.timeline,
            },
            slot: None,
            plugin: None,
        };
        rewind::judge(&request).map_err(Error::input)
    }

    fn choice(&self) -> Result<Choice, Error> {
        let invalid = |name: &str, error| Error::input(format!("{name}: {error}"));
        let database =
            self.database.as_deref().map(str::parse).transpose().map_err(Error::input)?;
        let mut choice = Choice { database, ..Choice::default() };
        for name in &self.tables {
            choice
                .tables
                .extend(ChosenTable::parse_list(name).map_err(|error| invalid(name, error))?);
        }
        for name in &self.publications {
            choice
                .publications
                .extend(Choice::parse_publications(name).map_err(|error| invalid(name, error))?);
        }
        Ok(choice)
    }
}
