//! A recipe carried out in one agent's scope. It all ends with that scope.

use crate::recipe::{Persona, Recipe};
use crate::shelf::{Shelf, broken};
use dsh_sdk::children::{self, ChildRow, Component};
use dsh_sdk::host::rows::{Origin, Row};
use dsh_sdk::prelude::*;
use dsh_sdk::system_prompt::{Assembly, Part, PartKind, assemble, system_prompt};
use dsh_sdk::tools::{catalog, presentation, scoping};
use dsh_sdk::{Effect, Next, text, warn};
use std::cell::Cell;

thread_local!(static MOUNTS: Cell<u64> = const { Cell::new(0) });

pub struct Fitting {
    pub recipe: Recipe,
    effects: Vec<Effect>,
    children: Vec<String>,
}

impl Fitting {
    /// A failure leaves nothing behind.
    pub async fn new(cx: &Context, shelf: &Shelf, recipe: &Recipe) -> Result<Self> {
        let mut fitting = Self { recipe: recipe.clone(), effects: Vec::new(), children: Vec::new() };
        match fitting.carry_out(cx, shelf, recipe).await {
            Ok(()) => Ok(fitting),
            Err(error) => Err(broken(&fitting.remove().await.id, &error.message)),
        }
    }

    pub async fn remove(self) -> Recipe {
        for child in self.children {
            children::unmount(child).await;
        }
        self.effects.into_iter().for_each(Effect::dispose);
        self.recipe
    }

    async fn carry_out(&mut self, cx: &Context, shelf: &Shelf, recipe: &Recipe) -> Result<()> {
        if let Some(persona) = &recipe.persona {
            self.take_persona(cx, persona).await?;
        }
        if let Some(mode) = recipe.mode {
            presentation::present(cx, mode, self.lifetime(cx)?).await?;
        }
        if recipe.chooses_tools() {
            scoping::restrict(cx, recipe.filter(&catalog::owners(cx).await?), self.lifetime(cx)?).await?;
        }
        for row in &recipe.plugins {
            match mount(cx, shelf, row).await {
                Ok(child) => self.children.push(child),
                Err(error) if row.optional => warn!("skipping row {:?} of the preset {}: {error}", row.id, recipe.id),
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    async fn take_persona(&mut self, cx: &Context, persona: &Persona) -> Result<()> {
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

/// Gives the child's name, which is numbered because each agent has its own.
async fn mount(cx: &Context, shelf: &Shelf, row: &Row) -> Result<String> {
    let component = match &row.plugin {
        Origin::Bundled(name) => Component::Bundled(name.clone()),
        Origin::File(file) => Component::Binary(shelf.component(file).await?),
    };
    let stem = text::head(&row.id, 40).replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let name = format!("{stem}-{}", MOUNTS.replace(MOUNTS.get() + 1));
    let child =
        ChildRow { name: name.clone(), component, config: row.config.clone(), grants: row.grants.clone(), extra: None };
    children::mount(cx, child).await.map(|()| name)
}
