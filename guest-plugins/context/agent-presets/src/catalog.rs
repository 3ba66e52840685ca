//! Finds presets: the built-in ones, and the user's, which have one folder each.

use crate::config::Config;
use crate::definition::Definition;
use dsh_context_files::disk::Disk;
use dsh_context_files::path;
use dsh_sdk::Blob;
use dsh_sdk::host::file_types::FileKind;
use dsh_sdk::host::{files, rows, yaml};
use dsh_sdk::prelude::*;
use dsh_sdk::preset::Preset;
use serde_json::Value;

pub const STANDARD: &str = "standard";
const BUILT_IN: [(&str, &str, MakeDefinition); 4] = [
    (STANDARD, "The profile's persona and all of its tools", Definition::new),
    ("code", "All tools, called from programs through run_code", Definition::code),
    ("cordis", "All tools, and the cordis_ tools with which the model writes more", Definition::cordis),
    ("minimal", "A one-line prompt, a persistent bash and str_replace_editor", Definition::minimal),
];
const ROWS_FILE: &str = "agent.cordis.yml";
const MAX_METADATA_BYTES: u64 = 64 << 10;

type MakeDefinition = fn(&str) -> Definition;

pub struct Catalog {
    pub config: Config,
    pub cx: Context,
    disk: Disk,
}

impl Catalog {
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
            let metadata = self.metadata(&folder).await.unwrap_or_default();
            let [name, description] = ["name", "description"].map(|key| metadata[key].as_str().map(String::from));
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

    /// Reads the preset's name and description. They are only displayed, so an error here does not break the preset.
    async fn metadata(&self, folder: &str) -> Result<Value> {
        let text = self.disk.text(&path::join(folder, "preset.yml"), MAX_METADATA_BYTES, None).await?;
        Ok(serde_json::from_str(&yaml::parse(&text, "preset.yml")?)?)
    }

    pub async fn definition(&self, id: &str) -> Result<Definition> {
        if let Some((.., make)) = BUILT_IN.iter().find(|(name, ..)| *name == id) {
            return Ok(make(id));
        }
        if self.disk.entries(&self.config.root).await?.iter().any(|entry| entry.name == id) {
            let definition = self.read(id).await.map_err(|why| broken(id, &why))?;
            if !definition.configured.is_empty() {
                let rows = definition.configured.join(", ");
                self.disk.warn(format!(
                    "the preset {id} has no say in the config of rows that all agents share ({rows}); patch those rows"
                ));
            }
            return Ok(definition);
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

    async fn read(&self, id: &str) -> Result<Definition, String> {
        if id.starts_with('-') || !id.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')) {
            return Err("its folder's name may hold only a-z, 0-9 and -".into());
        }
        if BUILT_IN.iter().any(|(name, ..)| *name == id) {
            return Err("a built-in preset has this name; rename the folder".into());
        }
        let file = path::join(&path::join(&self.config.root, id), ROWS_FILE);
        let rows = rows::read(&file).map_err(|error| error.message)?;
        Definition::of(id, rows, &self.config.grantable).map_err(|why| format!("{file}: {why}"))
    }

    pub async fn component(&self, file: &str) -> Result<Blob> {
        Ok(files::read(&self.cx, file.into(), 0, u64::MAX).await?.bytes)
    }
}

pub fn broken(id: &str, why: &str) -> Error {
    Error::new("PRESET_BROKEN", format!("the preset {id:?} is broken: {why}"))
}
