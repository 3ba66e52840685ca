//! Converts a server's result to a tool's outcome.

use base64::prelude::{BASE64_STANDARD, Engine};
use dsh_sdk::Blob;
use dsh_sdk::attachments::{Upload, attachments};
use dsh_sdk::llm::Content;
use dsh_sdk::prelude::*;
use dsh_sdk::tools::Outcome;
use serde_json::{Value, json};

pub async fn from_result(cx: &Context, mut result: Value) -> Result<Outcome> {
    let mut blocks = match result.get_mut("content").map(Value::take) {
        Some(Value::Array(blocks)) => blocks,
        None if result.get("structuredContent").is_some() => Vec::new(),
        _ => return Err(Error::new("MCP_MALFORMED", "its result has no `content`")),
    };
    let (mut texts, mut images) = (Vec::new(), Vec::new());
    for block in &mut blocks {
        if block["type"] == "image" {
            match image(cx, block).await {
                Ok(image) => images.push(image),
                Err(error) => texts.push(format!("[An image is not shown: {error}]")),
            }
        } else {
            texts.push(text_of(block));
        }
    }
    let mut value = json!({"content": blocks});
    if let Some(structured) = result.get("structuredContent") {
        let repeats_it = |text: &String| serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == *structured);
        // Servers wrap a result that is not an object as `{"result": …}`.
        let wrapped = structured.get("result").filter(|_| structured.as_object().is_some_and(|all| all.len() == 1));
        let is_shown = |inner: &Value| texts.iter().any(|text| inner == text.as_str() || inner.to_string().eq(text));
        if !texts.iter().any(repeats_it) && !wrapped.is_some_and(is_shown) {
            texts.push(structured.to_string());
        }
        value["structuredContent"] = structured.clone();
    }
    if result["isError"] == true {
        return Ok(Error::new("MCP_TOOL_ERROR", texts.join("\n")).into());
    }
    let mut outcome = Outcome { value: Some(value.to_string()), ..Outcome::text(texts.join("\n")) };
    outcome.content.extend(images);
    Ok(outcome)
}

/// Stores the image and removes its data from the block, since the block is passed on to programs.
async fn image(cx: &Context, block: &mut Value) -> Result<Content> {
    let bytes = BASE64_STANDARD.decode(block["data"].take().as_str().unwrap_or_default());
    let bytes = Blob::new(&bytes.map_err(|_| Error::new("INVALID_IMAGE", "it is not in base64"))?);
    attachments::save_image(cx, Upload { bytes, media_type: None, name: None, extra: None }).await.map(Content::Image)
}

pub fn text_of(block: &Value) -> String {
    let uri = block["uri"].as_str().or(block["resource"]["uri"].as_str());
    match (block["text"].as_str().or(block["resource"]["text"].as_str()), uri) {
        (Some(text), _) => text.into(),
        (None, Some(uri)) => format!("[A resource: {uri}]"),
        (None, None) => format!("[Not shown: content of the type {}]", block["type"]),
    }
}
