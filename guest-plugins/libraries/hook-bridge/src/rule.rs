//! A hook's `if`, which is a permission rule such as `Bash(git *)` or `Edit(*.ts)`. The rule only saves runs of the hook,
//! so in doubt it matches.

use crate::paths::Folders;
use crate::tools::ForeignCall;
use regress::{Regex, escape};

/// Words that the real command follows.
const PREFIXES: [&str; 9] = ["!", "do", "elif", "else", "if", "then", "time", "until", "while"];
/// Programs that run a command which is among their arguments.
const WRAPPERS: [&str; 15] = [
    "bash", "builtin", "command", "env", "eval", "exec", "find", "nice", "nohup", "sh", "stdbuf", "sudo", "timeout",
    "xargs", "zsh",
];

pub struct Rule {
    tool: String,
    tool_names: Pattern,
    pattern: Option<String>,
    /// `pattern`, read as a command.
    command: Option<Pattern>,
}

/// A regular expression for a whole text. One that does not compile matches everything.
struct Pattern(Option<Regex>);

impl Pattern {
    fn new(source: &str) -> Self {
        Self(Regex::with_flags(&format!("^(?:{source})$"), "is").ok())
    }

    fn of_command(pattern: &str) -> Self {
        Self::new(&match pattern.strip_suffix(":*").or(pattern.strip_suffix(" *")) {
            Some(start) => wildcards(start, ".*") + "(?: .*)?",
            None => wildcards(pattern, ".*"),
        })
    }

    fn is_match(&self, text: &str) -> bool {
        self.0.as_ref().is_none_or(|regex| regex.find(text).is_some())
    }
}

impl Rule {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (tool, pattern) = match text.trim().strip_suffix(')').and_then(|rest| rest.split_once('(')) {
            Some((tool, pattern)) => (tool, Some(pattern.trim()).filter(|pattern| !["", "*"].contains(pattern))),
            None => (text.trim(), None),
        };
        if tool.is_empty() || !tool.chars().all(|c| c.is_ascii_alphanumeric() || "_-*".contains(c)) {
            return Err(format!("has an `if` of {text:?}, which is no rule; write one such as Bash(git *)"));
        }
        let (tool_names, command) = (Pattern::new(&wildcards(tool, ".*")), pattern.map(Pattern::of_command));
        Ok(Self { tool: tool.into(), tool_names, pattern: pattern.map(String::from), command })
    }

    pub fn matches(&self, call: &ForeignCall, folders: &Folders) -> bool {
        let covers = |name: &&str| {
            let is_covered =
                [("Edit", "Write"), ("Read", "Grep"), ("Read", "Glob")].contains(&(self.tool.as_str(), *name));
            is_covered || self.tool_names.is_match(name) || name.starts_with(&format!("{}__", self.tool))
        };
        let text = |field: &str| call.input[field].as_str();
        match (self.pattern.as_ref().zip(self.command.as_ref()), text("command"), text("file_path")) {
            _ if !call.names().iter().any(covers) => false,
            (Some((_, command)), Some(line), _) if call.name == "Bash" => matches_command(command, line),
            (Some((pattern, _)), _, Some(path)) => matches_path(pattern, path, folders),
            _ => true,
        }
    }
}

fn wildcards(pattern: &str, star: &str) -> String {
    Vec::from_iter(pattern.split('*').map(escape)).join(star)
}

/// The line is split at every operator, even inside quotes, which can only add candidates.
fn matches_command(pattern: &Pattern, line: &str) -> bool {
    let line = line.replace("\\\n", "");
    let parts = line.split(|c| ";&|\n()`".contains(c)).any(|part| {
        let unquoted = part.replace(['"', '\'', '\\'], "");
        let words =
            Vec::from_iter(unquoted.split_whitespace().skip_while(|word| *word == "{" || PREFIXES.contains(word)));
        let Some(first) = words.first() else { return false };
        let runs_another = WRAPPERS.contains(first) || first.contains(['=', '<', '>']);
        let is_unknown = first.len() > 1 && first.starts_with('$');
        let starts = 0..if runs_another { words.len() } else { 1 };
        is_unknown
            || starts.into_iter().any(|start| {
                let (command, program) = (words[start..].join(" "), words[start].rfind('/').map_or(0, |at| at + 1));
                pattern.is_match(&command) || pattern.is_match(&command[program..])
            })
    });
    parts || pattern.is_match(line.trim())
}

/// Patterns are like those of `.gitignore`. `//` starts at the root, `~/` at the home and `/` at the project.
fn matches_path(pattern: &str, path: &str, folders: &Folders) -> bool {
    if pattern.contains(['?', '[', '{', '!']) {
        return true;
    }
    let pattern = match (pattern.strip_prefix("//"), pattern.strip_prefix('/')) {
        (Some(rest), _) => format!("/{rest}"),
        (_, Some(rest)) => format!("{}/{rest}", folders.project),
        _ if pattern.starts_with("~/") || pattern.starts_with('.') && pattern.contains('/') => {
            folders.absolute(pattern)
        }
        _ => format!("/**/{pattern}"),
    };
    let segments = pattern.split('/').filter(|segment| !segment.is_empty());
    let source = segments
        .map(|segment| if segment == "**" { "(?:/.*)?".into() } else { format!("/{}", wildcards(segment, "[^/]*")) });
    Pattern::new(&(source.collect::<String>() + "(?:/.*)?")).is_match(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_is_held_against_each_command_of_a_line() {
        for (line, expected) in [
            ("git push", true),
            ("true && A='b c' git push -f", true),
            ("echo $(/usr/bin/git  push)", true),
            ("if x; then timeout 5 \"git\" push; fi", true),
            ("$GIT push", true),
            ("git pushy", false),
            ("echo git push $((6*7))", false),
        ] {
            let matches = |rule| matches_command(&Pattern::of_command(rule), line);
            assert_eq!(["git push *", "git push:*"].map(matches), [expected; 2], "{line}");
        }
    }

    #[test]
    fn a_path_pattern_starts_where_its_prefix_says() {
        let folders = Folders { cwd: "/p/sub", project: "/p", home: "/u" };
        for (pattern, path, expected) in [
            ("*.ts", "/p/sub/a/b.ts", true),
            ("*.ts", "/p/b.tsx", false),
            ("/src/**", "/p/src/a/b", true),
            ("/src/**", "/p/sub/src/a", false),
            ("./.env", "/p/sub/.env", true),
            ("~/.ssh", "/u/.ssh/id", true),
            ("//etc/*", "/etc/hosts", true),
        ] {
            assert_eq!(matches_path(pattern, path, &folders), expected, "{pattern} {path}");
        }
    }
}
