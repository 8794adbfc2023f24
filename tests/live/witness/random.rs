//! Random histories: none may be called safe and differ, none may change another slot's stream, and
//! few that work may be refused.
//!
//! `WALSCAN_HISTORIES=500` runs more of them, `WALSCAN_SEED` says where to start, and
//! `WALSCAN_KEEP=DIR` keeps the data directory of a single one as walscan judged it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::io::{Write, stderr};
use std::sync::{Mutex, OnceLock};

use fastrand::Rng;
use rayon::prelude::*;

use super::generator::Generator;
use super::history::Player;
use super::rewind::Rewind;
use super::stream::Consumer;
use super::trial::Trial;
use crate::support::{Verdict, majors};

const HISTORIES_BY_DEFAULT: u64 = 18;
const CHOICES: [&str; 4] = ["--publication pub", "--publication pub", "--table orders", ""];

const ORDINARY_ROLE: &str =
    r#"SET SESSION AUTHORIZATION consumer; SET search_path = "$user", public, sales"#;

/// Below this many working rewinds, the share of those refused is mostly chance.
const ENOUGH_FOR_A_SHARE: usize = 200;
const MOST_NEEDLESS_PERCENT: f64 = 12.0;

#[derive(Default)]
struct Tally {
    safe_and_same: usize,
    safe_and_different: usize,
    harmful: usize,
    /// The witness failed, so there is nothing to compare with.
    unwitnessed: usize,
    beside_other_slots: usize,
    refused_and_different: usize,
    /// Working, but an operation on a chosen table is forbidden by rule.
    forbidden: usize,
    /// Working, but not called safe; by the codes of the findings.
    needless: BTreeMap<String, usize>,
    suggested_and_same: usize,
    suggested_but_not_safe: usize,
    safe_from_wal_alone: usize,
}

impl Tally {
    /// Counts a rewind, and names it if it deserves a look.
    fn count(&mut self, rewind: &Rewind) -> Option<&'static str> {
        let report = &rewind.report;
        self.safe_from_wal_alone +=
            usize::from(rewind.from_wal_alone == Verdict::Safe && !rewind.is_suggested);
        let (counter, remark) = match (report.verdict == Verdict::Safe, rewind.works()) {
            _ if !rewind.harm.is_empty() => (&mut self.harmful, Some("HARMS ANOTHER SLOT")),
            _ if rewind.is_wrongly_safe() => {
                (&mut self.safe_and_different, Some("SAFE AND DIFFERENT"))
            }
            (_, false) if !rewind.differs() => (&mut self.unwitnessed, Some("unwitnessed")),
            (true, _) if rewind.is_suggested => (&mut self.suggested_and_same, None),
            (false, _) if rewind.is_suggested => {
                (&mut self.suggested_but_not_safe, Some("SUGGESTED BUT NOT SAFE"))
            }
            (true, _) => (&mut self.safe_and_same, None),
            (false, false) => (&mut self.refused_and_different, None),
            (false, true) if report.has("restricted-operation") => (&mut self.forbidden, None),
            (false, true) => {
                let codes: BTreeSet<_> =
                    report.objections().map(|finding| finding.code.as_str()).collect();
                (
                    self.needless.entry(Vec::from_iter(codes).join(" + ")).or_default(),
                    Some("needless"),
                )
            }
        };
        *counter += 1;
        remark
    }

    fn needless(&self) -> usize {
        self.needless.values().sum()
    }

    fn working(&self) -> usize {
        self.safe_and_same + self.needless()
    }

    fn needless_percent(&self) -> f64 {
        100.0 * self.needless() as f64 / self.working() as f64
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:6} safe and the same", self.safe_and_same)?;
        writeln!(f, "{:6}   of which safe from the WAL alone", self.safe_from_wal_alone)?;
        writeln!(f, "{:6} safe and DIFFERENT", self.safe_and_different)?;
        writeln!(f, "{:6} HARMFUL to another slot", self.harmful)?;
        writeln!(f, "{:6} with a witness that failed", self.unwitnessed)?;
        writeln!(f, "{:6} not safe, and different", self.refused_and_different)?;
        writeln!(f, "{:6} working, but forbidden by restricted-operation", self.forbidden)?;
        writeln!(
            f,
            "{:6} working, but not called safe ({:.1}%)",
            self.needless(),
            self.needless_percent()
        )?;
        for (codes, count) in &self.needless {
            writeln!(f, "{count:6}   {codes}")?;
        }
        writeln!(f, "{:6} earliest safe targets, safe and the same", self.suggested_and_same)?;
        writeln!(f, "{:6} earliest safe targets, NOT judged safe", self.suggested_but_not_safe)?;
        writeln!(f, "{:6} of all these were beside other slots", self.beside_other_slots)
    }
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name)
        .ok()
        .map(|value| value.parse().unwrap_or_else(|_| panic!("{name} is a number")))
}

fn trial<'a>(player: &Player, tables: &'a str, mut rng: Rng) -> Trial<'a> {
    let login = if rng.bool() { ORDINARY_ROLE } else { "" };
    // With no publication chosen the consumer may ask for any. Only 18 gets past one that is missing.
    let asks_for_later = player.server.major() >= 18 && !tables.contains("--publication");
    let consumer =
        Consumer { login, publications: if asks_for_later { "pub,later" } else { "pub" } };
    Trial { tables, consumer, reconnects: rng.bool(), chance: Some(rng) }
}

#[test]
fn no_history_is_called_safe_and_differs() {
    let first = setting("WALSCAN_SEED").unwrap_or(0);
    let histories = setting("WALSCAN_HISTORIES").unwrap_or(HISTORIES_BY_DEFAULT);
    let majors = majors();
    let tally = Mutex::new(Tally::default());

    let templates: Vec<_> = majors.iter().map(|_| OnceLock::new()).collect();

    let try_seed = |seed: u64| {
        let major = majors[seed as usize % majors.len()];
        let tables = CHOICES[seed as usize / majors.len() % CHOICES.len()];
        let template =
            templates[seed as usize % majors.len()].get_or_init(|| Generator::template(major));
        let mut player = Player::starting_with(major, template.clone());
        Generator::play(&mut player, seed);
        let trial = trial(&player, tables, Rng::with_seed(!seed));
        let about = format!("{tables} {:?}, reconnects: {}", trial.consumer, trial.reconnects);
        for rewind in trial.hold(&mut player) {
            let mut tally = tally.lock().unwrap();
            tally.beside_other_slots += usize::from(!player.bystanders.is_empty());
            if let Some(remark) = tally.count(&rewind) {
                let script = if histories == 1 { player.script() } else { String::new() };
                let _ = writeln!(
                    stderr(),
                    "{script}{remark}: seed {seed}, PostgreSQL {major} {about}\n{rewind}"
                );
            }
        }
    };
    let panics = |&seed: &u64| std::panic::catch_unwind(|| try_seed(seed)).is_err();
    let unfinished: Vec<u64> = (first..first + histories).into_par_iter().filter(panics).collect();

    let tally = tally.into_inner().unwrap();
    let _ = writeln!(stderr(), "{histories} histories from seed {first}:\n{tally}");
    assert!(unfinished.is_empty(), "these seeds could not be tried: {unfinished:?}");
    assert_eq!((tally.safe_and_different, tally.harmful, tally.suggested_but_not_safe), (0, 0, 0));
    assert!(histories < HISTORIES_BY_DEFAULT || tally.safe_and_same > 0);
    assert!(
        tally.working() < ENOUGH_FOR_A_SHARE || tally.needless_percent() < MOST_NEEDLESS_PERCENT
    );
}
