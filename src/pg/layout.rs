//! The one table of what differs between PostgreSQL majors.

use std::fmt;

use serde::Serialize;

/// A major version, such as 17.
pub(crate) type Major = u8;

/// What a parser needs to know about the major that wrote its input.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    pub(crate) major: Major,
    pub(crate) page_magic: u16,
    pub(crate) image_flags: ImageFlags,
    pub(crate) prune_format: PruneFormat,
    /// The size of `xl_xact_stats_item`; 0 where commits carry none.
    pub(crate) stats_item_len: usize,
    /// Whether checkpoints and end-of-recovery records state `wal_level`.
    pub(crate) checkpoint_has_wal_level: bool,
    /// Whether decoding opens every index of a table, and fails on a missing CHECK constraint.
    pub(crate) has_strict_relcache: bool,
    /// Whether CREATE DATABASE has a WAL_LOG strategy, which renumbered the Database records.
    pub(crate) has_database_strategies: bool,
    pub(crate) inplace_has_invalidations: bool,
    /// Whether a `"char"` above 127 prints in octal.
    pub(crate) escapes_high_chars: bool,
    /// Whether the largest and the smallest interval stand for the infinities.
    pub(crate) has_infinite_intervals: bool,
    /// Whether a `jsonpath` number that has an accessor after it prints in parentheses.
    pub(crate) encloses_jsonpath_numbers: bool,
    /// Whether an `aclitem` has 64 bits of privileges rather than 32.
    pub(crate) has_wide_acl_items: bool,
    /// Whether `test_decoding` counts a transaction with only a message as not empty.
    pub(crate) message_begins_transaction: bool,
    /// `CATALOG_VERSION_NO`, which tells the major of a data directory that lacks `PG_VERSION`.
    pub(crate) catalog_version: u32,
    pub(crate) control_file: ControlFormat,
    /// How many entries a relation map has room for.
    pub(crate) relation_map_capacity: usize,
    pub(crate) slot_file: SlotFormat,
    /// Whether decoding may look up the transaction that it is reading in `pg_xact`.
    pub(crate) decoding_reads_commit_log: bool,
    /// Whether a file in `pg_logical/snapshots` lists the open transactions that changed the catalog.
    pub(crate) saved_snapshots_list_open_ddl: bool,
    /// Whether each command logs its cache invalidations at `logical`, and not only the commit.
    pub(crate) logs_command_invalidations: bool,
    pub(crate) pgoutput: PgoutputBehavior,
}

/// What varies in pgoutput, for the options that walscan supports.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct PgoutputBehavior {
    pub(crate) skips_empty_transactions: bool,
    /// Whether a publication that does not exist yet is passed over, and not an error.
    pub(crate) skips_missing_publications: bool,
    /// Whether a column list that leaves nothing out counts as no list.
    pub(crate) ignores_full_column_lists: bool,
    /// The catalog caches whose invalidation makes it send every Relation message again, each as
    /// its number and its catalog's OID. Where there are none, nothing does.
    pub(crate) watched_caches: &'static [(u8, u32)],
}

/// The bits of `bimg_info` that moved in 15. A method that a major lacks is 0.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct ImageFlags {
    pub(crate) apply: u8,
    pub(crate) pglz: u8,
    pub(crate) lz4: u8,
    pub(crate) zstd: u8,
}

/// How pruning, vacuuming and freezing are logged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PruneFormat {
    /// CLEAN and FREEZE_PAGE.
    Clean,
    /// PRUNE, VACUUM, and FREEZE_PAGE with an entry per tuple.
    PruneAndVacuum,
    /// The same, but FREEZE_PAGE groups tuples into plans.
    FreezePlans,
    /// One record that does all three.
    Combined,
}

/// What varies in `global/pg_control`.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct ControlFormat {
    pub(crate) version: u32,
    pub(crate) crc_offset: usize,
}

/// What varies in a replication slot's state file.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct SlotFormat {
    pub(crate) version: u32,
    pub(crate) invalidations: SlotInvalidations,
    pub(crate) has_two_phase: bool,
    pub(crate) has_failover: bool,
}

/// How a slot records that it was invalidated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SlotInvalidations {
    /// The LSN that it had reached. The only cause is lost WAL.
    Position,
    Numbered,
    Bits,
}

// Each major is written as its differences from the one before.
const V13: Layout = Layout {
    major: 13,
    page_magic: 0xD106,
    image_flags: ImageFlags { apply: 0x04, pglz: 0x02, lz4: 0, zstd: 0 },
    prune_format: PruneFormat::Clean,
    stats_item_len: 0,
    checkpoint_has_wal_level: false,
    has_strict_relcache: true,
    has_database_strategies: false,
    inplace_has_invalidations: false,
    escapes_high_chars: false,
    has_infinite_intervals: false,
    encloses_jsonpath_numbers: false,
    has_wide_acl_items: false,
    message_begins_transaction: false,
    catalog_version: 202007201,
    control_file: ControlFormat { version: 1300, crc_offset: 288 },
    relation_map_capacity: 62,
    decoding_reads_commit_log: false,
    saved_snapshots_list_open_ddl: false,
    logs_command_invalidations: false,
    pgoutput: PgoutputBehavior {
        skips_empty_transactions: false,
        skips_missing_publications: false,
        ignores_full_column_lists: true,
        watched_caches: &[],
    },
    slot_file: SlotFormat {
        version: 2,
        invalidations: SlotInvalidations::Position,
        has_two_phase: false,
        has_failover: false,
    },
};

const V14: Layout = Layout {
    major: 14,
    has_strict_relcache: false,
    page_magic: 0xD10D,
    prune_format: PruneFormat::PruneAndVacuum,
    catalog_version: 202107181,
    decoding_reads_commit_log: true,
    logs_command_invalidations: true,
    slot_file: SlotFormat { has_two_phase: true, ..V13.slot_file },
    ..V13
};

const V15: Layout = Layout {
    major: 15,
    page_magic: 0xD110,
    image_flags: ImageFlags { apply: 0x02, pglz: 0x04, lz4: 0x08, zstd: 0x10 },
    stats_item_len: 12,
    has_database_strategies: true,
    escapes_high_chars: true,
    encloses_jsonpath_numbers: true,
    catalog_version: 202209061,
    pgoutput: PgoutputBehavior {
        skips_empty_transactions: true,
        // pg_publication_namespace, pg_publication and pg_publication_rel.
        watched_caches: &[(48, 6237), (49, 6104), (51, 6106)],
        ..V14.pgoutput
    },
    ..V14
};

const V16: Layout = Layout {
    major: 16,
    page_magic: 0xD113,
    prune_format: PruneFormat::FreezePlans,
    has_wide_acl_items: true,
    catalog_version: 202307071,
    saved_snapshots_list_open_ddl: true,
    relation_map_capacity: 64,
    slot_file: SlotFormat {
        version: 3,
        invalidations: SlotInvalidations::Numbered,
        ..V15.slot_file
    },
    pgoutput: PgoutputBehavior {
        // pg_namespace as well.
        watched_caches: &[(36, 2615), (48, 6237), (49, 6104), (51, 6106)],
        ..V15.pgoutput
    },
    ..V15
};

const V17: Layout = Layout {
    major: 17,
    page_magic: 0xD116,
    prune_format: PruneFormat::Combined,
    checkpoint_has_wal_level: true,
    has_infinite_intervals: true,
    message_begins_transaction: true,
    catalog_version: 202406281,
    control_file: ControlFormat { version: 1700, crc_offset: 288 },
    slot_file: SlotFormat { version: 5, has_failover: true, ..V16.slot_file },
    ..V16
};

const V18: Layout = Layout {
    major: 18,
    page_magic: 0xD118,
    stats_item_len: 16,
    inplace_has_invalidations: true,
    catalog_version: 202506291,
    control_file: ControlFormat { version: 1800, crc_offset: 292 },
    slot_file: SlotFormat { invalidations: SlotInvalidations::Bits, ..V17.slot_file },
    pgoutput: PgoutputBehavior {
        skips_missing_publications: true,
        ignores_full_column_lists: false,
        // pg_namespace alone: a change to a publication now names its relations.
        watched_caches: &[(38, 2615)],
        ..V17.pgoutput
    },
    ..V17
};

static LAYOUTS: [Layout; 6] = [V13, V14, V15, V16, V17, V18];

impl Layout {
    pub(crate) fn for_magic(page_magic: u16) -> Option<&'static Self> {
        LAYOUTS.iter().find(|layout| layout.page_magic == page_magic)
    }

    pub(crate) fn for_major(major: Major) -> Option<&'static Self> {
        LAYOUTS.iter().find(|layout| layout.major == major)
    }

    pub(crate) fn for_catalog_version(catalog_version: u32) -> Option<&'static Self> {
        LAYOUTS.iter().find(|layout| layout.catalog_version == catalog_version)
    }

    /// The oldest and the newest.
    pub(crate) fn supported_majors() -> (Major, Major) {
        let [oldest, .., newest] = &LAYOUTS;
        (oldest.major, newest.major)
    }

    /// Names the product behind a page magic that has no layout here.
    pub(crate) fn unsupported_product(page_magic: u16) -> Option<&'static str> {
        Some(match page_magic {
            0xD07E => "PostgreSQL 9.4 or Greenplum 6",
            0xD087 => "PostgreSQL 9.5",
            0xD093 => "PostgreSQL 9.6",
            0xD097 => "PostgreSQL 10",
            0xD098 => "PostgreSQL 11",
            0xD101 => "PostgreSQL 12 or Greenplum 7",
            0xD119..=0xD122 => "PostgreSQL 19",
            _ => return None,
        })
    }
}

/// The `wal_level` setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum WalLevel {
    Minimal,
    Replica,
    Logical,
}

impl WalLevel {
    pub(crate) fn from_code(code: u32) -> Result<Self, super::Malformed> {
        match code {
            0 => Ok(Self::Minimal),
            1 => Ok(Self::Replica),
            2 => Ok(Self::Logical),
            _ => Err(super::Malformed("wal_level has an unknown value")),
        }
    }
}

impl fmt::Display for WalLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Minimal => "minimal",
            Self::Replica => "replica",
            Self::Logical => "logical",
        })
    }
}
