//! What the three lists together say of a command line.

use crate::rule::{Match, Rule};
use crate::script::{Command, Script};
use crate::word::{ANY, ANY_WORDS};
use dsh_sdk::shell::matcher::{self, Verdict};
use dsh_sdk::text;

const MAX_SHOWN_CHARS: usize = 200;

pub struct Rules {
    allow: Vec<Rule>,
    ask: Vec<Rule>,
    deny: Vec<Rule>,
}

impl Rules {
    pub fn parse(matcher::Rules { allow, ask, deny, .. }: &matcher::Rules) -> Result<Self, String> {
        let parse = |list: &str, texts: &[String]| {
            let explain = |text, why| format!("{text:?} in `{list}` is no rule: {why}. Write one such as \"git push\"");
            texts.iter().map(|text| Rule::parse(text).map_err(|why| explain(text, why))).collect::<Result<_, _>>()
        };
        let rules = Self { allow: parse("allow", allow)?, ask: parse("ask", ask)?, deny: parse("deny", deny)? };
        for Rule { text, words } in &rules.allow {
            if let Some(Rule { text: denied, .. }) = rules.deny.iter().find(|rule| rule.covers(words) == Match::Yes) {
                return Err(format!("{text:?} in `allow` can't lift {denied:?} in `deny`; move that to `ask`"));
            }
        }
        Ok(rules)
    }

    pub fn judge(&self, line: &str) -> Verdict {
        let Script { commands, doubt, .. } = Script::of(line);
        let find = |list: &str, rules: &[Rule], wanted: Match| {
            let mut pairs = commands.iter().flat_map(|command| rules.iter().map(move |rule| (command, rule)));
            let (command, rule) =
                pairs.find(|(command, rule)| rule.covers(&command.words) == wanted && !self.exempts(command, rule))?;
            let verb = if wanted == Match::Yes { "matches" } else { "may match" };
            Some(format!("`{}` {verb} the {list} rule `{}`", show(command), rule.text))
        };
        let is_restricted = !self.deny.is_empty() || !self.ask.is_empty();
        let unclear = || {
            let doubt = doubt.filter(|_| is_restricted).map(|why| format!("the rules can't be checked, since {why}"));
            doubt.or_else(|| find("deny", &self.deny, Match::Maybe)).or_else(|| find("ask", &self.ask, Match::Maybe))
        };
        find("deny", &self.deny, Match::Yes)
            .map(Verdict::Deny)
            .or_else(|| unclear().map(Verdict::Unclear))
            .or_else(|| find("ask", &self.ask, Match::Yes).map(Verdict::Ask))
            .unwrap_or(Verdict::Run)
    }

    /// An `allow` rule is an exception only to a rule of which it is itself a case. So `git status` lifts `git`, and
    /// `git` does not lift `git push`. Nothing lifts a certain denial.
    fn exempts(&self, command: &Command, rule: &Rule) -> bool {
        let is_denied = || self.deny.iter().any(|rule| rule.covers(&command.words) == Match::Yes);
        self.allow.iter().any(|allow| allow.begins(command) && rule.covers(&allow.words) != Match::No) && !is_denied()
    }
}

fn show(command: &Command) -> String {
    let line = command.words.join(" ").replace(ANY_WORDS, "…").replace(ANY, "…");
    text::first_chars(&line, MAX_SHOWN_CHARS).into()
}
