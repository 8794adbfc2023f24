//! Running a named history on every major, and checking what walscan and the server make of it.

use super::history::Player;
use super::trial::Trial;
use crate::support::{Verdict, for_each_major};

#[derive(Clone, Copy)]
pub enum Expected {
    /// Called safe, and the same as the witness.
    Works,
    /// Called unsafe with this finding, and really different.
    Breaks(&'static str),
    /// Called unsafe with this finding, though on some versions or with luck it works.
    Refused(&'static str),
    /// Called unknown with this finding, and really different.
    Doubted(&'static str),
}

/// Plays a script in which every step must succeed. The line `vacuum` stands for any vacuum.
pub fn play(major: u8, schema: &str, script: &str) -> Player {
    let mut player = Player::new(major, schema);
    for line in script.lines().map(str::trim).filter(|line| !line.is_empty()) {
        // Freezing turns some errors into silently wrong rows, so half of the majors freeze.
        let vacuum = ["VACUUM", "VACUUM FREEZE"][usize::from(major % 2)];
        assert!(player.play(if line == "vacuum" { vacuum } else { line }), "{}", player.script());
    }
    player
}

pub fn check(trial: Trial<'_>, player: &mut Player, expected: Expected) {
    for rewind in trial.hold(player) {
        let report = &rewind.report;
        let is = |verdict, code| report.verdict == verdict && report.has(code);
        let is_as_expected = match expected {
            _ if rewind.is_suggested => report.verdict == Verdict::Safe && rewind.works(),
            Expected::Works => report.verdict == Verdict::Safe && !rewind.witnessed().contains(&0),
            Expected::Breaks(code) => is(Verdict::Unsafe, code) && !rewind.works(),
            Expected::Doubted(code) => is(Verdict::Unknown, code) && !rewind.works(),
            Expected::Refused(code) => is(Verdict::Unsafe, code),
        };
        let is_right = !rewind.is_wrongly_safe() && rewind.harm.is_empty();
        assert!(is_as_expected && is_right, "{}{rewind}", player.script());
    }
}

pub fn check_on_each_major(schema: &str, tables: &str, script: &str, expected: Expected) {
    for_each_major(|major| {
        check(Trial::choosing(tables), &mut play(major, schema, script), expected)
    });
}

/// A test for each `name: script => expected;`, after the schema and the flags that choose tables.
macro_rules! cases {
    ($schema:expr, $tables:expr; $($name:ident: $script:expr => $expected:expr;)*) => {$(
        #[test]
        fn $name() {
            super::named::check_on_each_major($schema, $tables, &$script, $expected);
        }
    )*};
}
pub(super) use cases;
