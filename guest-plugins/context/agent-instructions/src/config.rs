use dsh_sdk::prelude::*;

/// Files in its folders go to the model, so a workspace's `.env` has no say in it.
#[derive(Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[schemars(extend("x-dsh-trusted" = true))]
pub struct Config {
    /// The folder of the user's own `AGENTS.md`.
    #[schemars(extend("format" = "path"))]
    pub dsh_home: String,
    /// The home of Claude Code. It and a project's `.claude` are read if `CLAUDE.md` is among the candidates.
    #[schemars(extend("format" = "path"))]
    pub claude_home: String,
    /// The project's root is the nearest folder that holds one of these.
    pub project_root_markers: Vec<String>,
    /// The budget of one message. 0 sends none.
    pub max_bytes: usize,
    /// Larger files are skipped.
    #[schemars(range(min = 1, max = 67108864))]
    pub max_source_bytes: u64,
    pub instruction_file_candidates: Vec<String>,
    /// These follow the others in each folder.
    pub local_instruction_file_candidates: Vec<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            dsh_home: "$DSH_HOME".into(),
            claude_home: "~/.claude".into(),
            project_root_markers: vec![".git".into()],
            max_bytes: 64 << 10,
            max_source_bytes: 1 << 20,
            instruction_file_candidates: vec!["AGENTS.md".into(), "CLAUDE.md".into()],
            local_instruction_file_candidates: vec!["AGENTS.local.md".into(), "CLAUDE.local.md".into()],
        }
    }
}

impl Config {
    pub fn candidates(&self) -> impl Iterator<Item = &String> {
        self.instruction_file_candidates.iter().chain(&self.local_instruction_file_candidates)
    }

    pub fn check(&self) -> Result<(), String> {
        match self.candidates().find(|name| name.contains('/')) {
            Some(name) => Err(format!("the candidate {name:?} must be a file's name, without a folder")),
            None => Ok(()),
        }
    }
}
