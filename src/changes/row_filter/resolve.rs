//! Finds what a call in a filter computes, from its C symbol, its types and its collation.

use super::arithmetic::Arithmetic;
use super::cast::{CONVERSIONS, MODIFIERS};
use super::collation::{CaseMap, Collation};
use super::compare::{Order, Test};
use super::error::Refusal;
use super::function::Function;
use super::text::Characters;
use super::value::ScalarType;
use crate::pg::{Layout, Oid};

/// What compiling a filter reads from the catalog.
pub(super) trait FilterCatalog {
    fn layout(&self) -> &'static Layout;
    fn charset(&self) -> Result<Characters, Refusal>;
    /// A function's SQL name and its C symbol.
    fn function(&self, oid: Oid) -> Option<(String, String)>;
    fn operator_name(&self, oid: Oid) -> String;
    fn collation(&self, oid: Oid) -> Option<Collation>;
    fn type_name(&self, oid: Oid) -> String;
    /// Where the changed table's tuples keep the column that the filter knows by this number.
    fn column(&self, number: i16) -> Result<usize, Refusal>;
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
        arguments: &[ScalarType],
        to: ScalarType,
    ) -> Result<Option<Function>, Refusal> {
        let Some(&from) = arguments.first() else { return Ok(None) };
        if let (Some(test), &[left, right]) = (comparison(symbol), arguments) {
            if symbol.contains("_pattern_") {
                // These operators exist to ignore the collation.
            } else if test.is_equality() {
                self.check_equality(left)?;
            } else {
                self.check_ordering(left)?;
            }
            return Ok(Order::of(left, right).map(|order| Function::Compare(order, test)));
        }
        let charset = || match from {
            ScalarType::Bytea => Ok(Characters::SingleByte),
            _ => self.catalog.charset(),
        };
        let like = |ignored_case| {
            self.check_equality(from)?;
            let is_negated = symbol.ends_with("nlike");
            Ok::<_, Refusal>(Function::Like { charset: charset()?, ignored_case, is_negated })
        };
        let has_infinities = self.catalog.layout().has_infinite_intervals;
        Ok(Some(match symbol {
            "textlike" | "textnlike" | "namelike" | "namenlike" | "bytealike" | "byteanlike" => {
                like(None)?
            }
            "texticlike" | "texticnlike" | "nameiclike" | "nameicnlike" => {
                like(Some(self.case()?))?
            }
            "like_escape" | "like_escape_bytea" => Function::LikeEscape(charset()?),
            "text_starts_with" => self.check_equality(from).map(|()| Function::StartsWith)?,
            "textcat" | "byteacat" => Function::Concatenate,
            "lower" => Function::Lower(self.case()?),
            "upper" => Function::Upper(self.case()?),
            "textlen" | "bpcharlen" => {
                Function::Length { charset: charset()?, is_padded: from == ScalarType::Bpchar }
            }
            "textoctetlen" | "bpcharoctetlen" | "byteaoctetlen" => {
                Function::Length { charset: Characters::SingleByte, is_padded: false }
            }
            "text_name" | "bpchar_name" => Function::ToName { from, charset: charset()? },
            "varchar" | "bpchar" => Function::Resize { to, charset: charset()? },
            "interval_time" if has_infinities => Function::FiniteIntervalToTime,
            "interval_scale" => Function::RestrictInterval { has_infinities },
            _ if CONVERSIONS.contains(&symbol) => Function::Convert { from, to },
            _ if MODIFIERS.contains(&symbol) => Function::Modify,
            _ => return Ok(Arithmetic::of_symbol(symbol).map(|op| Function::Arithmetic(op, to))),
        }))
    }

    fn check_equality(self, of: ScalarType) -> Result<(), Refusal> {
        match self.collation {
            _ if !is_collatable(of) => Ok(()),
            Oid::INVALID => Err(Refusal::NoCollation),
            oid if oid.is_builtin() => Ok(()),
            _ => Err(Refusal::Construct(format!("the collation {}", self.look_up()?.name))),
        }
    }

    pub(super) fn check_ordering(self, of: ScalarType) -> Result<(), Refusal> {
        match is_collatable(of).then(|| self.look_up()).transpose()? {
            Some(Collation { name, orders_by_bytes: false, .. }) => Err(Refusal::Ordering(name)),
            _ => Ok(()),
        }
    }

    fn case(self) -> Result<CaseMap, Refusal> {
        let Collation { name, case, .. } = self.look_up()?;
        case.ok_or(Refusal::Case(name))
    }

    fn look_up(self) -> Result<Collation, Refusal> {
        match self.collation {
            Oid::INVALID => Err(Refusal::NoCollation),
            oid => self.catalog.collation(oid).ok_or(Refusal::Lacks { what: "collation", oid }),
        }
    }
}

fn is_collatable(scalar: ScalarType) -> bool {
    matches!(scalar, ScalarType::Text | ScalarType::Bpchar | ScalarType::Name)
}

fn comparison(symbol: &str) -> Option<Test> {
    let mut endings = LEFT_TYPES.iter().filter_map(|left| symbol.strip_prefix(left));
    endings.find_map(|ending| {
        let (letters, right) = ending.split_at_checked(2)?;
        let (_, test) = Test::ALL.into_iter().find(|(own, _)| *own == letters)?;
        RIGHT_TYPES.contains(&right).then_some(test)
    })
}
