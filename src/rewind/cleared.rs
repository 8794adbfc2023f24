//! From which target on a problem no longer applies.

use crate::pg::Lsn;

/// The targets that escape a problem. The greater of two values escapes both problems.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cleared {
    /// Every target does.
    Always,
    /// This target and the later ones do.
    From(Lsn),
    /// No target in the WAL given is known to.
    Never,
}

impl From<Option<Lsn>> for Cleared {
    fn from(earliest: Option<Lsn>) -> Self {
        earliest.map_or(Self::Never, Self::From)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_greater_value_escapes_both_problems() {
        let (early, late) = (Cleared::From(Lsn(1)), Cleared::From(Lsn(u64::MAX)));
        assert!(Cleared::Always < early && early < late && late < Cleared::Never);
    }
}
