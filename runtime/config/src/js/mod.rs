//! `!!js`: a small subset of JavaScript expressions, with no side effects and bounded work.
//!
//! The parser resolves every name and call, so an unsupported form is refused even in a branch that is never taken.

mod ast;
mod eval;
mod functions;
mod lexer;
mod parser;
#[cfg(test)]
mod tests;
mod value;

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value as Json;

use crate::{Environment, Variables};

/// The service and the field in `ctx.service.field`.
pub type ServiceRead = (String, String);

/// The value that the caller fetched for each [`ServiceRead`]. Null or a missing entry reads as `undefined`.
pub type ServiceValues = BTreeMap<ServiceRead, Json>;

/// An error here is only a message. The caller adds the position and the row.
type Result<T> = std::result::Result<T, String>;

/// A parsed expression, and what it reads.
pub(crate) struct Expression {
    root: ast::Expr,
    pub service_reads: Vec<ServiceRead>,
    /// The keys that follow each use of `config`, as far as they are known without evaluating.
    pub config_reads: Vec<Vec<String>>,
}

/// Everything that an expression can see.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub env: &'a Environment,
    pub variables: &'a Variables,
    /// The services are absent if the expression is evaluated before any service runs.
    pub services: Option<&'a ServiceValues>,
    /// The config is present only for expressions in grants.
    pub config: Option<&'a Json>,
}

impl<'a> Scope<'a> {
    /// The scope of expressions that decide which rows there are.
    pub fn before_services(env: &'a Environment) -> Self {
        Self { env, variables: env.trusted(), services: None, config: None }
    }
}

impl Expression {
    pub fn parse(source: &str) -> Result<Self> {
        parser::parse(&lexer::tokenize(source)?)
    }

    /// The result as JSON, or `None` if it is `undefined`. `dir` is what `baseUrl` stands for.
    pub fn to_json(&self, scope: Scope, dir: &Path) -> Result<Option<Json>> {
        let mut evaluator = self.evaluator(scope, dir)?;
        let value = evaluator.eval(&self.root)?;
        value.to_json(&mut evaluator.budget, 0)
    }

    pub fn is_truthy(&self, scope: Scope, dir: &Path) -> Result<bool> {
        Ok(self.evaluator(scope, dir)?.eval(&self.root)?.is_truthy())
    }

    fn evaluator<'a>(&self, scope: Scope<'a>, dir: &'a Path) -> Result<eval::Evaluator<'a>> {
        if scope.services.is_none() && !self.service_reads.is_empty() {
            return Err("ctx can't be used here, because no service has started yet".to_owned());
        }
        if scope.config.is_none() && !self.config_reads.is_empty() {
            return Err("config can be used only in grants".to_owned());
        }
        let read = scope.services.into_iter().flatten().filter(|(read, _)| self.service_reads.contains(read));
        Ok(eval::Evaluator::new(scope, dir, value::Budget::new(read.map(|(_, json)| json))))
    }
}
