//! The skills in one folder: `NAME/SKILL.md` and `NAME.md`.

use crate::front_matter;
use dsh_context_files::disk::{self, Disk, FileCache};
use dsh_context_files::path;
use dsh_sdk::host::file_types::{DirEntry, FileInfo, FileKind};
use dsh_sdk::host::yaml;
use dsh_sdk::prelude::*;
use dsh_sdk::skill::{LoadedSkill, Skill};
use std::rc::Rc;

pub const MAX_BYTES: usize = 1 << 20;
const MAX_ENTRIES: usize = 512;
const SKILL_FILE: &str = "SKILL.md";

pub struct Root {
    pub folder: String,
    /// The project's root, or `None` for one of the user's own folders.
    pub project: Option<String>,
}

pub struct SkillFile {
    pub skill: Rc<Skill>,
    pub file: String,
    pub project: Option<String>,
}

pub struct Reader {
    pub disk: Disk,
    skills: FileCache<Skill>,
}

impl Reader {
    pub fn new(cx: Context) -> Self {
        Self { disk: Disk::new(cx), skills: FileCache::default() }
    }

    /// Lists the skills in `root`, at the cost of one `stat` for each unchanged skill. Sets `complete` to false if
    /// something could not be read.
    pub async fn scan(&self, root: &Root, complete: &mut bool) -> Vec<SkillFile> {
        let mut skip = |place: &str, error: Error| {
            *complete &= !disk::is_transient(&error);
            self.disk.warn(format!("skipped {place}: {error}"));
        };
        let entries =
            self.disk.entries(&root.folder).await.map_err(|error| skip(&root.folder, error)).unwrap_or_default();
        if entries.len() > MAX_ENTRIES {
            self.disk.warn(format!("{} has more than {MAX_ENTRIES} entries; the rest are skipped", root.folder));
        }
        let mut all = Vec::new();
        for entry in entries.iter().take(MAX_ENTRIES) {
            match self.read_entry(root, entry).await {
                Ok(found) => all.extend(found),
                Err(error) => skip(&format!("the skill {}", path::join(&root.folder, &entry.name)), error),
            }
        }
        all
    }

    async fn read_entry(&self, Root { folder, project }: &Root, entry: &DirEntry) -> Result<Option<SkillFile>> {
        if entry.name.starts_with('.') || entry.name.eq_ignore_ascii_case("README.md") {
            return Ok(None);
        }
        let Some((file, info)) = self.file_of(path::join(folder, &entry.name)).await? else { return Ok(None) };
        let read = async { Ok(self.load(&file, project.as_deref()).await?.skill) };
        let skill = self.skills.get(&file, &info, read).await?;
        Ok(Some(SkillFile { skill, file, project: project.clone() }))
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

    pub async fn load(&self, file: &str, project: Option<&str>) -> Result<LoadedSkill> {
        let text = self.disk.text(file, MAX_BYTES as u64, project).await?;
        let (head, body) = front_matter::split(&text).map_err(disk::unusable)?;
        let fields = yaml::parse(head, path::name(file))
            .map_err(|error| disk::unusable(format!("{error} (a value that holds \": \" needs quotes)")))?;
        let skill = front_matter::read(serde_json::from_str(&fields)?).map_err(disk::unusable)?;
        Ok(LoadedSkill { skill: Skill { folder: path::parent(file).map(String::from), ..skill }, body: body.into() })
    }
}
