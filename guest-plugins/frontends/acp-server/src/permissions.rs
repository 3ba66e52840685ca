//! Sends approvals and questions to the editor as requests for permission.

use crate::Acp;
use crate::session::Session;
use crate::updates::text_content;
use dsh_sdk::Next;
use dsh_sdk::approval::{Answer, Duration, Question};
use dsh_sdk::prelude::*;
use dsh_sdk::questions::{self, FilledForm, Form};
use dsh_sdk::text::fenced;
use serde_json::{Value, json};

const ALLOW: &str = "allow-once";
const REJECT: &str = "reject-once";
/// The options that allow a call and the like of it later, each with its id and its name.
const LASTING: [(Duration, &str, &str); 2] = [
    (Duration::Session, "allow-session", "Allow for this session"),
    (Duration::Project, "allow-project", "Always allow in this project"),
];

/// Returns the id of the option that the person chose.
async fn ask(cx: &Context, session: &Session, call: Value, options: Vec<Value>) -> Result<Option<String>> {
    session.catch_up("tool/call", 0).await?;
    let asked = json!({"sessionId": session.id, "toolCall": call, "options": options});
    let answer = Acp::get().server.request(cx, "session/request_permission", asked).await?;
    Ok(answer["outcome"]["optionId"].as_str().filter(|_| answer["outcome"]["outcome"] == "selected").map(String::from))
}

fn option(id: &str, name: &str, allows: bool) -> Value {
    json!({"optionId": id, "name": name, "kind": if allows { "allow_once" } else { "reject_once" }})
}

pub async fn approve(cx: &Context, question: Question, next: Next<'_, Question, Answer>) -> Result<Answer> {
    let Ok(session) = Acp::get().session(&question.agent) else { return next.run(cx, question).await };
    let Question { tool_name, call_id, reason, detail, .. } = question.clone();
    let content = Value::from_iter([reason, detail].iter().flatten().map(|text| text_content(&fenced("", text))));
    let call = json!({"toolCallId": call_id.unwrap_or(tool_name), "content": content});
    let lasting = if question.can_be_remembered() { &LASTING[..] } else { &[] };
    let mut options = vec![option(ALLOW, "Allow once", true)];
    options.extend(lasting.iter().map(|(_, id, name)| json!({"optionId": id, "name": name, "kind": "allow_always"})));
    options.push(option(REJECT, "Reject", false));
    Ok(match ask(cx, &session, call, options).await {
        Ok(Some(chosen)) if chosen == ALLOW => Answer::AllowedOnce,
        Ok(Some(chosen)) if let Some((duration, ..)) = lasting.iter().find(|(_, id, _)| *id == chosen) => {
            question.allow(cx, Some(*duration)).await?
        }
        Ok(Some(_)) => Answer::Rejected,
        Ok(None) => Answer::Cancelled,
        Err(error) if error.is("ABORTED") => Answer::Cancelled,
        Err(_) => Answer::Unavailable,
    })
}

/// The protocol has no way to type an answer, so a question needs choices.
pub async fn fill(cx: &Context, form: Form, next: Next<'_, Form, FilledForm>) -> Result<FilledForm> {
    let Ok(session) = Acp::get().session(&form.agent) else { return next.run(cx, form).await };
    if form.questions.iter().any(|question| question.choices.is_empty()) {
        return Err(Error::new(
            "NO_PROVIDER",
            "the editor can only offer choices; give some, or end your turn with the question",
        ));
    }
    let mut answers = Vec::new();
    for questions::Question { id, text, detail, choices, .. } in form.questions {
        let mut options: Vec<_> =
            (0..).zip(&choices).map(|(at, it)| option(&at.to_string(), &it.label, true)).collect();
        options.push(option(REJECT, "Dismiss", false));
        let content = Value::from_iter(detail.as_deref().map(text_content));
        let call = json!({"toolCallId": dsh_sdk::uuid(), "title": text, "kind": "other", "content": content});
        let chosen = ask(cx, &session, call, options).await?.and_then(|id| choices.get(id.parse::<usize>().ok()?));
        let chosen = chosen.ok_or_else(|| Error::new("ASK_CANCELLED", "the user dismissed the question"))?;
        answers.push(questions::Answer { id, selected: vec![chosen.label.clone()], custom: None });
    }
    Ok(FilledForm { answers, extra: None })
}
