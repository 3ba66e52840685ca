use dsh_context_files::path;
use dsh_sdk::prelude::*;

/// Its folders become readable to commands, so a workspace's `.env` has no say in it.
#[derive(Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[schemars(extend("x-dsh-trusted" = true))]
pub struct Config {
    /// Whether to look in the project and the homes.
    pub include_default_roots: bool,
    /// Folders of skills that come before those of the homes.
    custom_skill_dirs: Vec<Folder>,
    dsh_home: Folder,
    agents_home: Folder,
    /// The home of Claude Code, whose skills, commands and agents count as skills.
    claude_home: Folder,
    /// A folder of skills that comes last.
    bundled_skill_dir: Option<Folder>,
}

#[derive(Deserialize, JsonSchema, Serialize)]
#[schemars(extend("format" = "path"))]
struct Folder(String);

impl Default for Config {
    fn default() -> Self {
        Self {
            include_default_roots: true,
            custom_skill_dirs: Vec::new(),
            dsh_home: Folder("$DSH_HOME".into()),
            agents_home: Folder("~/.agents".into()),
            claude_home: Folder("~/.claude".into()),
            bundled_skill_dir: None,
        }
    }
}

impl Config {
    /// Returns the user's folders in order of precedence, each with whether it is a home of Claude Code rather than a
    /// folder of skills. Without `HOME`, a `~` stays unexpanded and that folder is left out.
    pub fn user_folders(&self) -> Vec<(String, bool)> {
        let homes = [&self.dsh_home, &self.agents_home].map(|home| (path::join(&home.0, "skills"), false));
        let defaults =
            homes.into_iter().chain([(self.claude_home.0.clone(), true)]).filter(|_| self.include_default_roots);
        let plain = |folder: &Folder| (folder.0.clone(), false);
        let all =
            self.custom_skill_dirs.iter().map(plain).chain(defaults).chain(self.bundled_skill_dir.iter().map(plain));
        all.filter(|(folder, _)| folder.starts_with('/')).collect()
    }
}
