use dsh_context_files::path;
use dsh_sdk::prelude::*;

/// Its folders become readable to commands, so a workspace's `.env` has no say in it.
#[derive(Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[schemars(extend("x-dsh-trusted" = true))]
pub struct Config {
    /// Whether to look in the project and the two homes.
    pub include_default_roots: bool,
    /// Folders of skills that come before those of the homes.
    custom_skill_dirs: Vec<Folder>,
    dsh_home: Folder,
    agents_home: Folder,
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
            bundled_skill_dir: None,
        }
    }
}

impl Config {
    /// Returns the folders in order of precedence. Without `HOME`, a `~` stays unexpanded and that folder is left out.
    pub fn user_folders(&self) -> Vec<String> {
        let homes = [&self.dsh_home, &self.agents_home].into_iter().filter(|_| self.include_default_roots);
        let custom = self.custom_skill_dirs.iter().map(|folder| folder.0.clone());
        let bundled = self.bundled_skill_dir.iter().map(|folder| folder.0.clone());
        let all = custom.chain(homes.map(|home| path::join(&home.0, "skills"))).chain(bundled);
        all.filter(|folder| folder.starts_with('/')).collect()
    }
}
