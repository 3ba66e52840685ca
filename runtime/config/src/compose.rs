//! Flattens groups and includes into one list of rows.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use crate::entry::Entry;
use crate::js::Scope;
use crate::plugin::{self, Kind, Plugin, Script};
use crate::row::{Inherited, is_optional};
use crate::settings::{Section, Settings};
use crate::source::Source;
use crate::switches::Switches;
use crate::tree::{EntryRef, MAX_ROWS, Tree, Unmatched, duplicate_id, too_many_rows};
use crate::yaml::{self, Node, check_keys, field};
use crate::{Environment, Error, Position, Result, Row, evaluate, files};

const MAX_INCLUDE_DEPTH: usize = 8;
const MAX_INCLUDES: usize = 64;
const PLUGIN_ONLY_KEYS: [&str; 6] = ["optional", "early", "restart", "grants", "limits", "settings"];

/// What a run mounts.
#[derive(Clone, Debug, Default)]
pub struct Composition {
    /// The plugin rows in order, disabled ones too. Groups and includes are replaced by their rows.
    pub rows: Vec<Row>,
    /// Every manifest, patch and included file that was read, or would have been if it existed. Components are not
    /// listed: see [`Row::plugin`].
    pub files: Vec<PathBuf>,
    /// Where `settings.yaml` is or would be, if a row names a section of it. Unlike the other files, a plugin may write
    /// it.
    pub settings_file: Option<PathBuf>,
    /// The profile's own warnings, followed by those from composing it.
    pub warnings: Vec<String>,
}

/// Without `settings`, they are read from their file once a row needs them.
pub(crate) fn compose(
    tree: &Tree,
    env: &Environment,
    switches: &Switches,
    settings: Option<Settings>,
    initial: Composition,
) -> Result<Composition> {
    let mut composer = Composer {
        env,
        composition: initial,
        ids: HashMap::new(),
        generated_id_counts: HashMap::new(),
        include_stack: Vec::new(),
        includes_read: 0,
        switches,
        settings,
    };
    tree.roots().try_for_each(|entry_ref| composer.visit(entry_ref, "", &Inherited::default()))?;
    let mut composition = composer.composition;
    composition.files = IndexSet::<PathBuf>::from_iter(composition.files).into_iter().collect();
    Ok(composition)
}

struct Composer<'a> {
    env: &'a Environment,
    composition: Composition,
    ids: HashMap<String, Position>,
    /// Counts the rows that were written without an id, by the stem of their generated ids.
    generated_id_counts: HashMap<String, usize>,
    include_stack: Vec<PathBuf>,
    includes_read: usize,
    switches: &'a Switches,
    settings: Option<Settings>,
}

impl Composer<'_> {
    /// `prefix` starts each id, so that the ids of an included file differ from all others.
    fn visit(&mut self, entry_ref: EntryRef, prefix: &str, outer: &Inherited) -> Result<()> {
        let id = self.claim_id(entry_ref.entry(), prefix)?;
        self.expand(entry_ref, &id, prefix, outer).map_err(|error| error.in_row(&id))
    }

    fn claim_id(&mut self, entry: &Entry, prefix: &str) -> Result<String> {
        let id = match &entry.id {
            Some(id) => format!("{prefix}{id}"),
            None => {
                let stem = format!("{prefix}{}", stem(&entry.kind));
                let count = self.generated_id_counts.entry(stem.clone()).or_default();
                *count += 1;
                format!("{stem}#{count}")
            }
        };
        if self.ids.len() == MAX_ROWS {
            return Err(too_many_rows(&entry.at));
        }
        match self.ids.insert(id.clone(), entry.at.clone()) {
            Some(first) => Err(duplicate_id(&id, &entry.at, &first)),
            None => Ok(id),
        }
    }

    fn expand(&mut self, entry_ref: EntryRef, id: &str, prefix: &str, outer: &Inherited) -> Result<()> {
        let entry = entry_ref.entry();
        let inherited = outer.extended(entry, id, self.env)?;
        if matches!(entry.kind, Kind::Group | Kind::Include)
            && let Some((key, node)) = PLUGIN_ONLY_KEYS.iter().find_map(|key| Some((key, entry.field(key)?)))
        {
            return Err(Error::at(&node.at, format!("{key:?} can't be set on {}; set it on each row", entry.name)));
        }
        match &entry.kind {
            Kind::Plugin(plugin) => self.add(Row::new(id, plugin, entry, inherited)?, entry)?,
            Kind::OtherFile(path) if plugin::is_script(&entry.name) => {
                let row = Row::new(id, &Plugin::Bundled(Script::RUNNER.into()), entry, inherited)?;
                self.add(Row { script: Some(Script { path: path.clone(), ..Script::default() }), ..row }, entry)?;
            }
            Kind::Group => entry_ref.children().try_for_each(|child| self.visit(child, prefix, &inherited))?,
            Kind::Include | Kind::OtherFile(_) if inherited.disabled => {}
            Kind::Include => self.include(entry, id, &inherited)?,
            Kind::OtherFile(_) => {
                let error = Error::at(&entry.at, plugin::refusal(&entry.name)).in_row(id);
                if !is_optional(entry)? {
                    return Err(error);
                }
                self.composition.warnings.push(error.into_warning());
            }
        }
        Ok(())
    }

    fn add(&mut self, mut row: Row, entry: &Entry) -> Result<()> {
        row.disabled = self.switches.get(&row.id).copied().unwrap_or(row.disabled);
        if let Some(namespace) = entry.field("settings").filter(|_| !row.disabled) {
            let namespace = namespace.as_str("settings")?;
            (row.namespace, row.settings) = (Some(namespace.to_owned()), self.section(namespace)?);
        }
        self.composition.rows.push(row);
        Ok(())
    }

    fn section(&mut self, namespace: &str) -> Result<Option<Section>> {
        let path = self.composition.settings_file.get_or_insert_with(|| Settings::path(self.env));
        let settings = match &mut self.settings {
            Some(settings) => settings,
            unread => unread.insert(Settings::load(path).map_err(Error::without_row)?),
        };
        settings.section(namespace).map_err(Error::without_row)
    }

    fn include(&mut self, entry: &Entry, id: &str, inherited: &Inherited) -> Result<()> {
        let no_path = || Error::at(&entry.at, "an include needs \"config: {path: FILE}\"");
        let config = entry.field("config").ok_or_else(no_path)?.as_map("an include's config")?;
        // `enableLogs` means nothing here, but files written for the reference implementation may set it.
        check_keys(config, &["path", "patches", "initial", "enableLogs"])?;
        let path_node = field(config, "path").ok_or_else(no_path)?;
        let path = evaluate::to_json(path_node, Scope::before_services(self.env))?.unwrap_or_default();
        let path =
            files::resolve(path_node.at.dir(), path.as_str().ok_or_else(|| path_node.expected("path", "a string"))?);

        self.push_include(&path, &path_node.at)?;
        let mut tree = Tree::from_rows(read_rows(&path, field(config, "initial"), &path_node.at)?, "an included file")?;
        if let Some(patches) = field(config, "patches") {
            tree.apply(patches.clone().into_list("patches")?, Unmatched::Warn, &mut self.composition.warnings)?;
        }
        tree.roots().try_for_each(|entry_ref| self.visit(entry_ref, &format!("{id}:"), inherited))?;
        self.include_stack.pop();
        Ok(())
    }

    fn push_include(&mut self, path: &Path, at: &Position) -> Result<()> {
        let canonical = files::canonical(path);
        if self.include_stack.contains(&canonical) {
            return Err(Error::at(at, format!("{} includes itself; break the cycle", path.display())));
        }
        if self.include_stack.len() == MAX_INCLUDE_DEPTH {
            return Err(Error::at(at, format!("includes nest deeper than the limit of {MAX_INCLUDE_DEPTH}")));
        }
        if self.includes_read == MAX_INCLUDES {
            return Err(Error::at(at, format!("there are more includes than the limit of {MAX_INCLUDES}")));
        }
        self.includes_read += 1;
        self.include_stack.push(canonical);
        self.composition.files.push(path.to_owned());
        Ok(())
    }
}

fn read_rows(path: &Path, initial: Option<&Node>, at: &Position) -> Result<Node> {
    match files::read_text(path)? {
        Some(text) => yaml::read(&text, &Source::file(path).whole()),
        None => initial.cloned().ok_or_else(|| Error::at(at, format!("no such file to include: {}", path.display()))),
    }
}

/// The start of the id that is generated for a row that has none.
fn stem(kind: &Kind) -> String {
    match kind {
        Kind::Plugin(Plugin::Bundled(name)) => name.replace(['/', '\\'], "-"),
        Kind::Plugin(Plugin::File(path)) | Kind::OtherFile(path) => {
            path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
        }
        Kind::Group => "group".to_owned(),
        Kind::Include => "include".to_owned(),
    }
}
