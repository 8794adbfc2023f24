//! Finds what a call in a filter computes, from its C symbol, its types and its collation.

use super::arithmetic::Arithmetic;
use super::cast::{CONVERSIONS, MODIFIERS};
use super::collation::{CaseMap, FilterCollation};
use super::compare::{Order, Test};
use super::error::FilterRefusal;
use super::function::FilterFunction;
use super::text::Characters;
use super::value::OperandType;
use crate::pg::{Layout, Oid};

/// What compiling a filter reads from the catalog.
pub(super) trait FilterCatalog {
    fn layout(&self) -> &'static Layout;
    fn charset(&self) -> Result<Characters, FilterRefusal>;
    /// A function's SQL name and its C symbol.
    fn function(&self, oid: Oid) -> Option<(String, String)>;
    fn operator_name(&self, oid: Oid) -> String;
    fn collation(&self, oid: Oid) -> Option<FilterCollation>;
    fn type_name(&self, oid: Oid) -> String;
    /// Where the changed table's tuples keep the column that the filter knows by this number.
    fn column(&self, number: i16) -> Result<usize, FilterRefusal>;
}

/// A comparison's symbol is one of these, then `eq` or the like, then one of [`RIGHT_TYPES`].
#[rustfmt::skip]
const LEFT_TYPES: &[&str] = &[
    "bool", "int2", "int4", "int8", "int24", "int28", "int42", "int48", "int82", "int84", "oid",
    "float4", "float8", "float48", "float84", "numeric_", "char", "name", "text", "text_", "bpchar",
    "text_pattern_", "bpchar_pattern_", "bytea", "uuid_", "date_", "time_", "timestamp_", "interval_",
];
const RIGHT_TYPES: &[&str] = &["", "name", "text", "_date", "_timestamp"];

#[derive(Clone, Copy)]
pub(super) struct Resolver<'a> {
    pub(super) catalog: &'a dyn FilterCatalog,
    /// The collation of the call's arguments.
    pub(super) collation: Oid,
}

impl Resolver<'_> {
    /// `None` if walscan does not have the function.
    pub(super) fn function(
        self,
        symbol: &str,
        arguments: &[OperandType],
        to: OperandType,
    ) -> Result<Option<FilterFunction>, FilterRefusal> {
        let Some(&from) = arguments.first() else { return Ok(None) };
        if let (Some(test), &[left, right]) = (comparison(symbol), arguments) {
            if symbol.contains("_pattern_") {
                // These operators exist to ignore the collation.
            } else if test.is_equality() {
                self.check_equality(left)?;
            } else {
                self.check_ordering(left)?;
            }
            return Ok(Order::of(left, right).map(|order| FilterFunction::Compare(order, test)));
        }
        let charset = || match from {
            OperandType::Bytea => Ok(Characters::SingleByte),
            _ => self.catalog.charset(),
        };
        let like = |ignored_case| {
            self.check_equality(from)?;
            let is_negated = symbol.ends_with("nlike");
            Ok::<_, FilterRefusal>(FilterFunction::Like {
                charset: charset()?,
                ignored_case,
                is_negated,
            })
        };
        let has_infinities = self.catalog.layout().has_infinite_intervals;
        Ok(Some(match symbol {
            "textlike" | "textnlike" | "namelike" | "namenlike" | "bytealike" | "byteanlike" => {
                like(None)?
            }
            "texticlike" | "texticnlike" | "nameiclike" | "nameicnlike" => {
                like(Some(self.case()?))?
            }
            "like_escape" | "like_escape_bytea" => FilterFunction::LikeEscape(charset()?),
            "text_starts_with" => self.check_equality(from).map(|()| FilterFunction::StartsWith)?,
            "textcat" | "byteacat" => FilterFunction::Concatenate,
            "lower" => FilterFunction::Lower(self.case()?),
            "upper" => FilterFunction::Upper(self.case()?),
            "textlen" | "bpcharlen" => FilterFunction::Length {
                charset: charset()?,
                is_padded: from == OperandType::Bpchar,
            },
            "textoctetlen" | "bpcharoctetlen" | "byteaoctetlen" => {
                FilterFunction::Length { charset: Characters::SingleByte, is_padded: false }
            }
            "text_name" | "bpchar_name" => FilterFunction::ToName { from, charset: charset()? },
            "varchar" | "bpchar" => FilterFunction::Resize { to, charset: charset()? },
            "interval_time" if has_infinities => FilterFunction::FiniteIntervalToTime,
            "interval_scale" => FilterFunction::RestrictInterval { has_infinities },
            _ if CONVERSIONS.contains(&symbol) => FilterFunction::Convert { from, to },
            _ if MODIFIERS.contains(&symbol) => FilterFunction::Modify,
            _ => {
                return Ok(
                    Arithmetic::of_symbol(symbol).map(|op| FilterFunction::Arithmetic(op, to))
                );
            }
        }))
    }

    fn check_equality(self, of: OperandType) -> Result<(), FilterRefusal> {
        match self.collation {
            _ if !is_collatable(of) => Ok(()),
            Oid::INVALID => Err(FilterRefusal::NoCollation),
            oid if oid.is_builtin() => Ok(()),
            _ => Err(FilterRefusal::Construct(format!("the collation {}", self.look_up()?.name))),
        }
    }

    pub(super) fn check_ordering(self, of: OperandType) -> Result<(), FilterRefusal> {
        match is_collatable(of).then(|| self.look_up()).transpose()? {
            Some(FilterCollation { name, orders_by_bytes: false, .. }) => {
                Err(FilterRefusal::Ordering(name))
            }
            _ => Ok(()),
        }
    }

    fn case(self) -> Result<CaseMap, FilterRefusal> {
        let FilterCollation { name, case, .. } = self.look_up()?;
        case.ok_or(FilterRefusal::Case(name))
    }

    fn look_up(self) -> Result<FilterCollation, FilterRefusal> {
        match self.collation {
            Oid::INVALID => Err(FilterRefusal::NoCollation),
            oid => {
                self.catalog.collation(oid).ok_or(FilterRefusal::Lacks { what: "collation", oid })
            }
        }
    }
}

fn is_collatable(scalar: OperandType) -> bool {
    matches!(scalar, OperandType::Text | OperandType::Bpchar | OperandType::Name)
}

fn comparison(symbol: &str) -> Option<Test> {
    let mut endings = LEFT_TYPES.iter().filter_map(|left| symbol.strip_prefix(left));
    endings.find_map(|ending| {
        let (letters, right) = ending.split_at_checked(2)?;
        let (_, test) = Test::ALL.into_iter().find(|(own, _)| *own == letters)?;
        RIGHT_TYPES.contains(&right).then_some(test)
    })
}
