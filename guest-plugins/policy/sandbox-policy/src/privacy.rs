//! What is masked, hidden and withheld, as the keys of a confinement's `extra`.

use crate::config::Config;
use dsh_sdk::host::secrets;
use dsh_sdk::prelude::*;
use dsh_sdk::text;
use serde_json::json;

const ENV_FILES: [&str; 6] = [".env", ".env.*", "*.env", ".envrc", ".dev.vars", ".npmrc"];
const EXAMPLE_FILES: [&str; 7] =
    ["*.example", "*.sample", "*.template", "*.dist", "example.env", "sample.env", "template.env"];
/// These folders are large, and hold other people's files.
const SKIPPED_FOLDERS: [&str; 8] =
    [".git", ".cache", ".venv", "venv", "__pycache__", "node_modules", "target", "vendor"];

const MAX_NAMED_VARIABLES: usize = 40;
const MAX_NAME_BYTES: usize = 80;

pub fn check(config: &Config) -> Result<()> {
    for entry in &config.hide {
        secrets::check_hidden(entry)
            .map_err(|error| Error::config(format!("{entry:?} in `hide` is malformed: {error}")))?;
    }
    let is_name = |name: &&String| !name.is_empty() && !name.contains(|c: char| c.is_whitespace() || "=*$".contains(c));
    match config.pass_env.iter().find(|name| !is_name(name)) {
        Some(name) => {
            Err(Error::config(format!("{name:?} in `passEnv` is not the name of a variable; list whole names")))
        }
        None => Ok(()),
    }
}

pub fn extra(config: &Config) -> Option<String> {
    let mask = json!({"files": ENV_FILES, "except": EXAMPLE_FILES, "skip": SKIPPED_FOLDERS});
    Some(json!({"mask": mask, "hidden": config.hide, "passEnv": config.pass_env, "caches": true}).to_string())
}

/// Without this, the model would look for the cause of a missing key everywhere else, and take a mask for a placeholder.
pub fn describe(config: &Config) -> String {
    let mut withheld = secrets::withheld_variables();
    withheld.retain(|name| !config.pass_env.contains(name));
    let masks = "You see a secret as [masked:NAME]; files and commands have its real value.";
    if withheld.is_empty() {
        return masks.into();
    }
    let named = withheld.iter().take(MAX_NAMED_VARIABLES);
    let names =
        Vec::from_iter(named.map(|name| text::head(name, MAX_NAME_BYTES).escape_debug().to_string())).join(", ");
    let more = withheld.len().saturating_sub(MAX_NAMED_VARIABLES);
    let more = if more > 0 { format!(" and {more} more") } else { String::new() };
    format!("Commands don't get these variables of the user's, which look secret: {names}{more}. {masks}")
}
