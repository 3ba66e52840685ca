//! Runs a plugin that is not installed: `call`, `test` and `dev`.

use super::build;
use crate::index::INDEX;
use crate::report::Report;
use crate::signals::Signals;
use crate::tree::{ProfileSpec, Tree};
use crate::watch::{DEBOUNCE, Watcher};
use crate::{launch, log};
use anyhow::{Context, Result, bail};
use dsh_author::Project;
use dsh_config::Environment;
use dsh_install::Grant;
use notify::{Event, RecursiveMode, Watcher as _};
use serde_json::{Map, Value, json};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use tempfile::TempDir;

/// The patch that mounts the plugin. It lies outside the workspace, like every file that grants something.
struct TempPatch(TempDir);

impl TempPatch {
    fn new() -> Result<Self> {
        Ok(Self(TempDir::new().context("can't make a temporary folder; set TMPDIR")?))
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("trial.yml")
    }

    fn write(&self, name: &str, component: &Path, config: &Map<String, Value>, grants: &[Grant]) -> Result<()> {
        let row =
            json!({"id": format!("{name}.dev"), "name": component, "config": config, "grants": Grant::join(grants)});
        Ok(std::fs::write(self.path(), json!([{"insert": [row]}]).to_string())?)
    }

    fn write_project(&self, project: &Project, more: Vec<Grant>) -> Result<()> {
        self.write(
            &project.name,
            &project.component(),
            &project.test_config,
            &[Grant::split(&project.grants)?, more].concat(),
        )
    }

    /// Puts this patch before the user's own, so that those can change its row.
    fn apply_to(&self, name: &str, spec: ProfileSpec) -> ProfileSpec {
        ProfileSpec { patches: [vec![self.path()], spec.patches].concat(), superseded: Some(name.into()), ..spec }
    }
}

pub fn build_if_stale(folder: &Path, environment: &Environment) -> Result<Project> {
    let project = Project::open(folder)?;
    if project.is_built() { Ok(project) } else { build(folder, environment) }
}

async fn launch(environment: Environment, spec: ProfileSpec, arguments: Vec<String>, watch: bool) -> Result<u8> {
    let (signals, tree) = (Signals::catch()?, Tree::prefetched(environment, spec, arguments)?);
    let watcher = watch.then(|| Watcher::new(&tree.plan.files)).transpose()?;
    launch::run(tree, watcher, signals, &mut Report::default()).await
}

fn with_runner(spec: ProfileSpec) -> ProfileSpec {
    ProfileSpec { command: Some(INDEX.tool_runner.clone()), ..spec }
}

pub async fn test(environment: Environment, spec: ProfileSpec, folder: &Path) -> Result<u8> {
    let (project, patch) = (build_if_stale(folder, &environment)?, TempPatch::new()?);
    patch.write_project(&project, Vec::new())?;
    let arguments = vec!["test".into(), project.tests().display().to_string()];
    launch(environment, with_runner(patch.apply_to(&project.name, spec)), arguments, false).await
}

/// A project gets what its `plugin.yml` asks for. A lone file, which may be a stranger's, gets only `grants`.
pub async fn call(
    environment: Environment,
    mut spec: ProfileSpec,
    mut words: Vec<String>,
    grants: Vec<Grant>,
) -> Result<u8> {
    let is_json = words.len() == 3 || words.len() == 2 && words[1].trim_start().starts_with('{');
    let json = words.pop_if(|_| is_json).unwrap_or("{}".into());
    serde_json::from_str::<Map<String, Value>>(&json)
        .context("the arguments must be a JSON object, such as '{\"name\": \"Ada\"}'")?;
    let (tool, patch) = (words.pop().unwrap_or_default(), TempPatch::new()?);
    match words.first().map(Path::new) {
        Some(file) if file.is_file() => {
            patch.write("plugin", &std::path::absolute(file)?, &Map::new(), &grants)?;
            spec = patch.apply_to(&dsh_install::Location::Path(std::path::absolute(file)?).stem(), spec);
        }
        Some(folder) => {
            let project = build_if_stale(folder, &environment)?;
            patch.write_project(&project, grants)?;
            spec = patch.apply_to(&project.name, spec);
        }
        None if grants.is_empty() => {}
        None => bail!("--grant is for a plugin that is named before the tool"),
    }
    launch(environment, with_runner(spec), vec!["call".into(), tool, json], false).await
}

pub async fn dev(environment: Environment, spec: ProfileSpec, folder: &Path, app: Vec<String>) -> Result<u8> {
    let patch = std::sync::Arc::new(TempPatch::new()?);
    let sources = SourceWatcher::new(Project::open(folder)?)?;
    let rebuild = {
        let (folder, environment) = (folder.to_owned(), environment.clone());
        move || {
            build(&folder, &environment)
                .inspect_err(|error| log::show(&format!("{error:#}\nWaiting for a change")))
                .ok()
        }
    };
    // There is nothing to run until one build has worked.
    let project = loop {
        match rebuild() {
            Some(built) => break built,
            None => sources.wait_for_change()?,
        }
    };
    patch.write_project(&project, Vec::new())?;
    let (spec, weak_patch) = (patch.apply_to(&project.name, spec), std::sync::Arc::downgrade(&patch));
    let granted = project.grants.clone();
    std::thread::spawn(move || {
        while sources.wait_for_change().is_ok() {
            let Some((mut project, patch)) = rebuild().zip(weak_patch.upgrade()) else { continue };
            // An agent that works on the project must not be able to widen a grant.
            if std::mem::replace(&mut project.grants, granted.clone()) != granted {
                log::show("the grants in plugin.yml have changed; start `dsh plugin dev` again to give them");
            }
            _ = patch.write_project(&project, Vec::new()).inspect_err(|error| log::show(&format!("{error:#}")));
        }
    });
    match app.is_empty() {
        true => {
            launch(environment, with_runner(spec), vec!["dev".into(), project.tests().display().to_string()], true)
                .await
        }
        false => launch(environment, spec, app, true).await,
    }
}

struct SourceWatcher {
    events: mpsc::Receiver<()>,
    _watcher: notify::RecommendedWatcher,
}

impl SourceWatcher {
    fn new(project: Project) -> Result<Self> {
        let ((sender, events), folder) = (mpsc::channel(), project.folder.clone());
        let mut watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
            if event
                .is_ok_and(|event| !event.kind.is_access() && event.paths.iter().any(|path| project.is_source(path)))
            {
                _ = sender.send(());
            }
        })?;
        watcher
            .watch(&folder, RecursiveMode::Recursive)
            .with_context(|| format!("can't watch {}", folder.display()))?;
        Ok(Self { events, _watcher: watcher })
    }

    /// Waits for a change, and then until the events stop.
    fn wait_for_change(&self) -> Result<()> {
        self.events.recv()?;
        while self.events.recv_timeout(DEBOUNCE).is_ok() {}
        Ok(())
    }
}
