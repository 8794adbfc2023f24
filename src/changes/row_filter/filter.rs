//! One table's filters from all the chosen publications (`pgoutput_row_filter_init`).

use std::borrow::Cow;

use super::compile::compile;
use super::error::FilterRefusal;
use super::expr::Expr;
use super::fold::fold;
use super::resolve::FilterCatalog;
use super::value::FilterValue;
use crate::changes::model::operation::{ChangeKind, ChangeKinds};

const FILTERED: [ChangeKind; 3] = [ChangeKind::Insert, ChangeKind::Update, ChangeKind::Delete];

/// One publication's part in a table's filter.
pub(crate) struct PublicationFilter<'a> {
    /// As SQL writes it.
    pub(crate) publication: String,
    pub(crate) operations: ChangeKinds,
    /// `None` if the catalog lacks it.
    pub(crate) text: Option<Cow<'a, [u8]>>,
}

/// For each operation that is filtered, its condition, or why that cannot be evaluated.
#[derive(Debug)]
pub(crate) struct RowFilter(Vec<(ChangeKind, Result<Expr, String>)>);

impl RowFilter {
    /// `None` if no operation is filtered.
    pub(super) fn new(
        sources: &[PublicationFilter<'_>],
        catalog: &dyn FilterCatalog,
    ) -> Option<Self> {
        let prepare = |source: &PublicationFilter<'_>| {
            let expr = source
                .text
                .as_ref()
                .ok_or(FilterRefusal::NoText)
                .and_then(|text| compile(text, catalog));
            expr.and_then(|expr| Ok(fold(expr, None)?)).map_err(|refusal| {
                format!("the row filter of the publication {} {refusal}", source.publication)
            })
        };
        let prepared: Vec<_> = sources.iter().map(|it| (it.operations, prepare(it))).collect();
        let conditions = FILTERED.into_iter().filter_map(|operation| {
            let own = prepared.iter().filter(|(operations, _)| operations.has(operation));
            let terms: Vec<_> = own.map(|(_, term)| term.clone()).collect();
            let passes_all =
                terms.is_empty() || terms.contains(&Ok(Expr::Const(FilterValue::Bool(true))));
            let terms = terms.into_iter().collect::<Result<_, _>>();
            let condition = terms.map(|terms| Expr::Junction { decided_by: true, terms });
            (!passes_all).then_some((operation, condition))
        });
        Some(Self(conditions.collect())).filter(|filter| !filter.0.is_empty())
    }

    pub(super) fn condition(&self, operation: ChangeKind) -> Option<&Result<Expr, String>> {
        self.0.iter().find(|(own, _)| *own == operation).map(|(_, condition)| condition)
    }

    /// Why it cannot be evaluated for some operation, if so.
    pub(crate) fn refusal(&self) -> Option<&str> {
        self.0.iter().find_map(|(_, condition)| condition.as_ref().err()).map(String::as_str)
    }
}
