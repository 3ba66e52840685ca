//! Assembles the system prompt from what plugins register.

mod condition;
mod template;
mod tool_order;

use dsh_sdk::prelude::*;
use dsh_sdk::system_prompt::{self as api, Assembly, NamedText, Part, PartKind, Prompt, registry, system_prompt};
use dsh_sdk::{Entry, Registry, session, tools, warn};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

const IDENTITY: &str = include_str!("identity.txt");
const MAX_NAME_BYTES: usize = 256;
const MAX_PART_BYTES: usize = 256 << 10;
/// The limit for everything that one row adds to a prompt through the open registry.
const MAX_ROW_BYTES: usize = 512 << 10;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    /// Who the agent is. It may use `{{provider}}`, `{{model}}` and `{{cwd}}`.
    persona: String,
    /// Whether the prompt opens by naming the harness and saying how to work.
    include_harness_identity: bool,
    /// Whether the model is told of changing state, such as its sandbox mode.
    include_runtime_context: bool,
    /// Tool names, with `<unlisted-tools>` where the others go. By default they are in name order.
    tool_order: Option<Vec<String>>,
}

impl Default for Config {
    fn default() -> Self {
        Self { persona: String::new(), include_harness_identity: true, include_runtime_context: true, tool_order: None }
    }
}

struct SystemPrompt {
    cx: Context,
    config: Config,
    parts: Registry<RegisteredPart>,
    /// The rows that the user has been warned about.
    warned: RefCell<BTreeSet<String>>,
}

struct RegisteredPart {
    part: Part,
    /// Whether the part came through the open registry. If such a part fails, it is left out and the prompt is still
    /// built.
    is_open: bool,
    row: String,
}

/// How many bytes each row has added to one prompt.
type BytesByRow = BTreeMap<String, usize>;

impl State for SystemPrompt {}
export!(SystemPrompt: registry, system_prompt, api::assemble);

impl Plugin for SystemPrompt {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        config.tool_order.as_deref().map(tool_order::check).transpose().map_err(Error::config)?;
        let this = Self { cx, config, parts: Registry::default(), warned: RefCell::default() }.install();
        let identity = if this.config.include_harness_identity { IDENTITY.trim_end() } else { "" };
        for (name, order, text) in
            [("harness:identity", -100, identity), ("deployment:persona", 0, &this.config.persona)]
        {
            let part = Part { text: Some(text.into()), ..Part::section(name, order) };
            this.add(&this.cx, part, Callback::lifetime(&this.cx)?, false).await?;
        }
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.name(system_prompt::NAME, "systemPrompt").open(registry::NAME).if_granted(session::log::NAME);
    }
}

impl registry::Guest for SystemPrompt {
    async fn register(cx: &Context, part: Part, source: Callback) -> Result<()> {
        if part.kind == PartKind::CompleteSection {
            return Err(invalid("a complete section needs `shadow` of the `system-prompt` service"));
        }
        match Self::get().parts.get(&cx.scopes(), &part.name) {
            Some(holder) => Err(duplicate(&holder)),
            None => Self::get().add(cx, part, source, true).await,
        }
    }
}

impl system_prompt::Guest for SystemPrompt {
    async fn shadow(cx: &Context, part: Part, source: Callback) -> Result<()> {
        Self::get().add(cx, part, source, false).await
    }

    async fn build(cx: &Context, agent: Option<String>, variables: Vec<NamedText>) -> Result<Prompt> {
        let this = Self::get();
        this.parts.track(cx)?;
        let mut parts = this.parts.visible(&cx.scopes());
        parts.sort_by_key(|entry| entry.value.part.order);
        let mut bytes_by_row = BytesByRow::new();
        let (assembly, complete) = this.collect(cx, agent, variables, &parts, &mut bytes_by_row).await?;
        let Assembly { sections, contexts, tools, variables, extra, .. } =
            api::assemble::dispatch(cx, None, assembly, async |_, assembly| Ok(assembly)).await?;
        let mut texts = Vec::new();
        for NamedText { name, text } in complete.map_or(sections, |complete| vec![complete]) {
            let expanded =
                template::expand(&text, &variables).map_err(|why| invalid(format!("the section `{name}` {why}")));
            match parts.iter().find(|entry| entry.name == name) {
                Some(entry) => texts.extend(this.accept(&entry.value, expanded, text.len(), &mut bytes_by_row)?),
                None => texts.push(expanded?),
            }
        }
        texts.retain(|text| !text.trim().is_empty());
        let tools = match &this.config.tool_order {
            Some(order) => tool_order::apply(order, &tools).map_err(invalid)?,
            None => tools,
        };
        cx.allow_caching(None);
        Ok(Prompt { system: (!texts.is_empty()).then(|| texts.join("\n\n")), contexts, tools, extra })
    }
}

impl SystemPrompt {
    async fn add(&'static self, cx: &Context, part: Part, source: Callback, is_open: bool) -> Result<()> {
        if cx.scopes().first() != source.scope().as_ref() {
            return Err(invalid("a part must be registered in the scope that its callback was made in"));
        }
        if [&part.name].into_iter().chain(&part.text).chain(&part.extra).map(String::len).sum::<usize>()
            > MAX_PART_BYTES
        {
            return Err(too_long());
        }
        if part.name.len() > MAX_NAME_BYTES {
            return Err(invalid(format!("a part's name can have at most {MAX_NAME_BYTES} bytes")));
        }
        if part.kind == PartKind::Variable && !template::is_name(&part.name) {
            return Err(invalid(format!("`{}` is no name for a variable; use a-z, 0-9 and _", part.name)));
        }
        let name = part.name.clone();
        let registered = RegisteredPart { part, is_open, row: source.owner() };
        self.parts
            .insert(&name, source, registered, self.announce(name.clone()))
            .map_err(|holder| duplicate(&holder))?;
        self.announce(name).await;
        Ok(())
    }

    async fn announce(&self, name: String) {
        _ = api::change::dispatch(&self.cx, None, || name).await;
    }

    /// The assembly, and the complete section if there is one. The caller's variables win over registered ones.
    async fn collect(
        &self,
        cx: &Context,
        agent: Option<String>,
        variables: Vec<NamedText>,
        parts: &[Rc<Entry<RegisteredPart>>],
        bytes_by_row: &mut BytesByRow,
    ) -> Result<(Assembly, Option<NamedText>)> {
        let tools = tools::catalog::schemas(cx).await?;
        let mut assembly =
            Assembly { agent, sections: Vec::new(), contexts: Vec::new(), tools, variables, extra: None };
        let mut complete = None;
        for entry in parts {
            let part = &entry.value.part;
            let text = match &part.text {
                _ if part.kind == PartKind::Context && !self.config.include_runtime_context => continue,
                Some(text) => Ok(text.clone()),
                None if !condition::may_have_text(cx, part, &assembly).await => Ok(String::new()),
                None => api::text::get(&entry.handle, cx, assembly.agent.clone()).await,
            };
            let text = text.and_then(|text| if text.len() > MAX_PART_BYTES { Err(too_long()) } else { Ok(text) });
            cx.check()?;
            let Some(text) = self.accept(&entry.value, text, 0, bytes_by_row)? else { continue };
            let named = NamedText { name: part.name.clone(), text };
            match part.kind {
                PartKind::Section => assembly.sections.push(named),
                PartKind::Context if named.text.trim().is_empty() => {}
                PartKind::Context => assembly.contexts.push(named),
                PartKind::Variable => assembly.variables.push(named),
                PartKind::CompleteSection => {
                    if let Some(NamedText { name, .. }) = complete.replace(named) {
                        return Err(invalid(format!("`{name}` and `{}` both claim to be the whole prompt", part.name)));
                    }
                }
            }
        }
        Ok((assembly, complete))
    }

    /// Returns the text, or nothing for an open part that failed or would take its row past the limit. `counted` bytes
    /// of the part are in the row's total already.
    fn accept(
        &self,
        RegisteredPart { is_open, row, .. }: &RegisteredPart,
        text: Result<String>,
        counted: usize,
        bytes_by_row: &mut BytesByRow,
    ) -> Result<Option<String>> {
        let used = bytes_by_row.entry(row.clone()).or_default();
        let why = match text {
            text if !is_open => return text.map(Some),
            Ok(text) if *used + text.len() <= MAX_ROW_BYTES + counted => {
                *used += text.len().saturating_sub(counted);
                return Ok(Some(text));
            }
            Ok(_) => format!("a row can add at most {MAX_ROW_BYTES} bytes"),
            Err(error) => error.message,
        };
        // Warn once for each row, so that one row can't use up this plugin's allowance of warnings.
        if self.warned.borrow_mut().insert(row.clone()) {
            warn!("left out a part of the prompt from {row}: {}", dsh_sdk::text::head(&why, 300));
        }
        Ok(None)
    }
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new("INVALID_PROMPT", message)
}

fn too_long() -> Error {
    invalid(format!("a part of the prompt can have at most {MAX_PART_BYTES} bytes"))
}

fn duplicate(holder: &Entry<RegisteredPart>) -> Error {
    let message = format!("the prompt part `{}` is registered by {} already", holder.name, holder.handle.owner());
    Error::new("DUPLICATE_PROMPT_PART", message)
}
