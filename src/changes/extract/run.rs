//! One run of `walscan extract`: from a base and WAL to text.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;

use super::error::Error;
use super::format::OutputShape;
use super::origins::{FileOrigin, OriginSearch, Origins};
use super::outcomes::{Observer, XactOutcomes};
use super::pages::FinalPages;
use super::point::Point;
use super::rows::{LazyValues, PointerCollector, TextCollector};
use super::tables::{ChosenTables, MemberTable};
use crate::catalog::{Base, Choice, ChosenTable, History, Moment, Reach, Sources};
use crate::changes::error::Error as ChangesError;
use crate::changes::format::lines::write_rows;
use crate::changes::scans::check_reaches;
use crate::changes::schema::lookup::{OtherRelations, Schemas};
use crate::changes::schema::toast_files::{ToastReferrer, toast_files};
use crate::changes::types::{Dialect, OutputSettings, Scope};
use crate::cluster::DataDirectory;
use crate::heap::redo::{RedoScan, RedoStep, Shard, WantedPages, shard_count};
use crate::heap::toast::{ValueSearch, WantedValues};
use crate::heap::{BaseFiles, Consistency};
use crate::pg::Lsn;
use crate::source::Wal;
use crate::spill::Limits;
use crate::wal::{self, ScanOptions};
use crate::xact::lookback;

pub(crate) struct Extract<'a> {
    pub(crate) wal: &'a Wal,
    pub(crate) options: &'a ScanOptions,
    /// Where the catalog comes from.
    pub(crate) catalog: Base<'a>,
    /// Where the table's files come from.
    pub(crate) directory: Option<&'a DataDirectory>,
    /// Whether the WAL includes that directory's own `pg_wal`.
    pub(crate) has_its_wal: bool,
    pub(crate) choice: &'a Choice,
    /// The one table of `choice`.
    pub(crate) table: &'a ChosenTable,
    pub(crate) point: Point,
    pub(crate) shape: OutputShape,
    pub(crate) limits: Limits,
    /// Whether control characters must be escaped.
    pub(crate) is_terminal: bool,
}

/// What a run has to say besides its output.
pub(crate) struct Extracted {
    pub(crate) table: String,
    pub(crate) at: Lsn,
    pub(crate) rows: u64,
    /// Rows with a value that is not known or cannot be printed.
    pub(crate) left_out: u64,
    pub(crate) has_children: bool,
    /// The ways in which the output is incomplete, each with how often it arose.
    pub(crate) warnings: BTreeMap<String, u64>,
}

impl Extract<'_> {
    pub(crate) fn write(&self, out: &mut dyn Write) -> Result<Extracted, Error> {
        let &Self { wal, options, .. } = self;
        let at = self.point.resolve(wal, options)?;
        let base = self.directory.map(|directory| BaseFiles::join(directory, wal, options));
        let base = base.transpose()?.flatten();
        let (base, history) = (base.as_ref(), &self.history(base.as_ref(), at)?);
        let (layout, others) = (wal.identity().layout, OtherRelations::default());
        let schemas = Schemas::of_choice(history, layout, self.choice, at, others)?
            .with_settings(OutputSettings::for_scripts());
        let selection = schemas.selection().expect("the user chose");
        let tables = ChosenTables::find(&schemas, selection, self.table, at)?;
        let origins = OriginSearch { wal, options, history, base, at }.run(&tables.stores)?;
        let mut wanted = WantedPages::default();
        let known = tables.stores.iter().zip(&origins.of_stores);
        known
            .filter(|it| *it.1 != FileOrigin::Missing)
            .for_each(|(store, _)| wanted.add_file(store.file));
        let (shards, outcomes) = self.redo(&wanted, origins.redo.clone(), base, at)?;

        let shortfalls = self.shortfalls(&tables, &origins, &outcomes, base, at)?;
        let mut extracted = Extracted {
            table: tables.chosen.name().to_string(),
            at,
            rows: 0,
            left_out: 0,
            has_children: tables.has_children,
            warnings: shortfalls.into_iter().map(|warning| (warning, 1)).collect(),
        };
        let pages = FinalPages {
            stores: &tables.stores,
            origins: &origins.of_stores,
            shards: &shards,
            base,
            outcomes: &outcomes,
            at,
            jobs: options.jobs.get(),
        };
        self.write_rows(&schemas, &tables, &pages, origins.redo.start, &mut extracted, out)?;
        Ok(extracted)
    }

    /// The catalog, from where the transactions open at the point began and as far as its base needs.
    fn history(&self, base: Option<&BaseFiles<'_>>, at: Lsn) -> Result<History, Error> {
        let (wal, options, first) = (self.wal, self.options, wal::extent(self.wal).start);
        if at < first {
            return Err(ChangesError::BeginsLate { first, wanted: at }.into());
        }
        let start = match self.catalog.lsn().filter(|&lsn| first <= lsn) {
            Some(_) => lookback(wal, at, options)?.start,
            None => Lsn::MIN,
        };
        let end = match self.catalog {
            Base::None => at,
            Base::Directory(_) if base.is_some_and(|base| base.is_from_before(at)) => at,
            _ => Lsn::MAX,
        };
        let (database, reach) =
            (self.choice.database.as_ref(), Reach::AsNeeded { max_segments: None });
        let sources =
            Sources { wal, range: start..end, base: self.catalog, database, reach, options };
        let history = History::build(&sources)?;
        match history.breaks().last().filter(|broken| broken.start < at && broken.resume.is_none())
        {
            Some(broken) => Err(ChangesError::Broken(Box::new(broken.clone())).into()),
            None => Ok(check_reaches(history.end(), at).map(|()| history)?),
        }
    }

    fn redo<'b>(
        &self,
        wanted: &'b WantedPages,
        range: Range<Lsn>,
        base: Option<&'b BaseFiles<'b>>,
        at: Lsn,
    ) -> Result<(Vec<Shard<'b>>, XactOutcomes), Error> {
        let count = shard_count(self.options);
        // Half is for the pages, and half for the steps that wait for them.
        let limits = self.limits.share(2 * count);
        let mut shards: Vec<_> =
            (0..count).map(|_| Shard::new(wanted, base, range.start, &limits)).collect();
        let mut outcomes = XactOutcomes::new(range.start, at);
        let apply = |shard: &mut Shard<'b>, step: RedoStep| {
            if step.lsn < at { shard.apply_in_time(step) } else { shard.foresee(step) }
        };
        let observe = |events: Vec<_>| events.into_iter().for_each(|event| outcomes.take(event));
        let scan = RedoScan { wal: self.wal, range, options: self.options, wanted };
        match scan.run(&mut shards, apply, (&Observer(wanted), observe))? {
            Ok(end) => check_reaches(&end, at)?,
            Err(broken) => return Err(ChangesError::Broken(Box::new(broken)).into()),
        }
        outcomes.end_run();
        Ok((shards, outcomes))
    }

    /// Why rows may be missing, whatever the pages hold.
    fn shortfalls(
        &self,
        tables: &ChosenTables,
        origins: &Origins,
        outcomes: &XactOutcomes,
        base: Option<&BaseFiles<'_>>,
        at: Lsn,
    ) -> Result<Vec<String>, Error> {
        let mut shortfalls = tables.shortfalls.clone();
        let is_unseen =
            |&lsn: &Lsn| base.is_none_or(|it| it.directory.replay_start().min(at) <= lsn);
        for (MemberTable { table, file }, origin) in tables.stores.iter().zip(&origins.of_stores) {
            let name = table.name();
            match origin {
                FileOrigin::Missing => shortfalls.push(format!(
                    "{name}: its file is older than the WAL given, and {}; give a base backup from \
                     before {at} as --pgdata, and the WAL since that backup",
                    match (self.directory, base) {
                        (None, _) => "there is no data directory",
                        (_, None) => "the WAL does not lead on from the data directory",
                        _ => "the data directory does not have it as it was",
                    }
                )),
                FileOrigin::Base(_) if outcomes.dropped.contains(&(*file).into()) => {
                    return Err(Error::Dropped(name.to_string()));
                }
                FileOrigin::Base(_) if outcomes.copied.get(&file.database).is_some_and(is_unseen) => {
                    shortfalls.push(format!(
                        "{name}: the WAL lacks the rows that its database was created with; give a \
                         base backup that began after CREATE DATABASE as --pgdata"
                    ));
                }
                _ if outcomes.made_at_minimal.contains(&(*file).into()) => shortfalls.push(format!(
                    "{name} got its file at wal_level = minimal, so the WAL may lack its first rows; \
                     only a backup from after that has them"
                )),
                _ => {}
            }
        }
        let Some(later) = base.filter(|_| at < origins.redo.end) else { return Ok(shortfalls) };
        if outcomes.lacks_a_start {
            shortfalls.push(format!(
                "rows may be missing, as a transaction that was open at {at} may have begun before \
                 the WAL given; add older WAL as a PATH, or give a base backup from before as --pgdata"
            ));
        }
        if later.consistency == Consistency::AtEndOfWal && !self.has_its_wal {
            shortfalls.push(format!(
                "rows may be missing, as the data directory may be newer than the WAL given; add {} \
                 as a PATH",
                later.directory.wal_path().display()
            ));
        }
        Ok(shortfalls)
    }

    fn write_rows(
        &self,
        schemas: &Schemas<'_>,
        ChosenTables { chosen, stores, .. }: &ChosenTables,
        pages: &FinalPages<'_>,
        redo_start: Lsn,
        extracted: &mut Extracted,
        out: &mut dyn Write,
    ) -> Result<(), Error> {
        let (database, at) = (chosen.database, Moment::at(pages.at));
        let search = || {
            let mut wanted = WantedValues::default();
            let new_collector = || PointerCollector { stores, found: Vec::new() };
            pages.collect(new_collector, |pointers| {
                pointers.into_iter().for_each(|pointer| wanted.add(database, pointer, at.lsn));
                Ok(())
            })?;
            let (files, range) = (
                toast_files(schemas.history, wanted.tables(), ToastReferrer::Onlooker),
                redo_start..at.lsn,
            );
            let (wal, options, limits) = (self.wal, self.options, &self.limits.share(2));
            Ok(ValueSearch { wal, options, base: pages.base, files, range, limits }.run(wanted)?)
        };
        let values = LazyValues { search: &search, found: <_>::default() };
        let writer = |store: &MemberTable| {
            let lack = || format!("the catalog lacks some columns of {}", store.table.name());
            self.shape.writer(chosen, &store.table).ok_or_else(|| Error::Undescribed(lack().into()))
        };
        let writers = stores.iter().map(writer).collect::<Result<Vec<_>, _>>()?;
        let is_input = self.shape.is_script();
        let settings = if is_input { OutputSettings::for_scripts() } else { <_>::default() };
        let scope = Some(Scope { names: &schemas.names, database, at });
        let dialect = Dialect { layout: schemas.layout, settings: &settings, is_input, scope };

        let mut write =
            |bytes: &[u8]| write_rows(bytes, self.is_terminal, out).map_err(Error::Write);
        write(&self.shape.opening(chosen, schemas.history.view(database, at)))?;
        let new_collector = || TextCollector::new(stores, &writers, &values, dialect);
        pages.collect(new_collector, |text| {
            extracted.rows += text.rows;
            extracted.left_out += text.left_out;
            for (warning, count) in text.warnings {
                *extracted.warnings.entry(warning).or_default() += count;
            }
            write(&text.bytes)
        })?;
        write(self.shape.closing())
    }
}
