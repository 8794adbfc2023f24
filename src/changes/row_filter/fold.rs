//! Computes the constant parts of an expression once, as `eval_const_expressions` does.
//!
//! That also decides which errors the server raises: `1 / n > 0 OR true` never divides, and
//! `n > 0 OR 1 / 0 > 0` fails whatever the row.

use super::error::Failure;
use super::expr::{Expr, FilterOperator};
use super::row::FilterRow;
use super::value::FilterValue;

const NULL: Expr = Expr::Const(FilterValue::Null);

/// `subject` is the subject of the enclosing `CASE`, if that is constant.
pub(super) fn fold(expr: Expr, subject: Option<&Expr>) -> Result<Expr, Failure> {
    let fold = |expr| fold(expr, subject);
    Ok(match expr {
        Expr::Const(_) | Expr::Column(..) => expr,
        Expr::CaseSubject => subject.cloned().unwrap_or(expr),
        Expr::Apply(operator, arguments) => {
            fold_application(operator, arguments.into_iter().map(fold).collect::<Result<_, _>>()?)?
        }
        Expr::Junction { decided_by, terms } => {
            let mut kept = Vec::new();
            for term in terms {
                match fold(term)? {
                    term @ Expr::Const(FilterValue::Bool(value)) if value == decided_by => {
                        return Ok(term);
                    }
                    term => kept.push(term),
                }
            }
            evaluate_if(kept.iter().all(is_const), Expr::Junction { decided_by, terms: kept })?
        }
        Expr::Coalesce(choices) => {
            let mut kept = Vec::new();
            for choice in choices {
                match fold(choice)? {
                    Expr::Const(FilterValue::Null) => {}
                    choice => kept.push(choice),
                }
                if kept.last().is_some_and(is_const) {
                    break;
                }
            }
            evaluate_if(kept.iter().all(is_const), Expr::Coalesce(kept))?
        }
        Expr::Case { subject, branches, otherwise } => {
            fold_case(fold(*subject)?, branches, *otherwise)?
        }
        Expr::RowCompare(test, pairs) => {
            let fold_pair = |(order, left, right)| Ok((order, fold(left)?, fold(right)?));
            Expr::RowCompare(
                test,
                pairs.into_iter().map(fold_pair).collect::<Result<_, Failure>>()?,
            )
        }
    })
}

fn fold_application(operator: FilterOperator, mut arguments: Vec<Expr>) -> Result<Expr, Failure> {
    match operator {
        FilterOperator::Call(_) if arguments.contains(&NULL) => Ok(NULL),
        FilterOperator::NullIf(_) if arguments.contains(&NULL) => Ok(arguments.swap_remove(0)),
        _ => evaluate_if(arguments.iter().all(is_const), Expr::Apply(operator, arguments)),
    }
}

fn fold_case(
    subject: Expr,
    branches: Vec<(Expr, Expr)>,
    mut otherwise: Expr,
) -> Result<Expr, Failure> {
    let fold = |expr| fold(expr, Some(&subject).filter(|subject| is_const(subject)));
    let mut kept = Vec::new();
    for (condition, result) in branches {
        match fold(condition)? {
            Expr::Const(FilterValue::Bool(true)) => {
                otherwise = result;
                break;
            }
            Expr::Const(_) => {}
            condition => kept.push((condition, fold(result)?)),
        }
    }
    let otherwise = fold(otherwise)?;
    Ok(if kept.is_empty() {
        otherwise
    } else {
        Expr::Case { subject: subject.into(), branches: kept, otherwise: otherwise.into() }
    })
}

fn is_const(expr: &Expr) -> bool {
    matches!(expr, Expr::Const(_))
}

fn evaluate_if(is_constant: bool, expr: Expr) -> Result<Expr, Failure> {
    if !is_constant {
        return Ok(expr);
    }
    Ok(Expr::Const(expr.evaluate(&FilterRow::default(), &FilterValue::Null)?.into_owned()))
}
