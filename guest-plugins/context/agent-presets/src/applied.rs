//! Applies a preset's definition in one agent's scope. Everything that it registers ends with that scope.

use crate::catalog::{Catalog, broken};
use crate::definition::{Definition, Persona, has_bash};
use dsh_sdk::children::{self, ChildRow, Component};
use dsh_sdk::host::rows::{Origin, Row};
use dsh_sdk::prelude::*;
use dsh_sdk::system_prompt::{Assembly, Part, PartKind, assemble, system_prompt};
use dsh_sdk::tools::{self, presentation, scoping};
use dsh_sdk::{Effect, Next, text, warn};
use std::cell::Cell;

thread_local!(static MOUNTS: Cell<u64> = const { Cell::new(0) });

pub struct AppliedPreset {
    pub definition: Definition,
    effects: Vec<Effect>,
    children: Vec<String>,
}

impl AppliedPreset {
    /// Applies `definition`. If that fails, the parts that were applied are removed again.
    pub async fn new(cx: &Context, catalog: &Catalog, definition: &Definition) -> Result<Self> {
        let mut applied = Self { definition: definition.clone(), effects: Vec::new(), children: Vec::new() };
        match applied.apply(cx, catalog, definition).await {
            Ok(()) => Ok(applied),
            Err(error) => Err(broken(&applied.remove().await.id, &error.message)),
        }
    }

    pub async fn remove(self) -> Definition {
        for child in self.children {
            children::unmount(child).await;
        }
        self.effects.into_iter().for_each(Effect::dispose);
        self.definition
    }

    async fn apply(&mut self, cx: &Context, catalog: &Catalog, definition: &Definition) -> Result<()> {
        if let Some(persona) = &definition.persona {
            self.apply_persona(cx, persona).await?;
        }
        if let Some(mode) = definition.mode {
            presentation::present(cx, mode, self.lifetime(cx)?).await?;
        }
        if definition.chooses_tools() {
            scoping::restrict(cx, definition.filter(&tools::catalog::owners(cx).await?), self.lifetime(cx)?).await?;
        }
        if definition.needs_bash {
            if !has_bash(&tools::catalog::owners(&catalog.cx).await?) {
                return Ok(());
            }
            self.guard_bash(cx, catalog.cx.clone())?;
        }
        for row in &definition.plugins {
            match mount(cx, catalog, row).await {
                Ok(child) => self.children.push(child),
                Err(error) if row.optional => {
                    warn!("skipping row {:?} of the preset {}: {error}", row.id, definition.id)
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// The profile's bash may be disabled while the agent lives. `profile` is a context outside the agent's scope.
    fn guard_bash(&mut self, cx: &Context, profile: Context) -> Result<()> {
        let refuse = async move |_: &Context, call: tools::Call| {
            let is_off = call.name == "bash" && !has_bash(&tools::catalog::owners(&profile).await?);
            Ok(is_off.then(|| "the user has disabled bash".into()))
        };
        self.effects.push(tools::guard::listen(cx, refuse)?);
        Ok(())
    }

    async fn apply_persona(&mut self, cx: &Context, persona: &Persona) -> Result<()> {
        let kind = if persona.complete { PartKind::CompleteSection } else { PartKind::Section };
        let part = Part { kind, text: Some(persona.text.clone()), ..Part::section("deployment:persona", 0) };
        system_prompt::shadow(cx, part, self.lifetime(cx)?).await?;
        if persona.include_runtime_context == Some(false) {
            let drop_contexts = async |cx: &Context, assembly, next: Next<'_, Assembly, Assembly>| {
                Ok(Assembly { contexts: Vec::new(), ..next.run(cx, assembly).await? })
            };
            self.effects.push(assemble::listen(cx, drop_contexts)?);
        }
        Ok(())
    }

    fn lifetime(&mut self, cx: &Context) -> Result<Callback> {
        Callback::lifetime(cx).inspect(|lifetime| self.effects.push(lifetime.effect()))
    }
}

/// Mounts a row as a child and returns the child's name. The name is numbered because each agent has its own child.
async fn mount(cx: &Context, catalog: &Catalog, row: &Row) -> Result<String> {
    let component = match &row.plugin {
        Origin::Bundled(name) => Component::Bundled(name.clone()),
        Origin::File(file) => Component::Binary(catalog.component(file).await?),
    };
    let stem = text::head(&row.id, 40).replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let name = format!("{stem}-{}", MOUNTS.replace(MOUNTS.get() + 1));
    let child =
        ChildRow { name: name.clone(), component, config: row.config.clone(), grants: row.grants.clone(), extra: None };
    children::mount(cx, child).await.map(|()| name)
}
