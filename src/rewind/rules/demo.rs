//! Evidence from `fixtures/demo` for the rules' tests, which change it to suit each case.
//!
//! Transactions overlap at the target, and `public.orders` is truncated shortly after it.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::catalog::{Base, Choice, ChosenTable};
use crate::cluster::DataDirectory;
use crate::pg::Lsn;
use crate::rewind::cleared::Cleared;
use crate::rewind::command::GivenInputs;
use crate::rewind::evidence::Evidence;
use crate::rewind::finding::{Code, Finding, Severity};
use crate::rewind::request::{Request, Rules, Target};
use crate::rewind::route::RouteChoice;
use crate::source::{Archive, SourceOptions};
use crate::wal::ScanOptions;

pub(super) const TARGET: Lsn = Lsn(0x8_B081_4AC0);

/// `tables` is a list for `--table`.
pub(super) fn with_evidence<T>(tables: &str, test: impl FnOnce(&mut Evidence<'_>) -> T) -> T {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/demo");
    let directory = DataDirectory::open(&path).unwrap();
    let archive = Archive::open(&[path], &SourceOptions { mmap: false }).unwrap();
    let request = Request {
        archive: &archive,
        wal: &archive.follow(None).unwrap(),
        base: Base::Directory(&directory),
        choice: &Choice { tables: ChosenTable::parse_list(tables).unwrap(), ..Choice::default() },
        target: Target::Lsn(TARGET),
        rules: Rules::Stock,
        route: RouteChoice::Any,
        max_segments: None,
        options: &ScanOptions::default(),
        inputs: GivenInputs::default(),
        slot: None,
        plugin: None,
    };
    test(&mut Evidence::gather(&request, TARGET).unwrap())
}

pub(super) fn kinds<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<(Code, Severity)> {
    findings.into_iter().map(|finding| (finding.code, finding.severity)).collect()
}

#[test]
fn a_later_target_is_judged_as_afresh_but_with_no_new_scan() {
    with_evidence("orders", |first| {
        let reports = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&reports);
        let progress = Arc::new(move |_, _| _ = counter.fetch_add(1, Relaxed));
        let options = &ScanOptions { progress: Some(progress), ..ScanOptions::default() };
        let request = Request { options, ..*first.request };
        let Cleared::From(later) = super::apply(first)[0].cleared else { panic!("it has an end") };

        let evidence = Evidence::gather(&request, TARGET).unwrap();
        assert!(reports.swap(0, Relaxed) > 0);
        let advanced = evidence.advance(later).unwrap();
        assert_eq!(reports.load(Relaxed), 0);
        let afresh = Evidence::gather(&request, later).unwrap();
        let judged = |it: &Evidence<'_>| (it.start(), it.window_start, kinds(&super::apply(it)));
        assert_eq!(judged(&advanced), judged(&afresh));
    });
}
