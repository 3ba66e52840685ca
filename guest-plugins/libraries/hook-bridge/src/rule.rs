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
    pattern: Option<String>,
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
        Ok(Self { tool: tool.into(), pattern: pattern.map(String::from) })
    }

    pub fn matches(&self, call: &ForeignCall, folders: &Folders) -> bool {
        let covers = |name: &&str| {
            let is_covered =
                [("Edit", "Write"), ("Read", "Grep"), ("Read", "Glob")].contains(&(self.tool.as_str(), *name));
            is_covered || is_match(&wildcards(&self.tool, ".*"), name) || name.starts_with(&format!("{}__", self.tool))
        };
        let text = |field: &str| call.input[field].as_str();
        match (&self.pattern, text("command"), text("file_path")) {
            _ if !call.names().iter().any(covers) => false,
            (Some(pattern), Some(line), _) if call.name == "Bash" => matches_command(pattern, line),
            (Some(pattern), _, Some(path)) => matches_path(pattern, path, folders),
            _ => true,
        }
    }
}

fn wildcards(pattern: &str, star: &str) -> String {
    Vec::from_iter(pattern.split('*').map(escape)).join(star)
}

fn is_match(source: &str, text: &str) -> bool {
    Regex::with_flags(&format!("^(?:{source})$"), "is").ok().is_none_or(|pattern| pattern.find(text).is_some())
}

/// The line is split at every operator, even inside quotes, which can only add candidates.
fn matches_command(pattern: &str, line: &str) -> bool {
    let source = match pattern.strip_suffix(":*").or(pattern.strip_suffix(" *")) {
        Some(start) => wildcards(start, ".*") + "(?: .*)?",
        None => wildcards(pattern, ".*"),
    };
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
                is_match(&source, &command) || is_match(&source, &command[program..])
            })
    });
    parts || is_match(&source, line.trim())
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
    is_match(&(source.collect::<String>() + "(?:/.*)?"), path)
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
            assert_eq!(["git push *", "git push:*"].map(|rule| matches_command(rule, line)), [expected; 2], "{line}");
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
