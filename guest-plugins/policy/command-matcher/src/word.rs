//! What is known of a word before the shell expands it.

use crate::script::{Script, parse};
use brush_parser::ParserOptions;
use brush_parser::word::{self, Parameter, ParameterExpr, SpecialParameter, WordPiece, WordPieceWithSource};

/// Stands in a word for text that is known only at run time. No real word can hold this character.
pub const ANY: char = '\0';
/// A word that stands for any number of unknown words.
pub const ANY_WORDS: &str = "\0\0";

/// A word while its pieces are being read.
#[derive(Default)]
struct Expansion {
    text: String,
    /// The position of each character that is special unless it is quoted.
    specials: Vec<(usize, char)>,
    /// Where the shell may split the word.
    split_at: Option<usize>,
}

impl Expansion {
    fn push_unknown(&mut self, may_split: bool) {
        self.split_at = self.split_at.or(may_split.then_some(self.text.len()));
        if !self.text.ends_with(ANY) {
            self.text.push(ANY);
        }
    }

    fn push_unquoted(&mut self, text: &str) {
        let specials = text.char_indices().filter(|(_, c)| "*?[]{}".contains(*c));
        self.specials.extend(specials.map(|(at, c)| (self.text.len() + at, c)));
        self.text += text;
    }

    /// All the words that a glob or braces give have the same start and the same end.
    fn into_words(self) -> Vec<String> {
        let Self { mut text, specials, split_at } = self;
        let has = |wanted| specials.iter().any(|(_, c)| *c == wanted);
        let has_braces = has('{') && has('}') && (text.contains(',') || text.contains(".."));
        let is_pattern = has('*') || has('?') || has('[') && has(']') || has_braces;
        let pattern = specials.first().zip(specials.last()).filter(|_| is_pattern).map(|(from, to)| from.0..to.0 + 1);
        if let Some(at) = split_at {
            let start = &text[..pattern.map_or(at, |pattern| pattern.start.min(at))];
            let first = (!start.is_empty()).then(|| format!("{start}{ANY}"));
            return first.into_iter().chain([ANY_WORDS.into()]).collect();
        }
        if let Some(pattern) = pattern {
            let replacement = if pattern.len() == text.len() { ANY_WORDS.into() } else { ANY.to_string() };
            text.replace_range(pattern, &replacement);
        }
        vec![text]
    }
}

impl Script {
    /// Returns the words that `source` becomes, and adds the commands that expanding it runs.
    pub fn expand(&mut self, source: &str) -> Vec<String> {
        let Ok(pieces) = word::parse(source, &ParserOptions::default()) else {
            self.doubt("a word in it can't be parsed");
            return vec![ANY_WORDS.into()];
        };
        let mut expansion = Expansion::default();
        self.read_pieces(source, &pieces, false, &mut expansion);
        // Arithmetic expands an index even where it was quoted, as in `let 'a[$(b)]'`.
        if ["[$(", "[`"].iter().any(|start| expansion.text.contains(start)) {
            self.doubt("it has an index that arithmetic would run as a command");
        }
        expansion.into_words()
    }

    /// Adds the commands in text where quotes don't stop expansion: a here-document, arithmetic, or the inside of
    /// `${}`.
    pub fn expand_text(&mut self, source: &str) {
        let source = source.replace("\\\n", "");
        match word::parse_heredoc(&source, &ParserOptions::default()) {
            Ok(pieces) => self.read_pieces(&source, &pieces, true, &mut Expansion::default()),
            Err(_) => self.doubt("an expansion in it can't be parsed"),
        }
    }

    fn read_pieces(&mut self, source: &str, pieces: &[WordPieceWithSource], is_quoted: bool, to: &mut Expansion) {
        for WordPieceWithSource { piece, start_index, end_index } in pieces {
            let spelling = &source[*start_index..*end_index];
            match piece {
                WordPiece::Text(text) => {
                    // The parser leaves as text an expansion that it does not know, and the rest of one that it ended
                    // too soon.
                    let is_expansion = text == "$" && source[*end_index..].starts_with(['(', '{', '[']);
                    if is_expansion || !is_quoted && text.contains(['(', ')', '\n']) {
                        self.doubt("an expansion in it can't be parsed");
                    }
                    if is_quoted { to.text += text } else { to.push_unquoted(text) }
                }
                WordPiece::SingleQuotedText(text) => to.text += text,
                WordPiece::AnsiCQuotedText(text) if text.contains('\\') => to.push_unknown(false),
                WordPiece::AnsiCQuotedText(text) => to.text += text,
                WordPiece::EscapeSequence(text) => to.text += text[1..].trim_matches('\n'),
                WordPiece::TildeExpansion(_) => to.text += spelling,
                WordPiece::DoubleQuotedSequence(inner) | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    self.read_pieces(source, inner, true, to);
                }
                WordPiece::ParameterExpansion(expression) => {
                    if ["<(", ">(", "@P"].iter().any(|form| spelling.contains(form)) {
                        self.doubt("it has a variable whose expansion may run a command");
                    }
                    self.expand_text(&spelling[1..]);
                    to.push_unknown(spelling.contains('@') || !is_quoted && !is_number(expression));
                }
                WordPiece::ArithmeticExpression(expression) => {
                    self.expand_text(&expression.value);
                    to.push_unknown(false);
                }
                // Backquotes take away one level of backslashes, which the parser keeps.
                WordPiece::BackquotedCommandSubstitution(_) if spelling.contains('\\') => {
                    self.doubt("it has a backslash inside backquotes");
                    to.push_unknown(true);
                }
                WordPiece::CommandSubstitution(line) | WordPiece::BackquotedCommandSubstitution(line) => {
                    // The parser of words knows no comments, so it may have stopped at a parenthesis in one.
                    if spelling.ends_with(')') && parse(&format!("(:\n{line})")).is_none() {
                        self.doubt("an expansion in it can't be parsed");
                    }
                    self.add_line(line);
                    to.push_unknown(!is_quoted);
                }
            }
        }
    }
}

fn is_number(expression: &ParameterExpr) -> bool {
    use SpecialParameter::{LastBackgroundProcessId, LastExitStatus, PositionalParameterCount, ProcessId};
    match expression {
        ParameterExpr::Parameter { parameter: Parameter::Special(special), indirect: false } => {
            matches!(special, LastBackgroundProcessId | LastExitStatus | PositionalParameterCount | ProcessId)
        }
        other => matches!(other, ParameterExpr::ParameterLength { .. }),
    }
}

/// The text of a word that has no expansions.
pub fn literal(source: &str) -> Option<String> {
    let (mut script, mut expansion) = (Script::default(), Expansion::default());
    script.read_pieces(source, &word::parse(source, &ParserOptions::default()).ok()?, false, &mut expansion);
    (script.doubt.is_none() && !expansion.text.contains(ANY)).then_some(expansion.text)
}

/// The name of the program at a path.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
