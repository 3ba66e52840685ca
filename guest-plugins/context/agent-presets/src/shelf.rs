//! The presets that there are: the built-in ones, and a folder for each of the user's.

use crate::config::Config;
use crate::recipe::Recipe;
use dsh_context_files::disk::Disk;
use dsh_context_files::path;
use dsh_sdk::Blob;
use dsh_sdk::host::file_types::FileKind;
use dsh_sdk::host::{files, rows, yaml};
use dsh_sdk::prelude::*;
use dsh_sdk::preset::Preset;
use serde_json::Value;

pub const STANDARD: &str = "standard";
const BUILT_IN: [(&str, &str, MakeRecipe); 4] = [
    (STANDARD, "The profile's persona and all of its tools", Recipe::new),
    ("code", "All tools, called from programs through run_code", Recipe::code),
    ("cordis", "All tools, and the cordis_ tools with which the model writes more", Recipe::cordis),
    ("minimal", "A one-line prompt, a persistent bash and str_replace_editor", Recipe::minimal),
];
const ROWS_FILE: &str = "agent.cordis.yml";
const MAX_LABEL_BYTES: u64 = 64 << 10;

type MakeRecipe = fn(&str) -> Recipe;

pub struct Shelf {
    pub config: Config,
    cx: Context,
    disk: Disk,
}

impl Shelf {
    pub fn new(cx: Context, config: Config) -> Self {
        Self { config, disk: Disk::new(cx.clone()), cx }
    }

    pub async fn all(&self) -> Result<Vec<Preset>> {
        let blank = |id: &str| {
            let (name, description, folder, broken, extra) = (None, None, None, None, None);
            Preset { id: id.into(), name, description, folder, broken, is_default: self.config.default == id, extra }
        };
        let mut all = Vec::from(BUILT_IN.map(|(id, about, _)| Preset { description: Some(about.into()), ..blank(id) }));
        for entry in self.disk.entries(&self.config.root).await?.iter() {
            let (id, folder) = (&entry.name, path::join(&self.config.root, &entry.name));
            if id.starts_with('.') || entry.kind == FileKind::File {
                continue;
            }
            let label = self.label(&folder).await.unwrap_or_default();
            let [name, description] = ["name", "description"].map(|key| label[key].as_str().map(String::from));
            all.push(Preset {
                name,
                description,
                folder: Some(folder),
                broken: self.read(id).await.err(),
                ..blank(id)
            });
        }
        Ok(all)
    }

    /// It is only for show, so a fault in it breaks no preset.
    async fn label(&self, folder: &str) -> Result<Value> {
        let text = self.disk.text(&path::join(folder, "preset.yml"), MAX_LABEL_BYTES, None).await?;
        Ok(serde_json::from_str(&yaml::parse(&text, "preset.yml")?)?)
    }

    pub async fn recipe(&self, id: &str) -> Result<Recipe> {
        if let Some((.., make)) = BUILT_IN.iter().find(|(name, ..)| *name == id) {
            return Ok(make(id));
        }
        if self.disk.entries(&self.config.root).await?.iter().any(|entry| entry.name == id) {
            let recipe = self.read(id).await.map_err(|why| broken(id, &why))?;
            if !recipe.configured.is_empty() {
                let rows = recipe.configured.join(", ");
                self.disk.warn(format!(
                    "the preset {id} has no say in the config of rows that all agents share ({rows}); patch those rows"
                ));
            }
            return Ok(recipe);
        }
        let lines = self.all().await?.into_iter().map(|Preset { id, description, broken, .. }| {
            let remark = broken.map(|why| format!("broken: {why}")).or(description);
            format!("\n  {id}  {}", remark.unwrap_or_default()).trim_end().to_string()
        });
        let (known, root) = (lines.collect::<String>(), &self.config.root);
        Err(Error::new(
            "PRESET_NOT_FOUND",
            format!("there is no preset {id:?}. Add it to {root}, or choose one of:{known}"),
        ))
    }

    async fn read(&self, id: &str) -> Result<Recipe, String> {
        if id.starts_with('-') || !id.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')) {
            return Err("its folder's name may hold only a-z, 0-9 and -".into());
        }
        if BUILT_IN.iter().any(|(name, ..)| *name == id) {
            return Err("a built-in preset has this name; rename the folder".into());
        }
        let file = path::join(&path::join(&self.config.root, id), ROWS_FILE);
        let rows = rows::read(&file).map_err(|error| error.message)?;
        Recipe::of(id, rows, &self.config.grantable).map_err(|why| format!("{file}: {why}"))
    }

    pub async fn component(&self, file: &str) -> Result<Blob> {
        Ok(files::read(&self.cx, file.into(), 0, u64::MAX).await?.bytes)
    }
}

pub fn broken(id: &str, why: &str) -> Error {
    Error::new("PRESET_BROKEN", format!("the preset {id:?} is broken: {why}"))
}
