//! The findings for a person, grouped by the statement that caused them.
//!
//! One TRUNCATE can supersede a dozen catalog rows, and a job may run it every minute. The gravest
//! finding speaks for them all.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

use crate::cli::text::count_of;
use crate::pg::Xid;
use crate::pg::quote::terminal;
use crate::rewind::{Finding, Severity};

/// The JSON report has the rest.
const MOST_GROUPS: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum StatementKey<'a> {
    /// An operation, its relation and its detail, in whichever transactions it was run.
    Statement(&'a str, Option<&'a str>, Option<&'a str>),
    /// A transaction whose statement is not known.
    Transaction(Xid),
    /// A finding that stands alone, by its place in the list.
    Itself(usize),
}

/// `findings` has the gravest first.
pub(super) fn write_findings(out: &mut impl Write, findings: &[Finding]) -> io::Result<()> {
    let groups = group(findings);
    let (shown, hidden) = groups.split_at(groups.len().min(MOST_GROUPS));
    if !shown.is_empty() {
        writeln!(out)?;
    }
    for (index, group) in shown.iter().enumerate() {
        let first = group[0];
        let label = match first.severity {
            Severity::Blocker => "",
            Severity::Doubt => "doubt: ",
            Severity::Warning => "warning: ",
        };
        writeln!(out, "  {label}{} [{}]", terminal(&first.message), first.code())?;
        write_rest_of_group(out, group)?;
        let is_repeated = shown.get(index + 1).is_some_and(|next| next[0].hint == first.hint);
        if let Some(hint) = first.hint.as_ref().filter(|_| !is_repeated) {
            writeln!(out, "    hint: {}", terminal(hint))?;
        }
    }
    match hidden.iter().map(Vec::len).sum::<usize>() as u64 {
        0 => Ok(()),
        more => {
            writeln!(out, "  and {}; --format json lists them all", count_of(more, "more finding"))
        }
    }
}

fn write_rest_of_group(out: &mut impl Write, group: &[&Finding]) -> io::Result<()> {
    if group.len() == 1 {
        return Ok(());
    }
    let more = count_of(group.len() as u64 - 1, "more finding");
    let runs = group.iter().map(|finding| finding.xid).collect::<HashSet<_>>().len() as u64;
    match group.iter().filter_map(|finding| finding.commit_lsn).max() {
        Some(last) if runs > 1 => writeln!(
            out,
            "    and {more} from {} that did this; the last commits at {last}",
            count_of(runs, "transaction")
        ),
        _ => writeln!(out, "    and {more} from that transaction"),
    }
}

/// Keeps the order of the findings, and puts each group where its first one was.
fn group(findings: &[Finding]) -> Vec<Vec<&Finding>> {
    fn statement(finding: &Finding) -> Option<StatementKey<'_>> {
        let (relation, detail) = (finding.relation.as_deref(), finding.detail.as_deref());
        Some(StatementKey::Statement(finding.operation.as_deref()?, relation, detail))
    }
    // A statement supersedes the rows of indexes and TOAST tables too, whose findings name those.
    let operations = findings.iter().filter(|finding| !finding.is_about_a_catalog_row());
    let operation_keys: HashSet<_> = operations.clone().filter_map(statement).collect();
    let mut main_statements = HashMap::new();
    for (xid, key) in operations.chain(findings).filter_map(|it| it.xid.zip(statement(it))) {
        main_statements.entry(xid).or_insert(key);
    }
    let (mut groups, mut places) = (Vec::<Vec<_>>::new(), HashMap::new());
    for (index, finding) in findings.iter().enumerate() {
        let of_transaction =
            |xid| *main_statements.get(&xid).unwrap_or(&StatementKey::Transaction(xid));
        let cause = (statement(finding).filter(|key| operation_keys.contains(key)))
            .or(finding.xid.filter(|_| finding.is_about_a_catalog_row()).map(of_transaction))
            .unwrap_or(StatementKey::Itself(index));
        let place = *places.entry(cause).or_insert(groups.len());
        match groups.get_mut(place) {
            Some(group) => group.push(finding),
            None => groups.push(vec![finding]),
        }
    }
    groups
}
