//! CREATE, GRANT, REVOKE and REFRESH, and the DDL on relations that are not tables.

use std::cmp::Ordering;

use super::statement::{Statement, Statements};
use super::transaction::RowEdit;
use crate::catalog::rows::{Attribute, Catalog, Class, Name, RelKind, Row};
use crate::pg::{Lsn, Oid};

impl Statements<'_> {
    pub(super) fn about_relation(&self, change: RowEdit<'_>) -> Option<Statement> {
        let RowEdit { lsn, old, new } = change;
        let verb = match (old, new) {
            (None, _) => "CREATE",
            (_, None) => "DROP",
            _ => "ALTER",
        };
        match (old, new) {
            (Some(Row::Class(old)), Some(Row::Class(new))) => self.changed_class(old, new, lsn),
            (None, Some(Row::Class(class))) => self.statement(verb, class, lsn),
            (Some(Row::Class(class)), None) => {
                let goes_with_its_table = (self.table_of(class))
                    .is_some_and(|table| self.is_dropped(Catalog::Class, table));
                (!class.is_table() && !goes_with_its_table)
                    .then(|| self.statement(verb, class, lsn))?
            }
            (None, Some(Row::Attribute(new))) => self.column(None, new, lsn),
            (Some(Row::Attribute(old)), Some(Row::Attribute(new))) => {
                self.column(Some(old), new, lsn)
            }
            _ => {
                let row = new.or(old)?;
                let relation =
                    row.relation().filter(|&oid| !self.is_dropped(Catalog::Class, oid))?;
                Some(self.part(verb, row, old)?.on(relation))
            }
        }
    }

    /// A trigger, a rule or a policy.
    fn part(&self, verb: &str, row: &Row, old: Option<&Row>) -> Option<Statement> {
        let named = |noun, name: &Name| {
            let statement = Statement::new(format!("{verb} {noun}"));
            match old {
                Some(Row::Trigger(old)) if old.name != *name => {
                    statement.of(&old.name).detail(format!("RENAME TO {name}"))
                }
                _ => statement.of(name),
            }
        };
        match (row, old) {
            // ENABLE and DISABLE are forms of ALTER TABLE.
            (Row::Trigger(new), Some(Row::Trigger(old))) if new.enabled != old.enabled => None,
            (Row::Rule(new), Some(Row::Rule(old))) if new.enabled != old.enabled => None,
            (Row::Trigger(trigger), _) => {
                let is_a_foreign_keys = trigger.name.bytes().starts_with(b"RI_ConstraintTrigger_");
                (!is_a_foreign_keys).then(|| named("TRIGGER", &trigger.name))
            }
            (Row::Rule(rule), _) if rule.name == *"_RETURN" => {
                old.map(|_| Statement::new("CREATE OR REPLACE VIEW"))
            }
            (Row::Rule(rule), _) => Some(named("RULE", &rule.name)),
            (Row::Policy(_), _) => Some(Statement::new(format!("{verb} POLICY"))),
            _ => None,
        }
    }

    fn table_of(&self, index: &Class) -> Option<Oid> {
        self.tables_of_indexes.get(&(self.xact.database, index.oid)).copied()
    }

    /// `None` for a relation that PostgreSQL makes for its own use.
    fn statement(&self, verb: &str, class: &Class, lsn: Lsn) -> Option<Statement> {
        let noun = match class.kind {
            _ if class.relrewrite.is_valid() || class.is_temporary() => return None,
            _ if class.is_table() => "TABLE",
            _ if class.is_index() => "INDEX",
            RelKind::MATERIALIZED_VIEW => "MATERIALIZED VIEW",
            RelKind::VIEW => "VIEW",
            RelKind::SEQUENCE => "SEQUENCE",
            RelKind::FOREIGN_TABLE => "FOREIGN TABLE",
            RelKind::COMPOSITE_TYPE => "TYPE",
            _ => return None,
        };
        let statement = Statement::new(format!("{verb} {noun}"));
        let name = self.qualified(class.namespace, &class.name, lsn);
        if name.schema.as_ref().is_some_and(|schema| *schema == *"pg_toast") {
            None
        } else if class.is_index() || class.kind == RelKind::COMPOSITE_TYPE {
            Some(Statement { relation: self.table_of(class), ..statement.of(name) })
        } else {
            Some(statement.on(class.oid))
        }
    }

    fn changed_class(&self, old: &Class, new: &Class, lsn: Lsn) -> Option<Statement> {
        let alter = self.statement("ALTER", old, lsn)?;
        let named = |command: &str| Statement { command: command.to_owned(), ..alter.clone() };
        if let Some(growth) = new.privileges.growth_since(old.privileges)
            && old.owner == new.owner
        {
            return Some(named(grant_or_revoke(growth)));
        } else if old.is_table() || self.is_created_or_dropped(Catalog::Class, old.oid) {
            return None;
        }
        let [from, to] = [old, new].map(|class| self.qualified(class.namespace, &class.name, lsn));
        let follows_its_table = old.is_index() && old.name == new.name;
        let is_materialized = old.kind == RelKind::MATERIALIZED_VIEW;
        let detail = if let Some(moved) = Self::moved(&from, &to) {
            (!follows_its_table).then_some(moved)?
        } else if old.owner != new.owner {
            (!follows_its_table).then(|| format!("OWNER TO role {}", new.owner))?
        } else if old.tablespace != new.tablespace {
            "SET TABLESPACE".to_owned()
        } else if old.options.differs_from(new.options) {
            "SET (options)".to_owned()
        } else if old.file != new.file && old.is_index() {
            return (!self.is_rewritten(self.table_of(old))).then(|| named("REINDEX"));
        } else if old.file != new.file && is_materialized {
            return Some(named("REFRESH MATERIALIZED VIEW"));
        } else if old.file != new.file && self.operations.is_empty() {
            "(restart or options)".to_owned()
        } else if is_materialized && old == new && self.is_refreshed_in_place(old.oid) {
            return Some(named("REFRESH MATERIALIZED VIEW").detail("CONCURRENTLY"));
        } else {
            return None;
        };
        Some(alter.detail(detail))
    }

    /// Whether the table got a new file, which rebuilds its indexes.
    fn is_rewritten(&self, table: Option<Oid>) -> bool {
        let Some(table) = table else { return !self.operations.is_empty() };
        self.xact.relations.get(&table).is_some_and(|touched| {
            !touched.copies.is_empty()
                || touched.changes.iter().any(|change| match (change.old, change.new) {
                    (Some(Row::Class(old)), Some(Row::Class(new))) => old.file != new.file,
                    _ => false,
                })
        })
    }

    /// REFRESH CONCURRENTLY writes the view's row unchanged, as a repeated GRANT does. But it also
    /// locks temporary tables, and never the view against readers.
    fn is_refreshed_in_place(&self, view: Oid) -> bool {
        let locks = &self.xact.first_locks;
        !locks.is_empty() && !locks.contains_key(&view)
    }

    fn column(&self, old: Option<&Attribute>, new: &Attribute, lsn: Lsn) -> Option<Statement> {
        let class = self.xact.class(new.relation, lsn);
        if let Some(growth) = old.and_then(|old| new.privileges.growth_since(old.privileges)) {
            let grant = Statement::new(grant_or_revoke(growth)).on(new.relation);
            // DROP COLUMN and OWNER TO rewrite the list too.
            let is_side_effect = new.is_dropped
                || self.operations.iter().any(|it| {
                    it.relation == Some(new.relation)
                        && it.detail.as_ref().is_some_and(|detail| detail.starts_with("OWNER"))
                });
            if !is_side_effect {
                return Some(grant.detail(format!("on column {}", new.name)));
            }
        }
        let class = class.filter(|class| !class.is_table() && !class.is_index())?;
        if self.is_created_or_dropped(Catalog::Class, class.oid) {
            return None;
        }
        let noun = if class.kind == RelKind::COMPOSITE_TYPE { "ATTRIBUTE" } else { "COLUMN" };
        let detail = match old {
            None => format!("ADD {noun} {}", new.name),
            Some(old) if new.is_dropped => format!("DROP {noun} {}", old.name),
            Some(old) if old.name != new.name => {
                format!("RENAME {noun} {} TO {}", old.name, new.name)
            }
            Some(old) if old.type_oid != new.type_oid => format!("ALTER {noun} {} TYPE", new.name),
            Some(_) => return None,
        };
        Some(self.statement("ALTER", class, lsn)?.detail(detail))
    }
}

fn grant_or_revoke(growth: Ordering) -> &'static str {
    match growth {
        Ordering::Greater => "GRANT",
        Ordering::Less => "REVOKE",
        Ordering::Equal => "GRANT or REVOKE",
    }
}
