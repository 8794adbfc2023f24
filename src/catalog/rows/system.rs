//! Every system catalog of every major, and whether logical decoding reads it.
//!
//! A catalog matters unless this table says why it does not. A unit test keeps
//! `docs/system-catalogs.md` equal to it, and a live test compares that page with each major.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use self::Treatment::{Doubt, Followed, NeverRead};
use super::columns::Catalog;
use super::name::{Name, RelationName};
use crate::pg::Oid;

/// What walscan does about a catalog. Its TOAST table gets the same, since the catalog caches
/// fetch every TOASTed value of a row that they load.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Treatment {
    /// Its rows are decoded, so that the ones that matter can be told from the rest.
    Followed(Catalog),
    /// Its rows are not decoded, so any that is lost or frozen too early is a doubt. The number of
    /// columns tells which rewritten files may be it.
    Doubt { by: Readers, columns: usize },
    /// With the reason.
    NeverRead(&'static str),
}

/// Which changes may read a catalog.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Readers {
    Any,
    /// Those that pgoutput puts through a row filter.
    RowFilters,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct SystemCatalog {
    pub(crate) oid: Oid,
    pub(crate) name: &'static str,
    pub(crate) treatment: Treatment,
    pub(crate) is_shared: bool,
    /// The OIDs that its TOAST table and that table's index have had.
    toast: &'static [(u32, u32)],
    /// The indexes through which decoding finds a row.
    read_through: &'static [u32],
    /// Those through which it searches `search_path` for a name.
    by_name: &'static [u32],
    /// Those whose key decoding never searches for.
    unread: &'static [u32],
}

/// Which of a catalog's relations an OID is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CatalogPart {
    Table,
    Toast,
    /// One that decoding may use, on the table or on its TOAST table.
    Index,
    UnreadIndex,
}

const ONLY_DDL: &str = "only DDL and pg_dump use it";
const ONLY_PLANNER: &str = "only the planning of a query uses it";
const ONLY_LABELS: &str = "no comment or security label is decoded or checked";
const NO_FOREIGN_ROWS: &str = "a foreign table's rows are not in the WAL";
const NO_LARGE_OBJECTS: &str = "large objects are not decoded";
const ONLY_SUBSCRIBERS: &str = "only a subscriber uses it";

/// pg_class comes first, since it says where most of the others are stored.
#[rustfmt::skip]
pub(crate) static SYSTEM_CATALOGS: &[SystemCatalog] = &[
    catalog(1259, "pg_class", Followed(Catalog::Class)).read_through(&[2662, 3455]).by_name(&[2663]),
    catalog(1249, "pg_attribute", Followed(Catalog::Attribute)).read_through(&[2659]).unread(&[2658]),
    catalog(1247, "pg_type", Followed(Catalog::Type)).toast(&[(4171, 4172)]).read_through(&[2703]).by_name(&[2704]),
    catalog(1255, "pg_proc", Followed(Catalog::Function)).toast(&[(2836, 2837)]).read_through(&[2690]).by_name(&[2691]),
    catalog(3501, "pg_enum", Followed(Catalog::Enum)).read_through(&[3502]).unread(&[3503, 3534]),
    catalog(3541, "pg_range", Followed(Catalog::Range)).read_through(&[3542, 2228]),
    catalog(2615, "pg_namespace", Followed(Catalog::Namespace)).toast(&[(4163, 4164)]).read_through(&[2685]).by_name(&[2684]),
    catalog(2610, "pg_index", Followed(Catalog::Index)).toast(&[(6351, 6352)]).read_through(&[2678, 2679]),
    catalog(2611, "pg_inherits", Followed(Catalog::Inherits)).read_through(&[2680]).unread(&[2187]),
    catalog(2606, "pg_constraint", Followed(Catalog::Constraint)).toast(&[(2832, 2833)]).read_through(&[2665]).unread(&[2579, 2664, 2666, 2667]),
    catalog(2604, "pg_attrdef", Followed(Catalog::ColumnDefault)).toast(&[(2830, 2831)]).read_through(&[2656]).unread(&[2657]),
    catalog(2620, "pg_trigger", Followed(Catalog::Trigger)).toast(&[(2336, 2337)]).read_through(&[2701]).unread(&[2699, 2702]),
    catalog(2618, "pg_rewrite", Followed(Catalog::Rule)).toast(&[(2838, 2839)]).read_through(&[2693]).unread(&[2692]),
    catalog(3256, "pg_policy", Followed(Catalog::Policy)).toast(&[(4167, 4168)]).read_through(&[3258]).unread(&[3257]),
    catalog(6104, "pg_publication", Followed(Catalog::Publication)).read_through(&[6110, 6111]),
    catalog(6106, "pg_publication_rel", Followed(Catalog::PublishedTable)).toast(&[(6228, 6229)]).read_through(&[6113]).unread(&[6112, 6116]),
    catalog(6237, "pg_publication_namespace", Followed(Catalog::PublishedSchema)).read_through(&[6239]).unread(&[6238]),
    catalog(2617, "pg_operator", Followed(Catalog::Operator)).read_through(&[2688]).by_name(&[2689]),
    catalog(3456, "pg_collation", Followed(Catalog::Collation)).toast(&[(6175, 6176), (4161, 4162)]).read_through(&[3085]).by_name(&[3164]),
    catalog(2616, "pg_opclass", Followed(Catalog::OperatorClass)).read_through(&[2686, 2687]),
    catalog(2603, "pg_amproc", Followed(Catalog::SupportFunction)).read_through(&[2655]).unread(&[2757]),
    catalog(3602, "pg_ts_config", Followed(Catalog::TextSearchConfig)).read_through(&[3712]).by_name(&[3608]),
    catalog(3600, "pg_ts_dict", Followed(Catalog::TextSearchDictionary)).toast(&[(4169, 4170)]).read_through(&[3605]).by_name(&[3604]),
    catalog(1262, "pg_database", Followed(Catalog::Database)).shared().toast(&[(4177, 4178)]).read_through(&[2672]).unread(&[2671]),
    catalog(1260, "pg_authid", Followed(Catalog::Role)).shared().toast(&[(4175, 4176)]).read_through(&[2677]).unread(&[2676]),
    catalog(1261, "pg_auth_members", Followed(Catalog::RoleMember)).shared().read_through(&[2695]).unread(&[2694, 6302, 6303]),
    catalog(6000, "pg_replication_origin", Followed(Catalog::Origin)).shared().toast(&[(4181, 4182)]).read_through(&[6001]).unread(&[6002]),

    catalog(2601, "pg_am", Doubt { by: Readers::Any, columns: 4 }).read_through(&[2652]).unread(&[2651]),
    catalog(2612, "pg_language", Doubt { by: Readers::Any, columns: 9 }).toast(&[(4157, 4158)]).read_through(&[2682]).unread(&[2681]),
    catalog(6243, "pg_parameter_acl", Doubt { by: Readers::Any, columns: 3 }).shared().toast(&[(6244, 6245)]).read_through(&[6246, 6247]),
    catalog(2602, "pg_amop", Doubt { by: Readers::RowFilters, columns: 9 }).read_through(&[2653, 2654]).unread(&[2756]),
    catalog(2605, "pg_cast", Doubt { by: Readers::RowFilters, columns: 6 }).read_through(&[2661]).unread(&[2660]),
    catalog(2607, "pg_conversion", Doubt { by: Readers::RowFilters, columns: 8 }).read_through(&[2668]).unread(&[2669, 2670]),
    catalog(3603, "pg_ts_config_map", Doubt { by: Readers::RowFilters, columns: 4 }).read_through(&[3609]),
    catalog(3601, "pg_ts_parser", Doubt { by: Readers::RowFilters, columns: 8 }).read_through(&[3607]).unread(&[3606]),
    catalog(3764, "pg_ts_template", Doubt { by: Readers::RowFilters, columns: 5 }).read_through(&[3767]).unread(&[3766]),

    catalog(2608, "pg_depend", NeverRead(ONLY_DDL)).unread(&[2673, 2674]),
    catalog(1214, "pg_shdepend", NeverRead(ONLY_DDL)).shared().unread(&[1232, 1233]),
    catalog(826, "pg_default_acl", NeverRead(ONLY_DDL)).toast(&[(4143, 4144)]).unread(&[827, 828]),
    catalog(3394, "pg_init_privs", NeverRead(ONLY_DDL)).toast(&[(4155, 4156)]).unread(&[3395]),
    catalog(3079, "pg_extension", NeverRead(ONLY_DDL)).toast(&[(4147, 4148)]).unread(&[3080, 3081]),
    catalog(3466, "pg_event_trigger", NeverRead(ONLY_DDL)).toast(&[(4145, 4146)]).unread(&[3467, 3468]),
    catalog(2619, "pg_statistic", NeverRead(ONLY_PLANNER)).toast(&[(2840, 2841)]).unread(&[2696]),
    catalog(3381, "pg_statistic_ext", NeverRead(ONLY_PLANNER)).toast(&[(3439, 3440)]).unread(&[3379, 3380, 3997]),
    catalog(3429, "pg_statistic_ext_data", NeverRead(ONLY_PLANNER)).toast(&[(3430, 3431)]).unread(&[3433]),
    catalog(2609, "pg_description", NeverRead(ONLY_LABELS)).toast(&[(2834, 2835)]).unread(&[2675]),
    catalog(2396, "pg_shdescription", NeverRead(ONLY_LABELS)).shared().toast(&[(2846, 2847)]).unread(&[2397]),
    catalog(3596, "pg_seclabel", NeverRead(ONLY_LABELS)).toast(&[(3598, 3599)]).unread(&[3597]),
    catalog(3592, "pg_shseclabel", NeverRead(ONLY_LABELS)).shared().toast(&[(4060, 4061)]).unread(&[3593]),
    catalog(2328, "pg_foreign_data_wrapper", NeverRead(NO_FOREIGN_ROWS)).toast(&[(4149, 4150)]).unread(&[112, 548]),
    catalog(1417, "pg_foreign_server", NeverRead(NO_FOREIGN_ROWS)).toast(&[(4151, 4152)]).unread(&[113, 549]),
    catalog(3118, "pg_foreign_table", NeverRead(NO_FOREIGN_ROWS)).toast(&[(4153, 4154)]).unread(&[3119]),
    catalog(1418, "pg_user_mapping", NeverRead(NO_FOREIGN_ROWS)).toast(&[(4173, 4174)]).unread(&[174, 175]),
    catalog(2613, "pg_largeobject", NeverRead(NO_LARGE_OBJECTS)).unread(&[2683]),
    catalog(2995, "pg_largeobject_metadata", NeverRead(NO_LARGE_OBJECTS)).unread(&[2996]),
    catalog(6100, "pg_subscription", NeverRead(ONLY_SUBSCRIBERS)).shared().toast(&[(4183, 4184)]).unread(&[6114, 6115]),
    catalog(6102, "pg_subscription_rel", NeverRead(ONLY_SUBSCRIBERS)).unread(&[6117]),
    catalog(2600, "pg_aggregate", NeverRead("a row filter cannot hold an aggregate")).toast(&[(4159, 4160)]).unread(&[2650]),
    catalog(2964, "pg_db_role_setting", NeverRead("it is read when a session starts")).shared().toast(&[(2966, 2967)]).unread(&[2965]),
    catalog(2753, "pg_opfamily", NeverRead("decoding takes a family's OID from pg_opclass")).unread(&[2754, 2755]),
    catalog(3350, "pg_partitioned_table", NeverRead("decoding routes no rows, so it loads no partition key")).toast(&[(4165, 4166)]).unread(&[3351]),
    catalog(2224, "pg_sequence", NeverRead("changes to sequences are not decoded")).unread(&[5002]),
    catalog(1213, "pg_tablespace", NeverRead("a file's path is made from the tablespace's OID")).shared().toast(&[(4185, 4186)]).unread(&[2697, 2698]),
    catalog(3576, "pg_transform", NeverRead("decoding calls no procedural language")).unread(&[3574, 3575]),
];

const fn catalog(oid: u32, name: &'static str, treatment: Treatment) -> SystemCatalog {
    let (toast, none): (&[_], &[_]) = (&[], &[]);
    SystemCatalog {
        oid: Oid(oid),
        name,
        treatment,
        is_shared: false,
        toast,
        read_through: none,
        by_name: none,
        unread: none,
    }
}

impl SystemCatalog {
    const fn shared(self) -> Self {
        Self { is_shared: true, ..self }
    }

    const fn toast(self, toast: &'static [(u32, u32)]) -> Self {
        Self { toast, ..self }
    }

    const fn read_through(self, read_through: &'static [u32]) -> Self {
        Self { read_through, ..self }
    }

    const fn by_name(self, by_name: &'static [u32]) -> Self {
        Self { by_name, ..self }
    }

    const fn unread(self, unread: &'static [u32]) -> Self {
        Self { unread, ..self }
    }

    /// The catalog that a relation is, or is a part of.
    pub(crate) fn of_relation(oid: Oid) -> Option<(&'static Self, CatalogPart)> {
        static PARTS: LazyLock<FxHashMap<Oid, (&SystemCatalog, CatalogPart)>> =
            LazyLock::new(|| {
                let parts = |system: &'static SystemCatalog| {
                    system.parts().map(move |(oid, part)| (oid, (system, part)))
                };
                SYSTEM_CATALOGS.iter().flat_map(parts).collect()
            });
        PARTS.get(&oid).copied()
    }

    /// The name of a catalog or of its TOAST table, which takes no pg_class row to know.
    pub(crate) fn relation_name(oid: Oid) -> Option<RelationName> {
        let (schema, name) = match Self::of_relation(oid)? {
            (system, CatalogPart::Table) => ("pg_catalog", system.name.to_owned()),
            (system, CatalogPart::Toast) => ("pg_toast", format!("pg_toast_{}", system.oid)),
            (_, CatalogPart::Index | CatalogPart::UnreadIndex) => return None,
        };
        let [schema, name] = [schema, &name].map(|part| Name::new(part.as_bytes()));
        Some(RelationName { schema: Some(schema), name })
    }

    /// `None` for [`Catalog::Chunk`], which stands for every TOAST table.
    pub(crate) fn of(catalog: Catalog) -> Option<&'static Self> {
        SYSTEM_CATALOGS.iter().find(|system| system.treatment == Followed(catalog))
    }

    pub(crate) fn is_read(&self) -> bool {
        !matches!(self.treatment, NeverRead(_))
    }

    pub(crate) fn toast_tables(&self) -> impl Iterator<Item = Oid> + use<> {
        self.toast.iter().map(|&(table, _)| Oid(table))
    }

    pub(crate) fn toast_indexes(&self) -> impl Iterator<Item = Oid> + use<> {
        self.toast.iter().map(|&(_, index)| Oid(index))
    }

    pub(crate) fn lookup_indexes(&self) -> impl Iterator<Item = Oid> + use<> {
        self.read_through.iter().copied().map(Oid)
    }

    pub(crate) fn name_indexes(&self) -> impl Iterator<Item = Oid> + use<> {
        self.by_name.iter().copied().map(Oid)
    }

    fn parts(&self) -> impl Iterator<Item = (Oid, CatalogPart)> + use<> {
        let indexes = self.lookup_indexes().chain(self.name_indexes()).chain(self.toast_indexes());
        std::iter::once((self.oid, CatalogPart::Table))
            .chain(self.toast_tables().map(|oid| (oid, CatalogPart::Toast)))
            .chain(indexes.map(|oid| (oid, CatalogPart::Index)))
            .chain(self.unread.iter().map(|&oid| (Oid(oid), CatalogPart::UnreadIndex)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table_row(system: &SystemCatalog) -> String {
        let list = |wanted| {
            let oids = system.parts().filter(|&(_, part)| part == wanted);
            oids.map(|(oid, _)| oid.to_string()).collect::<Vec<_>>().join(" ")
        };
        let treatment = match system.treatment {
            Followed(_) => "followed".to_owned(),
            Doubt { by: Readers::Any, .. } => "doubt".to_owned(),
            Doubt { by: Readers::RowFilters, .. } => "doubt, with a row filter".to_owned(),
            NeverRead(reason) => format!("never read, because {reason}"),
        };
        let [toast, read, unread] =
            [CatalogPart::Toast, CatalogPart::Index, CatalogPart::UnreadIndex].map(list);
        let shared = if system.is_shared { ", shared" } else { "" };
        format!(
            "| `{}`{shared} | {} | {toast} | {read} | {unread} | {treatment} |\n",
            system.name, system.oid
        )
    }

    #[test]
    fn the_manual_has_this_table() {
        let table: String = SYSTEM_CATALOGS.iter().map(table_row).collect();
        let page = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/system-catalogs.md");
        let page = std::fs::read_to_string(page).unwrap();
        assert!(page.ends_with(&format!("---|\n{table}")), "the page should end with:\n{table}");
    }

    #[test]
    fn every_followed_catalog_is_here_and_no_oid_is_here_twice() {
        for &catalog in Catalog::ALL.iter().filter(|&&catalog| catalog != Catalog::Chunk) {
            let system = SystemCatalog::of(catalog).unwrap();
            assert_eq!((system.name, system.is_shared), (catalog.name(), catalog.is_shared()));
        }
        for system in SYSTEM_CATALOGS {
            for (oid, part) in system.parts() {
                assert_eq!(SystemCatalog::of_relation(oid), Some((system, part)));
            }
        }
    }
}
