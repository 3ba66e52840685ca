//! Parses the tokens by recursive descent.

use super::ast::{Access, Element, Expr, Link, Operator};
use super::functions::Function;
use super::lexer::Token;
use super::value::Value;
use super::{Expression, Result, ServiceRead};
use crate::nearest::suggest;

const MAX_NESTING: usize = 32;
const GLOBALS: [&str; 8] = ["process", "ctx", "config", "dshHomePath", "baseUrl", "Number", "JSON", "Object"];

/// The binary operators, from the lowest precedence to the highest. `??` is parsed separately, since it may not be
/// mixed with `||` or `&&`.
const LEVELS: [&[(&str, Operator)]; 4] = [
    &[("||", Operator::Or)],
    &[("&&", Operator::And)],
    &[("===", Operator::Equal), ("!==", Operator::NotEqual)],
    &[("+", Operator::Add)],
];
const EQUALITY_LEVEL: usize = 2;

pub(super) fn parse(tokens: &[Token]) -> Result<Expression> {
    let mut parser =
        Parser { tokens, nesting: 0, parameters: Vec::new(), service_reads: Vec::new(), config_reads: Vec::new() };
    let root = parser.expression()?;
    if !parser.tokens.is_empty() {
        return Err(parser.expected("the end"));
    }
    Ok(Expression { root, service_reads: parser.service_reads, config_reads: parser.config_reads })
}

struct Parser<'a> {
    /// The tokens that are left to read.
    tokens: &'a [Token<'a>],
    nesting: usize,
    parameters: Vec<&'a str>,
    service_reads: Vec<ServiceRead>,
    config_reads: Vec<Vec<String>>,
}

impl<'a> Parser<'a> {
    fn expression(&mut self) -> Result<Expr> {
        self.nested(|parser| {
            let test = parser.short_circuit()?;
            if !parser.eat("?") {
                return Ok(test);
            }
            let then = Box::new(parser.expression()?);
            parser.expect(":")?;
            Ok(Expr::Conditional { test: Box::new(test), then, otherwise: Box::new(parser.expression()?) })
        })
    }

    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Result<Expr>) -> Result<Expr> {
        if self.nesting == MAX_NESTING {
            return Err(format!("the expression nests deeper than the limit of {MAX_NESTING} levels"));
        }
        self.nesting += 1;
        let expr = parse(self);
        self.nesting -= 1;
        expr
    }

    fn short_circuit(&mut self) -> Result<Expr> {
        let mut left = self.binary(EQUALITY_LEVEL)?;
        if self.is_next("??") {
            while self.eat("??") {
                left = Expr::Binary(Operator::Coalesce, Box::new(left), Box::new(self.binary(EQUALITY_LEVEL)?));
            }
        } else {
            for level in (0..EQUALITY_LEVEL).rev() {
                left = self.extend_binary(left, level)?;
            }
        }
        if self.is_next("??") || self.is_next("||") || self.is_next("&&") {
            return Err("`??` can't be mixed with `||` or `&&`; add parentheses".to_owned());
        }
        Ok(left)
    }

    fn binary(&mut self, level: usize) -> Result<Expr> {
        if level == LEVELS.len() {
            return self.unary();
        }
        let left = self.binary(level + 1)?;
        self.extend_binary(left, level)
    }

    fn extend_binary(&mut self, mut left: Expr, level: usize) -> Result<Expr> {
        while let Some(&(_, operator)) = LEVELS[level].iter().find(|(symbol, _)| self.eat(symbol)) {
            left = Expr::Binary(operator, Box::new(left), Box::new(self.binary(level + 1)?));
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Expr> {
        if self.eat("!") {
            Ok(Expr::Not(Box::new(self.nested(Self::unary)?)))
        } else if self.eat("-") {
            Ok(Expr::Negate(Box::new(self.nested(Self::unary)?)))
        } else {
            self.chain()
        }
    }

    fn chain(&mut self) -> Result<Expr> {
        let base = self.primary()?;
        let mut links = Vec::new();
        while self.is_next(".") || self.is_next("?.") || self.is_next("[") {
            let is_optional = self.is_next("?.");
            let access = match self.tokens {
                [_, Token::Name(method), Token::Symbol("("), rest @ ..] if !self.is_next("[") => {
                    self.tokens = rest;
                    self.method(method)?
                }
                _ => Access::Member(self.member()?),
            };
            links.push(Link { is_optional, access });
        }
        Ok(if links.is_empty() { base } else { Expr::Chain(Box::new(base), links) })
    }

    /// The key in `.key`, `?.key`, `[key]` or `?.[key]`.
    fn member(&mut self) -> Result<Expr> {
        let is_optional = self.eat("?.");
        if self.eat("[") {
            let key = self.expression()?;
            self.expect("]")?;
            return Ok(key);
        }
        if !is_optional {
            self.expect(".")?;
        }
        Ok(Expr::Literal(self.name()?.into()))
    }

    fn method(&mut self, name: &str) -> Result<Access> {
        let access = match name {
            "trim" => Access::Trim,
            "map" => Access::Map(self.arrow_function()?),
            "filter" => Access::Filter(self.arrow_function()?),
            _ => return Err(format!("`.{name}()` is not supported; the methods are trim, map and filter")),
        };
        self.expect(")")?;
        Ok(access)
    }

    fn arrow_function(&mut self) -> Result<Expr> {
        use Token::{Name, Symbol};
        let ([Name(parameter), Symbol("=>"), rest @ ..]
        | [Symbol("("), Name(parameter), Symbol(")"), Symbol("=>"), rest @ ..]) = self.tokens
        else {
            return Err("map and filter take a function of one parameter, such as `p => p.name`".to_owned());
        };
        self.tokens = rest;
        if self.is_next("{") {
            return Err("a function body can't be a block; to return an object, write `p => ({...})`".to_owned());
        }
        self.parameters.push(parameter);
        let body = self.expression();
        self.parameters.pop();
        body
    }

    fn primary(&mut self) -> Result<Expr> {
        if self.eat("(") {
            let inner = self.expression()?;
            return self.expect(")").map(|()| inner);
        } else if self.eat("[") {
            return self.separated("]", Self::element).map(Expr::Array);
        } else if self.eat("{") {
            return self.separated("}", Self::property).map(Expr::Object);
        }
        let literal = match self.tokens.first() {
            Some(Token::Number(number)) => Value::Number(*number),
            Some(Token::String(text)) => text.as_str().into(),
            Some(Token::Name("undefined")) => Value::Undefined,
            Some(Token::Name("null")) => Value::Null,
            Some(Token::Name("true")) => Value::Bool(true),
            Some(Token::Name("false")) => Value::Bool(false),
            Some(Token::Name(_)) => return self.named(),
            _ => return Err(self.expected("a value")),
        };
        self.tokens = &self.tokens[1..];
        Ok(Expr::Literal(literal))
    }

    fn element(&mut self) -> Result<Element> {
        if self.eat("...") { self.expression().map(Element::Spread) } else { self.expression().map(Element::Item) }
    }

    fn property(&mut self) -> Result<(String, Expr)> {
        let key = match self.tokens.first() {
            Some(Token::Name(name)) => (*name).to_owned(),
            Some(Token::String(text)) => text.clone(),
            _ => return Err(self.expected("a key")),
        };
        self.tokens = &self.tokens[1..];
        self.expect(":")?;
        Ok((key, self.expression()?))
    }

    fn named(&mut self) -> Result<Expr> {
        let name = self.name()?;
        if let Some(index) = self.parameters.iter().rposition(|parameter| *parameter == name) {
            return Ok(Expr::Parameter(index));
        }
        let path = match name {
            "config" => return Ok(self.config()),
            "ctx" => return self.service(),
            "new" => format!("new {}", self.name()?),
            "process" | "JSON" | "Object" => format!("{name}.{}", self.dotted_name()?),
            _ if GLOBALS.contains(&name) => name.to_owned(),
            _ => return Err(format!("`{name}` is not defined; {}", suggest(name, GLOBALS))),
        };
        let function = match path.as_str() {
            "process.env" => return Ok(Expr::Call(Function::Variable, vec![self.member()?])),
            "process.getBuiltinModule" => Function::named(&self.module_function()?)?,
            _ => Function::named(&path)?,
        };
        if function.is_property() {
            return Ok(Expr::Call(function, Vec::new()));
        }
        self.expect("(")?;
        let arguments = self.separated(")", Self::expression)?;
        if !function.arity().contains(&arguments.len()) {
            return Err(format!("`{path}` can't take {} arguments", arguments.len()));
        }
        Ok(Expr::Call(function, arguments))
    }

    /// Reads `('node:path').join` as `node:path.join`.
    fn module_function(&mut self) -> Result<String> {
        let [Token::Symbol("("), Token::String(module), Token::Symbol(")"), rest @ ..] = self.tokens else {
            return Err("process.getBuiltinModule takes a module's name in quotes".to_owned());
        };
        self.tokens = rest;
        Ok(format!("node:{}.{}", module.strip_prefix("node:").unwrap_or(module), self.dotted_name()?))
    }

    /// Records the keys that follow `config` without consuming them, so that they are then parsed as a chain.
    fn config(&mut self) -> Expr {
        let keys = self.tokens.chunks(2).map_while(|pair| match pair {
            [Token::Symbol("." | "?."), Token::Name(key)] => Some((*key).to_owned()),
            _ => None,
        });
        self.config_reads.push(keys.collect());
        Expr::Config
    }

    fn service(&mut self) -> Result<Expr> {
        match (self.dotted_name(), self.dotted_name()) {
            (Ok(service), Ok(field)) => {
                let read = (service.to_owned(), field.to_owned());
                self.service_reads.push(read.clone());
                Ok(Expr::Service(read))
            }
            _ => Err("ctx can be used only as `ctx.service.field`".to_owned()),
        }
    }

    fn separated<T>(&mut self, close: &str, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") && !self.is_next(close) {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    fn dotted_name(&mut self) -> Result<&'a str> {
        if !self.eat("?.") {
            self.expect(".")?;
        }
        self.name()
    }

    fn name(&mut self) -> Result<&'a str> {
        let [Token::Name(name), rest @ ..] = self.tokens else { return Err(self.expected("a name")) };
        self.tokens = rest;
        Ok(name)
    }

    fn is_next(&self, symbol: &str) -> bool {
        matches!(self.tokens.first(), Some(Token::Symbol(next)) if *next == symbol)
    }

    fn eat(&mut self, symbol: &str) -> bool {
        let found = self.is_next(symbol);
        if found {
            self.tokens = &self.tokens[1..];
        }
        found
    }

    fn expect(&mut self, symbol: &str) -> Result<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    fn expected(&self, wanted: &str) -> String {
        match self.tokens.first() {
            Some(token) => format!("expected {wanted}, found {token}"),
            None => format!("expected {wanted}, found the end"),
        }
    }
}
