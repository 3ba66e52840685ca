//! Provides skills: those in the project's and the user's folders, and those that plugins register.

mod claude;
mod config;
mod folder;
mod front_matter;

use config::Config;
use dsh_context_files::path;
use dsh_sdk::prelude::*;
use dsh_sdk::skill::{Listing, LoadedSkill, Skill, folders, provider, registry, skills};
use dsh_sdk::{Entry, Registry};
use folder::{Reader, Root, SkillFile};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

/// Each with whether it is Claude Code's folder rather than one of skills.
const PROJECT_FOLDERS: [(&str, bool); 3] = [(".dsh/skills", false), (".agents/skills", false), (".claude", true)];
/// The most skills of one row that may be visible in a scope.
const MAX_ROW_SKILLS: usize = 256;

struct Skills {
    config: Config,
    reader: Reader,
    registered: Registry<LoadedSkill>,
    /// Each is named after its row.
    providers: Registry<()>,
    /// The project's root for each working folder.
    projects: RefCell<BTreeMap<String, String>>,
}

impl State for Skills {}
export!(Skills: registry, skills, folders);

/// Where a skill's body is.
enum Origin {
    File(SkillFile),
    Registered(Rc<Entry<LoadedSkill>>),
    Provided(Rc<Entry<()>>, Skill),
}

impl Origin {
    fn skill(&self) -> &Skill {
        match self {
            Self::File(found) => &found.skill,
            Self::Registered(entry) => &entry.value.skill,
            Self::Provided(_, skill) => skill,
        }
    }
}

impl Plugin for Skills {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        let (registered, providers, projects) = Default::default();
        Self { config, reader: Reader::new(cx), registered, providers, projects }.install();
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.name(skills::NAME, "skills").remote(skills::NAME).open(registry::NAME);
    }
}

impl Skills {
    async fn project_of(&self, cwd: String) -> String {
        if let Some(known) = self.projects.borrow().get(&cwd) {
            return known.clone();
        }
        let real = self.reader.disk.real_path(&cwd).await;
        let root = self.reader.disk.project_root(&real, &[".git".into()]).await.to_string();
        self.projects.borrow_mut().insert(cwd, root.clone());
        root
    }

    /// Returns the first skill of each name, and whether every folder could be read.
    async fn collect_skills(&self, cx: &Context, cwd: Option<String>) -> (BTreeMap<String, Origin>, bool) {
        let (reader, mut origins, mut complete) = (self.reader.for_call(cx), Vec::new(), true);
        if let Some(cwd) = cwd.clone().filter(|_| self.config.include_default_roots) {
            let project = self.project_of(cwd).await;
            let folders = PROJECT_FOLDERS.map(|(folder, is_claude)| (path::join(&project, folder), is_claude));
            for root in reader.roots(folders.into(), Some(project), &mut complete).await {
                origins.extend(reader.scan(root, &mut complete).await.into_iter().map(Origin::File));
            }
        }
        origins.extend(self.registered.visible(&cx.scopes()).into_iter().map(Origin::Registered));
        for entry in self.providers.visible(&cx.scopes()) {
            let listing = provider::all(&entry.handle, cx, cwd.clone()).await;
            complete &= listing.as_ref().is_ok_and(|listing| listing.complete);
            let skills = listing.into_iter().flat_map(|listing| listing.skills).take(MAX_ROW_SKILLS);
            let valid = skills.filter(|skill| check(skill, "").is_ok());
            origins.extend(valid.map(|skill| Origin::Provided(entry.clone(), skill)));
        }
        for root in reader.roots(self.config.user_folders(), None, &mut complete).await {
            origins.extend(reader.scan(root, &mut complete).await.into_iter().map(Origin::File));
        }
        let mut by_name = BTreeMap::new();
        for origin in origins {
            by_name.entry(origin.skill().name.clone()).or_insert(origin);
        }
        (by_name, complete)
    }
}

impl skills::Guest for Skills {
    async fn all(cx: &Context, cwd: Option<String>) -> Result<Listing> {
        let this = Self::get();
        this.registered.track(cx)?;
        this.providers.track(cx)?;
        let (by_name, complete) = this.collect_skills(cx, cwd).await;
        if complete {
            cx.allow_caching(None);
        }
        Ok(Listing { skills: by_name.values().map(|origin| origin.skill().clone()).collect(), complete, extra: None })
    }

    async fn load(cx: &Context, cwd: Option<String>, name: String) -> Result<LoadedSkill> {
        let this = Self::get();
        match this.collect_skills(cx, cwd.clone()).await.0.remove(&name) {
            Some(Origin::File(SkillFile { file, root, .. })) => this.reader.load(&file, &root).await,
            Some(Origin::Registered(entry)) => Ok(entry.value.clone()),
            Some(Origin::Provided(entry, _)) => {
                let loaded = provider::load(&entry.handle, cx, cwd, name).await?;
                check(&loaded.skill, &loaded.body).map_err(|why| Error::new("INVALID_SKILL", why))?;
                Ok(loaded)
            }
            None => Err(Error::new("SKILL_NOT_FOUND", format!("there is no skill {name:?}"))),
        }
    }
}

impl registry::Guest for Skills {
    async fn register(cx: &Context, loaded: LoadedSkill, lifetime: Callback) -> Result<()> {
        let (this, scopes, LoadedSkill { skill, body }) = (Self::get(), cx.scopes(), &loaded);
        let invalid = |why: String| Error::new("INVALID_SKILL", format!("the skill can't be registered: {why}"));
        check(skill, body).map_err(invalid)?;
        if scopes.first() != lifetime.scope().as_ref() {
            return Err(invalid("its lifetime was made in another scope".into()));
        }
        let row = lifetime.owner();
        if this.registered.visible(&scopes).iter().filter(|entry| entry.handle.owner() == row).count() >= MAX_ROW_SKILLS
        {
            return Err(invalid(format!("a row can have at most {MAX_ROW_SKILLS} skills")));
        }
        let name = skill.name.clone();
        this.registered.insert(&name, lifetime, loaded, async {}).map_err(|holder| {
            let message = format!("the skill `{name}` is registered by {} already", holder.handle.owner());
            Error::new("DUPLICATE_SKILL", message)
        })
    }

    async fn add_provider(_: &Context, provider: Callback) -> Result<()> {
        let row = provider.owner();
        let added = Self::get().providers.insert(&row, provider, (), async {});
        added
            .map_err(|_| Error::new("DUPLICATE_SKILL", format!("{row} has a provider of skills in this scope already")))
    }
}

/// Checks a skill that comes from another plugin.
fn check(skill: &Skill, body: &str) -> Result<(), String> {
    front_matter::check(skill)?;
    let optional = [&skill.when_to_use, &skill.folder, &skill.metadata, &skill.extra].into_iter().flatten();
    if body.len() + skill.description.len() + optional.map(String::len).sum::<usize>() > folder::MAX_BYTES {
        return Err(format!("it is larger than the limit of {} bytes", folder::MAX_BYTES));
    }
    Ok(())
}

impl folders::Guest for Skills {
    async fn readable(_: &Context) -> Result<Vec<String>> {
        let this = Self::get();
        let mut readable = Vec::new();
        for Root { folder, .. } in this.reader.roots(this.config.user_folders(), None, &mut true).await {
            if this.reader.disk.entries(&folder).await.is_ok_and(|entries| !entries.is_empty()) {
                readable.push(folder);
            }
        }
        Ok(readable)
    }
}
