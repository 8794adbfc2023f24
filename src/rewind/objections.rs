//! What stands against each route at one target, with no report and no plan around it.

use super::cleared::Cleared;
use super::error::Error;
use super::evidence::{DeadEnd, Evidence};
use super::finding::{Code, Finding, Severity};
use super::request::Request;
use super::route::Route;
use super::routes::Routes;
use super::rules;
use crate::catalog;
use crate::pg::Lsn;
use crate::wal::Break;
use crate::xact::Blocked;

pub(crate) struct Objections {
    /// The name or OID of the one database that the request is about, if there is one.
    pub(crate) database: Option<String>,
    routes: Routes,
    /// The break at which the search for a restart point gave up.
    pub(crate) dead_end: Option<Break>,
}

/// Judges one target after another, with what was read for the last.
pub(crate) struct Objector<'a> {
    request: &'a Request<'a>,
    last: Option<Evidence<'a>>,
}

impl<'a> Objector<'a> {
    pub(crate) fn new(request: &'a Request<'a>) -> Self {
        Self { request, last: None }
    }

    pub(crate) fn at(&mut self, target: Lsn) -> Result<Objections, Error> {
        let evidence = match self.last.take().filter(|last| last.target < target) {
            Some(last) => last.advance(target)?,
            None => Evidence::gather(self.request, target)?,
        };
        Ok(Objections::of(self.last.insert(evidence)))
    }
}

impl Objections {
    fn of(evidence: &Evidence<'_>) -> Self {
        let Evidence { history, selection, .. } = evidence;
        let chosen = selection.holding_databases();
        let database = chosen.first().filter(|_| chosen.len() == 1).map(|&oid| {
            let name = history.database_name(oid, history.end().lsn);
            name.map_or_else(|| oid.to_string(), |name| name.text().into())
        });
        let dead_end = match &evidence.dead_end {
            Some(DeadEnd { blocked: Blocked::Break(broken), .. }) => Some(broken.clone()),
            _ => None,
        };
        Self { database, dead_end, routes: Routes::judge(evidence, rules::apply(evidence)) }
    }

    /// Empty if the route is safe.
    pub(crate) fn to(&self, route: Route) -> impl Iterator<Item = &Finding> {
        self.routes.get(route).objections()
    }

    /// Those against replay that hold for any decoding by walscan, at any `wal_level`.
    pub(crate) fn to_decoding(&self) -> impl Iterator<Item = &Finding> {
        self.to(Route::Replay)
            .filter(|it| matches!(it.code, Code::Undecodable | Code::WalIncomplete))
    }
}

impl Error {
    /// Whether the target is later than the WAL, or than the end of something that was chosen.
    pub(crate) fn is_target_too_late(&self) -> bool {
        matches!(self, Self::Catalog(catalog::Error::NotFound { .. }) | Self::PastTheEnd { .. })
    }
}

impl Finding {
    /// The targets that escape it.
    pub(crate) fn cleared(&self) -> Cleared {
        self.cleared
    }

    pub(crate) fn is_doubt(&self) -> bool {
        self.severity == Severity::Doubt
    }

    /// Whether it is about no table or record, but about the catalog as a whole.
    pub(crate) fn wants_a_catalog(&self) -> bool {
        self.code == Code::Undecodable && self.lsn.is_none()
    }

    /// Whether the slots were seen, and none is far enough back.
    pub(crate) fn wants_an_older_slot(&self) -> bool {
        self.code == Code::NoSlotToCopy && !self.is_doubt()
    }

    /// Whether all that it says is that the WAL does not reach back far enough.
    pub(crate) fn wants_older_wal(&self) -> bool {
        matches!(self.code, Code::NoRestartPoint | Code::TransactionStartMissing)
            && self.xid.is_none()
    }
}
