//! Keeps what the toolchain made, so that a change to the grants alone needs no build.

use crate::project::SETTINGS;
use crate::world::World;
use crate::{Language, Project, embedded};
use anyhow::Result;
use serde_json::{Value, json};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

pub struct LastBuild<'a> {
    project: &'a Project,
    /// A hash of what the component depends on besides the sources. Cargo does this job for Rust.
    inputs: Option<u64>,
}

impl<'a> LastBuild<'a> {
    pub fn of(project: &'a Project) -> Result<Self> {
        if project.language == Language::Rust {
            return Ok(Self { project, inputs: None });
        }
        let (world, mut hasher) = (World::of(project)?, DefaultHasher::new());
        let names = world.imports().chain(world.exports()).map(|id| world.resolve.id_of(id));
        let settings = json!([format!("{:?}", project.language), project.build, project.config]).to_string();
        (Vec::from_iter(names), settings, Vec::from_iter(embedded::files("sdk"))).hash(&mut hasher);
        Ok(Self { project, inputs: Some(hasher.finish()) })
    }

    fn path(&self, extension: &str) -> PathBuf {
        self.project.scratch().join("last-build").with_extension(extension)
    }

    /// The component and its manifest, if the grants have changed and nothing else has. A build with no change at all
    /// is run again, since the sources may use files outside the project.
    pub fn reusable(&self) -> Option<(Vec<u8>, Vec<u8>)> {
        let (project, kept) = (self.project, serde_json::from_slice::<Value>(&fs::read(self.path("json")).ok()?).ok()?);
        let is_reusable = kept["inputs"] == self.inputs?
            && kept["grants"].as_object() != Some(&project.grants)
            && project.is_newer_than_sources(&[project.tests(), project.folder.join(SETTINGS)]);
        is_reusable.then(|| Some((fs::read(self.path("wasm")).ok()?, kept["manifest"].as_str()?.into())))?
    }

    pub fn keep(&self, component: &[u8], manifest: &[u8]) -> Result<()> {
        let Some(inputs) = self.inputs else { return Ok(()) };
        let kept = json!({"inputs": inputs, "grants": self.project.grants, "manifest": str::from_utf8(manifest)?});
        embedded::write(&self.path("wasm"), component)?;
        embedded::write(&self.path("json"), kept.to_string().as_bytes())
    }
}
