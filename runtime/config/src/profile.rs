//! Finds a profile's layers and stacks them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use crate::nearest::suggest;
use crate::settings::Settings;
use crate::source::Source;
use crate::switches::{self, Switches};
use crate::tree::{Tree, Unmatched};
use crate::{Composition, Environment, Error, Position, Result, compose, dump, files, yaml};

const MANIFEST: &str = "package.json";
const PROFILES: &str = "profiles";
const USER_PATCH: &str = "cordis.patch.yml";

/// The bundles and profiles that ship inside the binary.
#[derive(Clone, Copy, Debug, Default)]
pub struct Builtins<'a> {
    /// Each bundle's name, such as `@deepseek-ai/dsh-base`, and the text of its patch file.
    pub bundles: &'a [(&'a str, &'a str)],
    /// Each profile's name and its bundles, in order.
    pub profiles: &'a [(&'a str, &'a [&'a str])],
    /// Ids of rows that the reference has and these bundles lack. A patch to such a row only warns.
    pub omitted_rows: &'a [&'a str],
}

/// A profile with its layers applied and nothing evaluated.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    tree: Tree,
    files: Vec<PathBuf>,
    warnings: Vec<String>,
    switches: Switches,
    /// Where a layer that outranks the switches sets a row's `disabled`, by id.
    fixed: BTreeMap<String, Position>,
    settings: Option<Settings>,
}

impl Profile {
    /// Stacks the profile's bundles, its own patch, the home's patch, its `disabled.yml`, and `patches`, which are
    /// relative to the cwd.
    pub fn load(builtins: &Builtins, env: &Environment, name: &str, patches: &[PathBuf]) -> Result<Self> {
        let mut profile = Self::load_default(builtins, env, name)?;
        let strictly = Unmatched::FailExcept(builtins.omitted_rows);
        profile.apply_optional_file(&profile_dir(env, name)?.join(USER_PATCH), strictly)?;
        profile.apply_optional_file(&env.home().join(USER_PATCH), Unmatched::Warn)?;
        let path = switches::path(&profile_dir(env, name)?);
        profile.switches = switches::parse(profile.read(&path)?.unwrap_or_default(), &path)?;
        profile.fixed.clear();
        for patch in patches {
            if patch.as_os_str().is_empty() {
                return Err(Error::new("the path of a patch file is empty"));
            }
            profile.apply_file(&files::resolve(env.cwd(), patch), strictly)?;
        }
        Ok(profile)
    }

    /// Stacks the bundles alone, as `--dump-default-config` shows them. The user's patch files are not read.
    pub fn load_default(builtins: &Builtins, env: &Environment, name: &str) -> Result<Self> {
        let dir = profile_dir(env, name)?;
        let mut profile = Self::default();
        for bundle in profile.bundle_names(builtins, env, &dir, name)? {
            match builtins.bundles.iter().find(|(builtin, _)| *builtin == bundle) {
                Some((_, text)) => profile.apply(text, &Source::bundle(&bundle, &dir).whole(), Unmatched::Warn)?,
                None => profile.apply_installed_bundle(builtins, &dir, &bundle)?,
            }
        }
        Ok(profile)
    }

    /// Where the profile's `package.json`, its own patch and its installed bundles are, or would be.
    pub fn folder(env: &Environment, name: &str) -> Result<PathBuf> {
        profile_dir(env, name)
    }

    /// The `package.json` of each profile in the harness home, by the profile's name.
    pub fn list(home: &Path) -> BTreeMap<String, PathBuf> {
        let folders = fs::read_dir(home.join(PROFILES)).into_iter().flatten().flatten();
        folders
            .filter_map(|folder| Some((folder.file_name().into_string().ok()?, folder.path().join(MANIFEST))))
            .filter(|(_, manifest)| manifest.exists())
            .collect()
    }

    /// Applies one more layer, such as one made from command-line flags. `name` stands for it in messages, relative
    /// paths start at the cwd, and a patch to a row that the profile lacks is an error.
    pub fn patch(&mut self, env: &Environment, name: &str, text: &str) -> Result<()> {
        self.apply(text, &Source::bundle(name, env.cwd()).whole(), Unmatched::FailExcept(&[]))
    }

    /// Like [`Profile::patch`], for a patch file whose `path` is relative to `dir`.
    pub fn patch_from_file(&mut self, dir: &Path, path: &Path) -> Result<()> {
        self.apply_file(&files::resolve(dir, path), Unmatched::FailExcept(&[]))
    }

    /// Disables or enables a row whatever the layers say. With `None`, the patches decide.
    pub fn switch(&mut self, id: &str, disabled: Option<bool>) {
        match disabled {
            Some(disabled) => self.switches.insert(id.to_owned(), disabled),
            None => self.switches.remove(id),
        };
    }

    /// Whether the user has disabled or enabled a row by a switch, or on the command line.
    pub fn is_switched(&self, id: &str) -> bool {
        self.switches.contains_key(id) || self.fixed.contains_key(id)
    }

    /// Where a layer that outranks `disabled.yml` disables or enables a row, if one does.
    pub fn fixed_at(&self, id: &str) -> Option<&Position> {
        self.fixed.get(id)
    }

    /// Returns the path of a profile's `disabled.yml`, and the text that would save a [`Profile::switch`] there.
    pub fn saved_switch(env: &Environment, name: &str, id: &str, disabled: Option<bool>) -> Result<(PathBuf, String)> {
        let path = switches::path(&profile_dir(env, name)?);
        switches::edited(&path, id, disabled).map(|text| (path, text))
    }

    /// Composes with `text` in place of `settings.yaml`. An unknown key is then an error unless the file has it too.
    pub fn propose_settings(&mut self, env: &Environment, text: &str) -> Result<()> {
        self.settings = Some(Settings::proposed(text, &Settings::path(env))?);
        Ok(())
    }

    /// A line for each patch that was skipped, as `[layer] line N: cause`.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The rows as YAML, each run of them headed by the layers that made it.
    pub fn dump(&self) -> String {
        let note = |(id, disabled)| format!("# == disabled.yml sets `disabled: {disabled}` on {id:?}\n");
        dump::dump(&self.tree) + &self.switches.iter().map(note).collect::<String>()
    }

    /// Evaluates `disabled`, reads included files, and flattens the tree.
    pub fn compose(&self, env: &Environment) -> Result<Composition> {
        let initial =
            Composition { files: self.files.clone(), warnings: self.warnings.clone(), ..Composition::default() };
        compose::compose(&self.tree, env, &self.switches, self.settings.clone(), initial)
    }

    fn bundle_names(&mut self, builtins: &Builtins, env: &Environment, dir: &Path, name: &str) -> Result<Vec<String>> {
        let path = dir.join(MANIFEST);
        let Some(manifest) = self.read_manifest(&path)? else {
            return match builtins.profiles.iter().find(|(builtin, _)| *builtin == name) {
                Some((_, bundles)) => Ok(bundles.iter().map(|bundle| (*bundle).to_owned()).collect()),
                None => Err(unknown_profile(builtins, env, dir, name)),
            };
        };
        let bundles = manifest.pointer("/dsh/profile/bundles").cloned().unwrap_or_default();
        let bundles: Option<Vec<String>> = serde_json::from_value(bundles)
            .map_err(|_| files::error(&path, "dsh.profile.bundles must be a list of bundle names"))?;
        Ok(bundles.unwrap_or_default())
    }

    fn apply_installed_bundle(&mut self, builtins: &Builtins, dir: &Path, bundle: &str) -> Result<()> {
        let package = dir.join("node_modules").join(bundle);
        let path = package.join(MANIFEST);
        let Some(manifest) = self.read_manifest(&path)? else {
            let remedy = suggest(bundle, builtins.bundles.iter().map(|(name, _)| *name));
            let message = format!("the bundle {bundle:?} is neither built in nor in node_modules; {remedy}");
            return Err(files::error(&dir.join(MANIFEST), message));
        };
        let Some(patch) = manifest.pointer("/dsh/bundle/patch").and_then(Json::as_str) else {
            return Err(files::error(&path, "this package is not a bundle: dsh.bundle.patch must name its patch file"));
        };
        self.apply_file(&files::resolve(&package, patch), Unmatched::Warn)
    }

    fn read_manifest(&mut self, path: &Path) -> Result<Option<Json>> {
        let parse = |text: String| {
            serde_json::from_str(&text).map_err(|cause| files::error(path, format!("invalid JSON: {cause}")))
        };
        self.read(path)?.map(parse).transpose()
    }

    fn apply_file(&mut self, path: &Path, unmatched: Unmatched) -> Result<()> {
        let text = self.read(path)?.ok_or_else(|| files::error(path, "no such patch file"))?;
        self.apply(&text, &Source::file(path).whole(), unmatched)
    }

    fn apply_optional_file(&mut self, path: &Path, unmatched: Unmatched) -> Result<()> {
        let text = self.read(path)?.unwrap_or_default();
        self.apply(&text, &Source::file(path).whole(), unmatched)
    }

    fn apply(&mut self, text: &str, layer: &Position, unmatched: Unmatched) -> Result<()> {
        let patches = yaml::read(text, layer)?.into_list("a patch file")?;
        for patch in patches.iter().filter_map(|patch| patch.as_map("a patch").ok()) {
            if let (Some(Ok(id)), Some(disabled)) = (patch.get("id").map(|id| id.as_str("id")), patch.get("disabled")) {
                self.switches.remove(id);
                self.fixed.insert(id.to_owned(), disabled.at.clone());
            }
        }
        self.tree.apply(patches, unmatched, &mut self.warnings)
    }

    fn read(&mut self, path: &Path) -> Result<Option<String>> {
        self.files.push(path.to_owned());
        files::read_text(path)
    }
}

fn profile_dir(env: &Environment, name: &str) -> Result<PathBuf> {
    if matches!(name, "" | "." | ".." | "node_modules") || name.contains(['/', '\\']) {
        return Err(Error::new(format!("{name:?} can't be a profile's name; use a plain name without slashes")));
    }
    Ok(env.home().join(PROFILES).join(name))
}

fn unknown_profile(builtins: &Builtins, env: &Environment, dir: &Path, name: &str) -> Error {
    let mut known: Vec<String> = Profile::list(env.home())
        .into_keys()
        .chain(builtins.profiles.iter().map(|(builtin, _)| (*builtin).to_owned()))
        .collect();
    known.sort();
    known.dedup();
    let remedy = suggest(name, known.iter().map(String::as_str));
    Error::new(format!("unknown profile {name:?} (there is no {}); {remedy}", dir.join(MANIFEST).display()))
}
