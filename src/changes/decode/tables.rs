//! Saves the workers from describing a table again while its definition stays the same.

use std::collections::VecDeque;
use std::sync::{Arc, PoisonError, RwLock};

use rustc_hash::FxHashMap;

use crate::catalog::{Moment, Revision, RevisionCache};
use crate::changes::format::traits::{Encoder, RowEncoder};
use crate::changes::model::operation::ChangeKind;
use crate::changes::model::table::Table;
use crate::changes::schema::lookup::{RelationUse, Schemas};
use crate::pg::FileNode;

/// The shared cache starts afresh at this many files, so that dropped tables do not pile up.
const MAX_FILES: usize = 4096;
/// Workers are at different places in the WAL, so a few descriptions of each file are kept.
const MAX_PER_FILE: usize = 4;

/// A table, and the encoder that the output format made for its rows.
pub(crate) struct EncodedTable {
    pub(crate) table: Table,
    /// `None` if the rows need not be read.
    pub(crate) encoder: Option<Box<dyn RowEncoder>>,
}

impl EncodedTable {
    #[inline]
    pub(super) fn reads(&self, operation: ChangeKind) -> bool {
        self.encoder.is_some() && self.table.operations.has(operation)
    }
}

type Cached = (Revision, RelationUse<Arc<EncodedTable>>);

/// A worker's own cache, which needs no lock.
pub(crate) type WorkerCache = RevisionCache<RelationUse<Arc<EncodedTable>>>;

pub(crate) struct TableCache<'a> {
    schemas: &'a Schemas<'a>,
    encoder: &'a dyn Encoder,
    shared: RwLock<FxHashMap<FileNode, VecDeque<Cached>>>,
}

impl<'a> TableCache<'a> {
    pub(crate) fn new(schemas: &'a Schemas<'a>, encoder: &'a dyn Encoder) -> Self {
        Self { schemas, encoder, shared: RwLock::default() }
    }

    #[inline]
    pub(crate) fn of_file<'r>(
        &self,
        file: FileNode,
        at: Moment,
        cache: &'r mut WorkerCache,
    ) -> &'r RelationUse<Arc<EncodedTable>> {
        &cache.get_or_learn(self.schemas.history, file, at, || self.of_file_shared(file, at)).1
    }

    #[cold]
    fn of_file_shared(&self, file: FileNode, at: Moment) -> Cached {
        let history = self.schemas.history;
        let shared = self.shared.read().unwrap_or_else(PoisonError::into_inner);
        let mut known = shared.get(&file).into_iter().flatten();
        if let Some(cached) = known.find(|it| history.is_in_revision(at, &it.0)) {
            return cached.clone();
        }
        drop(shared);
        let cached = (history.revision(file, at), self.describe(file, at));
        let mut shared = self.shared.write().unwrap_or_else(PoisonError::into_inner);
        if shared.len() >= MAX_FILES {
            shared.clear();
        }
        let descriptions = shared.entry(file).or_default();
        descriptions.push_front(cached.clone());
        descriptions.truncate(MAX_PER_FILE);
        cached
    }

    fn describe(&self, file: FileNode, at: Moment) -> RelationUse<Arc<EncodedTable>> {
        match self.schemas.of_file(file, at) {
            RelationUse::Table(table) => match self.encoder.rows_of(&table) {
                Ok(encoder) => RelationUse::Table(Arc::new(EncodedTable { table, encoder })),
                Err(reason) => RelationUse::Refused(format!("{}: {reason}", table.name()).into()),
            },
            RelationUse::Toast => RelationUse::Toast,
            RelationUse::Ignored => RelationUse::Ignored,
            RelationUse::Unknown(reason) => RelationUse::Unknown(reason),
            RelationUse::Refused(reason) => RelationUse::Refused(reason),
        }
    }
}
