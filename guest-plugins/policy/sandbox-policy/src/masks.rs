//! Keeps secret values out of results and messages, and their masks out of commands.

use dsh_sdk::Blob;
use dsh_sdk::host::secrets;
use dsh_sdk::llm::{Block, Content, Message};
use dsh_sdk::prelude::*;
use dsh_sdk::tools::{Call, Outcome, RUN_CODE, ToolKind, Traits};
use serde_json::Value;

const MASK_START: &str = "[masked:";

/// A command would take a mask for the secret, and might write it over the real one.
pub async fn check_call(cx: &Context, call: &Call) -> Result<()> {
    // A program's own calls are checked when it makes them.
    let is_command = call.traits.as_ref().and_then(Traits::kind) == Some(ToolKind::Execute) && call.name != RUN_CODE;
    if !is_command || !call.arguments.contains(MASK_START) {
        return Ok(());
    }
    let places = secrets::find(cx, &Blob::new(call.arguments.as_bytes()), None).await?;
    let Some(place) = places.iter().find(|place| call.arguments.contains(&place.mask)) else { return Ok(()) };
    let remedy =
        "have the command read the value from its file or variable, and use edit to change a file that holds it";
    Err(Error::new("MASKED_SECRET", format!("{} only stands for a secret, so nothing ran; {remedy}", place.mask)))
}

pub async fn in_outcome(cx: &Context, mut outcome: Outcome) -> Result<Outcome> {
    let Outcome { content, value, meta, contexts, .. } = &mut outcome;
    let texts = content.iter_mut().filter_map(|part| if let Content::Text(text) = part { Some(text) } else { None });
    let texts = texts.chain(contexts.iter_mut().flat_map(texts_of)).collect();
    mask(cx, texts, value.iter_mut().chain(meta).collect()).await.map(|()| outcome)
}

pub async fn in_messages(cx: &Context, mut messages: Vec<Message>) -> Result<Vec<Message>> {
    mask(cx, messages.iter_mut().flat_map(texts_of).collect(), Vec::new()).await.map(|()| messages)
}

fn texts_of(message: &mut Message) -> impl Iterator<Item = &mut String> {
    message.content.iter_mut().filter_map(|block| if let Block::Text(text) = block { Some(text) } else { None })
}

async fn mask(cx: &Context, texts: Vec<&mut String>, documents: Vec<&mut String>) -> Result<()> {
    let all = texts.iter().chain(&documents).map(|text| text.to_string()).collect();
    let mut changes = secrets::mask(cx, all).await?.into_iter();
    replace(texts, changes.by_ref());
    // A mask in the place of a number or of half an escape would break the JSON, so its strings are masked one by one.
    for (document, _) in documents.into_iter().zip(changes).filter(|(_, change)| change.is_some()) {
        let (mut value, mut strings) = (serde_json::from_str::<Value>(document)?, Vec::new());
        collect_strings(&mut value, &mut strings);
        let changes = secrets::mask(cx, strings.iter().map(|text| text.to_string()).collect()).await?;
        replace(strings, changes.into_iter());
        *document = value.to_string();
    }
    Ok(())
}

fn replace(texts: Vec<&mut String>, changes: impl Iterator<Item = Option<String>>) {
    texts.into_iter().zip(changes).for_each(|(text, change)| change.into_iter().for_each(|masked| *text = masked));
}

fn collect_strings<'a>(value: &'a mut Value, strings: &mut Vec<&'a mut String>) {
    match value {
        Value::String(text) => strings.push(text),
        Value::Array(items) => items.iter_mut().for_each(|item| collect_strings(item, strings)),
        Value::Object(fields) => fields.values_mut().for_each(|field| collect_strings(field, strings)),
        _ => {}
    }
}
