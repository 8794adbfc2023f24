//! intarray's `query_int`: a count, then items with the root last.
//!
//! ```text
//! item: kind (16 bits), offset of the left argument (16), the number or the operator's sign (32)
//! ```

use crate::changes::types::infix;
use crate::pg::{Append, Fields, Malformed};

pub(crate) fn print_query(mut fields: Fields<'_>, out: &mut Vec<u8>) -> Result<(), Malformed> {
    let nodes = (0..fields.u32()?).map(|_| {
        let (kind, _left, value) = (fields.i16()?, fields.i16()?, fields.i32()?);
        infix::contrib_node(kind, value, value)
    });
    let print_operand = |number: i32, out: &mut Vec<u8>| {
        out.integer(number);
        Ok(())
    };
    infix::print(nodes, infix::contrib_parentheses, print_operand, out)
}
