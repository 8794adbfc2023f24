//! A compiled expression and its evaluation.
//!
//! Parts are evaluated in the server's order, and skipped where it skips them, so that
//! `n <> 0 AND 10 / n > 1` fails for the same rows as there: none.

use std::cmp::Ordering;

use smallvec::SmallVec;

use super::compare::{Order, Test};
use super::error::Failure;
use super::function::FilterFunction;
use super::row::FilterRow;
use super::value::{FilterType, FilterValue};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Expr {
    Const(FilterValue<'static>),
    /// Holds the column's place in the tuple.
    Column(usize, FilterType),
    Apply(FilterOperator, Vec<Expr>),
    /// `OR` is decided by a term that is true, and `AND` by one that is false.
    Junction {
        decided_by: bool,
        terms: Vec<Expr>,
    },
    Coalesce(Vec<Expr>),
    /// `subject` is the `x` of `CASE x WHEN ...`, and null where there is none.
    Case {
        subject: Box<Expr>,
        branches: Vec<(Expr, Expr)>,
        otherwise: Box<Expr>,
    },
    CaseSubject,
    /// `(a, b) < (c, d)`.
    RowCompare(Test, Vec<(Order, Expr, Expr)>),
}

/// What is applied to arguments that have all been evaluated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FilterOperator {
    Call(FilterFunction),
    IsNull,
    /// Holds the equality.
    IsDistinct(FilterFunction),
    NullIf(FilterFunction),
    /// `ANY` is decided by an element for which the function is true, and `ALL` by false.
    Quantified {
        function: FilterFunction,
        decided_by: bool,
    },
    /// `GREATEST` or `LEAST`.
    Extreme(Order, Ordering),
    Array,
}

impl Expr {
    pub(super) fn is_true(&self, row: &FilterRow<'_>) -> Result<bool, Failure> {
        Ok(self.evaluate(row, &FilterValue::Null)? == FilterValue::Bool(true))
    }

    pub(super) fn evaluate<'a, 'row: 'a>(
        &'a self,
        row: &FilterRow<'row>,
        subject: &FilterValue<'a>,
    ) -> Result<FilterValue<'a>, Failure> {
        let evaluate = |expr: &'a Self| expr.evaluate(row, subject);
        match self {
            Self::Const(value) => Ok(value.borrowed()),
            Self::Column(index, data_type) => row.value(*index, *data_type),
            Self::CaseSubject => Ok(subject.clone()),
            Self::Apply(operator, arguments) => match (*operator, &arguments[..]) {
                // The list of an `IN` is not copied for each row.
                (
                    FilterOperator::Quantified { function, decided_by },
                    [value, Self::Const(FilterValue::Array(elements))],
                ) => quantified(function, decided_by, &evaluate(value)?, elements),
                _ => {
                    let values: Result<SmallVec<[_; 2]>, _> =
                        arguments.iter().map(evaluate).collect();
                    operator.apply(&values?)
                }
            },
            Self::Junction { decided_by, terms } => decide(*decided_by, terms.iter().map(evaluate)),
            Self::Coalesce(choices) => {
                let mut values = choices.iter().map(evaluate);
                values
                    .find(|value| *value != Ok(FilterValue::Null))
                    .unwrap_or(Ok(FilterValue::Null))
            }
            Self::Case { subject, branches, otherwise } => {
                let subject = evaluate(subject)?;
                for (condition, result) in branches {
                    if condition.evaluate(row, &subject)? == FilterValue::Bool(true) {
                        return evaluate(result);
                    }
                }
                evaluate(otherwise)
            }
            Self::RowCompare(test, pairs) => {
                for (order, left, right) in pairs {
                    let ordering = match (evaluate(left)?, evaluate(right)?) {
                        (FilterValue::Null, _) | (_, FilterValue::Null) => {
                            return Ok(FilterValue::Null);
                        }
                        (left, right) => order.compare(&left, &right)?,
                    };
                    if ordering.is_ne() {
                        return Ok(FilterValue::Bool(test.holds(ordering)));
                    }
                }
                Ok(FilterValue::Bool(test.holds(Ordering::Equal)))
            }
        }
    }
}

impl FilterOperator {
    fn apply<'a>(self, values: &[FilterValue<'a>]) -> Result<FilterValue<'a>, Failure> {
        match (self, values) {
            (Self::Call(function), _) => function.call(values),
            (Self::IsNull, [value]) => Ok(FilterValue::Bool(value.is_null())),
            (Self::IsDistinct(equals), [a, b]) => {
                Ok(FilterValue::Bool(match equals.call(values)? {
                    FilterValue::Bool(are_equal) => !are_equal,
                    _ => a.is_null() != b.is_null(),
                }))
            }
            (Self::NullIf(equals), [value, _]) => match equals.call(values)? {
                FilterValue::Bool(true) => Ok(FilterValue::Null),
                _ => Ok(value.clone()),
            },
            (Self::Quantified { .. }, [_, FilterValue::Null]) => Ok(FilterValue::Null),
            (Self::Quantified { function, decided_by }, [value, FilterValue::Array(elements)]) => {
                quantified(function, decided_by, value, elements)
            }
            (Self::Extreme(order, wanted), _) => {
                let mut best = &FilterValue::Null;
                for value in values.iter().filter(|value| !value.is_null()) {
                    if best.is_null() || order.compare(value, best)? == wanted {
                        best = value;
                    }
                }
                Ok(best.clone())
            }
            (Self::Array, _) => Ok(FilterValue::Array(values.to_vec())),
            _ => Err(Failure::WRONG_TYPE),
        }
    }
}

fn quantified(
    function: FilterFunction,
    decided_by: bool,
    value: &FilterValue<'_>,
    elements: &[FilterValue<'_>],
) -> Result<FilterValue<'static>, Failure> {
    let call = |element: &FilterValue<'_>| function.call(&[value.borrowed(), element.borrowed()]);
    decide(decided_by, elements.iter().map(call))
}

/// SQL's three-valued `OR` or `AND`, which stops at the first term that decides it.
fn decide<'a>(
    decided_by: bool,
    terms: impl Iterator<Item = Result<FilterValue<'a>, Failure>>,
) -> Result<FilterValue<'static>, Failure> {
    let mut result = FilterValue::Bool(!decided_by);
    for term in terms {
        match term? {
            FilterValue::Bool(term) if term == decided_by => return Ok(FilterValue::Bool(term)),
            FilterValue::Bool(_) => {}
            _ => result = FilterValue::Null,
        }
    }
    Ok(result)
}
