//! Provides `spill` from private files: `<root>/<agent>/<label>-<random>.txt`.

use dsh_sdk::host::storage::{self, File, OpenMode};
use dsh_sdk::prelude::*;
use dsh_sdk::spill::{removal, spill, writer};
use dsh_sdk::{Blob, task};
use std::cell::Cell;
use std::collections::BTreeSet;

const MAX_LABEL_CHARS: usize = 64;
const DAY_MS: u64 = 24 * 60 * 60 * 1000;

struct SpillLocal;
export!(SpillLocal: spill, removal, writer);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Config {
    /// The folder that holds one folder for each agent.
    #[schemars(extend("format" = "path"))]
    root: String,
    /// An older file is removed. The default is 30.
    max_age_days: Option<u32>,
    /// Past this size in all, the oldest files are removed. The default is 2048.
    max_total_mb: Option<u32>,
}

impl State for Config {}

impl Config {
    /// Prunes at the first write of a run, and again after each sixteenth of the limit.
    async fn make_room(&self, bytes: u64) -> Result<()> {
        thread_local!(static UNTIL_NEXT: Cell<u64> = const { Cell::new(0) });
        let max_bytes = u64::from(self.max_total_mb.unwrap_or(2048)) << 20;
        if let Some(left) = UNTIL_NEXT.get().checked_sub(bytes) {
            UNTIL_NEXT.set(left);
            return Ok(());
        }
        UNTIL_NEXT.set(max_bytes / 16);
        let names = format!("*-{}.txt", "[0-9a-f]".repeat(16));
        storage::prune(self.root.clone(), 2, names, u64::from(self.max_age_days.unwrap_or(30)) * DAY_MS, max_bytes)
            .await
    }

    fn folder(&self, agent: Option<&str>) -> String {
        format!("{}/{}", self.root.trim_end_matches('/'), folder_name(agent))
    }
}

impl Plugin for SpillLocal {
    type Config = Config;

    async fn apply(_: Context, config: Config) -> Result<()> {
        if !config.root.starts_with('/') {
            return Err(Error::config(format!("root must be an absolute path, not {:?}", config.root)));
        }
        config.install();
        Ok(())
    }
}

impl spill::Guest for SpillLocal {
    async fn folder(_: &Context, agent: String) -> Result<String> {
        Ok(Config::get().folder(Some(&agent)))
    }

    async fn create(cx: &Context, agent: Option<String>, label: String) -> Result<Callback> {
        let path =
            format!("{}/{}", Config::get().folder(agent.as_deref()), file_name(&label, dsh_sdk::random() as u64));
        let file = File::open(path.clone(), OpenMode::Create).await?;
        Callback::new(cx, writer::NAME, Writer { file, path, state: Cell::new(WriterState::Open) })
    }
}

impl removal::Guest for SpillLocal {
    async fn remove(_: &Context, agent: String) -> Result<()> {
        storage::remove(Config::get().folder(Some(&agent))).await
    }

    async fn remove_named_in(_: &Context, agent: String, text: String) -> Result<Vec<String>> {
        let paths = paths_in(&text, &Config::get().folder(Some(&agent)));
        for path in &paths {
            storage::remove(path.clone()).await?;
        }
        Ok(paths.into_iter().collect())
    }
}

struct Writer {
    file: File,
    path: String,
    state: Cell<WriterState>,
}

#[derive(Clone, Copy, PartialEq)]
enum WriterState {
    Open,
    /// An append failed, so the file has a gap and must never be advertised.
    Incomplete,
    Finished,
}

impl Writer {
    fn check_open(&self) -> Result<()> {
        match self.state.get() {
            WriterState::Open => Ok(()),
            WriterState::Incomplete => Err(Error::new("FS_IO_ERROR", "part of the output could not be saved")),
            WriterState::Finished => Err(Error::new("INVALID", "the spill file is finished")),
        }
    }
}

impl writer::Guest for SpillLocal {
    async fn append(via: &Callback, _: &Context, bytes: &Blob) -> Result<()> {
        const CHUNK_BYTES: u64 = 1 << 20;
        let writer = via.target::<Writer>()?;
        writer.check_open()?;
        _ = Config::get().make_room(bytes.size()).await.inspect_err(|error| dsh_sdk::debug!("old files stay: {error}"));
        for offset in (0..bytes.size()).step_by(CHUNK_BYTES as usize) {
            let appended = writer.file.append(bytes.read(offset, CHUNK_BYTES)).await;
            appended.inspect_err(|_| writer.state.set(WriterState::Incomplete))?;
        }
        Ok(())
    }

    async fn finish(via: &Callback, _: &Context) -> Result<String> {
        let writer = via.target::<Writer>()?;
        writer.check_open()?;
        writer.state.set(WriterState::Finished);
        Ok(writer.path.clone())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if self.state.get() != WriterState::Finished {
            let path = std::mem::take(&mut self.path);
            task::spawn(async move {
                if let Err(error) = storage::remove(path).await {
                    dsh_sdk::debug!("an unfinished spill file stays: {error}");
                }
            });
        }
    }
}

/// Different agents always get different names, because each agent may read only its own folder.
fn folder_name(agent: Option<&str>) -> String {
    let escape = |byte: u8| match byte {
        b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' => char::from(byte).to_string(),
        _ => format!("_{byte:02x}"),
    };
    agent.filter(|id| !id.is_empty()).map_or("_shared".into(), |id| id.bytes().map(escape).collect())
}

fn file_name(label: &str, random: u64) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    format!("{}-{random:016x}.txt", label.chars().take(MAX_LABEL_CHARS).map(plain).collect::<String>())
}

/// The paths in `text` that `file_name` could have made in `folder`.
fn paths_in(text: &str, folder: &str) -> BTreeSet<String> {
    let start = format!("{folder}/");
    let names = text.split(&start).skip(1).filter_map(|rest| Some(rest.split_once(".txt")?.0));
    let is_plain = |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    names.filter(is_plain).map(|name| format!("{start}{name}.txt")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_gets_one_folder_of_its_own() {
        for (agent, name) in [
            (Some("session-1f"), "session-1f"),
            (Some("../é"), "_2e_2e_2f_c3_a9"),
            (Some("_shared"), "_5fshared"),
            (None, "_shared"),
        ] {
            assert_eq!(folder_name(agent), name);
        }
    }

    #[test]
    fn only_files_of_the_folder_itself_are_found_in_a_text() {
        let text = "in /s/a/out-1.txt. Not /s/a/../b/x.txt, /s/ab/x.txt or /s/a/; again /s/a/out-1.txt";
        assert_eq!(Vec::from_iter(paths_in(text, "/s/a")), ["/s/a/out-1.txt"]);
    }

    #[test]
    fn a_label_is_one_short_name() {
        assert_eq!(file_name("../mcp tool", 0xab), "___mcp_tool-00000000000000ab.txt");
        assert!(file_name(&"x".repeat(999), 0).len() < 100);
    }
}
