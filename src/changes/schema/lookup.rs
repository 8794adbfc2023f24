//! What each relation file is at each moment, and whether it was chosen.

use rustc_hash::FxHashMap;

use super::data_types::DataTypes;
use super::describe::Describer;
use super::publication::{Chosen, published};
use crate::catalog::rows::{Class, Publication};
use crate::catalog::{self, Choice, Coverage, History, Moment, Selection, View};
use crate::changes::model::table::Table;
use crate::changes::row_filter::lookup::HistoricCatalog;
use crate::changes::types::{NameIndex, Namer, OutputSettings};
use crate::pg::{FileNode, Layout, Lsn, Oid, quote};

const REMEDY: &str = "give --pgdata or --catalog, and the WAL from here up to them";

/// What a relation means to decoding.
#[derive(Clone, Debug)]
pub(crate) enum RelationUse<T> {
    Table(T),
    /// A TOAST table, whose rows are pieces of the next row's values.
    Toast,
    /// A system catalog, or a table that was not chosen.
    Ignored,
    /// The catalog cannot tell. Holds what is known, and the remedy.
    Unknown(Box<str>),
    /// A table whose rows cannot be given, and why.
    Refused(Box<str>),
}

/// Whether to decode the relations that are not ordinary tables.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct OtherRelations {
    pub(crate) materialized_views: bool,
    /// The new copies that `ALTER TABLE` and `REFRESH` fill.
    pub(crate) rewrites: bool,
}

enum ChosenBy {
    /// What the user chose. `named` has the tables chosen by name, which count whether or not a
    /// publication has them.
    User { all: Box<Selection>, named: Option<Box<Selection>> },
    /// What a slot's plugin would send: one database's publications, or with none all its tables.
    Slot { database: Oid },
}

pub(crate) struct Schemas<'a> {
    pub(crate) history: &'a History,
    pub(crate) layout: &'static Layout,
    chosen_by: ChosenBy,
    publications: &'a [String],
    /// By name, those that have borne it in any database.
    publications_named: FxHashMap<&'a str, Vec<Oid>>,
    others: OtherRelations,
    pub(crate) names: NameIndex<'a>,
    /// They decide how types are named.
    settings: OutputSettings,
}

impl<'a> Schemas<'a> {
    /// A name covers every relation that bore it from `since` on.
    pub(crate) fn of_choice(
        history: &'a History,
        layout: &'static Layout,
        choice: &'a Choice,
        since: Lsn,
        others: OtherRelations,
    ) -> Result<Self, catalog::Error> {
        let resolve = |choice| Selection::resolve(choice, history, since).map(Box::new);
        let by_name = Choice { publications: Vec::new(), ..choice.clone() };
        let has_names = choice.has_all_tables() || !choice.tables.is_empty();
        let all = resolve(choice)?;
        let chosen_by =
            ChosenBy::User { all, named: has_names.then(|| resolve(&by_name)).transpose()? };
        Ok(Self::new(history, layout, chosen_by, &choice.publications, others))
    }

    /// The history must be complete.
    pub(crate) fn of_slot(
        history: &'a History,
        layout: &'static Layout,
        database: Oid,
        publications: &'a [String],
        others: OtherRelations,
        settings: OutputSettings,
    ) -> Self {
        Self::new(history, layout, ChosenBy::Slot { database }, publications, others)
            .with_settings(settings)
    }

    fn new(
        history: &'a History,
        layout: &'static Layout,
        chosen_by: ChosenBy,
        publications: &'a [String],
        others: OtherRelations,
    ) -> Self {
        let (names, settings) = (NameIndex::new(history), OutputSettings::default());
        let bearers = |name: &'a String| {
            let rows = history.every::<Publication>();
            let rows = rows.filter(|(at, row)| history.reads_as(at.file.database, &row.name, name));
            let mut oids: Vec<_> = rows.map(|(_, row)| row.oid).collect();
            oids.dedup();
            (name.as_str(), oids)
        };
        let publications_named = publications.iter().map(bearers).collect();
        Self {
            history,
            layout,
            chosen_by,
            publications,
            publications_named,
            others,
            names,
            settings,
        }
    }

    /// Names types as under these settings.
    pub(crate) fn with_settings(self, settings: OutputSettings) -> Self {
        Self { settings, ..self }
    }

    /// What the user's names resolved to.
    pub(crate) fn selection(&self) -> Option<&Selection> {
        match &self.chosen_by {
            ChosenBy::User { all, .. } => Some(all),
            ChosenBy::Slot { .. } => None,
        }
    }

    #[inline]
    pub(crate) fn covers(&self, database: Oid) -> bool {
        match &self.chosen_by {
            ChosenBy::User { all, .. } => all.has_database(database),
            ChosenBy::Slot { database: own } => *own == database,
        }
    }

    pub(super) fn namer(&self, database: Oid, at: Moment) -> Namer<'_> {
        Namer::new(&self.names, database, at, self.layout, &self.settings)
    }

    pub(crate) fn of_file(&self, file: FileNode, at: Moment) -> RelationUse<Table> {
        if self.history.is_catalog_file(file) || !self.covers(file.database) {
            return RelationUse::Ignored;
        }
        match self.history.view(file.database, at).relation_in(file) {
            Some(class) => self.of_class(file.database, class, at),
            None => unknown(format_args!("has no table in file {file}")),
        }
    }

    pub(crate) fn of_oid(&self, database: Oid, oid: Oid, at: Moment) -> RelationUse<Table> {
        match self.history.view(database, at).get(oid) {
            _ if !self.covers(database) => RelationUse::Ignored,
            Some(class) => self.of_class(database, class, at),
            None => unknown(format_args!("has no table with OID {oid}")),
        }
    }

    fn of_class(&self, database: Oid, class: &'a Class, at: Moment) -> RelationUse<Table> {
        if class.oid.is_builtin() || (class.relrewrite.is_valid() && !self.others.rewrites) {
            return RelationUse::Ignored;
        } else if class.is_toast() {
            return RelationUse::Toast;
        } else if !class.is_table() && !self.others.materialized_views {
            return RelationUse::Ignored;
        }
        if matches!(self.chosen_by, ChosenBy::Slot { .. })
            && let Some(reason) = self.pgoutput_failure(database, at)
        {
            return RelationUse::Refused(reason.into());
        }
        let Some(chosen) = self.chosen(database, class, at) else { return RelationUse::Ignored };
        let view = self.history.view(database, at);
        let encoding = self.history.encoding(database, at.lsn);
        let types = DataTypes::new(self.namer(database, at), encoding);
        match (Describer { view, database, encoding, types, chosen: &chosen }).table(class) {
            Ok(table) => {
                let lookup = HistoricCatalog { view, layout: self.layout, table: &table };
                RelationUse::Table(Table {
                    row_filter: lookup.row_filter(&chosen.row_filters),
                    ..table
                })
            }
            Err(lack) => {
                let name = self.history.name_of(database, class, at.lsn);
                unknown(format_args!("lacks {lack} of {name}"))
            }
        }
    }

    /// Which of a table's changes were chosen, if any.
    fn chosen(&self, database: Oid, class: &'a Class, at: Moment) -> Option<Chosen<'a>> {
        let view = self.history.view(database, at);
        let publications = self.publications.iter();
        let publications = publications.filter_map(|name| self.publication(view, database, name));
        let coverage =
            |selection: &Selection| selection.covers(self.history, database, class.oid, at);
        match &self.chosen_by {
            ChosenBy::User { all, .. } if all.excludes(self.history, database, class.oid, at) => {
                None
            }
            ChosenBy::Slot { .. } if self.publications.is_empty() => {
                Some(Chosen::whole(class, false))
            }
            ChosenBy::User { named: Some(named), .. } if coverage(named) > Coverage::Unknown => {
                Some(Chosen::whole(class, false))
            }
            ChosenBy::User { all, .. } if !self.has_whole_catalog(at.lsn) => {
                (coverage(all) != Coverage::No).then(|| Chosen::whole(class, true))
            }
            _ => published(view, class, publications),
        }
    }

    /// Whether a catalog row that is not known at `lsn` surely did not exist. A newer base says
    /// nothing of the time before a gap.
    pub(crate) fn has_whole_catalog(&self, lsn: Lsn) -> bool {
        let mut gaps_end = self.history.breaks().iter().filter_map(|broken| broken.resume);
        self.history.is_complete() && gaps_end.all(|resume| resume <= lsn)
    }

    /// pgoutput goes by the name that a publication has at each change.
    fn publication(&self, view: View<'a>, database: Oid, name: &str) -> Option<&'a Publication> {
        let bearers = self.publications_named.get(name)?.iter();
        let mut rows = bearers.filter_map(|&oid| view.get::<Publication>(oid));
        rows.find(|row| self.history.reads_as(database, &row.name, name))
    }

    /// The chosen publications that do not exist at a moment.
    pub(crate) fn missing_publications(
        &self,
        database: Oid,
        at: Moment,
    ) -> impl Iterator<Item = &'a String> {
        let view = self.history.view(database, at);
        let names = self.publications.iter();
        names.filter(move |name| self.publication(view, database, name).is_none())
    }

    /// Why the server's pgoutput would fail on a change to any table at this moment.
    fn pgoutput_failure(&self, database: Oid, at: Moment) -> Option<String> {
        let name = self.missing_publications(database, at).next()?;
        (!self.layout.pgoutput.skips_missing_publications).then(|| {
            format!(
                "publication {} did not exist yet, and pgoutput fails on that; start later, \
                 or get the earlier rows with `walscan changes --table`",
                quote::identifier(name)
            )
        })
    }
}

fn unknown(lack: std::fmt::Arguments<'_>) -> RelationUse<Table> {
    RelationUse::Unknown(format!("the catalog {lack}; {REMEDY}").into())
}
