//! Finds the instruction files of a folder.

use crate::claude;
use crate::config::Config;
use crate::imports;
use dsh_context_files::disk::{self, Disk, FileCache};
use dsh_context_files::path;
use dsh_sdk::host::file_types::FileKind;
use dsh_sdk::prelude::*;
use std::cell::RefCell;
use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

const USER_FILE: &str = "AGENTS.md";
/// How many `@words` of one folder's files are looked up.
const MAX_IMPORTS: usize = 256;

/// A folder sorts before those beneath it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Folder {
    ClaudeHome,
    Home,
    /// The path relative to the project's root.
    Project(String),
}

pub struct File {
    pub name: String,
    /// `None` if the file could not be read this time.
    pub content: Option<Rc<Content>>,
}

pub struct Content {
    pub text: String,
    pub digest: String,
}

impl Content {
    pub fn new(text: &str) -> Self {
        Self { text: text.trim().into(), digest: sha1_smol::Sha1::from(text).digest().to_string() }
    }
}

pub struct Scanner {
    pub config: Config,
    pub disk: Disk,
    contents: FileCache<Content>,
    /// The `.claude` folders whose settings have been looked at.
    checked_settings: RefCell<BTreeSet<String>>,
}

impl Scanner {
    pub fn new(cx: Context, config: Config) -> Self {
        Self { config, disk: Disk::new(cx), contents: FileCache::default(), checked_settings: RefCell::default() }
    }

    /// The real paths of the project's root and of `cwd`.
    pub async fn locate(&self, cwd: &str) -> (String, String) {
        let cwd = self.disk.real_path(cwd).await;
        (self.disk.project_root(&cwd, &self.config.project_root_markers).await.into(), cwd)
    }

    /// Returns the folder's instruction files in order, without blank files and duplicates. Returns `None` if the
    /// folder can't be read.
    pub async fn files(&self, folder: &Folder, root: Option<&str>) -> Option<Vec<File>> {
        let (folder, names, project) = match folder {
            Folder::ClaudeHome => {
                // Without `HOME`, the `~` stays unexpanded.
                let home = Some(&self.config.claude_home).filter(|home| home.starts_with('/'))?;
                (home.clone(), self.claude_files(home, None).await?, None)
            }
            Folder::Home => (self.config.dsh_home.clone(), vec![USER_FILE.to_string()], None),
            Folder::Project(relative_path) => {
                let folder = path::join(root?, relative_path);
                let entries = self.disk.entries(&folder).await.ok()?;
                let mut names = Vec::new();
                let claude = path::join(&folder, claude::FOLDER);
                if entries.iter().any(|entry| entry.name == claude::FOLDER) && claude != self.config.claude_home {
                    let inside = self.claude_files(&claude, root).await.unwrap_or_default();
                    names.extend(inside.iter().map(|name| path::join(claude::FOLDER, name)));
                }
                names.extend(
                    self.config.candidates().filter_map(|name| disk::find_entry(&entries, name)).map(String::from),
                );
                (folder, names, root)
            }
        };
        let mut files: Vec<File> = Vec::new();
        let mut pending = VecDeque::from_iter(names.into_iter().map(|name| (name, 0)));
        let mut lookups = 0..MAX_IMPORTS;
        while let Some((name, depth)) = pending.pop_front() {
            let file = dsh_sdk::files::absolute(&folder, &name);
            match self.read(&file, project).await {
                Ok(Some(content)) => {
                    let mut earlier = files.iter().filter_map(|file| file.content.as_ref());
                    if !content.text.is_empty() && !earlier.any(|other| other.text == content.text) {
                        if depth < imports::MAX_DEPTH && (depth > 0 || imports::has_imports(&name)) {
                            for (written, _) in imports::find(&content.text).into_iter().zip(&mut lookups) {
                                pending.push_back((self.imported(&folder, &file, &written).await, depth + 1));
                            }
                        }
                        files.push(File { name, content: Some(content) });
                    }
                }
                Ok(None) => {}
                Err(error) => {
                    self.disk.warn(format!("skipped {file}: {error}"));
                    files.extend(disk::is_transient(&error).then_some(File { name, content: None }));
                }
            }
        }
        Some(files)
    }

    /// The name, as seen from `folder`, of what `file` imports as `written`.
    async fn imported(&self, folder: &str, file: &str, written: &str) -> String {
        let target = match written.starts_with("~/") {
            true => written.into(),
            false => dsh_sdk::files::absolute(path::parent(file).unwrap_or("/"), written),
        };
        let real = self.disk.real_path(&target).await;
        path::relative(folder, &real).unwrap_or(&real).into()
    }

    async fn claude_files(&self, folder: &str, project: Option<&str>) -> Option<Vec<String>> {
        if !self.config.candidates().any(|name| name == claude::MEMORY) {
            return Some(Vec::new());
        }
        if self.checked_settings.borrow_mut().insert(folder.into()) {
            claude::name_unused_settings(&self.disk, folder, project).await;
        }
        claude::instruction_files(&self.disk, folder).await.ok()
    }

    async fn read(&self, file: &str, project: Option<&str>) -> Result<Option<Rc<Content>>> {
        let Some(info) = self.disk.find(file, FileKind::File).await? else { return Ok(None) };
        let read = async { Ok(Content::new(&self.disk.text(file, self.config.max_source_bytes, project).await?)) };
        self.contents.get(file, &info, read).await.map(Some)
    }
}
