//! `tsvector` and `tsquery`.

use super::infix::{self, Connective, Parent, QueryNode};
use super::nesting::{Escape, check_len, print_quoted};
use super::strings::print_flags;
use crate::pg::{Append, Fields, Malformed};

const QUERY_ITEM_LEN: usize = 12;
const OPERAND: u8 = 1;
const OPERATOR: u8 = 2;

/// ```text
/// count N, N entries, then for each: lexeme, [padding to 2, count M, M positions]
/// entry: offset (20 bits), length (11), has positions (1)    position: weight (2), place (14)
/// ```
pub(super) fn print_tsvector(mut fields: Fields<'_>, out: &mut Vec<u8>) -> Result<(), Malformed> {
    let count = fields.u32()? as usize;
    let mut entries = Fields::new(fields.bytes(count.saturating_mul(4))?);
    for index in 0..count {
        let entry = entries.u32()? as usize;
        let mut lexeme = Fields::at(fields.rest(), entry >> 12)?;
        out.text(if index == 0 { "" } else { " " });
        print_lexeme(lexeme.bytes(entry >> 1 & 0x7FF)?, out);
        if entry & 1 == 1 {
            print_positions(lexeme, out)?;
        }
        check_len(out)?;
    }
    Ok(())
}

fn print_positions(mut fields: Fields<'_>, out: &mut Vec<u8>) -> Result<(), Malformed> {
    fields.align(2)?;
    for index in 0..fields.u16()? {
        let position = fields.u16()?;
        out.push(if index == 0 { b':' } else { b',' });
        out.integer(position & 0x3FFF);
        out.text(["", "C", "B", "A"][usize::from(position >> 14)]);
    }
    Ok(())
}

fn print_lexeme(lexeme: &[u8], out: &mut Vec<u8>) {
    print_quoted(lexeme, b'\'', Escape::Doubling, out);
}

/// ```text
/// count N, N items with the root first, then the lexemes
/// operand   1, weights, is a prefix, padding, checksum, offset (20 bits) and length (12)
/// operator  2, code, distance
/// ```
pub(super) fn print_tsquery(mut fields: Fields<'_>, out: &mut Vec<u8>) -> Result<(), Malformed> {
    let count = fields.u32()? as usize;
    if count == 0 {
        return Ok(());
    }
    let (items, _) = fields.bytes(count.saturating_mul(QUERY_ITEM_LEN))?.as_chunks();
    let nodes = items.iter().rev().map(|item: &[u8; QUERY_ITEM_LEN]| {
        Ok(QueryNode::Operator(match *item {
            [OPERAND, ..] => return Ok(QueryNode::Operand(item)),
            [OPERATOR, 1, ..] => Connective::Not,
            [OPERATOR, 2, ..] => Connective::And,
            [OPERATOR, 3, ..] => Connective::Or,
            [OPERATOR, 4, low, high, ..] => Connective::FollowedBy(i16::from_le_bytes([low, high])),
            _ => return Err(infix::CORRUPT),
        }))
    });
    infix::print(nodes, needs_parentheses, |item, out| print_operand(item, fields.rest(), out), out)
}

fn needs_parentheses(operator: Connective, parent: Parent) -> bool {
    let priority = |operator| match operator {
        Connective::Or => 1,
        Connective::And => 2,
        Connective::FollowedBy(_) => 3,
        Connective::Not => 4,
    };
    match (operator, parent.operator) {
        (Connective::FollowedBy(_), Connective::FollowedBy(_)) => parent.is_on_the_left,
        (own, parents) => priority(own) < priority(parents),
    }
}

fn print_operand(
    item: &[u8; QUERY_ITEM_LEN],
    lexemes: &[u8],
    out: &mut Vec<u8>,
) -> Result<(), Malformed> {
    let (weights, is_prefix) = (item[1], item[2] != 0);
    let place = Fields::at(item, 8)?.u32()? as usize;
    print_lexeme(Fields::at(lexemes, place >> 12)?.bytes(place & 0xFFF)?, out);
    if weights != 0 || is_prefix {
        out.text(if is_prefix { ":*" } else { ":" });
        print_flags(weights, &[(8, b'A'), (4, b'B'), (2, b'C'), (1, b'D')], out);
    }
    Ok(())
}
