//! One rule, such as `git push --force`. In its words, `*` stands for any text.

use crate::script::Command;
use crate::word::{self, ANY, ANY_WORDS, file_name};
use brush_parser::{Token, tokenize_str};

/// A longer word with one dash is taken for a single option, such as `-delete`.
const MAX_JOINED_OPTIONS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    Maybe,
    Yes,
}

pub struct Rule {
    pub text: String,
    /// The program and the arguments.
    pub words: Vec<String>,
}

impl Rule {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let read = |token| match token {
            Token::Word(source, _) => word::literal(&source).ok_or("it has a variable or another expansion"),
            Token::Operator(..) => Err("it has an operator or a parenthesis; give one command to a rule"),
        };
        let tokens = tokenize_str(text.trim()).map_err(|_| "its quotes don't match")?;
        let mut words = tokens.into_iter().map(read).collect::<Result<Vec<_>, _>>()?;
        // Any arguments may follow in any case.
        while words.len() > 1 && words.pop_if(|word| word == "*").is_some() {}
        match words.first() {
            Some(program) if !program.is_empty() && !program.starts_with('-') && !program.contains(['=', ' ']) => {
                Ok(Self { text: text.trim().into(), words })
            }
            _ => Err("it does not start with the name of a program"),
        }
    }

    /// The narrow test, for an `allow` rule: whether the command starts with exactly the rule's words.
    pub fn begins(&self, Command { words, sets_variables }: &Command) -> bool {
        let fits = |(pattern, word): (&String, &String)| word != ANY_WORDS && is_match(pattern, word);
        !sets_variables && words.len() >= self.words.len() && self.words.iter().zip(words).all(fits)
    }

    /// The wide test, for a `deny` or an `ask` rule: whether the command has the rule's words, in any order.
    pub fn covers(&self, words: &[String]) -> Match {
        let (program, arguments) = (&self.words[0], &words[1..]);
        let (options, operands): (Vec<_>, Vec<_>) = self.words[1..].iter().partition(|word| is_option(word));
        let name = compare(program, if program.contains('/') { &words[0] } else { file_name(&words[0]) });
        let action = operands.first().map(|pattern| has_action(pattern, arguments));
        let operands = operands.iter().skip(1).map(|pattern| best(arguments, |word| compare(pattern, word)));
        let options = options.iter().map(|pattern| has_option(pattern, arguments));
        action.into_iter().chain(operands).chain(options).fold(name, Match::min)
    }
}

fn is_option(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-')
}

fn best(words: &[String], test: impl Fn(&str) -> Match) -> Match {
    words.iter().map(|word| test(word)).max().unwrap_or(Match::No)
}

/// A rule's first operand is most often an action, such as `push`. That comes before the other operands, but after
/// options and their values. Further on, the same word may mean something else, as in `git stash push`.
fn has_action(pattern: &str, arguments: &[String]) -> Match {
    let may_be_option = |word: &str| word.starts_with(['-', '+', ANY]);
    let may_be_value = |at: usize| at > 0 && may_be_option(&arguments[at - 1]) && !arguments[at - 1].contains('=');
    let first_operand = (0..arguments.len()).find(|at| !may_be_option(&arguments[*at]) && !may_be_value(*at));
    let (leading, later) = arguments.split_at(first_operand.map_or(arguments.len(), |at| at + 1));
    let is_later = later.iter().any(|word| is_match(pattern, word));
    best(leading, |word| compare(pattern, word)).max(if is_later { Match::Maybe } else { Match::No })
}

fn has_option(pattern: &str, arguments: &[String]) -> Match {
    // After `--`, an unknown word is no option.
    let end = arguments.iter().position(|word| word == "--").unwrap_or(arguments.len());
    let candidates = arguments.iter().enumerate().filter(|(at, word)| *at < end || !word.contains(ANY));
    let arguments = Vec::from_iter(candidates.map(|(_, word)| word.clone()));
    let whole = best(&arguments, |word| {
        let name = word.split('=').next().unwrap_or_default();
        let is_abbreviation = name.len() > 2 && name.starts_with("--") && pattern.starts_with(name);
        compare(pattern, word).max(compare(pattern, name)).max(if is_abbreviation { Match::Maybe } else { Match::No })
    });
    let letters = &pattern[1..];
    if letters.len() > MAX_JOINED_OPTIONS || !letters.chars().all(|c| c.is_ascii_alphabetic()) {
        return whole;
    }
    // `-rf` is also `-fr`, and `-r -f`.
    let has_letter = |letter: char| {
        best(&arguments, |word| match word.strip_prefix('-') {
            Some(rest) if rest.chars().take_while(char::is_ascii_alphabetic).any(|c| c == letter) => Match::Yes,
            Some(rest) if rest.contains(ANY) && !rest.starts_with('-') => Match::Maybe,
            _ => compare(&format!("-{letter}"), word),
        })
    };
    letters.chars().map(has_letter).fold(Match::Yes, Match::min).max(whole)
}

fn compare(pattern: &str, word: &str) -> Match {
    if is_match(pattern, word) {
        return Match::Yes;
    }
    let Some((start, end)) = known_ends(word, ANY) else { return Match::No };
    let may_match = match known_ends(pattern, '*') {
        None => pattern.starts_with(start) && pattern.ends_with(end),
        Some((first, last)) => {
            (first.starts_with(start) || start.starts_with(first)) && (last.ends_with(end) || end.ends_with(last))
        }
    };
    if may_match { Match::Maybe } else { Match::No }
}

/// What comes before the first `wildcard` and after the last.
fn known_ends(text: &str, wildcard: char) -> Option<(&str, &str)> {
    Some((text.split_once(wildcard)?.0, text.rsplit_once(wildcard)?.1))
}

fn is_match(pattern: &str, word: &str) -> bool {
    let Some((start, end)) = known_ends(pattern, '*') else { return pattern == word };
    let middle = word.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    let mut parts = pattern[start.len()..pattern.len() - end.len()].split('*');
    middle.and_then(|middle| parts.try_fold(middle, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}
