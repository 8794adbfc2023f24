//! What walscan said of one target, and what really happened.

use std::fmt;

use walscan::Lsn;

use super::stream::Stream;
use crate::support::{Report, Verdict};

pub struct Rewind {
    pub target: Lsn,
    /// Whether the target is another's `earliest_safe_lsn`.
    pub is_suggested: bool,
    /// The verdict on the stopped server's data directory.
    pub report: Report,
    /// The verdict with the WAL alone and nothing chosen, which covers both plugins.
    pub from_wal_alone: Verdict,
    /// The first step whose commits the slot must deliver.
    pub step: usize,
    /// Empty if not even `--force` could write the slot.
    pub comparisons: Vec<Comparison>,
    /// How the streams of other slots changed because the rewound slot was read.
    pub harm: Vec<String>,
}

/// The rewound slot and the witness, read with one plugin.
pub struct Comparison {
    pub plugin: &'static str,
    /// Whether the verdict on the data directory speaks for this plugin.
    pub is_covered: bool,
    pub rewound: Stream,
    pub witness: Stream,
}

impl Comparison {
    /// Where the witness itself fails, as for a missing publication, there is no right answer.
    fn differs(&self) -> bool {
        self.witness.is_ok() && self.rewound != self.witness
    }
}

impl Rewind {
    fn covered(&self) -> impl Iterator<Item = &Comparison> {
        self.comparisons.iter().filter(|comparison| comparison.is_covered)
    }

    /// Whether the rewound slot delivered what the witness did, with each plugin covered.
    pub fn works(&self) -> bool {
        !self.comparisons.is_empty() && self.covered().all(|it| it.witness.is_ok() && !it.differs())
    }

    pub fn differs(&self) -> bool {
        self.comparisons.is_empty() || self.covered().any(Comparison::differs)
    }

    pub fn is_wrongly_safe(&self) -> bool {
        let any_differs = self.differs() || self.comparisons.iter().any(Comparison::differs);
        (self.report.verdict == Verdict::Safe && (self.differs() || !self.harm.is_empty()))
            || (self.from_wal_alone == Verdict::Safe && any_differs)
    }

    /// How many messages the witness delivered with each plugin.
    pub fn witnessed(&self) -> Vec<usize> {
        self.comparisons.iter().map(|it| it.witness.as_ref().map_or(0, Vec::len)).collect()
    }
}

impl fmt::Display for Rewind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suggested = if self.is_suggested { " (earliest safe)" } else { "" };
        writeln!(f, "target {}{suggested}, {:?} from WAL alone", self.target, self.from_wal_alone)?;
        write!(f, "{}", self.report)?;
        if self.comparisons.is_empty() {
            writeln!(f, "  no slot could be written")?;
        }
        for Comparison { plugin, is_covered, rewound, witness } in &self.comparisons {
            let aside = if *is_covered { "" } else { " (not covered)" };
            writeln!(f, "  {plugin}{aside}: {}", difference(rewound, witness))?;
        }
        self.harm.iter().try_for_each(|harm| writeln!(f, "  {harm}"))
    }
}

pub fn difference(got: &Stream, wanted: &Stream) -> String {
    match (got, wanted) {
        (_, Err(error)) => format!("the witness failed: {error}"),
        (Err(error), _) => format!("failed: {error}"),
        (Ok(got), Ok(wanted)) if got == wanted => format!("the same {} messages", got.len()),
        (Ok(got), Ok(wanted)) => {
            let at = got.iter().zip(wanted).take_while(|(got, wanted)| got == wanted).count();
            let [got, wanted] =
                [got, wanted].map(|stream| stream.get(at).map_or("nothing", String::as_str));
            format!("message {at} is\n    {got:.300}\n  and should be\n    {wanted:.300}")
        }
    }
}
