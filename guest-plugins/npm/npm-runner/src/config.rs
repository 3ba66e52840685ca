use dsh_sdk::prelude::*;
use serde_json::{Map, Value};

/// The launcher writes this for a row that names a script or an npm package.
#[derive(Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    /// A file, or the folder of a package.
    path: String,
    /// What to import from the package.
    specifier: Option<String>,
    /// Only compiles the plugin, and runs none of it.
    pub check: bool,
    /// Differs after any change to the plugin, and can't be foreseen.
    pub revision: String,
    /// The plugin's own config.
    config: Value,
    /// The row's grants, so that a message can name the one that is missing.
    grants: Map<String, Value>,
    /// The plugin's own code and folders, which no caller's confinement binds.
    own_paths: Vec<String>,
    /// The services that other JavaScript rows may provide.
    offered: Vec<String>,
    /// What Node's `os` and `process` tell.
    pub machine: Map<String, Value>,
}
