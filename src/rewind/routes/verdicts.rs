//! The three verdicts side by side, and which of them is the best.

use serde::Serialize;

use super::{copy, replay};
use crate::rewind::cleared::Cleared;
use crate::rewind::evidence::Evidence;
use crate::rewind::finding::{Code, Finding, Severity, Verdict};
use crate::rewind::plan::Plan;
use crate::rewind::route::{Route, RouteChoice};

/// An entry of the JSON report's `routes`.
#[derive(Debug, Serialize)]
pub(crate) struct RouteVerdict {
    pub(crate) route: Route,
    pub(crate) verdict: Verdict,
    pub(crate) findings: Vec<Finding>,
    /// `None` if the route is unsafe.
    pub(crate) plan: Option<Plan>,
}

#[derive(Debug, Serialize)]
#[serde(transparent)]
pub(crate) struct Routes([RouteVerdict; 3]);

impl RouteVerdict {
    fn new(route: Route, mut findings: Vec<Finding>) -> Self {
        findings.sort_by_key(|finding| finding.severity);
        let verdict = Verdict::of(&findings);
        if verdict == Verdict::Unsafe {
            // These hints say to stop the server or to keep it stopped, which would be in vain.
            let exposed = (findings.iter_mut())
                .filter(|it| it.is_settled_by_stopping || it.code == Code::CatalogExposed);
            exposed.for_each(|finding| finding.hint = None);
        }
        Self { route, verdict, findings, plan: None }
    }

    /// The findings that keep it from being safe, the gravest first.
    pub(crate) fn objections(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.severity != Severity::Warning)
    }

    fn cleared(&self) -> Cleared {
        self.objections().map(|finding| finding.cleared).max().unwrap_or(Cleared::Always)
    }
}

impl Routes {
    /// `findings` are those of the rules.
    pub(in crate::rewind) fn judge(evidence: &Evidence<'_>, findings: Vec<Finding>) -> Self {
        Self([
            RouteVerdict::new(Route::CopySlot, copy::findings(evidence, &findings)),
            RouteVerdict::new(Route::Replay, replay::findings(evidence, &findings)),
            RouteVerdict::new(Route::WriteSlot, findings),
        ])
    }

    /// From the least disruptive to the most.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &RouteVerdict> {
        self.0.iter()
    }

    pub(crate) fn get(&self, route: Route) -> &RouteVerdict {
        &self.0[route as usize]
    }

    pub(in crate::rewind) fn set_plan(&mut self, route: Route, plan: Option<Plan>) {
        self.0[route as usize].plan = plan;
    }

    /// The least disruptive safe route. If none is safe, the one that comes nearest.
    pub(crate) fn best(&self) -> &RouteVerdict {
        let with = |verdict, order: [Route; 3]| {
            order.into_iter().map(|route| self.get(route)).find(|it| it.verdict == verdict)
        };
        // That there is no slot to copy is the least telling of reasons.
        let by_interest = [Route::Replay, Route::WriteSlot, Route::CopySlot];
        with(Verdict::Safe, [Route::CopySlot, Route::Replay, Route::WriteSlot])
            .or_else(|| with(Verdict::Unknown, by_interest))
            .unwrap_or(self.get(Route::Replay))
    }

    pub(in crate::rewind) fn chosen(&self, choice: RouteChoice) -> &RouteVerdict {
        match choice {
            RouteChoice::Only(route) => self.get(route),
            RouteChoice::Any => self.best(),
        }
    }

    /// The targets that escape every objection to the chosen route, or to any one route.
    pub(in crate::rewind) fn cleared(&self, choice: RouteChoice) -> Cleared {
        match choice {
            RouteChoice::Only(route) => self.get(route).cleared(),
            RouteChoice::Any => {
                self.iter().map(RouteVerdict::cleared).fold(Cleared::Never, Ord::min)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn routes(severities: [Severity; 3]) -> Routes {
        let route = |route: Route| {
            let finding = Finding::new(Code::WalLevel, severities[route as usize], "");
            RouteVerdict::new(route, vec![finding])
        };
        Routes([Route::CopySlot, Route::Replay, Route::WriteSlot].map(route))
    }

    #[test]
    fn the_best_route_is_the_surest_and_then_the_least_disruptive() {
        use Severity::{Blocker, Doubt, Warning};
        for (severities, best) in [
            ([Warning, Warning, Warning], Route::CopySlot),
            ([Doubt, Warning, Warning], Route::Replay),
            ([Doubt, Blocker, Warning], Route::WriteSlot),
            ([Doubt, Blocker, Doubt], Route::WriteSlot),
            ([Doubt, Blocker, Blocker], Route::CopySlot),
            ([Blocker, Blocker, Blocker], Route::Replay),
        ] {
            assert_eq!(routes(severities).best().route, best, "{severities:?}");
        }
    }

    #[test]
    fn stopping_the_server_is_advised_only_where_it_can_help() {
        let exposed = Finding::new(Code::CatalogExposed, Severity::Doubt, "").hint("stop it");
        let blocker = Finding::new(Code::CatalogRemoved, Severity::Blocker, "");
        let hint = |findings| RouteVerdict::new(Route::WriteSlot, findings).findings.pop()?.hint;
        assert!(hint(vec![exposed.clone()]).is_some());
        assert!(hint(vec![exposed, blocker]).is_none());
    }
}
