//! Finds every simple command that a command line may run.

use crate::word::{ANY, file_name, literal};
use brush_parser::ast::{
    self, AndOr, CommandPrefixOrSuffixItem as Item, CompoundCommand, CompoundList, ExtendedTestExpr,
    IoFileRedirectTarget, IoRedirect, RedirectList, SimpleCommand,
};
use brush_parser::{Parser, ParserOptions};

const MAX_DEPTH: usize = 32;
/// Bash runs the values of these variables.
const CODE_VARIABLES: [&str; 8] =
    ["BASH_ALIASES", "BASH_CMDS", "BASH_ENV", "PROMPT_COMMAND", "PS0", "PS1", "PS2", "PS4"];
/// What the shell passes in place of a process substitution.
const PIPE: &str = "/dev/fd/63";

pub struct Command {
    /// The program and its arguments, with [`ANY`] for what is unknown.
    pub words: Vec<String>,
    /// Whether it starts with assignments, which can change what it does.
    pub sets_variables: bool,
}

#[derive(Default)]
pub struct Script {
    pub commands: Vec<Command>,
    /// The first reason to think that the line may run more than `commands`.
    pub doubt: Option<&'static str>,
    /// The text that is being read, and the texts that it lies in.
    sources: Vec<String>,
    depth: usize,
}

impl Script {
    pub fn of(line: &str) -> Self {
        let mut script = Self::default();
        script.add_line(line);
        script
    }

    pub fn doubt(&mut self, why: &'static str) {
        self.doubt.get_or_insert(why);
    }

    pub fn add_line(&mut self, line: &str) {
        if line.contains(ANY) {
            return self.doubt("it runs text that is known only at run time");
        }
        let Some(program) = parse(line) else { return self.doubt("it can't be parsed as bash") };
        self.sources.push(line.into());
        self.nested(|script| program.complete_commands.iter().for_each(|list| script.add_list(list)));
        self.sources.pop();
    }

    pub fn add_command(&mut self, words: Vec<String>, sets_variables: bool) {
        let Some(program) = words.first() else { return };
        if file_name(program).contains(ANY) {
            self.doubt("the name of a program is known only at run time");
        }
        words.iter().for_each(|word| self.check_assignment(word));
        self.commands.push(Command { words: words.clone(), sets_variables });
        self.nested(|script| script.add_wrapped(&words, sets_variables));
    }

    fn nested(&mut self, add: impl FnOnce(&mut Self)) {
        if self.depth == MAX_DEPTH {
            return self.doubt("it nests too deeply");
        }
        self.depth += 1;
        add(self);
        self.depth -= 1;
    }

    fn check_assignment(&mut self, word: &str) {
        let name = word.split_once(['=', '+', '[']).map(|(name, _)| name);
        if name.is_some_and(|name| CODE_VARIABLES.contains(&name) || name.starts_with("BASH_FUNC_")) {
            self.doubt("it sets a variable that bash runs as a command");
        }
    }

    fn add_list(&mut self, list: &CompoundList) {
        for ast::CompoundListItem(chain, _) in &list.0 {
            let rest = chain.additional.iter().map(|(AndOr::And(pipeline) | AndOr::Or(pipeline))| pipeline);
            let pipelines = [&chain.first].into_iter().chain(rest);
            pipelines.flat_map(|pipeline| &pipeline.seq).for_each(|command| self.add_any(command));
        }
    }

    fn add_any(&mut self, command: &ast::Command) {
        let redirects = match command {
            ast::Command::Simple(simple) => return self.add_simple(simple),
            // The body of a function counts where it is defined, since a later call may run it.
            ast::Command::Compound(compound, redirects)
            | ast::Command::Function(ast::FunctionDefinition {
                body: ast::FunctionBody(compound, redirects), ..
            }) => {
                self.add_compound(compound);
                redirects
            }
            ast::Command::ExtendedTest(test, redirects) => {
                self.add_test(&test.expr);
                redirects
            }
        };
        redirects.iter().flat_map(|RedirectList(list)| list).for_each(|redirect| self.add_redirect(redirect));
    }

    fn add_simple(&mut self, SimpleCommand { prefix, word_or_name, suffix }: &SimpleCommand) {
        let mut assignments = Vec::new();
        prefix.iter().flat_map(|prefix| &prefix.0).for_each(|item| assignments.extend(self.add_item(item)));
        assignments.iter().for_each(|assignment| self.check_assignment(assignment));
        let mut words = word_or_name.as_ref().map_or(Vec::new(), |name| self.expand(&name.value));
        suffix.iter().flat_map(|suffix| &suffix.0).for_each(|item| words.extend(self.add_item(item)));
        // Assignments or redirections alone are a command too, which only the rule `*` matches.
        self.add_command(if words.is_empty() { vec![":".into()] } else { words }, !assignments.is_empty());
    }

    /// Returns the words that the item adds to its command.
    fn add_item(&mut self, item: &Item) -> Vec<String> {
        match item {
            Item::AssignmentWord(ast::Assignment { name, value: ast::AssignmentValue::Array(elements), .. }, _) => {
                for word in elements.iter().flat_map(|(index, value)| index.iter().chain([value])) {
                    self.expand(&word.value);
                }
                vec![format!("{name}={ANY}")]
            }
            Item::Word(word) | Item::AssignmentWord(_, word) => self.expand(&word.value),
            Item::ProcessSubstitution(_, subshell) => {
                self.add_list(&subshell.list);
                vec![PIPE.into()]
            }
            Item::IoRedirect(redirect) => {
                self.add_redirect(redirect);
                Vec::new()
            }
        }
    }

    fn add_redirect(&mut self, redirect: &IoRedirect) {
        match redirect {
            IoRedirect::File(_, _, IoFileRedirectTarget::Fd(_)) => {}
            IoRedirect::File(_, _, IoFileRedirectTarget::ProcessSubstitution(_, subshell)) => {
                self.add_list(&subshell.list);
            }
            IoRedirect::File(_, _, IoFileRedirectTarget::Filename(word) | IoFileRedirectTarget::Duplicate(word))
            | IoRedirect::HereString(_, word)
            | IoRedirect::OutputAndError(word, _) => _ = self.expand(&word.value),
            IoRedirect::HereDocument(_, document) => {
                if may_end_elsewhere(document) {
                    self.doubt("it is unclear where a here-document ends");
                }
                if document.requires_expansion {
                    self.expand_text(&document.doc.value);
                }
            }
        }
    }

    fn add_compound(&mut self, compound: &CompoundCommand) {
        match compound {
            CompoundCommand::Arithmetic(ast::ArithmeticCommand { expr, loc }) => {
                // The parser also takes two nested subshells, `( (a) )`, for arithmetic.
                let source = self.sources.last().into_iter().flat_map(|source| source.chars());
                let spelling = String::from_iter(source.take(loc.end.index).skip(loc.start.index));
                match spelling.starts_with("((") && spelling.ends_with("))") {
                    true => self.expand_text(&expr.value),
                    false => self.doubt("it has two subshells that look like arithmetic"),
                }
            }
            CompoundCommand::ArithmeticForClause(clause) => {
                let parts = [&clause.initializer, &clause.condition, &clause.updater];
                parts.into_iter().flatten().for_each(|part| self.expand_text(&part.value));
                self.add_list(&clause.body.list);
            }
            CompoundCommand::BraceGroup(ast::BraceGroupCommand { list, .. })
            | CompoundCommand::Subshell(ast::SubshellCommand { list, .. }) => self.add_list(list),
            CompoundCommand::ForClause(clause) => {
                clause.values.iter().flatten().for_each(|word| _ = self.expand(&word.value));
                self.add_list(&clause.body.list);
            }
            CompoundCommand::CaseClause(clause) => {
                let patterns = clause.cases.iter().flat_map(|case| &case.patterns);
                patterns.chain([&clause.value]).for_each(|word| _ = self.expand(&word.value));
                clause.cases.iter().flat_map(|case| &case.cmd).for_each(|list| self.add_list(list));
            }
            CompoundCommand::IfClause(clause) => {
                let elses = clause.elses.iter().flatten().flat_map(|other| other.condition.iter().chain([&other.body]));
                [&clause.condition, &clause.then].into_iter().chain(elses).for_each(|list| self.add_list(list));
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.add_list(&clause.0);
                self.add_list(&clause.1.list);
            }
            CompoundCommand::Coprocess(coprocess) => self.add_any(&coprocess.body),
        }
    }

    fn add_test(&mut self, test: &ExtendedTestExpr) {
        match test {
            ExtendedTestExpr::And(left, right) | ExtendedTestExpr::Or(left, right) => {
                self.add_test(left);
                self.add_test(right);
            }
            ExtendedTestExpr::Not(inner) | ExtendedTestExpr::Parenthesized(inner) => self.add_test(inner),
            ExtendedTestExpr::UnaryTest(_, word) => _ = self.expand(&word.value),
            // A regular expression may have parentheses, which an ordinary word may not.
            ExtendedTestExpr::BinaryTest(_, left, right) => {
                self.expand(&left.value);
                self.expand_text(&right.value);
                if ["<(", ">("].iter().any(|start| right.value.contains(start)) {
                    self.doubt("an expansion in it can't be parsed");
                }
            }
        }
    }
}

pub fn parse(line: &str) -> Option<ast::Program> {
    Parser::new(line.as_bytes(), &ParserOptions::default()).parse_program().ok()
}

/// Bash joins continued lines before it looks for the delimiter, and in a substitution lets `)` follow that. The parser
/// does neither.
fn may_end_elsewhere(ast::IoHereDocument { here_end, doc, requires_expansion, .. }: &ast::IoHereDocument) -> bool {
    let Some(delimiter) = literal(&here_end.value).filter(|_| !here_end.value.contains('$')) else { return true };
    let text = if *requires_expansion { doc.value.replace("\\\n", "") } else { doc.value.clone() };
    let mut rests = text.lines().filter_map(|line| line.trim_start_matches('\t').strip_prefix(&delimiter));
    rests.any(|rest| rest.is_empty() || rest.contains(')')) || *requires_expansion && doc.value.ends_with("\\\n")
}
