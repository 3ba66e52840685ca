//! Expressions, with every name already resolved.

use super::ServiceRead;
use super::functions::Function;
use super::value::Value;

pub(super) enum Expr {
    Literal(Value),
    Array(Vec<Element>),
    Object(Vec<(String, Expr)>),
    /// An arrow function's parameter, counted from the outermost function.
    Parameter(usize),
    Config,
    Service(ServiceRead),
    Call(Function, Vec<Expr>),
    /// A value and the accesses that follow it. They are kept together because `?.` skips all of the rest.
    Chain(Box<Expr>, Vec<Link>),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    Binary(Operator, Box<Expr>, Box<Expr>),
    Conditional {
        test: Box<Expr>,
        then: Box<Expr>,
        otherwise: Box<Expr>,
    },
}

pub(super) enum Element {
    Item(Expr),
    Spread(Expr),
}

pub(super) struct Link {
    pub is_optional: bool,
    pub access: Access,
}

pub(super) enum Access {
    Member(Expr),
    Trim,
    /// The body of the arrow function.
    Map(Expr),
    Filter(Expr),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operator {
    Coalesce,
    Or,
    And,
    Equal,
    NotEqual,
    Add,
}
