//! `ask_user_question`.

use crate::UserQuestions;
use dsh_sdk::prelude::*;
use dsh_sdk::questions::questions::Guest;
use dsh_sdk::questions::{Answer, Choice, Form, Question};
use dsh_sdk::tools::{Call, Output, Tool};

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    questions: Vec<QuestionArgs>,
}

#[derive(Deserialize, JsonSchema)]
struct QuestionArgs {
    id: String,
    question: String,
    header: Option<String>,
    options: Option<Vec<OptionArgs>>,
    multi_select: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct OptionArgs {
    label: String,
    description: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Answers {
    answers: Vec<AnswerOutput>,
}

#[derive(Serialize, JsonSchema)]
struct AnswerOutput {
    id: String,
    selected: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    custom: Option<String>,
}

impl Output for Answers {
    fn render(&self) -> String {
        serde_json::to_string(self).expect("it holds only strings")
    }
}

pub async fn register(cx: &Context) -> Result<()> {
    let description = "Ask the user what only they can decide, and wait. Don't ask what you can look up, or \
        for leave to go on. If nobody is there to answer, it fails; then choose sensibly and say what you \
        assumed.";
    Tool::new("ask_user_question", description).asks_user().register(cx, ask).await
}

async fn ask(cx: &Context, call: &Call, arguments: Arguments) -> Result<Answers> {
    let questions = arguments.questions.into_iter().map(Question::from).collect();
    let filled = UserQuestions::ask(cx, Form { agent: call.agent()?.into(), questions, extra: None }).await?;
    let answers =
        filled.answers.into_iter().map(|Answer { id, selected, custom }| AnswerOutput { id, selected, custom });
    Ok(Answers { answers: answers.collect() })
}

impl From<QuestionArgs> for Question {
    fn from(QuestionArgs { id, question, header, options, multi_select }: QuestionArgs) -> Self {
        let choices =
            options.into_iter().flatten().map(|OptionArgs { label, description }| Choice { label, description });
        let multi_select = multi_select.unwrap_or(false);
        Self { id, header, text: question, detail: None, choices: choices.collect(), multi_select, extra: None }
    }
}
