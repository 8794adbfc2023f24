//! Boolean queries, which are stored in Polish notation and printed with operators in between.
//!
//! `tsquery`, `ltxtquery` and `query_int` differ only in their operands and their parentheses.
//! A list of ten thousand words is a tree that deep, so the walk keeps its own stack.

use super::nesting::check_len;
use crate::pg::{Append, Malformed};

pub(super) const CORRUPT: Malformed = Malformed("a query's operators do not match its operands");

#[derive(Clone, Copy)]
pub(super) enum QueryNode<T> {
    Operand(T),
    Operator(Connective),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Connective {
    Not,
    And,
    Or,
    /// Holds the distance in words.
    FollowedBy(i16),
}

/// The operator that another one is an argument of.
#[derive(Clone, Copy)]
pub(super) struct Parent {
    pub(super) operator: Connective,
    /// Whether it is printed to the left of that argument.
    pub(super) is_on_the_left: bool,
}

enum QueryStep {
    Visit(usize, Option<Parent>),
    Sign(Connective),
    Close,
}

/// `postfix` has each operator after its left and then its right argument.
pub(super) fn print<T: Copy>(
    postfix: impl Iterator<Item = Result<QueryNode<T>, Malformed>>,
    needs_parentheses: fn(Connective, Parent) -> bool,
    print_operand: impl Fn(T, &mut Vec<u8>) -> Result<(), Malformed>,
    out: &mut Vec<u8>,
) -> Result<(), Malformed> {
    let nodes = link(postfix)?;
    let mut steps = vec![QueryStep::Visit(nodes.len() - 1, None)];
    while let Some(step) = steps.pop() {
        match step {
            QueryStep::Visit(index, parent) => match nodes[index] {
                (QueryNode::Operand(operand), _) => print_operand(operand, out)?,
                (QueryNode::Operator(operator), left) => {
                    if parent.is_some_and(|parent| needs_parentheses(operator, parent)) {
                        out.text("( ");
                        steps.push(QueryStep::Close);
                    }
                    let parent = |is_on_the_left| Some(Parent { operator, is_on_the_left });
                    steps.extend([
                        QueryStep::Visit(index - 1, parent(true)),
                        QueryStep::Sign(operator),
                    ]);
                    steps.extend(left.map(|left| QueryStep::Visit(left, parent(false))));
                }
            },
            QueryStep::Sign(Connective::Not) => out.push(b'!'),
            QueryStep::Sign(Connective::And) => out.text(" & "),
            QueryStep::Sign(Connective::Or) => out.text(" | "),
            QueryStep::Sign(Connective::FollowedBy(1)) => out.text(" <-> "),
            QueryStep::Sign(Connective::FollowedBy(words)) => {
                out.display(format_args!(" <{words}> "))
            }
            QueryStep::Close => out.text(" )"),
        }
        check_len(out)?;
    }
    Ok(())
}

/// A node and the index of its left argument. The right one is always the node before it.
type Linked<T> = (QueryNode<T>, Option<usize>);

/// Fails unless the nodes make exactly one tree.
fn link<T>(
    postfix: impl Iterator<Item = Result<QueryNode<T>, Malformed>>,
) -> Result<Vec<Linked<T>>, Malformed> {
    let (mut nodes, mut roots) = (Vec::new(), Vec::new());
    for node in postfix {
        let (node, mut left) = (node?, None);
        if let QueryNode::Operator(operator) = node {
            roots.pop().ok_or(CORRUPT)?;
            if operator != Connective::Not {
                left = Some(roots.pop().ok_or(CORRUPT)?);
            }
        }
        roots.push(nodes.len());
        nodes.push((node, left));
    }
    if roots.len() == 1 { Ok(nodes) } else { Err(CORRUPT) }
}

/// Reads an item of `ltxtquery` or `query_int`, given its kind and its value.
pub(super) fn contrib_node<T>(
    kind: i16,
    value: i32,
    operand: T,
) -> Result<QueryNode<T>, Malformed> {
    const OPERAND: i16 = 2;
    const OPERATOR: i16 = 3;
    match (kind, u8::try_from(value)) {
        (OPERAND, _) => Ok(QueryNode::Operand(operand)),
        (OPERATOR, Ok(b'!')) => Ok(QueryNode::Operator(Connective::Not)),
        (OPERATOR, Ok(b'&')) => Ok(QueryNode::Operator(Connective::And)),
        (OPERATOR, Ok(b'|')) => Ok(QueryNode::Operator(Connective::Or)),
        _ => Err(CORRUPT),
    }
}

/// Where `ltxtquery` and `query_int` put parentheses.
pub(super) fn contrib_parentheses(operator: Connective, parent: Parent) -> bool {
    operator == Connective::Or || parent.operator == Connective::Not
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(postfix: &str) -> Result<String, Malformed> {
        let nodes = postfix.bytes().map(|byte| {
            contrib_node(if byte.is_ascii_lowercase() { 2 } else { 3 }, byte.into(), byte)
        });
        let mut out = Vec::new();
        let operand = |letter, out: &mut Vec<u8>| {
            out.push(letter);
            Ok(())
        };
        print(nodes, contrib_parentheses, operand, &mut out)?;
        Ok(String::from_utf8(out).unwrap())
    }

    #[test]
    fn refuses_anything_but_one_tree() {
        assert_eq!(text("ab|c!&").unwrap(), "( a | b ) & !c");
        for postfix in ["", "!", "a&", "ab", "ab?"] {
            assert_eq!(text(postfix), Err(CORRUPT), "{postfix}");
        }
    }

    #[test]
    fn depth_takes_no_stack() {
        let conjunction = text(&format!("a{}", "a&".repeat(200_000))).unwrap();
        assert!(conjunction == format!("a{}", " & a".repeat(200_000)));
    }
}
