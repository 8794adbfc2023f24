//! The `reg*` types (`regproc.c`).

use super::index::Named;
use super::namer::Namer;
use crate::catalog::rows::{Class, Collation, Database, Function, Namespace, Operator, Role};
use crate::catalog::rows::{RowType, TextSearchConfig, TextSearchDictionary, Type};
use crate::changes::types::error::Unprintable;
use crate::changes::types::scalar::{Reference, Scalar};
use crate::pg::{Append, Oid};

/// `FirstGenbkiObjectId`. A lower OID means the same object in every cluster.
const FIRST_VARYING_OID: Oid = Oid(10_000);
const ANY_ENCODING: i32 = -1;
/// SQL_ASCII, EUC_JIS_2004, MULE_INTERNAL, LATIN10 and WIN874.
const ENCODINGS_WITHOUT_ICU: [i32; 5] = [0, 5, 7, 17, 21];

type Printed = Result<(), Unprintable>;

pub(crate) fn print(
    namer: Namer<'_>,
    reference: Reference,
    oid: Oid,
    is_input: bool,
    out: &mut Vec<u8>,
) -> Printed {
    if !oid.is_valid() {
        // A hyphen is an operator's name.
        let is_operator =
            matches!(reference, Reference::Operator | Reference::OperatorWithArguments);
        out.push(if is_operator { b'0' } else { b'-' });
        return Ok(());
    }
    namer.require(Scalar::Reference(reference))?;
    let mut printer = NamePrinter { namer, oid, is_input, out };
    match reference {
        Reference::Class => printer.with_row(NamePrinter::plain::<Class>),
        Reference::TextSearchConfig => printer.with_row(NamePrinter::plain::<TextSearchConfig>),
        Reference::TextSearchDictionary => {
            printer.with_row(NamePrinter::plain::<TextSearchDictionary>)
        }
        Reference::Type => printer.with_row(|printer, row: &Type| printer.argument(row.oid)),
        Reference::Function => printer.with_row(NamePrinter::function),
        Reference::FunctionWithArguments => printer.with_row(NamePrinter::function_with_arguments),
        Reference::Operator => printer.with_row(NamePrinter::operator),
        Reference::OperatorWithArguments => printer.with_row(NamePrinter::operator_with_arguments),
        Reference::Collation => printer.with_row(NamePrinter::collation),
        Reference::Namespace => {
            printer.with_row(|printer, row: &Namespace| printer.unqualified(row.name.bytes()))
        }
        Reference::Role => {
            printer.with_row(|printer, row: &Role| printer.unqualified(row.name.bytes()))
        }
    }
}

struct NamePrinter<'a, 'b> {
    namer: Namer<'a>,
    oid: Oid,
    is_input: bool,
    out: &'b mut Vec<u8>,
}

impl<'a> NamePrinter<'a, '_> {
    /// Prints the object with `print`, or else its OID if there is no such object.
    fn with_row<T: RowType>(&mut self, print: fn(&mut Self, &'a T) -> Printed) -> Printed {
        match self.namer.view.get(self.oid) {
            Some(row) => return print(self, row),
            None => self.out.integer(self.oid.0),
        }
        Ok(())
    }

    fn unqualified(&mut self, name: &[u8]) -> Printed {
        self.namer.print_identifier(name, self.out);
        Ok(())
    }

    fn plain<T: Named>(&mut self, row: &'a T) -> Printed {
        self.namer.print_name(row, self.namer.is_visible(row, |_| true), self.out)
    }

    /// A function's name alone stands for it only if the search path has no other signature.
    fn function(&mut self, row: &'a Function) -> Printed {
        let competes = |other: &Function| arguments(other) == arguments(row);
        if self.is_input && self.is_overloaded(row) {
            return self.as_number();
        }
        let is_visible =
            self.namer.namesakes(row).all(competes) && self.namer.is_visible(row, competes);
        self.namer.print_name(row, is_visible, self.out)
    }

    fn function_with_arguments(&mut self, row: &'a Function) -> Printed {
        let is_visible = self.namer.is_visible(row, |other| arguments(other) == arguments(row));
        self.namer.print_name(row, is_visible, self.out)?;
        self.argument_list(arguments(row).ok_or(Unprintable::UnknownObject)?)
    }

    fn operator(&mut self, row: &'a Operator) -> Printed {
        let competes = |other: &Operator| operands(other) == operands(row);
        if self.is_input && self.is_overloaded(row) {
            return self.as_number();
        }
        let is_visible =
            self.namer.namesakes(row).all(competes) && self.namer.is_visible(row, competes);
        self.operator_name(row, is_visible)
    }

    fn operator_with_arguments(&mut self, row: &'a Operator) -> Printed {
        let is_visible = self.namer.is_visible(row, |other| operands(other) == operands(row));
        self.operator_name(row, is_visible)?;
        self.argument_list(&operands(row))
    }

    fn operator_name(&mut self, row: &Operator, is_visible: bool) -> Printed {
        if !is_visible {
            self.namer.print_schema(row.namespace, self.out)?;
        }
        self.out.extend_from_slice(row.name.bytes());
        Ok(())
    }

    /// Whether even the qualified name is ambiguous, so that no server would read it back.
    fn is_overloaded<T: Named>(&self, row: &'a T) -> bool {
        let mut namesakes = self.namer.in_schema::<T>(row.schema(), row.name().bytes());
        namesakes.any(|other| other.oid() != self.oid)
    }

    fn as_number(&mut self) -> Printed {
        if self.oid >= FIRST_VARYING_OID {
            return Err(Unprintable::OverloadedName);
        }
        self.out.integer(self.oid.0);
        Ok(())
    }

    fn argument_list(&mut self, types: &[Oid]) -> Printed {
        self.out.push(b'(');
        for (index, &type_oid) in types.iter().enumerate() {
            self.out.text(if index == 0 { "" } else { "," });
            self.argument(type_oid)?;
        }
        self.out.push(b')');
        Ok(())
    }

    fn argument(&mut self, type_oid: Oid) -> Printed {
        if type_oid.is_valid() {
            return self.namer.print_type(type_oid, None, self.out);
        }
        self.out.text("NONE");
        Ok(())
    }

    /// A name finds only the collations that suit the database's encoding, the exact one first.
    fn collation(&mut self, row: &'a Collation) -> Printed {
        let namer = self.namer;
        let database =
            namer.history().nearest::<Database>(Oid::INVALID, namer.database, namer.at.lsn);
        let encoding = database.ok_or(Unprintable::UnknownObject)?.encoding;
        let suits = |other: &&Collation| match other.encoding {
            ANY_ENCODING => {
                other.locale.provider.0 != b'i' || !ENCODINGS_WITHOUT_ICU.contains(&encoding)
            }
            own => own == encoding,
        };
        let found = namer.path().find_map(|schema| {
            let usable = namer.in_schema::<Collation>(schema, row.name.bytes()).filter(suits);
            usable.max_by_key(|other| other.encoding)
        });
        namer.print_name(row, found.is_some_and(|found| found.oid == row.oid), self.out)
    }
}

fn arguments(function: &Function) -> Option<&[Oid]> {
    function.details.as_ref().map(|details| &details.arguments[..])
}

fn operands(operator: &Operator) -> [Oid; 2] {
    [operator.left, operator.right]
}
