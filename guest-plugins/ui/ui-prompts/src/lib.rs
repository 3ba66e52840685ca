//! Approvals and questions wait here rather than in a page, so closing a tab loses none.

mod preview;

use dsh_sdk::approval::{self, Duration, Question, replies};
use dsh_sdk::prelude::*;
use dsh_sdk::questions::{self, Answer, FilledForm, Form};
use dsh_sdk::random;
use dsh_sdk::task::Revision;
use dsh_sdk::ui::{OpenApproval, OpenForm, OpenPrompts, prompts};
use futures::channel::oneshot;
use std::cell::RefCell;

/// JavaScript represents integers of up to this many bits exactly.
const ID_BITS: u32 = 53;

#[derive(Default)]
struct Prompts {
    revision: Revision,
    /// A yes may have a duration. A refusal has the user's reason, which may be empty.
    approvals: PromptQueue<Question, Result<Option<Duration>, String>>,
    forms: PromptQueue<Form, Option<Vec<Answer>>>,
}
impl State for Prompts {}
export!(Prompts: prompts, approval::request, questions::request);

/// The prompts that wait for an answer, oldest first.
struct PromptQueue<Q, A>(RefCell<Vec<(u64, Q, oneshot::Sender<A>)>>);

impl<Q, A> Default for PromptQueue<Q, A> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<Q: Clone, A> PromptQueue<Q, A> {
    /// Waits for the answer. Returns `None` if `cx` is cancelled.
    async fn ask(&self, cx: &Context, question: Q) -> Option<A> {
        // The id is random, so that an answer to an earlier instance's question can't approve a different one.
        let (id, (sender, answer)) = ((random() % (1 << ID_BITS)) as u64, oneshot::channel());
        self.0.borrow_mut().push((id, question, sender));
        Prompts::get().revision.advance();
        let answer = cx.until_cancelled(answer).await;
        self.0.borrow_mut().retain(|(other, ..)| *other != id);
        Prompts::get().revision.advance();
        answer.ok()?.ok()
    }

    fn answer(&self, id: u64, answer: A) -> Result<()> {
        let open = self.0.borrow_mut().extract_if(.., |(other, ..)| *other == id).next();
        let (.., sender) = open.ok_or_else(|| Error::new("NOT_PENDING", "that has been answered or cancelled"))?;
        _ = sender.send(answer);
        Ok(())
    }

    fn list<T>(&self, show: fn(u64, Q) -> T) -> Vec<T> {
        self.0.borrow().iter().map(|(id, question, _)| show(*id, question.clone())).collect()
    }
}

impl Plugin for Prompts {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        let this = Self::default().install();
        approval::request::listen(&cx, async |cx, mut question: Question, _| {
            preview::add_to(cx, &mut question).await;
            Ok(match this.approvals.ask(cx, question.clone()).await {
                Some(Ok(duration)) => question.allow(cx, duration).await?,
                Some(Err(reason)) => {
                    question.explain_refusal(cx, &reason).await.map(|()| approval::Answer::Rejected)?
                }
                None => approval::Answer::Cancelled,
            })
        })?;
        questions::request::listen(&cx, async |cx, form: Form, _| match this.forms.ask(cx, form.clone()).await {
            Some(Some(answers)) => Ok(filled(form, answers)),
            Some(None) => Err(Error::new("ASK_CANCELLED", "the user dismissed the questions")),
            None => Err(Error::new("ASK_ABORTED", "the turn was cancelled before the user answered")),
        })?;
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.remote(prompts::NAME).if_granted(replies::NAME).optional(dsh_sdk::sandbox::policy::NAME);
    }
}

/// Builds one answer for each question, keeping only the choices that the question offered.
fn filled(form: Form, given: Vec<Answer>) -> FilledForm {
    let answers = form.questions.into_iter().map(|question| {
        let blank = Answer { id: question.id.clone(), selected: Vec::new(), custom: None };
        let mut answer = given.iter().find(|answer| answer.id == question.id).cloned().unwrap_or(blank);
        answer.custom.take_if(|text| text.trim().is_empty());
        answer.selected.retain(|label| question.choices.iter().any(|choice| choice.label == *label));
        if !question.multi_select {
            answer.selected.truncate(1);
        }
        answer
    });
    FilledForm { answers: answers.collect(), extra: None }
}

impl prompts::Guest for Prompts {
    async fn watch(cx: &Context, seen: u64) -> Result<OpenPrompts> {
        let Self { revision, approvals, forms } = Self::get();
        cx.until_cancelled(revision.changed_since(seen)).await?;
        Ok(OpenPrompts {
            revision: revision.current(),
            approvals: approvals.list(|id, question| OpenApproval { id, question }),
            forms: forms.list(|id, form| OpenForm { id, form }),
            extra: None,
        })
    }

    async fn decide(_: &Context, id: u64, allows: bool) -> Result<()> {
        Self::get().approvals.answer(id, if allows { Ok(None) } else { Err(String::new()) })
    }

    async fn allow_for(_: &Context, id: u64, duration: Duration) -> Result<()> {
        Self::get().approvals.answer(id, Ok(Some(duration)))
    }

    async fn refuse(_: &Context, id: u64, reason: String) -> Result<()> {
        Self::get().approvals.answer(id, Err(reason))
    }

    async fn fill(_: &Context, id: u64, answers: Option<Vec<Answer>>) -> Result<()> {
        let is_blank =
            |answer: &Answer| answer.selected.is_empty() && answer.custom.iter().all(|text| text.trim().is_empty());
        if answers.as_ref().is_some_and(|answers| answers.iter().all(is_blank)) {
            return Err(Error::new("BLANK_ANSWER", "pick an option or write an answer, or else dismiss the question"));
        }
        Self::get().forms.answer(id, answers)
    }
}
