//! Turns a stored expression into one that can be evaluated, or says what in it cannot be.
//!
//! The nodes are those that `check_simple_rowfilter_expr` lets into a publication.

use std::cmp::Ordering;

use super::compare::{Order, Test};
use super::error::FilterRefusal;
use super::expr::{Expr, FilterOperator};
use super::function::FilterFunction;
use super::node_tree::{self, Node};
use super::resolve::{FilterCatalog, Resolver};
use super::value::{FilterType, FilterValue, OperandType};
use crate::pg::Oid;

const BOOL: Oid = Oid(16);

/// The default B-tree operator families of the types in [`OperandType`].
const DEFAULT_FAMILIES: [u32; 13] =
    [424, 426, 428, 429, 434, 1970, 1976, 1982, 1988, 1989, 1994, 1996, 2968];

/// An expression and the OID of its type.
type Typed = (Expr, Oid);

pub(super) fn compile(text: &[u8], catalog: &dyn FilterCatalog) -> Result<Expr, FilterRefusal> {
    Compiler { catalog }.condition(&node_tree::parse(text)?)
}

#[derive(Clone, Copy)]
struct Compiler<'a> {
    catalog: &'a dyn FilterCatalog,
}

impl<'a> Compiler<'a> {
    fn condition(self, node: &Node<'_>) -> Result<Expr, FilterRefusal> {
        match self.any(node)? {
            (expr, BOOL) => Ok(expr),
            _ => Err(FilterRefusal::Unreadable),
        }
    }

    fn list(self, node: &Node<'_>, field: &str) -> Result<(Vec<Expr>, Vec<Oid>), FilterRefusal> {
        node.children(field)?.into_iter().map(|child| self.any(child)).collect()
    }

    fn any(self, node: &Node<'_>) -> Result<Typed, FilterRefusal> {
        match node.tag {
            "VAR" => self.column(node),
            "CONST" => constant(node),
            "FUNCEXPR" => self.call(node, "funcid", "funcresulttype", FilterOperator::Call),
            "OPEXPR" => self.call(node, "opfuncid", "opresulttype", FilterOperator::Call),
            "DISTINCTEXPR" => {
                self.call(node, "opfuncid", "opresulttype", FilterOperator::IsDistinct)
            }
            "NULLIFEXPR" => self.call(node, "opfuncid", "opresulttype", FilterOperator::NullIf),
            "SCALARARRAYOPEXPR" => Ok((self.quantified(node)?, BOOL)),
            "BOOLEXPR" => Ok((self.logic(node)?, BOOL)),
            "NULLTEST" => Ok((self.null_test(node)?, BOOL)),
            "BOOLEANTEST" => Ok((self.boolean_test(node)?, BOOL)),
            "ROWCOMPAREEXPR" => Ok((self.row_comparison(node)?, BOOL)),
            "RELABELTYPE" => self.relabel(node),
            // Whatever uses the value states the collation again.
            "COLLATEEXPR" => self.any(node.child("arg")?),
            "CASEEXPR" => self.case(node),
            "CASETESTEXPR" => Ok((Expr::CaseSubject, node.oid("typeId")?)),
            "COALESCEEXPR" => {
                Ok((Expr::Coalesce(self.list(node, "args")?.0), node.oid("coalescetype")?))
            }
            "MINMAXEXPR" => self.extreme(node),
            "ARRAYEXPR" if node.get("multidims")? => refuse("an ARRAY of arrays"),
            "ARRAYEXPR" => {
                let (elements, _) = self.list(node, "elements")?;
                Ok((Expr::Apply(FilterOperator::Array, elements), node.oid("array_typeid")?))
            }
            "ROWEXPR" => refuse("a ROW as a value"),
            "XMLEXPR" => refuse("an XML function"),
            tag => refuse(format!("an expression of the kind {}", tag.escape_debug())),
        }
    }

    fn column(self, node: &Node<'_>) -> Result<Typed, FilterRefusal> {
        let (index, oid) = (self.catalog.column(node.get("varattno")?)?, node.oid("vartype")?);
        Ok((Expr::Column(index, FilterType::of(oid)), oid))
    }

    fn call(
        self,
        node: &Node<'_>,
        function_field: &str,
        type_field: &str,
        operator: fn(FilterFunction) -> FilterOperator,
    ) -> Result<Typed, FilterRefusal> {
        let ((arguments, types), result) = (self.list(node, "args")?, node.oid(type_field)?);
        let types = types.into_iter().map(|oid| FilterType::of(oid).scalar()).collect();
        let function = self.function(node, function_field, types, FilterType::of(result))?;
        Ok((Expr::Apply(operator(function), arguments), result))
    }

    fn function(
        self,
        node: &Node<'_>,
        field: &str,
        arguments: Option<Vec<OperandType>>,
        result: FilterType,
    ) -> Result<FilterFunction, FilterRefusal> {
        let oid = node.oid(field)?;
        let (name, symbol) =
            self.catalog.function(oid).ok_or(FilterRefusal::Lacks { what: "function", oid })?;
        let function = match (arguments, result) {
            (Some(arguments), FilterType::Scalar(result)) if oid.is_builtin() => {
                self.resolver(node.oid("inputcollid")?).function(&symbol, &arguments, result)?
            }
            _ => None,
        };
        function.ok_or_else(|| match node.oid("opno") {
            Ok(oid) => {
                FilterRefusal::Operator { name: self.catalog.operator_name(oid), function: name }
            }
            Err(_) => FilterRefusal::Function(name),
        })
    }

    fn resolver(self, collation: Oid) -> Resolver<'a> {
        Resolver { catalog: self.catalog, collation }
    }

    fn quantified(self, node: &Node<'_>) -> Result<Expr, FilterRefusal> {
        let (arguments, types) = self.list(node, "args")?;
        let [value, array] = types[..] else { return Err(FilterRefusal::Unreadable) };
        let types = match (FilterType::of(value), FilterType::of(array)) {
            (FilterType::Scalar(value), FilterType::Array(element, _)) => {
                Some(vec![value, element])
            }
            _ => None,
        };
        let function = self.function(node, "opfuncid", types, FilterType::BOOL)?;
        Ok(Expr::Apply(
            FilterOperator::Quantified { function, decided_by: node.get("useOr")? },
            arguments,
        ))
    }

    fn logic(self, node: &Node<'_>) -> Result<Expr, FilterRefusal> {
        let terms = node.children("args")?.into_iter().map(|term| self.condition(term));
        let terms = terms.collect::<Result<_, _>>()?;
        match node.get::<String>("boolop")?.as_str() {
            "and" => Ok(Expr::Junction { decided_by: false, terms }),
            "or" => Ok(Expr::Junction { decided_by: true, terms }),
            "not" => Ok(Expr::Apply(FilterOperator::Call(FilterFunction::Not), terms)),
            _ => Err(FilterRefusal::Unreadable),
        }
    }

    fn null_test(self, node: &Node<'_>) -> Result<Expr, FilterRefusal> {
        let is_negated = node.get::<u8>("nulltesttype")? == 1;
        let test = |value| {
            // A column's value need not be unpacked, or even be in the WAL.
            let value = match value {
                Expr::Column(index, _) => Expr::Column(index, FilterType::Opaque),
                other => other,
            };
            negated_if(is_negated, Expr::Apply(FilterOperator::IsNull, vec![value]))
        };
        match node.child("arg")? {
            value if !node.get::<bool>("argisrow")? => Ok(test(self.any(value)?.0)),
            row if row.tag == "ROWEXPR" => {
                let terms = self.list(row, "args")?.0.into_iter().map(test).collect();
                Ok(Expr::Junction { decided_by: false, terms })
            }
            _ => refuse("IS NULL on a composite value"),
        }
    }

    /// The tests are numbered in pairs: `IS TRUE`, `IS NOT TRUE`, then `FALSE` and `UNKNOWN`.
    fn boolean_test(self, node: &Node<'_>) -> Result<Expr, FilterRefusal> {
        let number: usize = node.get("booltesttype")?;
        let wanted = [FilterValue::Bool(true), FilterValue::Bool(false), FilterValue::Null]
            .into_iter()
            .nth(number / 2);
        let wanted = Expr::Const(wanted.ok_or(FilterRefusal::Unreadable)?);
        let is_distinct =
            FilterOperator::IsDistinct(FilterFunction::Compare(Order::Plain, Test::Equal));
        let is_not = Expr::Apply(is_distinct, vec![self.condition(node.child("arg")?)?, wanted]);
        Ok(negated_if(number.is_multiple_of(2), is_not))
    }

    fn row_comparison(self, node: &Node<'_>) -> Result<Expr, FilterRefusal> {
        // 18 renamed the field.
        let strategy: usize = node.get("cmptype").or_else(|_| node.get("rctype"))?;
        let (_, test) =
            *Test::ALL.get(strategy.wrapping_sub(1)).ok_or(FilterRefusal::Unreadable)?;
        if !node.oids("opfamilies")?.iter().all(|Oid(oid)| DEFAULT_FAMILIES.contains(oid)) {
            return refuse("a row comparison by an uncommon operator or type");
        }
        let pairs = node.children("largs")?.into_iter().zip(node.children("rargs")?);
        let pairs = pairs.zip(node.oids("inputcollids")?).map(|((left, right), collation)| {
            let ((left, left_type), (right, right_type)) = (self.any(left)?, self.any(right)?);
            Ok((self.order(left_type, right_type, collation)?, left, right))
        });
        Ok(Expr::RowCompare(test, pairs.collect::<Result<_, FilterRefusal>>()?))
    }

    fn extreme(self, node: &Node<'_>) -> Result<Typed, FilterRefusal> {
        let oid = node.oid("minmaxtype")?;
        let order = self.order(oid, oid, node.oid("inputcollid")?)?;
        let wanted = if node.get::<u8>("op")? == 0 { Ordering::Greater } else { Ordering::Less };
        Ok((Expr::Apply(FilterOperator::Extreme(order, wanted), self.list(node, "args")?.0), oid))
    }

    fn order(self, left: Oid, right: Oid, collation: Oid) -> Result<Order, FilterRefusal> {
        if let (FilterType::Scalar(left), FilterType::Scalar(right)) =
            (FilterType::of(left), FilterType::of(right))
            && let Some(order) = Order::of(left, right)
        {
            return self.resolver(collation).check_ordering(left).map(|()| order);
        }
        refuse(format!("the order of the type {}", self.catalog.type_name(left)))
    }

    /// A cast that keeps the value's bits.
    fn relabel(self, node: &Node<'_>) -> Result<Typed, FilterRefusal> {
        let ((value, from_oid), to_oid) = (self.any(node.child("arg")?)?, node.oid("resulttype")?);
        let expr = match (FilterType::of(from_oid), FilterType::of(to_oid)) {
            (from, to) if from == to => value,
            (FilterType::Scalar(OperandType::Text), FilterType::Scalar(OperandType::Bpchar)) => {
                value
            }
            (
                FilterType::Scalar(from @ OperandType::Int4),
                FilterType::Scalar(to @ OperandType::Oid),
            )
            | (
                FilterType::Scalar(from @ OperandType::Oid),
                FilterType::Scalar(to @ OperandType::Int4),
            ) => {
                Expr::Apply(FilterOperator::Call(FilterFunction::Convert { from, to }), vec![value])
            }
            _ => {
                let [from, to] = [from_oid, to_oid].map(|oid| self.catalog.type_name(oid));
                return refuse(format!("a cast from {from} to {to}"));
            }
        };
        Ok((expr, to_oid))
    }

    fn case(self, node: &Node<'_>) -> Result<Typed, FilterRefusal> {
        let subject = match node.optional_child("arg")? {
            Some(subject) => self.any(subject)?.0.into(),
            None => Expr::Const(FilterValue::Null).into(),
        };
        let branches = node.children("args")?.into_iter().map(|when| {
            Ok((self.condition(when.child("expr")?)?, self.any(when.child("result")?)?.0))
        });
        let branches = branches.collect::<Result<_, FilterRefusal>>()?;
        let otherwise = self.any(node.child("defresult")?)?.0.into();
        Ok((Expr::Case { subject, branches, otherwise }, node.oid("casetype")?))
    }
}

fn constant(node: &Node<'_>) -> Result<Typed, FilterRefusal> {
    let oid = node.oid("consttype")?;
    let value = match node.get("constisnull")? {
        true => FilterValue::Null,
        false => FilterType::of(oid).read(node.datum("constvalue")?)?.into_owned(),
    };
    Ok((Expr::Const(value), oid))
}

fn negated_if(is_negated: bool, expr: Expr) -> Expr {
    if is_negated {
        Expr::Apply(FilterOperator::Call(FilterFunction::Not), vec![expr])
    } else {
        expr
    }
}

fn refuse<T>(construct: impl Into<String>) -> Result<T, FilterRefusal> {
    Err(FilterRefusal::Construct(construct.into()))
}
