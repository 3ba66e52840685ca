//! What a call would change, for the person who is asked to allow it.

use crate::masks::Masks;
use crate::write::Previous;
use crate::{Config, diff, edit, file};
use dsh_sdk::fs::fs;
use dsh_sdk::prelude::*;
use dsh_sdk::tools::{self, Call};
use dsh_sdk::{ListenOptions, text};
use serde_json::Value;

/// The parameters of all the tools that change a file.
#[derive(Deserialize)]
struct Arguments {
    #[serde(alias = "path")]
    file_path: String,
    #[serde(alias = "file_text")]
    content: Option<String>,
    #[serde(alias = "old_str")]
    old_string: Option<String>,
    #[serde(alias = "new_str")]
    new_string: Option<String>,
    /// A model may spell it as a string, which the registry converts only later.
    #[serde(default)]
    replace_all: Value,
}

pub fn offer<const N: usize>(cx: &Context, tools: [&str; N]) -> Result<()> {
    let answer = async |cx: &Context, call: Call| Ok(preview(cx, &call).await?.map(|meta| meta.to_string()));
    tools::preview::listen_with(cx, ListenOptions::topics(tools), answer).map(drop)
}

async fn preview(cx: &Context, call: &Call) -> Result<Option<Value>> {
    let Arguments { file_path, content, old_string, new_string, replace_all } = serde_json::from_str(&call.arguments)?;
    let path = fs::resolve(cx, file::locate(call, &file_path)?).await?;
    let before = match Previous::read(cx, &path).await {
        Previous::Missing => Vec::new(),
        Previous::Text { content, .. } if file::check_text(&path, &content).is_ok() => content,
        _ => return Ok(content.map(|content| replacing_unknown(&path, &content))),
    };
    let masks = Masks::of(cx, &path, &before).await?;
    let after = match (content, old_string) {
        (Some(content), None) => masks.prepare(&content)?.into_bytes(),
        (None, Some(old)) => {
            let all = replace_all == true || replace_all == "true";
            edit::replace(
                &masks,
                &path,
                [&old, &new_string.unwrap_or_default()],
                all,
                Config::get().edit_max_bytes.get(),
            )?
            .0
        }
        _ => return Ok(None),
    };
    let mut meta = diff::meta(&path, &masks.show(&masks.content), &masks.show(&after));
    if meta["truncated"] == true {
        let [old, new] = [&before, &after].map(|content| content.split_inclusive(|byte| *byte == b'\n').count());
        meta["note"] =
            format!("The change is too long to show whole. The file has {old} lines, and will have {new}.").into();
    }
    Ok(Some(meta))
}

fn replacing_unknown(path: &str, content: &str) -> Value {
    let mut meta = diff::meta(path, b"", text::head(content, 1 << 20).as_bytes());
    meta["note"] =
        "This replaces a file whose content can't be shown, since it is binary, very large or hidden.".into();
    meta
}
