//! Puts a server's requests for input to the person, through the questions seam.

use crate::Client;
use crate::form::Field;
use dsh_jsonrpc::message;
use dsh_sdk::prelude::*;
use dsh_sdk::questions::{Answer, Choice, Form, Question, questions};
use dsh_sdk::task::{self, Mutex, Revision};
use dsh_sdk::{Canceller, available, text, warn};
use serde_json::{Map, Value, json};
use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::time::Duration;

pub const METHOD: &str = "elicitation/create";
const MAX_FIELDS: usize = 100;
const FIELDS_AT_ONCE: usize = 20;
const MAX_MESSAGE_BYTES: usize = 4096;
const SEND: &str = "Send";
const CHANGE: &str = "Change the answers";
const DECLINE: &str = "Decline";

#[derive(Default)]
pub struct Elicitation {
    callers: RefCell<Vec<Weak<Caller>>>,
    /// A person is asked one thing at a time.
    turn: Mutex<()>,
    is_asking: Cell<bool>,
    changes: Revision,
}

/// An agent that waits for the server. What is asked for it ends with its request.
pub struct Caller {
    agent: String,
    canceller: Canceller,
}

impl Drop for Caller {
    fn drop(&mut self) {
        self.canceller.cancel();
    }
}

pub fn capabilities() -> Value {
    if available(questions::NAME) { json!({"elicitation": {"form": {}, "url": {}}}) } else { json!({}) }
}

impl Elicitation {
    pub fn caller(&self, cx: &Context, agent: &str) -> Rc<Caller> {
        let caller = Rc::new(Caller { agent: agent.into(), canceller: Canceller::new(cx) });
        self.callers.borrow_mut().retain(|caller| caller.strong_count() > 0);
        self.callers.borrow_mut().push(Rc::downgrade(&caller));
        caller
    }

    /// Returns once `limit` has passed in which no person was asked.
    pub async fn deadline(&self, limit: Duration) {
        loop {
            let seen = self.changes.current();
            let expiry = async {
                task::deadline(limit).await;
                !self.is_asking.get()
            };
            let change = async {
                self.changes.changed_since(seen).await;
                false
            };
            if task::race(expiry, change).await {
                return;
            }
        }
    }
}

/// Answers a request that names no call. If several agents wait, nobody is asked, since it could be the wrong person.
pub async fn answer_unattached(params: Value) -> Result<Value> {
    let callers = Vec::from_iter(Client::get().elicitation.callers.borrow().iter().filter_map(Weak::upgrade));
    let caller = callers.last().filter(|last| callers.iter().all(|caller| caller.agent == last.agent));
    let asking = caller.map(|caller| answer(Some(caller), params));
    // The question must not keep a caller alive.
    drop(callers);
    match asking {
        Some(asking) => asking.await,
        None => Ok(json!({"action": "cancel"})),
    }
}

pub fn answer(caller: Option<&Caller>, params: Value) -> impl Future<Output = Result<Value>> + use<> {
    let person = caller.map(|caller| Person { cx: caller.canceller.context(), agent: caller.agent.clone() });
    async move {
        let (this, cancel) = (&Client::get().elicitation, json!({"action": "cancel"}));
        let Some(person) = person.filter(|_| available(questions::NAME)) else { return Ok(cancel) };
        let _turn = this.turn.lock().await;
        this.is_asking.set(true);
        let answered = if params["mode"] == "url" { person.visit(&params).await } else { person.fill(&params).await };
        this.is_asking.set(false);
        this.changes.advance();
        match answered {
            Err(error) if error.is(message::INVALID_PARAMS) => Err(error),
            Err(error) if error.is("ASK_CANCELLED") || error.is("ASK_ABORTED") => Ok(cancel),
            Err(_) => {
                warn!("{} asked for input, but there is nobody to ask", Client::get().config.title());
                Ok(cancel)
            }
            answered => answered,
        }
    }
}

struct Person {
    cx: Context,
    agent: String,
}

impl Person {
    async fn ask(&self, mut questions: Vec<Question>) -> Result<Vec<Answer>> {
        let header = format!("MCP server {}", Client::get().config.server_name);
        questions.iter_mut().for_each(|question| question.header = Some(header.clone()));
        Ok(questions::ask(&self.cx, Form { agent: self.agent.clone(), questions, extra: None }).await?.answers)
    }

    /// Returns the label that was chosen. Anything else dismisses the request.
    async fn choose(&self, text: String, labels: &[&str]) -> Result<String> {
        let choices = labels.iter().map(|label| Choice { label: label.to_string(), description: None }).collect();
        let question = Question {
            id: "action".into(),
            header: None,
            text,
            detail: None,
            choices,
            multi_select: false,
            extra: None,
        };
        let answer = self.ask(vec![question]).await?.pop();
        answer.and_then(|mut answer| answer.selected.pop()).ok_or_else(|| Error::new("ASK_CANCELLED", "no choice"))
    }

    /// dsh opens nothing. The person is shown where the page is, and goes there or not.
    async fn visit(&self, params: &Value) -> Result<Value> {
        let url = params["url"].as_str().unwrap_or_default();
        let host = host_of(url).ok_or_else(|| message::invalid_params("`url` must be an http or https address"))?;
        let text = format!("{}\n\nIt asks you to open this page at {host}:\n{url}", message_of(params));
        let is_declined = self.choose(text, &["I am opening it", DECLINE]).await? == DECLINE;
        Ok(json!({"action": if is_declined { "decline" } else { "accept" }}))
    }

    async fn fill(&self, params: &Value) -> Result<Value> {
        let (mut fields, message) = (Field::all(&params["requestedSchema"]), message_of(params));
        if fields.len() > MAX_FIELDS {
            return Err(message::invalid_params(format!("a form may have {MAX_FIELDS} fields")));
        }
        loop {
            for fields in fields.chunks_mut(FIELDS_AT_ONCE) {
                let mut questions = Vec::from_iter(fields.iter().map(Field::question));
                questions[0].text.insert_str(0, &format!("{message}\n\n"));
                fields.iter_mut().zip(self.ask(questions).await?).for_each(|(field, answer)| field.take(answer));
            }
            let labels: &[&str] = match fields.iter().all(Field::is_valid) {
                _ if fields.is_empty() => &["Accept", DECLINE],
                true => &[SEND, CHANGE, DECLINE],
                false => &[CHANGE, DECLINE],
            };
            let review = fields.iter().fold(message.to_owned(), |text, field| format!("{text}\n{}", field.summary()));
            match &*self.choose(review, labels).await? {
                CHANGE => {}
                DECLINE => return Ok(json!({"action": "decline"})),
                _ => break,
            }
        }
        Ok(json!({"action": "accept", "content": Map::from_iter(fields.into_iter().filter_map(Field::into_entry))}))
    }
}

fn message_of(params: &Value) -> &str {
    let message = params["message"].as_str().map(str::trim).filter(|message| !message.is_empty());
    text::head(message.unwrap_or("It asks for your answer."), MAX_MESSAGE_BYTES)
}

/// The host that a browser would go to, whatever stands before an `@`.
fn host_of(url: &str) -> Option<&str> {
    let rest = url.strip_prefix("https://").or(url.strip_prefix("http://"))?;
    let host = rest.split(['/', '\\', '?', '#']).next()?.rsplit('@').next()?;
    (!host.is_empty() && url.bytes().all(|byte| byte.is_ascii_graphic())).then_some(host)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_host_that_is_shown_is_the_one_that_is_visited() {
        let urls = ["https://a.test@b.test/x@c", "http://b.test\\@a.test", "javascript:x", "https://\u{430}.test"];
        assert_eq!(urls.map(super::host_of), [Some("b.test"), Some("b.test"), None, None]);
    }
}
