//! `catalog-removed`, `catalog-exposed` and `catalog-rewritten`, from one model.
//!
//! Decoding reads the catalog as it was at each change, and once no slot holds the old row versions,
//! any read or vacuum may prune them. Three questions decide, whatever the statement was:
//!
//! 1. Which versions does each delivered change need? ([`needs`])
//! 2. Has a later transaction superseded one of them, or written one that the change must not see?
//! 3. Is it gone or frozen already, and if not, does anything keep it? ([`survival`])
//!
//! Every relation of the database counts, chosen or not: decoding stops at the first that it cannot
//! read.

mod needs;
mod origin;
mod overlooked;
mod survival;
mod system;
mod unattributed;
mod wording;

use std::collections::BTreeMap;

pub(in crate::rewind) use overlooked::builder_misses_a_catalog_change;

use needs::Relevance;
use survival::{State, Survival};

use crate::catalog::row::Row;
use crate::catalog::{Stamp, Version};
use crate::pg::{Lsn, Oid};
use crate::rewind::Error;
use crate::rewind::evidence::Evidence;
use crate::rewind::finding::Finding;

/// A version on which some delivered changes depend, and that may fail them.
#[derive(Clone, Copy)]
struct Risk<'a> {
    version: &'a Version,
    relevance: Relevance,
    /// The earliest target that delivers none of those changes.
    needed_until: Lsn,
    /// Whether one of them has committed, as opposed to all being in open transactions.
    is_certain: bool,
}

impl Risk<'_> {
    /// The mark of the transaction that brought the risk about.
    fn cause(&self) -> Stamp {
        match self.relevance {
            Relevance::Needed => self.version.life().ended,
            Relevance::TooNew => self.version.born,
        }
    }
}

fn is_at_risk(version: &Version, relevance: Relevance) -> bool {
    let life = version.life();
    match relevance {
        Relevance::Needed => life.ended.commit != Lsn::MAX || life.removed.is_some(),
        Relevance::TooNew if life.removed.is_some() => false,
        // Any other new row replaces a needed one, which is then the risk until this is frozen.
        Relevance::TooNew => {
            let adds_meaning = matches!(
                version.row(),
                Some(Row::PublishedTable(_) | Row::PublishedSchema(_) | Row::Index(_))
            );
            life.frozen.is_some() || (adds_meaning && version.born.commit != Lsn::MAX)
        }
    }
}

pub(super) fn check(evidence: &Evidence<'_>) -> Result<Vec<Finding>, Error> {
    let mut findings = system::rewrites(evidence);
    findings.extend(origin::check(evidence));
    let (history, since) = (&evidence.history, evidence.window_start);
    if !history.touched().any(|version| version.changed_since(since))
        && !history.unfollowed_edits(since).any(|edit| edit.ends_a_row)
    {
        return Ok(findings);
    }
    let mut risks: BTreeMap<(*const Version, bool), Risk<'_>> = BTreeMap::new();
    let mut blind = unattributed::Blind::default();
    for delivery in &evidence.deliveries {
        let needs = needs::of(evidence, delivery);
        blind.add(delivery, &needs);
        for (version, relevance) in needs.versions.into_iter().filter(|&(v, r)| is_at_risk(v, r)) {
            let key = (std::ptr::from_ref(version), relevance == Relevance::Needed);
            let risk = risks.entry(key).or_insert(Risk {
                version,
                relevance,
                needed_until: Lsn::MIN,
                is_certain: false,
            });
            risk.needed_until = risk.needed_until.max(delivery.usage.delivered_until);
            risk.is_certain |= !delivery.usage.is_pending();
        }
    }
    let risks: Vec<_> = risks.into_values().chain(system::risks(evidence)).collect();
    findings.extend(unattributed::check(evidence, &blind));

    // One finding for each object that a transaction changed, about the worst of its rows.
    let mut survival = Survival::new(evidence);
    let mut worst: BTreeMap<(Lsn, u32, Oid, wording::Object), (State, Risk<'_>)> = BTreeMap::new();
    for risk in risks {
        let state = survival.state(&risk)?;
        let key = (
            risk.cause().commit,
            risk.cause().xid.0,
            risk.version.file.database,
            wording::Object::of(risk.version),
        );
        let (known_state, known) = worst.entry(key).or_insert((state, risk));
        let needed_until = known.needed_until.max(risk.needed_until);
        if (state.severity(&risk), state) < (known_state.severity(known), *known_state) {
            (*known_state, *known) = (state, risk);
        }
        known.needed_until = needed_until;
    }
    findings
        .extend(worst.into_values().map(|(state, risk)| wording::finding(evidence, &risk, state)));
    Ok(findings)
}
