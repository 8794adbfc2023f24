//! The forms of ALTER TABLE that leave a table's file alone, one catalog at a time.
//!
//! A column that is not compared here is one that other commands change too: privileges, statistics,
//! and flags such as `relhastriggers` that merely follow from another row.

use rustc_hash::FxHashSet;

use super::transaction::{Detected, RelationEdits, RowEdit, XactEdits};
use crate::catalog::history::{Moment, OperationKind};
use crate::catalog::rows::{
    Attribute, Class, Constraint, ConstraintKind, Firing, Index, Inherits, ReplicaIdentity, Row,
};
use crate::pg::{Lsn, Oid};

/// What else the transaction did to the table, which explains rows as side effects.
struct Alteration<'a> {
    xact: &'a XactEdits<'a>,
    oid: Oid,
    /// Columns that were added, dropped or retyped: their defaults come and go with them.
    reshaped: FxHashSet<i16>,
    /// Constraints that are a parent's, at some point in the transaction.
    inherited: FxHashSet<Oid>,
    starts_detaching: bool,
    is_rewritten: bool,
}

pub(super) fn operations(
    xact: &XactEdits<'_>,
    oid: Oid,
    touched: &RelationEdits<'_>,
    storage: &[Detected],
) -> Vec<Detected> {
    let mut context = Alteration {
        xact,
        oid,
        reshaped: FxHashSet::default(),
        inherited: FxHashSet::default(),
        starts_detaching: false,
        is_rewritten: storage.iter().any(|found| found.kind != OperationKind::Truncate),
    };
    touched.changes.iter().for_each(|change| context.note(change));
    let mut seen = FxHashSet::default();
    let found = touched.changes.iter().filter_map(|change| context.classify(change));
    let mut found: Vec<_> = found.filter(|found| seen.insert(found.detail.clone())).collect();
    found.extend(context.toast_options(touched));
    found
}

impl Alteration<'_> {
    fn note(&mut self, change: &RowEdit<'_>) {
        match (change.old, change.new) {
            (None, Some(Row::Attribute(new))) => drop(self.reshaped.insert(new.number)),
            (Some(Row::Attribute(old)), Some(Row::Attribute(new)))
                if new.is_dropped || is_retyped(old, new) =>
            {
                self.reshaped.insert(new.number);
            }
            (_, Some(Row::Inherits(new))) => self.starts_detaching |= new.is_detaching,
            _ => {}
        }
        for row in [change.old, change.new] {
            if let Some(Row::Constraint(constraint)) = row
                && constraint.is_inherited
            {
                self.inherited.insert(constraint.oid);
            }
        }
    }

    fn classify(&self, &RowEdit { lsn, old, new }: &RowEdit<'_>) -> Option<Detected> {
        let detail = match (old, new) {
            (Some(Row::Class(old)), Some(Row::Class(new))) => self.class(old, new, lsn),
            (None, Some(Row::Attribute(new))) => Some(format!("ADD COLUMN {}", new.name)),
            (Some(Row::Attribute(old)), Some(Row::Attribute(new))) => column(old, new),
            (Some(Row::Index(old)), Some(Row::Index(new))) => self.index(old, new),
            (None, Some(Row::Inherits(new))) => return Some(self.inheritance(new, true, lsn)),
            (Some(Row::Inherits(old)), _) => return Some(self.inheritance(old, false, lsn)),
            (Some(Row::Trigger(old)), Some(Row::Trigger(new))) if old.enabled != new.enabled => {
                Some(format!("{} TRIGGER {}", switch(new.enabled != Firing::DISABLED), new.name))
            }
            (Some(Row::Rule(old)), Some(Row::Rule(new))) if old.enabled != new.enabled => {
                Some(format!("{} RULE {}", switch(new.enabled != Firing::DISABLED), new.name))
            }
            (_, Some(Row::ColumnDefault(row))) | (Some(Row::ColumnDefault(row)), None) => {
                self.default(row.number, lsn)
            }
            (Some(Row::Constraint(old)), Some(Row::Constraint(new))) => {
                changed_constraint(old, new)
            }
            (None, Some(Row::Constraint(new))) => self.constraint("ADD", new),
            (Some(Row::Constraint(old)), None) => self.constraint("DROP", old),
            _ => None,
        };
        detail.map(|detail| Detected::alter(lsn, detail))
    }

    fn class(&self, old: &Class, new: &Class, lsn: Lsn) -> Option<String> {
        Some(if old.name != new.name {
            format!("RENAME TO {}", new.name)
        } else if old.namespace != new.namespace {
            let schema = self.xact.history.schema_name(self.xact.database, new.namespace, lsn);
            format!(
                "SET SCHEMA {}",
                schema.map_or(new.namespace.to_string(), |name| name.to_string())
            )
        } else if old.owner != new.owner {
            format!("OWNER TO role {}", new.owner)
        } else if old.replica_identity != new.replica_identity {
            match new.replica_identity {
                ReplicaIdentity::DEFAULT => "REPLICA IDENTITY DEFAULT",
                ReplicaIdentity::FULL => "REPLICA IDENTITY FULL",
                ReplicaIdentity::NOTHING => "REPLICA IDENTITY NOTHING",
                _ => "REPLICA IDENTITY USING INDEX",
            }
            .to_owned()
        } else if old.row_security != new.row_security {
            format!("{} ROW LEVEL SECURITY", switch(new.row_security))
        } else if old.force_row_security != new.force_row_security {
            format!("{}FORCE ROW LEVEL SECURITY", if new.force_row_security { "" } else { "NO " })
        } else if old.of_type != new.of_type {
            if new.of_type.is_valid() { "OF" } else { "NOT OF" }.to_owned()
        } else if old.options.differs_from(new.options) {
            "SET (storage parameters)".to_owned()
        } else if old.file == new.file && old.tablespace != new.tablespace {
            "SET TABLESPACE".to_owned()
        } else if old.file == new.file && old.access_method != new.access_method {
            "SET ACCESS METHOD".to_owned()
        } else {
            return None;
        })
    }

    fn index(&self, old: &Index, new: &Index) -> Option<String> {
        // REINDEX CONCURRENTLY and DROP INDEX CONCURRENTLY move these flags along with validity.
        if !old.is_valid || !new.is_valid {
            None
        } else if new.is_replica_identity && !old.is_replica_identity {
            Some("REPLICA IDENTITY USING INDEX".to_owned())
        } else if old.is_clustered != new.is_clustered && !self.is_rewritten {
            Some(if new.is_clustered { "CLUSTER ON" } else { "SET WITHOUT CLUSTER" }.to_owned())
        } else {
            None
        }
    }

    fn inheritance(&self, link: &Inherits, is_added: bool, lsn: Lsn) -> Detected {
        let xact = self.xact;
        let parent = xact.label(link.parent, lsn);
        let changes = &xact.relations[&self.oid].changes;
        let is_partition = |row| matches!(row, Some(&Row::Class(Class { is_partition: true, .. })));
        let has_partitions = match xact.class(link.parent, lsn) {
            Some(parent) => parent.is_partitioned(),
            None => {
                self.starts_detaching
                    || changes.iter().any(|c| is_partition(c.old) || is_partition(c.new))
            }
        };
        let (kind, detail) = match (has_partitions, is_added) {
            (true, true) => {
                (OperationKind::AttachPartition, format!("ATTACH PARTITION to {parent}"))
            }
            (true, false) => {
                (OperationKind::DetachPartition, format!("DETACH PARTITION from {parent}"))
            }
            (false, true) => (OperationKind::AlterTable, format!("INHERIT {parent}")),
            (false, false) => (OperationKind::AlterTable, format!("NO INHERIT {parent}")),
        };
        Detected { kind, ..Detected::alter(lsn, detail) }
    }

    fn default(&self, number: i16, lsn: Lsn) -> Option<String> {
        if self.reshaped.contains(&number) {
            return None;
        }
        let xact = self.xact;
        let view = xact.history.view(xact.database, Moment { lsn, xid: xact.xact.xid });
        let column = view.owned_by::<Attribute>(self.oid).find(|column| column.number == number);
        let name = column.map_or(number.to_string(), |column| column.name.to_string());
        // Setting a default deletes the old one first, so only the last row tells which it was.
        let is_set =
            xact.relations[&self.oid].changes.iter().rev().find_map(|change| {
                match change.new.or(change.old)? {
                    Row::ColumnDefault(row) if row.number == number => Some(change.new.is_some()),
                    _ => None,
                }
            })?;
        Some(format!("ALTER COLUMN {name} {} DEFAULT", if is_set { "SET" } else { "DROP" }))
    }

    fn constraint(&self, verb: &str, constraint: &Constraint) -> Option<String> {
        let is_side_effect = match constraint.kind {
            // CREATE CONSTRAINT TRIGGER is no ALTER TABLE.
            ConstraintKind::TRIGGER => true,
            // From 18, NOT NULL has a row here beside its flag in pg_attribute.
            ConstraintKind::NOT_NULL if constraint.is_validated => true,
            // DETACH CONCURRENTLY keeps the partition's bound as a CHECK.
            ConstraintKind::CHECK if self.starts_detaching && verb == "ADD" => true,
            _ => self.xact.changes_inheritance && self.inherited.contains(&constraint.oid),
        };
        (!is_side_effect).then(|| format!("{verb} CONSTRAINT {}", constraint.name))
    }

    /// `SET (toast.…)` shows only in the TOAST table's row.
    fn toast_options(&self, touched: &RelationEdits<'_>) -> Option<Detected> {
        let toast = touched.changes.iter().find_map(|change| match change.new? {
            Row::Class(class) => Some(class.toast),
            _ => None,
        })?;
        self.xact.relations.get(&toast)?.changes.iter().find_map(|change| {
            match (change.old?, change.new?) {
                (Row::Class(old), Row::Class(new)) if old.options.differs_from(new.options) => {
                    Some(Detected::alter(change.lsn, "SET (TOAST storage parameters)".to_owned()))
                }
                _ => None,
            }
        })
    }
}

fn switch(is_on: bool) -> &'static str {
    if is_on { "ENABLE" } else { "DISABLE" }
}

fn is_retyped(old: &Attribute, new: &Attribute) -> bool {
    (old.type_oid, old.type_modifier) != (new.type_oid, new.type_modifier)
}

fn column(old: &Attribute, new: &Attribute) -> Option<String> {
    let name = &old.name;
    let what = if new.is_dropped {
        return (!old.is_dropped).then(|| format!("DROP COLUMN {name}"));
    } else if old.name != new.name {
        return Some(format!("RENAME COLUMN {name} TO {}", new.name));
    } else if is_retyped(old, new) {
        "TYPE"
    } else if old.not_null != new.not_null {
        if new.not_null { "SET NOT NULL" } else { "DROP NOT NULL" }
    } else if old.identity != new.identity {
        if new.identity.0 == 0 { "DROP IDENTITY" } else { "SET GENERATED" }
    } else if old.generated != new.generated {
        "DROP EXPRESSION"
    } else if old.settings.differs_from(new.settings) {
        "SET (statistics, storage or options)"
    } else {
        return None;
    };
    Some(format!("ALTER COLUMN {name} {what}"))
}

fn changed_constraint(old: &Constraint, new: &Constraint) -> Option<String> {
    let name = &old.name;
    if old.name != new.name {
        Some(format!("RENAME CONSTRAINT {name} TO {}", new.name))
    } else if old.is_validated != new.is_validated && old.is_inherited == new.is_inherited {
        Some(format!("VALIDATE CONSTRAINT {name}"))
    } else {
        old.settings.differs_from(new.settings).then(|| format!("ALTER CONSTRAINT {name}"))
    }
}
