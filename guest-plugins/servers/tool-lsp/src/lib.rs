//! The `lsp` tool, over the seam of the same name.

use dsh_sdk::fs::fs;
use dsh_sdk::lsp::{Position, Query, lsp};
use dsh_sdk::prelude::*;
use dsh_sdk::tools::{self, Call, Output, Tool, ToolKind};
use dsh_sdk::{extra, text};
use std::time::Duration;

const DESCRIPTION: &str = "Ask a language server about the symbol at a position. Unlike grep it tells namesakes \
    apart, so use it for a symbol's definition, type or callers. The position must be on the name itself, or nothing \
    is found. It fails for a file outside the workspace or of a language that has no server. The first call may take \
    a while.";
const INDEXING: &str = "(The server was still indexing, so this may be incomplete. Ask again later, or check with \
    grep.)";

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    max_locations: usize,
    max_result_chars: usize,
    timeout_ms: u64,
}
impl State for Config {}

impl Default for Config {
    fn default() -> Self {
        Self { max_locations: 100, max_result_chars: 16_000, timeout_ms: 60_000 }
    }
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    #[schemars(extend("enum" = ["goToDefinition", "findReferences", "goToImplementation", "hover"]))]
    operation: String,
    file_path: String,
    /// From 1.
    line: u32,
    /// From 1, in UTF-16 units.
    character: u32,
}

#[derive(Serialize, JsonSchema)]
struct Answer {
    locations: Vec<Location>,
    hover: Option<String>,
    /// The server had not read the whole project yet.
    indexing: bool,
}

#[derive(Serialize, JsonSchema)]
struct Location {
    path: String,
    line: u32,
    character: u32,
}

impl Output for Answer {
    fn render(&self) -> String {
        let config = Config::get();
        let rows = self.locations.iter().map(|Location { path, line, character }| format!("{path}:{line}:{character}"));
        let more =
            self.locations.len().checked_sub(config.max_locations + 1).map(|more| format!("(and {} more)", more + 1));
        let whole = Vec::from_iter(rows.take(config.max_locations).chain(more).chain(self.hover.clone())).join("\n");
        let shown = match text::first_chars(&whole, config.max_result_chars) {
            "" => "Nothing was found there.".into(),
            shown if shown.len() < whole.len() => format!("{shown}\n(Cut here.)"),
            _ => whole,
        };
        if self.indexing { format!("{shown}\n{INDEXING}") } else { shown }
    }
}

struct ToolLsp;
export!(ToolLsp: tools::tool);

impl Plugin for ToolLsp {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        let limit = Duration::from_millis(config.install().timeout_ms);
        Tool::new("lsp", DESCRIPTION).kind(ToolKind::Search).timeout(limit).register(&cx, ask).await
    }
}

async fn ask(
    cx: &Context,
    call: &Call,
    Arguments { operation, file_path, line, character }: Arguments,
) -> Result<Answer> {
    let (Some(line), Some(character)) = (line.checked_sub(1), character.checked_sub(1)) else {
        return Err(Error::new("INVALID_ARGS", "line and character start at 1"));
    };
    let cwd =
        call.cwd.clone().ok_or_else(|| Error::new("LSP_WORKSPACE_REQUIRED", "this session has no working folder"))?;
    let (workspace, file) = (fs::resolve(cx, cwd).await?, fs::resolve(cx, call.absolute(&file_path)?).await?);
    let inside = format!("{workspace}/");
    let answer =
        lsp::ask(cx, Query { operation, workspace, file, at: Position { line, character }, extra: None }).await?;
    let locations = answer.locations.iter().map(|location| Location {
        path: location.path.strip_prefix(&inside).unwrap_or(&location.path).into(),
        line: location.start.line.saturating_add(1),
        character: location.start.character.saturating_add(1),
    });
    let indexing = extra::get(&answer.extra, "indexing") == true;
    Ok(Answer { locations: locations.collect(), hover: answer.hover, indexing })
}
