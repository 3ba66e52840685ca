//! Programs and builtins that run a command which is among their arguments.

use crate::script::Script;
use crate::word::{ANY, ANY_WORDS, file_name};
use std::collections::BTreeSet;

const SHELLS: [&str; 7] = ["ash", "bash", "dash", "ksh", "rbash", "sh", "zsh"];
/// These run commands in ways that are not followed here.
const OPAQUE: [&str; 9] = ["csh", "fc", "fish", "parallel", "pwsh", "runuser", "script", "su", "tcsh"];
/// Long options that take a command as text, or start a shell. They may be abbreviated.
const OPAQUE_OPTIONS: [&str; 5] = ["--call", "--command", "--login", "--shell", "--split-string"];
const UNFOLLOWED: &str = "it has another program run a command";

struct Wrapper {
    name: &'static str,
    /// The short options that take a value.
    valued: &'static str,
    /// The short options that take a command as text, or start a shell.
    opaque: &'static str,
    /// How many operands come before the command.
    operands: usize,
}

const fn wrapper(name: &'static str, valued: &'static str, opaque: &'static str, operands: usize) -> Wrapper {
    Wrapper { name, valued, opaque, operands }
}

const WRAPPERS: &[Wrapper] = &[
    wrapper("builtin", "", "", 0),
    wrapper("bundle exec", "", "", 0),
    wrapper("busybox", "", "", 0),
    wrapper("chroot", "", "", 1),
    wrapper("chrt", "DPT", "", 1),
    wrapper("command", "", "", 0),
    wrapper("doas", "aCu", "s", 0),
    wrapper("env", "aCPu", "S", 0),
    wrapper("exec", "a", "", 0),
    wrapper("flock", "Ew", "c", 1),
    wrapper("ionice", "cn", "", 0),
    wrapper("nice", "n", "", 0),
    wrapper("nohup", "", "", 0),
    wrapper("npm exec", "pw", "c", 0),
    wrapper("npx", "pw", "c", 0),
    wrapper("pipenv run", "", "", 0),
    wrapper("pnpm exec", "", "c", 0),
    wrapper("poetry run", "CP", "", 0),
    wrapper("setsid", "", "", 0),
    wrapper("stdbuf", "eio", "", 0),
    wrapper("strace", "abeEIoOpPsSuUX", "", 0),
    wrapper("sudo", "CDghpRrTtUu", "is", 0),
    wrapper("taskset", "", "", 1),
    wrapper("time", "fo", "", 0),
    wrapper("timeout", "ks", "", 1),
    wrapper("unshare", "GRSw", "", 0),
    wrapper("uv run", "CfiPpw", "", 0),
    wrapper("uvx", "bCcfiPpw", "", 0),
    wrapper("watch", "nq", "", 0),
    wrapper("xargs", "adEILnPs", "", 0),
];

impl Wrapper {
    /// The arguments after the wrapper's name, if `program` with `arguments` is this wrapper.
    fn arguments<'a>(&self, program: &str, arguments: &'a [String]) -> Option<&'a [String]> {
        match self.name.split_once(' ') {
            None => (self.name == program).then_some(arguments),
            Some((name, action)) => {
                let at = arguments.iter().position(|word| word == action).filter(|_| name == program)?;
                Some(&arguments[at + 1..])
            }
        }
    }

    /// Each place at which the command may start, or `None` if that can't be told. A long option may or may not take
    /// the next word, so both readings count.
    fn starts(&self, arguments: &[String]) -> Option<BTreeSet<usize>> {
        let (mut open, mut starts) = (BTreeSet::from([0]), BTreeSet::new());
        while let Some(at) = open.pop_first() {
            let Some(word) = arguments.get(at) else { continue };
            let name = word.split('=').next().unwrap_or_default();
            if word == "--" || !word.starts_with('-') {
                starts.insert(at + usize::from(word == "--") + self.operands);
            } else if word.starts_with("--") {
                if name.contains(ANY) || OPAQUE_OPTIONS.iter().any(|option| option.starts_with(name)) {
                    return None;
                }
                open.insert(at + 1);
                open.extend((name == word).then_some(at + 2));
            } else {
                let valued = word.find(|c| self.valued.contains(c));
                if word[..valued.unwrap_or(word.len())].contains(|c| c == ANY || self.opaque.contains(c)) {
                    return None;
                }
                open.insert(at + if valued == Some(word.len() - 1) { 2 } else { 1 });
            }
        }
        let mut own = arguments.iter().take(starts.first().copied().unwrap_or(arguments.len()));
        (!own.any(|word| word == ANY_WORDS)).then_some(starts)
    }
}

impl Script {
    /// Adds what the command `words` runs in its turn.
    pub fn add_wrapped(&mut self, words: &[String], sets_variables: bool) {
        let (program, arguments) = (file_name(&words[0]), &words[1..]);
        let has_option = |letter| arguments.iter().any(|word| word.starts_with('-') && word.contains(letter));
        let operands = if arguments.first().is_some_and(|word| word == "--") { &arguments[1..] } else { arguments };
        match program {
            _ if SHELLS.contains(&program) => self.add_shell(arguments),
            _ if OPAQUE.contains(&program) => self.doubt(UNFOLLOWED),
            "hash" if has_option('p') => self.doubt(UNFOLLOWED),
            "mapfile" | "readarray" | "compgen" if has_option('C') => self.doubt(UNFOLLOWED),
            "command" if arguments.first().is_some_and(|word| word == "-v" || word == "-V") => {}
            "eval" => self.add_line(&operands.join(" ")),
            "trap" => operands.iter().take(1).for_each(|action| self.add_line(action)),
            "." | "source" => self.check_script_file(operands.first()),
            "find" => self.add_find_actions(arguments, sets_variables),
            // An alias gets the arguments of each later use.
            "alias" => operands.iter().for_each(|word| match word.split_once('=') {
                Some((_, value)) => self.add_line(&format!("{value} $@")),
                None if word.contains(ANY) => self.doubt(UNFOLLOWED),
                None => {}
            }),
            _ => {
                for wrapper in WRAPPERS {
                    if let Some(arguments) = wrapper.arguments(program, arguments) {
                        self.add_wrapper(wrapper, arguments, sets_variables);
                    }
                }
            }
        }
    }

    fn add_wrapper(&mut self, wrapper: &Wrapper, arguments: &[String], sets_variables: bool) {
        let Some(starts) = wrapper.starts(arguments) else { return self.doubt(UNFOLLOWED) };
        for start in starts {
            let (options, rest) = arguments.split_at(start.min(arguments.len()));
            let is_assignment = |word: &&String| ["env", "sudo"].contains(&wrapper.name) && word.contains('=');
            let assignments = rest.iter().take_while(is_assignment).count();
            let mut words = rest[assignments..].to_vec();
            match (wrapper.name, words.first()) {
                ("chroot" | "unshare", None) => self.doubt(UNFOLLOWED),
                (_, None) => {}
                (_, Some(program)) if program.starts_with('-') => self.doubt(UNFOLLOWED),
                // It joins its words for a shell, unless it is told not to.
                ("watch", _) => {
                    self.add_line(&words.join(" "));
                    self.add_command(words, sets_variables);
                }
                ("xargs", _) => {
                    match placeholder(options) {
                        Some(placeholder) => words = with_unknown(&words, placeholder),
                        None => words.push(ANY_WORDS.into()),
                    }
                    self.add_command(words, sets_variables);
                }
                _ => self.add_command(words, sets_variables || assignments > 0),
            }
        }
    }

    fn add_shell(&mut self, arguments: &[String]) {
        let (mut rest, mut has_text, mut reads_stdin) = (arguments.iter(), false, false);
        let operand = loop {
            let Some(word) = rest.next() else { break None };
            match word.as_str() {
                "--help" | "--version" => return,
                "-" | "--" => break rest.next(),
                "--init-file" | "--rcfile" => self.check_script_file(rest.next()),
                _ if word.starts_with([ANY, '-', '+']) && word.contains(ANY) => return self.doubt(UNFOLLOWED),
                _ if word.starts_with("--") => {}
                _ if word.starts_with(['-', '+']) => {
                    (has_text, reads_stdin) = (has_text || word.contains('c'), reads_stdin || word.contains('s'));
                    word.matches(['o', 'O']).for_each(|_| _ = rest.next());
                }
                _ => break Some(word),
            }
        };
        match operand {
            Some(line) if has_text => self.add_line(line),
            file => self.check_script_file(file.filter(|_| !reads_stdin)),
        }
    }

    /// A script in a file is a program like any other. One that arrives through a pipe is part of the line.
    fn check_script_file(&mut self, file: Option<&String>) {
        if file.is_none_or(|path| path == ANY_WORDS || path.starts_with("/dev/") || path.starts_with("/proc/")) {
            self.doubt("a shell reads its commands from a pipe");
        }
    }

    fn add_find_actions(&mut self, arguments: &[String], sets_variables: bool) {
        if arguments.iter().any(|word| word == ANY_WORDS) {
            self.doubt("an argument of find is known only at run time");
        }
        let mut rest = arguments;
        while let Some(at) = rest.iter().position(|word| ["-exec", "-execdir", "-ok", "-okdir"].contains(&&**word)) {
            rest = &rest[at + 1..];
            let is_end = |at: &usize| rest[*at] == ";" || rest[*at] == "+" && rest[..*at].ends_with(&["{}".into()]);
            let (action, after) = rest.split_at((0..rest.len()).find(is_end).unwrap_or(rest.len()));
            self.add_command(with_unknown(action, "{}"), sets_variables);
            rest = after;
        }
    }
}

/// The text that xargs replaces with its input, if it is told to.
fn placeholder(options: &[String]) -> Option<&str> {
    let named = options.iter().enumerate().rev().find_map(|(at, word)| match word.strip_prefix("--") {
        Some(long) => long.starts_with("rep").then(|| long.split_once('=').map_or("", |(_, text)| text)),
        None => match word.strip_prefix('-')?.trim_start_matches(['0', 'o', 'p', 'r', 't', 'x']) {
            "I" => options.get(at + 1).map(String::as_str),
            rest => rest.strip_prefix(['I', 'i']),
        },
    });
    named.map(|text| if text.is_empty() { "{}" } else { text })
}

fn with_unknown(words: &[String], placeholder: &str) -> Vec<String> {
    // A placeholder that is itself unknown may be anywhere.
    let replace = |word: &String| match placeholder.contains(ANY) {
        true => ANY.to_string(),
        false => word.replace(placeholder, &ANY.to_string()),
    };
    words.iter().map(replace).collect()
}
