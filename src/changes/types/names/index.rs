//! Finds catalog rows by schema and name, where the history finds them by OID.

use std::hash::BuildHasher;
use std::sync::OnceLock;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::catalog::rows::{self, Name, RowType};
use crate::catalog::{Catalog, History};
use crate::pg::Oid;

/// A row that is found by its name in a schema.
pub(crate) trait Named: RowType {
    fn oid(&self) -> Oid;
    fn schema(&self) -> Oid;
    fn name(&self) -> &Name;
}

macro_rules! named {
    ($($row:ident),*) => {$(
        impl Named for rows::$row {
            fn oid(&self) -> Oid { self.oid }
            fn schema(&self) -> Oid { self.namespace }
            fn name(&self) -> &Name { &self.name }
        }
    )*};
}

named!(Class, Type, Function, Operator, Collation, TextSearchConfig, TextSearchDictionary);

impl Named for rows::Namespace {
    fn oid(&self) -> Oid {
        self.oid
    }

    fn schema(&self) -> Oid {
        Oid::INVALID
    }

    fn name(&self) -> &Name {
        &self.name
    }
}

/// The OIDs that ever had a name, by a hash of the database, the schema and the name.
type OidsByName = FxHashMap<u64, SmallVec<[Oid; 2]>>;

/// A history, with an index for each catalog that is made when it is first needed.
pub(crate) struct NameIndex<'a> {
    pub(super) history: &'a History,
    indexes: FxHashMap<Catalog, OnceLock<OidsByName>>,
}

impl<'a> NameIndex<'a> {
    pub(crate) fn new(history: &'a History) -> Self {
        let indexes = Catalog::ALL.iter().map(|&catalog| (catalog, OnceLock::new())).collect();
        Self { history, indexes }
    }

    /// Every object that had this name at some time, and possibly others.
    pub(super) fn candidates<T: Named>(&self, database: Oid, schema: Oid, name: &[u8]) -> &[Oid] {
        let index = self.indexes[&T::CATALOG].get_or_init(|| {
            let mut index = OidsByName::default();
            for (version, row) in self.history.every::<T>() {
                let key = key(version.file.database, row.schema(), row.name().bytes());
                let oids = index.entry(key).or_default();
                // A row's versions come one after another.
                if oids.last() != Some(&row.oid()) {
                    oids.push(row.oid());
                }
            }
            index
        });
        index.get(&key(database, schema, name)).map_or(&[], |oids| oids)
    }
}

fn key(database: Oid, schema: Oid, name: &[u8]) -> u64 {
    FxBuildHasher.hash_one((database, schema, name))
}
