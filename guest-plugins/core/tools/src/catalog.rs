//! Which tools there are, and which of them a scope sees.

use crate::presentation::Presentation;
use dsh_sdk::llm::ToolSchema;
use dsh_sdk::prelude::*;
use dsh_sdk::task::{self, Signal};
use dsh_sdk::tools::{self, Concurrency, Definition, Filter, Mode, RUN_CODE};
use dsh_sdk::{Entry, Registry, schema, uuid};
use serde_json::{Value, json};
use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

const MAX_DEFINITION_BYTES: usize = 64 << 10;
/// The limit for all of one row's tools that a scope sees. Every request carries them, so one row could make it too
/// large.
const MAX_ROW_BYTES: usize = 512 << 10;
/// How long a plugin that has died may take to be back with its tools.
const RESTART_GRACE: Duration = Duration::from_secs(2);

pub struct Catalog {
    cx: Context,
    tools: Registry<Tool>,
    filters: Registry<Filter>,
    /// The row of each tool that was ever offered to all scopes, by the tool's name.
    names: RefCell<BTreeMap<String, String>>,
    bytes_ever_offered: RefCell<BTreeMap<String, usize>>,
    added: Signal,
}

impl State for Catalog {}

pub struct Tool {
    pub definition: Definition,
    /// The tool's item in the JSON list that the model is offered.
    pub list_item: String,
    /// Parsed again at the first call, since most tools get none and the parsed form is large.
    schemas: OnceCell<Schemas>,
    pub privileges: Privileges,
    row: String,
}

pub struct Schemas {
    /// The schema that the registry checks.
    pub parameters: Value,
    /// The whole schema of a tool that checks its own arguments.
    own_parameters: Option<Value>,
    pub output: Value,
}

impl Tool {
    pub fn schemas(&self) -> &Schemas {
        self.schemas.get_or_init(|| check(&self.definition).expect("it was checked when it was added"))
    }

    /// The arguments with values in place of the strings that spell them, if there are any such strings.
    pub fn converted(&self, arguments: &str) -> Option<String> {
        let Schemas { parameters, own_parameters, .. } = self.schemas();
        crate::arguments::from_strings(own_parameters.as_ref().unwrap_or(parameters), arguments)
    }
}

/// Abilities that act after the policies have run, and therefore need a grant.
#[derive(Default)]
pub struct Privileges {
    pub hooks: Option<Callback>,
    pub may_conclude: bool,
}

impl Catalog {
    pub fn new(cx: Context) -> Self {
        Self {
            cx,
            tools: Registry::default(),
            filters: Registry::default(),
            names: RefCell::default(),
            bytes_ever_offered: RefCell::default(),
            added: Signal::default(),
        }
    }

    pub fn check_unused(&self, cx: &Context, name: &str) -> Result<()> {
        // A name that a filter hides from a scope is free there.
        match self.find(cx, name) {
            Some(holder) => Err(duplicate(&holder)),
            None if name == RUN_CODE => Err(Error::new("INVALID_TOOL", format!("the name `{RUN_CODE}` is reserved"))),
            None => Ok(()),
        }
    }

    pub async fn add(
        &'static self,
        cx: &Context,
        definition: Definition,
        body: Callback,
        privileges: Privileges,
    ) -> Result<()> {
        let name = definition.name.clone();
        let invalid = |why| Error::new("INVALID_TOOL", format!("the tool `{}` {why}", dsh_sdk::text::head(&name, 64)));
        let scope = body.scope();
        if cx.scopes().first() != scope.as_ref() {
            return Err(invalid("must be registered in the scope that its callback was made in".into()));
        }
        if definition.concurrency == Concurrency::PerCall && privileges.hooks.is_none() {
            return Err(invalid("needs hooks to decide which calls are parallel".into()));
        }
        check(&definition).map_err(invalid)?;
        let row = body.owner();
        if !self.has_room(cx, &row, &definition) {
            return Err(invalid(format!("would take its row past {MAX_ROW_BYTES} bytes of tool definitions")));
        }
        let global_owner = scope.is_none().then(|| row.clone());
        let tool = Tool { list_item: list_item(&definition)?, definition, schemas: OnceCell::new(), privileges, row };
        self.tools.insert(&name, body, tool, self.announce(vec![name.clone()])).map_err(|holder| duplicate(&holder))?;
        self.names.borrow_mut().extend(global_owner.map(|row| (name.clone(), row)));
        self.added.notify();
        self.announce(vec![name]).await;
        Ok(())
    }

    /// Goes through all tools only for a row that may be near its limit, since a start would otherwise do so for each.
    fn has_room(&self, cx: &Context, row: &str, definition: &Definition) -> bool {
        let mut offered = self.bytes_ever_offered.borrow_mut();
        let offered = offered.entry(row.into()).or_default();
        *offered = offered.saturating_add(size(definition));
        *offered <= MAX_ROW_BYTES || {
            let visible = self.tools.visible(&cx.scopes());
            let others = visible.iter().filter(|tool| tool.value.row == row).map(|tool| &tool.value.definition);
            others.chain([definition]).map(size).sum::<usize>() <= MAX_ROW_BYTES
        }
    }

    /// Waits a moment for the tools of a row that has died, so that the model's next request does not lack them.
    pub async fn wait_for_restart(&self, cx: &Context, row: &str) {
        let are_back =
            || self.names.borrow().iter().all(|(name, owner)| owner != row || self.tools.get(&[], name).is_some());
        _ = cx.until_cancelled(task::race(self.added.until(are_back), task::sleep(RESTART_GRACE))).await;
    }

    /// The row that had a tool of this name, if that is gone for all scopes.
    pub fn former_owner(&self, name: &str) -> Option<String> {
        self.names.borrow().get(name).filter(|_| self.tools.get(&[], name).is_none()).cloned()
    }

    pub async fn restrict(&'static self, cx: &Context, filter: Filter, lifetime: Callback) -> Result<()> {
        let (scopes, invalid) = (cx.scopes(), |why: String| Err(Error::new("INVALID_FILTER", why)));
        if scopes.is_empty() || scopes.first() != lifetime.scope().as_ref() {
            return invalid("tools can only be restricted in a scope, with a lifetime made in it".into());
        }
        if filter.allow.is_none() && filter.deny.is_none() {
            return invalid("a filter needs `allow` or `deny`".into());
        }
        let mut known: Vec<_> = self.tools.visible(&scopes).iter().map(|tool| tool.name.clone()).collect();
        known.retain(|name| name != RUN_CODE);
        if let Some(unknown) = filter.allow.iter().chain(&filter.deny).flatten().find(|name| !known.contains(name)) {
            return invalid(format!("there is no tool `{unknown}`; there are {}", known.join(", ")));
        }
        let hidden: Vec<_> = known.into_iter().filter(|name| !allows(&filter, name)).collect();
        _ = self.filters.insert(&uuid(), lifetime, filter, self.announce(hidden.clone()));
        self.announce(hidden).await;
        Ok(())
    }

    pub async fn announce(&self, names: Vec<String>) {
        for name in names {
            _ = tools::change::dispatch(&self.cx, None, || name).await;
        }
    }

    /// Lets the caller keep the answer while its scope sees the same tools.
    pub fn allow_caching(&self, cx: &Context) -> Result<()> {
        self.tools.track(cx)?;
        self.filters.track(cx)?;
        Presentation::get().track(cx).map(|()| cx.allow_caching(None))
    }

    /// The tools that the scope of `cx` sees, in name order.
    pub fn visible(&self, cx: &Context) -> Vec<Rc<Entry<Tool>>> {
        let scopes = cx.scopes();
        self.apply_filters(&scopes, self.tools.visible(&scopes))
    }

    pub fn find(&self, cx: &Context, name: &str) -> Option<Rc<Entry<Tool>>> {
        let scopes = cx.scopes();
        self.apply_filters(&scopes, self.tools.get(&scopes, name).into_iter().collect()).pop()
    }

    /// A filter hides only the tools that its scope inherits. `run_code` is a way to call those that are left, so only
    /// the mode decides whether it is visible.
    fn apply_filters(&self, scopes: &[u64], mut tools: Vec<Rc<Entry<Tool>>>) -> Vec<Rc<Entry<Tool>>> {
        for filter in self.filters.visible(scopes) {
            tools.retain(|tool| {
                let is_own = tool.distance(scopes) <= filter.distance(scopes);
                is_own || tool.name == RUN_CODE || allows(&filter.value, &tool.name)
            });
        }
        tools.retain(|tool| tool.name != RUN_CODE || Presentation::get().mode(scopes) != Mode::Native);
        tools
    }
}

fn list_item(Definition { name, description, parameters, .. }: &Definition) -> Result<String> {
    let parameters = serde_json::from_str(parameters)?;
    Ok(serde_json::to_string(&ToolSchema { name: name.into(), description: description.into(), parameters })?)
}

fn allows(filter: &Filter, name: &str) -> bool {
    let lists = |names: &Vec<String>| names.iter().any(|listed| listed == name);
    filter.allow.as_ref().is_none_or(lists) && !filter.deny.as_ref().is_some_and(lists)
}

fn duplicate(holder: &Entry<Tool>) -> Error {
    let message =
        format!("the tool `{}` is registered by {} already; choose another name", holder.name, holder.handle.owner());
    Error::new("DUPLICATE_TOOL", message)
}

fn size(Definition { description, parameters, output, extra, traits, .. }: &Definition) -> usize {
    [description, parameters, output].into_iter().chain(extra).chain(&traits.extra).map(String::len).sum()
}

fn check(definition: &Definition) -> Result<Schemas, String> {
    let Definition { name, parameters, output, .. } = definition;
    if !(1..=64).contains(&name.len())
        || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    {
        return Err("needs a name of up to 64 letters, digits, `_` and `-`".into());
    }
    if size(definition) > MAX_DEFINITION_BYTES {
        return Err(format!("has a definition of over {MAX_DEFINITION_BYTES} bytes"));
    }
    let parse = |role: &str, text: &str| {
        let parsed = serde_json::from_str(text).map_err(|error| error.to_string());
        let checked = parsed.and_then(|parsed| schema::check(&parsed).map(|()| parsed));
        checked.map_err(|why| format!("has a bad schema for its {role}: {why}"))
    };
    let own_parameters: Option<Value> =
        definition.traits.self_checking.then(|| serde_json::from_str(parameters).unwrap_or_default());
    let parameters: Value = match &own_parameters {
        Some(own) => json!({"type": own["type"]}),
        None => parse("parameters", parameters)?,
    };
    if parameters["type"] != "object" {
        return Err("must take an object as its parameters".into());
    }
    Ok(Schemas { parameters, own_parameters, output: parse("output", output)? })
}

#[cfg(test)]
mod tests {
    use super::*;
    use dsh_sdk::tools::Traits;

    fn refusal(name: &str, parameters: &str, output: &str) -> Option<String> {
        let definition = Definition {
            name: name.into(),
            description: String::new(),
            parameters: parameters.into(),
            output: output.into(),
            concurrency: Concurrency::Exclusive,
            traits: Traits { read_only: false, timeout_ms: None, self_checking: false, extra: None },
            extra: None,
        };
        check(&definition).err()
    }

    #[test]
    fn definitions_that_a_provider_would_reject_are_refused() {
        let object = r#"{"type":"object"}"#;
        assert_eq!(refusal("mcp__a-b", object, "{}"), None);
        for (name, parameters, output, why) in [
            ("a b", object, "{}", "needs a name"),
            ("a", r#"{"type":"string"}"#, "{}", "must take an object"),
            ("a", r#"{"type":"object","$ref":"x"}"#, "{}", "`$ref` is not supported"),
            ("a", object, "", "bad schema for its output"),
            ("a", object, &" ".repeat(1 << 16), "over 65536 bytes"),
        ] {
            assert!(refusal(name, parameters, output).is_some_and(|refusal| refusal.contains(why)), "{why}");
        }
    }

    #[test]
    fn deny_beats_allow() {
        let names = |names: &[&str]| Some(names.iter().map(|name| name.to_string()).collect());
        let filter = Filter { allow: names(&["a", "b"]), deny: names(&["b"]) };
        assert_eq!(["a", "b", "c"].map(|name| allows(&filter, name)), [true, false, false]);
    }
}
