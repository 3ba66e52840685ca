//! A fetched package, unpacked and read: the rows that it would add, what they ask for, and what of it can't run.

use super::imports::{self, CODE_EXTENSIONS};
use super::manifest::{self, split_specifier};
use super::package::Package;
use super::patch::{Code, OwnRow, Patch};
use super::registry::satisfies;
use super::rows::{find_code, runner_settings};
use super::support::SUPPORT;
use super::usage::Usage;
use crate::Grant;
use crate::candidate::{MAX_GRANT_BYTES, MAX_GRANTS, is_plain_name, is_policy};
use crate::consent::{describe_grants, describe_patch, field, quoted, truncated};
use anyhow::{Result, anyhow, bail, ensure};
use dsh_config::{Environment, Script};
use dsh_host::{Host, Machine};
use dsh_kernel::{Capabilities, FiberState, Kernel, Limits, Plugin, Row};
use serde_json::{Map, json};
use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tempfile::TempDir;

/// How many items of a list the user is shown.
const MAX_SHOWN: usize = 20;
/// Compiling a large file can take longer than a plugin may usually run without a pause.
const COMPILE_MS: u64 = 30_000;
/// The services through which a plugin feeds its browser half.
const FOR_BROWSER: [&str; 3] = ["sessionProjections", "storageDomain", "webServer"];

pub struct Offer {
    /// The id of the plugin's row, or the name of the bundle.
    pub id: String,
    pub(crate) package: Package,
    /// Where the package is unpacked, in `_staging`.
    pub(crate) folder: PathBuf,
    pub(crate) rows: Vec<OfferedRow>,
    patch: Option<Patch>,
    runner: Option<Arc<Plugin>>,
    _staging: TempDir,
}

pub(crate) struct OfferedRow {
    pub id: String,
    /// Why the row can't run here.
    pub obstacle: Option<String>,
    script: Script,
    usage: Usage,
}

/// The packages that have native code, by name.
fn native_packages(package: &Package) -> BTreeSet<String> {
    let native = package
        .files
        .keys()
        .filter(|path| path.ends_with("binding.gyp") || path.extension().is_some_and(|it| it == "node"));
    let owner = |path: &PathBuf| {
        let inner = path.to_str()?.rsplit_once("node_modules/")?.1;
        Some(split_specifier(inner)?.0.to_string())
    };
    native.map(|path| owner(path).unwrap_or(package.versions.name.clone())).collect()
}

impl OfferedRow {
    fn new(
        OwnRow { id, code, grants }: &OwnRow,
        package: &Package,
        folder: &Path,
        profile_rows: &[&str],
    ) -> Result<Self> {
        let (path, specifier, entry) = match code {
            Code::File(file) => (folder.join(file), None, Some(folder.join(file))),
            Code::Specifier(specifier) => {
                let entry = manifest::entry(&package.manifest, split_specifier(specifier).unwrap_or_default().1);
                (folder.into(), Some(specifier.clone()), entry.and_then(|entry| imports::file_at(&folder.join(entry))))
            }
        };
        let Some(entry) = entry.filter(|entry| entry.starts_with(folder)) else {
            bail!("the file that its `main` or `exports` names is not in the package; it may have to be built first");
        };
        let files = imports::own_files(&entry, folder, &CODE_EXTENSIONS);
        let code = Vec::from_iter(files.values().map(String::as_str)).join("\n");
        let mut usage = Usage::find(files.get(&entry).map_or("", String::as_str), &code, profile_rows);
        usage.grants.extend(Grant::split(grants)?);

        let service = usage.required.iter().find(|key| SUPPORT.missing_services.contains(key));
        let service = service.map(|key| format!("it needs the service {key}, which dsh does not have"));
        let elsewhere = usage.required.intersection(&usage.elsewhere).next();
        let elsewhere = elsewhere.map(|key| format!("it needs the service {key}, which only --profile web has"));
        let provided = usage
            .missing
            .iter()
            .find(|what| what.starts_with("providing"))
            .map(|what| format!("dsh does not support {what}"));
        let addon = native_packages(package)
            .intersection(&usage.packages)
            .next()
            .map(|name| format!("it needs the native addon {name}"));
        let is_for_agent = |key: &String| SUPPORT.services.contains_key(key) && !FOR_BROWSER.contains(&key.as_str());
        let does_nothing = !usage.services.iter().any(is_for_agent)
            && usage.events.is_empty()
            && usage.grants.iter().all(|grant| grant.value == "ui/extensions");
        let is_for_browser = does_nothing && !package.manifest["dsh"]["client"].is_null();
        let browser = is_for_browser.then(|| "all that it does is in the reference's web app".into());
        let mut script = Script { path, specifier, ..Script::default() };
        find_code(&mut script);
        Ok(Self { id: id.clone(), obstacle: service.or(elsewhere).or(provided).or(addon).or(browser), script, usage })
    }
}

impl Offer {
    pub fn new(
        package: Package,
        id: Option<String>,
        staging: TempDir,
        is_bundled: impl Fn(&str) -> bool,
        profile_rows: &[&str],
    ) -> Result<Self> {
        let (name, patch) = (package.versions.name.clone(), Patch::read(&package.files, is_bundled)?);
        let short_name = || name.rsplit('/').next().unwrap_or_default().to_string();
        let id = id.unwrap_or_else(|| if patch.is_some() { name.clone() } else { short_name() });
        let single = [OwnRow { id: id.clone(), code: Code::Specifier(name.clone()), grants: Map::new() }];
        let own_rows = match &patch {
            Some(_) if id != name => bail!("a bundle keeps its own name"),
            Some(patch) => &patch.rows[..],
            None if is_plain_name(&id) => &single,
            None => bail!("{id:?} can't be a row's id; use up to 64 of A-Z, a-z, 0-9, . _ and - (see --id)"),
        };
        let folder = package.write(staging.path())?;
        let rows =
            own_rows.iter().map(|row| OfferedRow::new(row, &package, &folder, profile_rows)).collect::<Result<_>>()?;
        let offer = Self { id, package, folder, rows, patch, runner: None, _staging: staging };
        let requested = offer.requested_grants();
        let is_within_limits =
            requested.len() <= MAX_GRANTS && requested.iter().all(|grant| grant.to_string().len() <= MAX_GRANT_BYTES);
        ensure!(
            is_within_limits && offer.rows.len() <= MAX_GRANTS,
            "it asks for more than the limit of {MAX_GRANTS} rows, or grants of {MAX_GRANT_BYTES} bytes"
        );
        Ok(offer)
    }

    /// Has the runner compile each row's modules, with no grants. That finds syntax errors and missing imports.
    pub async fn compile(&mut self, kernel: &Kernel, runner: Arc<Plugin>, environment: &Environment) {
        for row in self.rows.iter_mut().filter(|row| row.obstacle.is_none()) {
            let mut settings = runner_settings(&row.script, json!({}), Map::new(), environment);
            settings.config["check"] = true.into();
            let limits = Limits { busy_ms: COMPILE_MS, ..Limits::default() };
            kernel.mount(Row { restart: false, limits, ..Row::new(&row.id, runner.clone(), settings) });
            kernel.settled().await;
            if let Some(FiberState::Failed(why)) =
                kernel.statuses().into_iter().find(|it| it.id == row.id).map(|it| it.state)
            {
                row.obstacle = Some(why.replace(&format!("{}/", self.folder.display()), ""));
            }
        }
        kernel.shutdown().await;
        self.runner = Some(runner);
    }

    pub fn is_bundle(&self) -> bool {
        self.patch.is_some()
    }

    pub fn row_ids(&self) -> impl Iterator<Item = &str> {
        self.rows.iter().map(|row| row.id.as_str())
    }

    /// The rows of a bundle are one author's code, so they share their grants.
    pub fn requested_grants(&self) -> Vec<Grant> {
        let patch = self.patch.iter().filter(|patch| patch.does_more).map(|_| Grant::new(Grant::PATCH, true));
        let rows = self.rows.iter().filter(|row| row.obstacle.is_none());
        let grants: Vec<_> = rows.flat_map(|row| row.usage.grants.clone()).chain(patch).collect();
        Grant::split(&Grant::join(&grants)).unwrap_or_default()
    }

    /// Fails if the package can't do its job, or if a row could not start with `grants`.
    pub fn check(&self, grants: &[Grant], kernel: &Kernel, machine: &Arc<Machine>) -> Result<()> {
        let name = &self.package.versions.name;
        let Some((row, runner)) = self.rows.iter().find(|row| row.obstacle.is_none()).zip(self.runner.clone()) else {
            let obstacles = Vec::from_iter(self.rows.iter().filter_map(|row| row.obstacle.as_deref().map(quoted)));
            ensure!(
                obstacles.is_empty(),
                "{name} can't run on dsh, so nothing was installed: {}",
                obstacles.join("; ")
            );
            return Ok(());
        };
        let grants = Grant::join(grants.iter().filter(|grant| grant.key != Grant::PATCH));
        let settings = runner_settings(&row.script, json!({}), grants, &machine.environment);
        let row = Row::new(&row.id, runner, settings.clone());
        let checked = kernel.check_grants(&row, &settings, [].iter());
        checked
            .and_then(|()| Host(machine.clone()).admit(&row, &[], &settings.grants))
            .map(drop)
            .map_err(|why| anyhow!("{name}: {why}"))
    }

    /// What the package has besides its rows, and dsh does not run.
    fn left_out(&self) -> Vec<String> {
        let read = &self.package.manifest;
        let mut notes =
            Vec::from_iter(native_packages(&self.package).iter().map(|name| format!("the native addon {name}")));
        notes.extend((!read["dsh"]["client"].is_null()).then(|| "its browser half".into()));
        let has_script = ["preinstall", "install", "postinstall"].iter().any(|name| read["scripts"][name].is_string());
        notes.extend(has_script.then(|| "its install script".into()));
        let peers = Vec::from_iter(
            manifest::ranges(read, "peerDependencies").filter(|(name, _)| name.starts_with("@deepseek-ai/dsh")),
        );
        let is_later =
            |range: &str| !range.contains("0.1.") && !satisfies("0.1.0", range) && !range.starts_with("workspace:");
        notes
            .extend(peers.iter().any(|(_, range)| is_later(range)).then(|| "some of what 0.2 added to the API".into()));
        notes
    }

    /// `held` are the grants that an installed version has, if this is an update.
    pub fn describe(&self, grants: &[Grant], held: Option<&[Grant]>) -> String {
        let Package { source, versions, manifest, .. } = &self.package;
        let mut text = format!("{} {}\n", if self.is_bundle() { "Bundle" } else { "Plugin" }, self.id);
        field(&mut text, "From", [quoted(source)]);
        field(&mut text, "Version", [truncated(&versions.version)]);
        field(&mut text, "Digest", [self.package.digest()]);
        field(&mut text, "It says", manifest["description"].as_str().map(truncated));
        let listed = |items: Vec<String>| {
            let rest =
                items.len().checked_sub(MAX_SHOWN).filter(|rest| *rest > 0).map(|rest| format!("and {rest} more"));
            let shown = |item: &String| {
                if item.len() <= 64 && !item.contains(|c: char| !c.is_ascii_graphic() && c != ' ') {
                    item.clone()
                } else {
                    truncated(item)
                }
            };
            Vec::from_iter(items.iter().take(MAX_SHOWN).map(shown).chain(rest))
        };
        field(
            &mut text,
            "Packages",
            listed(versions.dependencies.values().map(|it| format!("{}@{}", it.name, it.version)).collect()),
        );
        field(&mut text, "Won't run", listed(self.left_out()));
        text.extend(self.patch.iter().filter(|patch| patch.does_more).map(|patch| describe_patch(&patch.text)));
        for OfferedRow { id, obstacle, usage, .. } in &self.rows {
            if self.is_bundle() {
                _ = writeln!(text, "\nRow {id}");
            }
            field(&mut text, "Can't run", obstacle.as_deref().map(quoted));
            field(&mut text, "Needs", listed(usage.required.iter().cloned().collect()));
            field(&mut text, "May use", listed(usage.services.difference(&usage.required).cloned().collect()));
            field(&mut text, "Won't run", listed(usage.missing.iter().cloned().collect()));
            let unnamed = Vec::from_iter(
                usage.may_need.iter().copied().filter(|key| grants.iter().all(|grant| grant.key != *key)),
            );
            field(
                &mut text,
                "Note",
                (!unnamed.is_empty())
                    .then(|| format!("it may need a --grant that only you can choose: {}", unnamed.join(", "))),
            );
        }
        field(&mut text, "Note", is_policy(grants).then(|| "it is a policy, so a run ends if it keeps failing".into()));
        text + &describe_grants(grants, held)
    }
}
