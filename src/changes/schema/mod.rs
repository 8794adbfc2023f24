//! What each relation file is at each moment, from the catalog's history and the user's choice.

mod data_types;
mod describe;
mod publication;

use std::sync::{Arc, PoisonError, RwLock};

use rustc_hash::{FxHashMap, FxHashSet};

use super::Options;
use super::table::Target;
use crate::catalog::row::{Class, Name, Publication};
use crate::catalog::{self, Choice, Coverage, History, Moment, OperationKind, Selection, ViewKey};
use crate::pg::Encoding;
use crate::pg::{FileNode, Layout, Lsn, Oid, Xid};
use describe::Describer;
use publication::Offer;

/// The shared cache starts afresh at this size, so that old schemas do not pile up.
const MAX_CACHED: usize = 4096;

const REMEDY: &str = "give --pgdata or --catalog, and the WAL from here up to them";

/// Saves the workers from describing a table again while the catalog stays the same.
pub(super) type Cache = FxHashMap<(FileNode, ViewKey), Target>;

pub(crate) struct Schemas<'a> {
    history: &'a History,
    options: &'a Options,
    layout: &'static Layout,
    selection: Selection,
    /// The tables chosen by name. Those of a publication count only while it has them.
    named: Option<Selection>,
    publication_names: Vec<String>,
    /// The types that hide a user's type of the same name.
    catalog_type_names: FxHashSet<&'a [u8]>,
    shared: RwLock<Cache>,
}

impl<'a> Schemas<'a> {
    /// A name covers every relation that bore it from `since` on.
    pub(crate) fn new(
        history: &'a History,
        choice: &Choice,
        since: Lsn,
        options: &'a Options,
        layout: &'static Layout,
    ) -> Result<Self, catalog::Error> {
        let by_name = Choice { publications: Vec::new(), ..choice.clone() };
        let has_names = choice.has_all_tables() || !choice.tables.is_empty();
        Ok(Self {
            history,
            options,
            layout,
            selection: Selection::resolve(choice, history, since)?,
            named: has_names.then(|| Selection::resolve(&by_name, history, since)).transpose()?,
            publication_names: choice.publications.clone(),
            catalog_type_names: data_types::catalog_type_names(history),
            shared: RwLock::default(),
        })
    }

    /// What was chosen but is not in an incomplete catalog, such as `table public.orders`.
    pub(crate) fn unresolved(&self) -> &[String] {
        self.selection.unresolved()
    }

    /// The first change to a chosen table's definition that commits in the range.
    pub(crate) fn first_alteration(&self) -> Option<&catalog::Operation> {
        self.history.operations().iter().find(|operation| {
            let at = Moment { lsn: operation.lsn, xid: operation.xid };
            let is_chosen = |table| {
                self.selection.covers(self.history, operation.database, table, at) != Coverage::No
            };
            matches!(operation.kind, OperationKind::AlterTable | OperationKind::Drop)
                && self.options.filter.commits.contains(&operation.outcome.lsn())
                && operation.relation.is_some_and(is_chosen)
        })
    }

    pub(super) fn changes_catalog(&self, xid: Xid) -> bool {
        self.history.transaction_of(xid).is_some()
    }

    pub(super) fn covers(&self, database: Oid) -> bool {
        self.selection.has_database(database)
    }

    pub(super) fn encoding(&self, database: Oid, at: Moment) -> Encoding {
        self.history.encoding(database, at.lsn)
    }

    /// `local` is the calling worker's own cache, which needs no lock.
    #[inline]
    pub(super) fn of_file<'c>(
        &self,
        file: FileNode,
        at: Moment,
        local: &'c mut Cache,
    ) -> &'c Target {
        let key = (file, self.history.view_key(at));
        local.entry(key).or_insert_with(|| {
            let known =
                self.shared.read().unwrap_or_else(PoisonError::into_inner).get(&key).cloned();
            known.unwrap_or_else(|| {
                let target = self.look_up_file(file, at);
                let mut shared = self.shared.write().unwrap_or_else(PoisonError::into_inner);
                if shared.len() >= MAX_CACHED {
                    shared.clear();
                }
                shared.insert(key, target.clone());
                target
            })
        })
    }

    fn look_up_file(&self, file: FileNode, at: Moment) -> Target {
        if self.history.is_catalog_file(file) || !self.covers(file.database) {
            return Target::Ignored;
        }
        match self.history.view(file.database, at).relation_in(file) {
            Some(class) => self.of_class(file.database, class, at),
            None => {
                Target::Unknown(format!("the catalog has no table in file {file}; {REMEDY}").into())
            }
        }
    }

    pub(super) fn of_truncated(&self, database: Oid, oid: Oid, at: Moment) -> Target {
        match self.history.view(database, at).get(oid) {
            _ if !self.covers(database) => Target::Ignored,
            Some(class) => self.of_class(database, class, at),
            None => {
                Target::Unknown(format!("the catalog has no table with OID {oid}; {REMEDY}").into())
            }
        }
    }

    fn of_class(&self, database: Oid, class: &'a Class, at: Moment) -> Target {
        // A server applies nothing to a materialized view.
        let is_applicable = class.is_table() || !self.options.format.is_script();
        if class.oid.is_builtin() || class.rewrites.is_valid() {
            return Target::Ignored;
        } else if class.is_toast() {
            return Target::Chunks;
        }
        let Some(offer) = self.offer(database, class, at).filter(|_| is_applicable) else {
            return Target::Ignored;
        };
        match Describer::new(self, database, at).table(class, &offer) {
            Ok(table) => Target::Table(Arc::new(table)),
            Err(lack) => {
                let name = self.history.name_of(database, class, at.lsn);
                Target::Unknown(format!("the catalog lacks {lack} of {name}; {REMEDY}").into())
            }
        }
    }

    /// Which of a table's changes were chosen, if any.
    fn offer(&self, database: Oid, class: &'a Class, at: Moment) -> Option<Offer<'a>> {
        let coverage =
            |selection: &Selection| selection.covers(self.history, database, class.oid, at);
        let view = self.history.view(database, at);
        let chosen = self.selection.publications().filter(|&(owner, _)| owner == database);
        // pgoutput goes by the name that a publication has at each change.
        let is_named = |publication: &&Publication| {
            let mut names = self.publication_names.iter();
            names.any(|name| self.history.reads_as(database, &publication.name, name))
        };
        let publications = chosen.filter_map(|(_, oid)| view.get(oid)).filter(is_named);
        if self.named.as_ref().is_some_and(|named| coverage(named) > Coverage::Unknown) {
            return Some(Offer::whole(class, false));
        }
        let is_certain = self.history.is_complete();
        publication::offer(view, class, publications).filter(|_| is_certain).or_else(|| {
            let is_possible = !is_certain && coverage(&self.selection) != Coverage::No;
            is_possible.then(|| Offer::whole(class, true))
        })
    }
}

/// A name in UTF-8, if it has an exact equivalent.
fn decode_name(name: &Name, encoding: Encoding) -> Option<String> {
    encoding.decode(name.bytes()).map(Into::into)
}
