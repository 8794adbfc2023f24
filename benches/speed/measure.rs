//! Timing whole processes.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{fmt, fs};

use rustix::fs::{Advice, fadvise};
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use crate::support::files_in;

/// A command line. Its output is thrown away, and it must exit with 0.
#[derive(Clone)]
pub struct Run {
    words: Vec<OsString>,
    may_object: bool,
}

#[derive(Clone, Copy)]
pub struct Cost {
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    pub peak_mib: f64,
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3} | {:.2} | {:.0}", self.wall_seconds, self.cpu_seconds, self.peak_mib)
    }
}

impl Run {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self { words: vec![program.as_ref().into()], may_object: false }
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.words.push(arg.as_ref().into());
        self
    }

    pub fn words(self, words: &str) -> Self {
        words.split_whitespace().fold(self, Self::arg)
    }

    /// Appends another command line, for a shell script to run last.
    pub fn then(self, other: Self) -> Self {
        other.words.into_iter().fold(self, Self::arg)
    }

    /// Accepts walscan's exit statuses for no and for unknown as well.
    pub fn or_objecting(self) -> Self {
        Self { may_object: true, ..self }
    }

    /// Runs it once, under GNU time.
    pub fn cost(&self) -> Cost {
        let mut time = Command::new("time");
        time.args(["--format", "%U %S %M"]).args(&self.words).stdout(Stdio::null());
        let start = Instant::now();
        let output = time.output().expect("GNU time is installed");
        let wall_seconds = start.elapsed().as_secs_f64();
        let stderr = String::from_utf8_lossy(&output.stderr);
        let objects = self.may_object && matches!(output.status.code(), Some(1 | 3));
        assert!(output.status.success() || objects, "{:?}: {stderr}", self.words);
        let figures: Vec<f64> =
            stderr.lines().last().unwrap().split(' ').map(|n| n.parse().unwrap()).collect();
        Cost { wall_seconds, cpu_seconds: figures[0] + figures[1], peak_mib: figures[2] / 1024.0 }
    }

    pub fn best_of_three(&self) -> Cost {
        Cost::best([(); 3].map(|()| self.cost()))
    }

    /// The CPU time of its first thread, read from the process before that is reaped.
    pub fn main_thread_seconds(&self) -> f64 {
        let mut child = Command::new(&self.words[0])
            .args(&self.words[1..])
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        waitid(WaitId::Pid(Pid::from_child(&child)), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT)
            .unwrap();
        let schedule = fs::read_to_string(format!("/proc/{}/schedstat", child.id())).unwrap();
        assert!(child.wait().unwrap().success() || self.may_object);
        schedule.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e9
    }
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

impl Cost {
    /// The shortest time, which is one with the files cached, and the highest peak.
    pub fn best(mut costs: [Self; 3]) -> Self {
        costs.sort_by(|a, b| a.wall_seconds.total_cmp(&b.wall_seconds));
        Self { peak_mib: Self::typical(&costs).peak_mib, ..costs[0] }
    }

    /// The median times and the highest peak.
    pub fn typical(costs: &[Self]) -> Self {
        Self {
            wall_seconds: median(costs.iter().map(|cost| cost.wall_seconds)),
            cpu_seconds: median(costs.iter().map(|cost| cost.cpu_seconds)),
            peak_mib: costs.iter().map(|cost| cost.peak_mib).fold(0.0, f64::max),
        }
    }
}

pub struct Comparison {
    /// The median, over the pairs, of the peer's time divided by ours.
    pub ratio: f64,
    pub ours: Cost,
    pub peer: Cost,
}

impl Comparison {
    /// Each pair is our cost, then the peer's.
    pub fn of(pairs: &[(Cost, Cost)]) -> Self {
        let ratio = median(pairs.iter().map(|(ours, peer)| peer.wall_seconds / ours.wall_seconds));
        let (ours, peers): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        Self { ratio, ours: Cost::typical(&ours), peer: Cost::typical(&peers) }
    }
}

/// Runs the two in alternation, so that a machine that drifts slows both alike. There are up to
/// 21 pairs, and 3 when they are slow. `prepare` comes before every run.
pub fn compare(ours: &Run, peer: &Run, prepare: impl Fn()) -> Comparison {
    let cost = |run: &Run| {
        prepare();
        run.cost()
    };
    cost(ours);
    let started = Instant::now();
    let mut pairs = Vec::new();
    while pairs.len() < 3 || (pairs.len() < 21 && started.elapsed().as_secs() < 12) {
        pairs.push((cost(ours), cost(peer)));
    }
    Comparison::of(&pairs)
}

/// Drops a folder's files from the page cache.
pub fn evict(dir: &Path) {
    for path in files_in(dir) {
        let file = fs::File::open(path).unwrap();
        file.sync_all().unwrap();
        fadvise(&file, 0, None, Advice::DontNeed).unwrap();
    }
}
