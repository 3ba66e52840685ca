//! The skills in one folder: `NAME.md`, and `NAME/SKILL.md` there or in a subfolder.

use crate::claude::{self, Kind};
use crate::front_matter;
use dsh_context_files::disk::{self, Disk, FileCache};
use dsh_context_files::path;
use dsh_sdk::host::file_types::{FileInfo, FileKind};
use dsh_sdk::host::yaml;
use dsh_sdk::prelude::*;
use dsh_sdk::skill::{LoadedSkill, Skill};
use serde_json::Value;
use std::collections::VecDeque;
use std::rc::Rc;

pub const MAX_BYTES: usize = 1 << 20;
const MAX_ENTRIES: usize = 2048;
const MAX_DEPTH: usize = 4;
const SKILL_FILE: &str = "SKILL.md";

pub struct Root {
    pub folder: String,
    /// The project's root, or `None` for one of the user's own folders.
    pub project: Option<String>,
    /// What the folder holds, if it is one of Claude Code's.
    pub claude: Option<Kind>,
}

pub struct SkillFile {
    pub skill: Rc<Skill>,
    pub file: String,
    pub root: Rc<Root>,
}

pub struct Reader {
    pub disk: Disk,
    skills: Rc<FileCache<Skill>>,
}

impl Reader {
    pub fn new(cx: Context) -> Self {
        Self { disk: Disk::new(cx), skills: Rc::default() }
    }

    /// The same reader, for a call whose answer holds only while the folders that it scans are unchanged.
    pub fn for_call(&self, call: &Context) -> Self {
        Self { disk: self.disk.for_call(call), skills: self.skills.clone() }
    }

    /// Replaces each of Claude Code's folders with those in it that hold skills. Sets `complete` to false if one could
    /// not be read.
    pub async fn roots(&self, folders: Vec<(String, bool)>, project: Option<String>, complete: &mut bool) -> Vec<Root> {
        let mut roots = Vec::new();
        for (folder, is_claude) in folders {
            if !is_claude {
                roots.push(Root { folder, project: project.clone(), claude: None });
                continue;
            }
            let entries = self.disk.entries(&folder).await;
            let entries = entries.inspect_err(|error| *complete &= !disk::is_transient(error)).unwrap_or_default();
            roots.extend(claude::FOLDERS.into_iter().filter_map(|(name, kind)| {
                let folder = path::join(&folder, disk::find_entry(&entries, name)?);
                Some(Root { folder, project: project.clone(), claude: Some(kind) })
            }));
        }
        roots
    }

    /// Lists the skills in `root`, at the cost of one `stat` for each unchanged skill. Sets `complete` to false if
    /// something could not be read.
    pub async fn scan(&self, root: Root, complete: &mut bool) -> Vec<SkillFile> {
        let mut skip = |place: &str, error: Error| {
            *complete &= !disk::is_transient(&error);
            self.disk.warn(format!("skipped {place}: {error}"));
        };
        let (mut folders, mut budget) = (VecDeque::from([(root.folder.clone(), 1)]), MAX_ENTRIES);
        let (root, mut all) = (Rc::new(root), Vec::new());
        while let Some((folder, depth)) = folders.pop_front() {
            let entries = self.disk.entries(&folder).await.map_err(|error| skip(&folder, error)).unwrap_or_default();
            // In a subfolder of skills, a loose Markdown file is more likely a note than a skill.
            let takes_loose_files = depth == 1 || root.claude.is_some_and(|kind| kind != Kind::Skill);
            let is_wanted = |name: &&String| {
                !name.starts_with('.')
                    && !name.eq_ignore_ascii_case("README.md")
                    && (takes_loose_files || !path::is_markdown(name))
            };
            for name in entries.iter().map(|entry| &entry.name).filter(is_wanted) {
                let Some(left) = budget.checked_sub(1) else {
                    self.disk
                        .warn(format!("{} has more than {MAX_ENTRIES} entries; the rest are skipped", root.folder));
                    return all;
                };
                let entry = path::join(&folder, name);
                budget = left;
                match self.read_entry(&root, entry.clone()).await {
                    Ok(Some(found)) => all.push(found),
                    Ok(None) => folders.extend((depth < MAX_DEPTH).then_some((entry, depth + 1))),
                    Err(error) => skip(&format!("the skill {entry}"), error),
                }
            }
        }
        all
    }

    async fn read_entry(&self, root: &Rc<Root>, entry: String) -> Result<Option<SkillFile>> {
        let Some((file, info)) = self.file_of(entry).await? else { return Ok(None) };
        let skill = self.skills.get(&file, &info, async { Ok(self.load(&file, root).await?.skill) }).await?;
        Ok(Some(SkillFile { skill, file, root: root.clone() }))
    }

    async fn file_of(&self, entry: String) -> Result<Option<(String, FileInfo)>> {
        let find = async |file: String| Ok(self.disk.find(&file, FileKind::File).await?.map(|info| (file, info)));
        let usual = if path::is_markdown(&entry) { entry.clone() } else { path::join(&entry, SKILL_FILE) };
        match find(usual).await {
            Ok(None) => match disk::find_entry(&self.disk.entries(&entry).await?, SKILL_FILE) {
                Some(name) => find(path::join(&entry, name)).await,
                None => Ok(None),
            },
            found => found,
        }
    }

    pub async fn load(&self, file: &str, root: &Root) -> Result<LoadedSkill> {
        let text = self.disk.text(file, MAX_BYTES as u64, root.project.as_deref()).await?;
        let (head, body) = match front_matter::split(&text) {
            Err(_) if root.claude.is_some() && !text.trim_start().starts_with("---") => ("", text.trim()),
            parts => parts.map_err(disk::unusable)?,
        };
        let parse =
            |text: &str| serde_json::from_str::<Value>(&yaml::parse(text, path::name(file))?).map_err(Error::from);
        let fields = front_matter::parse(head, parse).map_err(|error| disk::unusable(error.message))?;
        let folder = path::parent(file).unwrap_or_default();
        let loaded = match root.claude {
            None => front_matter::read(fields).map(|skill| LoadedSkill { skill, body: body.into() }),
            Some(kind) => {
                let named = if path::name(file).eq_ignore_ascii_case(SKILL_FILE) {
                    folder
                } else {
                    &file[..file.len() - ".md".len()]
                };
                claude::read(kind, fields, path::relative(&root.folder, named).unwrap_or_default(), folder, body)
            }
        };
        let LoadedSkill { skill, body } = loaded.map_err(disk::unusable)?;
        Ok(LoadedSkill { skill: Skill { folder: Some(folder.into()), ..skill }, body })
    }
}
