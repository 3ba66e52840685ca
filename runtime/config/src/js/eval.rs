//! Evaluates an expression within a budget of work.

use std::path::Path;
use std::rc::Rc;

use super::ast::{Access, Element, Expr, Link, Operator};
use super::value::{Budget, Value, trim};
use super::{Result, Scope};

/// A long run of operators makes a deep tree that the parser does not count as nesting, so the evaluator has its own
/// limit.
const MAX_DEPTH: usize = 100;

pub(super) struct Evaluator<'a> {
    scope: Scope<'a>,
    dir: &'a Path,
    /// The scope's config, converted on first use.
    config: Option<Value>,
    parameters: Vec<Value>,
    depth: usize,
    pub budget: Budget,
}

impl<'a> Evaluator<'a> {
    pub fn new(scope: Scope<'a>, dir: &'a Path, budget: Budget) -> Self {
        Self { scope, dir, config: None, parameters: Vec::new(), depth: 0, budget }
    }

    pub fn eval(&mut self, expr: &Expr) -> Result<Value> {
        if self.depth == MAX_DEPTH {
            return Err(format!("the expression chains more than the limit of {MAX_DEPTH} operators"));
        }
        self.depth += 1;
        let value = self.step(expr)?;
        self.depth -= 1;
        // The caller may copy or scan a string, so each string costs its length.
        self.budget.spend(1, value.text_length())?;
        Ok(value)
    }

    fn step(&mut self, expr: &Expr) -> Result<Value> {
        match expr {
            Expr::Literal(value) => Ok(value.clone()),
            Expr::Array(elements) => self.array(elements),
            Expr::Object(properties) => self.object(properties),
            Expr::Parameter(index) => Ok(self.parameters[*index].clone()),
            Expr::Config => self.config(),
            Expr::Service(read) => match self.scope.services.and_then(|services| services.get(read)) {
                Some(json) if !json.is_null() => Value::from_json(json, &mut self.budget),
                _ => Ok(Value::Undefined),
            },
            Expr::Call(function, arguments) => {
                let arguments = arguments.iter().map(|argument| self.eval(argument)).collect::<Result<Vec<_>>>()?;
                function.call(&arguments, self.scope, self.dir, &mut self.budget)
            }
            Expr::Chain(base, links) => self.chain(base, links),
            Expr::Not(operand) => Ok(Value::Bool(!self.eval(operand)?.is_truthy())),
            Expr::Negate(operand) => Ok(Value::Number(-self.eval(operand)?.to_number()?)),
            Expr::Binary(operator, left, right) => self.binary(*operator, left, right),
            Expr::Conditional { test, then, otherwise } => {
                let branch = if self.eval(test)?.is_truthy() { then } else { otherwise };
                self.eval(branch)
            }
        }
    }

    fn config(&mut self) -> Result<Value> {
        if let (None, Some(json)) = (&self.config, self.scope.config) {
            self.config = Some(Value::from_json(json, &mut self.budget)?);
        }
        Ok(self.config.clone().unwrap_or(Value::Undefined))
    }

    fn array(&mut self, elements: &[Element]) -> Result<Value> {
        let mut items = Vec::new();
        for element in elements {
            match element {
                Element::Item(item) => items.push(self.eval(item)?),
                Element::Spread(array) => {
                    let spread = items_of(self.eval(array)?, "`...`")?;
                    self.budget.spend(spread.len(), 0)?;
                    items.extend_from_slice(&spread);
                }
            }
        }
        Ok(Value::Array(items.into()))
    }

    fn object(&mut self, properties: &[(String, Expr)]) -> Result<Value> {
        self.budget.spend(0, properties.iter().map(|(key, _)| key.len()).sum())?;
        let members = properties.iter().map(|(key, value)| Ok((key.clone(), self.eval(value)?)));
        Ok(Value::Object(Rc::new(members.collect::<Result<_>>()?)))
    }

    fn binary(&mut self, operator: Operator, left: &Expr, right: &Expr) -> Result<Value> {
        let left = self.eval(left)?;
        match operator {
            Operator::Coalesce if !left.is_nullish() => Ok(left),
            Operator::Or if left.is_truthy() => Ok(left),
            Operator::And if !left.is_truthy() => Ok(left),
            Operator::Coalesce | Operator::Or | Operator::And => self.eval(right),
            Operator::Equal => Ok(Value::Bool(left.strictly_equals(&self.eval(right)?))),
            Operator::NotEqual => Ok(Value::Bool(!left.strictly_equals(&self.eval(right)?))),
            Operator::Add => add(&left, &self.eval(right)?),
        }
    }

    fn chain(&mut self, base: &Expr, links: &[Link]) -> Result<Value> {
        let mut value = self.eval(base)?;
        for link in links {
            if link.is_optional && value.is_nullish() {
                return Ok(Value::Undefined);
            }
            self.budget.spend(1, value.text_length())?;
            value = self.access(value, &link.access)?;
        }
        Ok(value)
    }

    fn access(&mut self, target: Value, access: &Access) -> Result<Value> {
        match access {
            Access::Member(key) => target.member(&self.eval(key)?.to_text()?),
            Access::Trim => match target {
                Value::String(text) => Ok(trim(&text).into()),
                other => Err(format!("trim needs a string, but it got {}", other.kind())),
            },
            Access::Map(body) => {
                let items = items_of(target, "map")?;
                items.iter().map(|item| self.apply(body, item)).collect::<Result<_>>().map(Value::Array)
            }
            Access::Filter(body) => {
                let mut kept = Vec::new();
                for item in items_of(target, "filter")?.iter() {
                    if self.apply(body, item)?.is_truthy() {
                        kept.push(item.clone());
                    }
                }
                Ok(Value::Array(kept.into()))
            }
        }
    }

    fn apply(&mut self, body: &Expr, argument: &Value) -> Result<Value> {
        self.parameters.push(argument.clone());
        let result = self.eval(body);
        self.parameters.pop();
        result
    }
}

fn add(left: &Value, right: &Value) -> Result<Value> {
    if matches!(left, Value::String(_)) || matches!(right, Value::String(_)) {
        Ok(Value::String([left.to_text()?, right.to_text()?].concat().into()))
    } else {
        Ok(Value::Number(left.to_number()? + right.to_number()?))
    }
}

fn items_of(value: Value, operation: &str) -> Result<Rc<[Value]>> {
    match value {
        Value::Array(items) => Ok(items),
        other => Err(format!("{operation} needs an array, but it got {}", other.kind())),
    }
}
