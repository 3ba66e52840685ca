use lexopt::prelude::*;

pub const HELP: &str = include_str!("help.txt");

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Action {
    #[default]
    List,
    Show,
    Search,
    Export,
    Diff,
    Undo,
    Redo,
    Verify,
    Remove,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Format {
    #[default]
    Markdown,
    Jsonl,
    Html,
}

#[derive(Debug, Default, PartialEq)]
pub struct Options {
    pub action: Action,
    /// Ids, or the words to search for.
    pub words: Vec<String>,
    pub here: bool,
    pub all: bool,
    pub limit: Option<usize>,
    pub titles: bool,
    pub json: bool,
    pub full: bool,
    pub format: Format,
    /// What follows the `@` after an id.
    pub turn: Option<u32>,
    pub force: bool,
}

impl Options {
    /// Gives `None` if the user asked for help.
    pub fn parse(arguments: Vec<String>) -> Result<Option<Self>, lexopt::Error> {
        use Action::{Diff, Export, List, Redo, Remove, Search, Show, Undo, Verify};
        let (mut parser, mut options, mut is_first) = (lexopt::Parser::from_args(arguments), Self::default(), true);
        while let Some(argument) = parser.next()? {
            match (argument, options.action) {
                (Short('h') | Long("help"), _) => return Ok(None),
                (Value(word), _) if is_first => options.action = action(&word.string()?)?,
                (Value(word), Show | Search | Export | Redo | Verify | Remove) => options.words.push(word.string()?),
                (Value(word), Diff | Undo) => {
                    let (id, turn) = word.parse_with(id_and_turn)?;
                    options.words.push(id);
                    options.turn = turn;
                }
                (Long("force"), Undo) => options.force = true,
                (Long("here"), List | Search | Verify) => options.here = true,
                (Long("all"), List) => options.all = true,
                (Short('n') | Long("limit"), List | Search) => options.limit = Some(parser.value()?.parse()?),
                (Long("titles"), List) => options.titles = true,
                (Long("json"), List | Search) => options.json = true,
                (Long("full"), Show) => options.full = true,
                (Long("format"), Export) => options.format = parser.value()?.parse_with(format)?,
                (argument, _) => return Err(argument.unexpected()),
            }
            is_first = false;
        }
        let has_blank = options.words.iter().any(|word| word.trim().is_empty());
        match (options.action, options.words.len()) {
            (Search, count) if count == 0 || has_blank => Err("give the text to search for".into()),
            _ if has_blank => Err("an id is blank".into()),
            (Show | Export | Diff | Undo | Redo | Remove, 0) => {
                Err("name a session; `dsh sessions list` shows their ids".into())
            }
            (Show | Export | Diff | Undo | Redo, 2..) => Err("name only one session".into()),
            (Diff, _) if options.turn == Some(0) => Err("turns count from 1; leave out @0 to see them all".into()),
            (Redo, _) if options.words[0].contains('@') => {
                Err("redo takes back the last undo, and takes no turn".into())
            }
            _ => Ok(Some(options)),
        }
    }
}

fn action(name: &str) -> Result<Action, String> {
    Ok(match name {
        "list" | "ls" => Action::List,
        "show" => Action::Show,
        "search" => Action::Search,
        "export" => Action::Export,
        "diff" => Action::Diff,
        "undo" => Action::Undo,
        "redo" => Action::Redo,
        "verify" => Action::Verify,
        "rm" | "remove" => Action::Remove,
        _ => {
            let actions = "list, show, search, export, diff, undo, redo, verify, replay and rm";
            return Err(format!("`{name}` is not one of {actions}"));
        }
    })
}

fn id_and_turn(word: &str) -> Result<(String, Option<u32>), &'static str> {
    let Some((id, turn)) = word.rsplit_once('@') else { return Ok((word.into(), None)) };
    Ok((id.into(), Some(turn.parse().map_err(|_| "a turn's number must follow the @")?)))
}

fn format(name: &str) -> Result<Format, &'static str> {
    match name.to_lowercase().as_str() {
        "markdown" | "md" => Ok(Format::Markdown),
        "jsonl" => Ok(Format::Jsonl),
        "html" => Ok(Format::Html),
        _ => Err("the formats are markdown, jsonl and html"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Option<Options>, String> {
        Options::parse(line.split_terminator(' ').map(String::from).collect()).map_err(|error| error.to_string())
    }

    #[test]
    fn listing_is_the_default() {
        assert_eq!(parse("--json -n5"), Ok(Some(Options { json: true, limit: Some(5), ..Options::default() })));
        assert_eq!(parse("search -- --help me").unwrap().unwrap().words, ["--help", "me"]);
        assert_eq!(parse("rm -h"), Ok(None));
    }

    #[test]
    fn mistakes_name_their_remedy() {
        for (line, remedy) in [
            ("lst", "is not one of list"),
            ("show", "name a session"),
            ("show a b", "only one"),
            ("rm  a", "blank"),
            ("rm --all", "invalid option"),
            ("search", "give the text"),
            ("undo a@last", "a turn's number"),
            ("undo @1", "blank"),
            ("diff a@0", "count from 1"),
            ("redo a@1", "takes no turn"),
            ("export a --format pdf", "the formats are"),
        ] {
            assert!(parse(line).unwrap_err().contains(remedy), "{line}");
        }
    }
}
