//! The roles whose privileges may decide what a consumer is sent.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use crate::catalog::rows::{Namespace, Role, RoleMember, RowType};
use crate::catalog::{Catalog, History, Moment};
use crate::pg::Oid;

/// Those that can read a slot, and those that they are members of; `None` if any may be.
pub(super) struct ConsumerRoles(Option<FxHashSet<Oid>>);

impl ConsumerRoles {
    pub(super) fn of(history: &History) -> Self {
        let view = history.view(Oid::INVALID, Moment::at(history.end().lsn));
        if !view.is_whole::<Role>() || !view.is_whole::<RoleMember>() {
            return Self(None);
        }
        let all = history.every_in::<Role>(Oid::INVALID).map(|(_, role)| role);
        let mut members: Vec<Oid> = all.filter(|it| it.can_replicate).map(|it| it.oid).collect();
        let mut roles = FxHashSet::default();
        while let Some(member) = members.pop() {
            if roles.insert(member) {
                let links = history.versions_of(Oid::INVALID, Catalog::RoleMember, member);
                members.extend(links.filter_map(|link| Some(RoleMember::of(link.row()?)?.role)));
            }
        }
        Self(Some(roles))
    }

    pub(super) fn may_include(&self, role: Oid) -> bool {
        self.0.as_ref().is_none_or(|roles| roles.contains(&role))
    }

    /// Whether any consumer may use a schema under both of these rows, or under neither.
    pub(super) fn are_alike_in(&self, schemas: [&Namespace; 2]) -> bool {
        // No row lists the members of PUBLIC, nor of a built-in role such as pg_database_owner.
        let matters = |role: &&Oid| role.is_builtin() || self.may_include(**role);
        let users = |schema: &Namespace| {
            Some(schema.users.as_ref()?.iter().filter(matters).copied().collect::<BTreeSet<_>>())
        };
        matches!(schemas.map(users), [Some(old), Some(new)] if old == new)
    }
}
