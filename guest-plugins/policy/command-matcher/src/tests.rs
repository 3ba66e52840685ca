use crate::rules::Rules;
use dsh_sdk::shell::matcher::{self, Verdict};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

fn rules(allow: &[&str], ask: &[&str], deny: &[&str]) -> Result<Rules, String> {
    let list = |texts: &[&str]| texts.iter().map(|text| text.to_string()).collect();
    Rules::parse(&matcher::Rules { allow: list(allow), ask: list(ask), deny: list(deny), extra: None })
}

fn outcome(rules: &Rules, line: &str) -> &'static str {
    match rules.judge(line) {
        Verdict::Run => "run",
        Verdict::Ask(_) => "ask",
        Verdict::Unclear(_) => "unclear",
        Verdict::Deny(_) => "deny",
    }
}

#[track_caller]
fn check(rules: &Rules, expected: &str, lines: &[&str]) {
    let wrong = lines.iter().filter(|line| outcome(rules, line) != expected).map(|line| (line, rules.judge(line)));
    assert_eq!(Vec::from_iter(wrong), [], "expected {expected}");
}

fn no_rm() -> Rules {
    rules(&[], &[], &["rm"]).unwrap()
}

#[test]
fn every_command_of_a_line_is_found() {
    let lines = [
        "git status; rm x",
        "a && b || rm x &",
        "a |& rm x",
        "a\nrm x",
        "/bin/rm x",
        r#"\r"m" x"#,
        "r\\\nm x",
        "A=1 >out rm x",
        "! time rm x",
        "echo $(rm x)",
        "echo \"a `rm x`\"",
        "A=$(rm x)",
        "A=(a $(rm x))",
        "echo ${a:-$(rm x)}",
        "echo \"${a:-'$(rm x)'}\"",
        "echo $((1 + $(rm x)))",
        "(( $(rm x) ))",
        "diff <(rm x) b",
        "a > >(rm x)",
        "a > $(rm x)",
        "cat <<END\nit's \"$(rm x)\"\nEND",
        "cat <<< $(rm x)",
        "[[ -n $(rm x) ]]",
        "[[ a == $(rm x) ]]",
        "if a; then b; elif c; then d; else rm x; fi",
        "for a in $(rm x); do b; done",
        "for ((i = 0; i < 1; i++)); do rm x; done",
        "while a; do (rm x); done",
        "case a in b) rm x;; esac",
        "f() { rm x; }",
        "coproc rm x",
        "$unknown; rm x",
    ];
    check(&no_rm(), "deny", &lines);
}

#[test]
fn a_command_is_found_inside_the_programs_that_run_it() {
    let lines = [
        "bash -c 'a; rm x'",
        "sh -euo pipefail -c \"bash -lc 'rm x'\"",
        "env -i -u B A=1 rm x",
        "env - rm x",
        "ls | xargs rm",
        "xargs -0 -n 1 -P4 rm",
        "xargs --max-args 1 rm",
        "xargs -I {} rm {}",
        r"find . -name a -exec ls {} + -exec rm {} \;",
        "sudo -u root nice -n 5 timeout -s KILL 5 rm x",
        "command -p rm x",
        "exec rm x",
        "eval 'a;' rm x",
        "trap 'rm x' EXIT",
        "alias a=rm",
        "watch -n 1 'a; rm x'",
        "uv run --frozen rm x",
    ];
    check(&no_rm(), "deny", &lines);
}

#[test]
fn what_can_not_be_understood_does_not_just_run() {
    let lines = [
        "$program x",
        "\"$program\" x",
        "$(echo rm) x",
        "/bin/r? x",
        "{rm,x}",
        r"$'\x72m' x",
        "echo 'unclosed",
        "eval \"$text\"",
        "bash -c \"echo $text\"",
        "echo a | bash",
        "bash -s a <<< b",
        "source <(a)",
        "xargs sh -c",
        "xargs -I % sh -c 'echo %'",
        "xargs -I % % x",
        "env -S 'rm x'",
        "flock lock -c 'rm x'",
        "timeout $limit x",
        "find . $action",
        "( (rm x) )",
        "echo ${ rm x; }",
        r#"echo `echo "\$(rm x)"`"#,
        "let 'a[$(rm x)]'",
        "PROMPT_COMMAND='rm x'",
        "hash -p /bin/rm ls",
        "cat <<END\nEN\\\nD\nrm x\nEND",
        "cat <<$'END'\nEND\nrm x\n$END",
    ];
    check(&no_rm(), "unclear", &lines);
    check(&rules(&["ls"], &[], &[]).unwrap(), "run", &lines);
}

#[test]
fn ordinary_work_is_not_in_the_way_of_a_rule() {
    let lines = [
        "",
        "# rm x",
        "echo rm 'a; rm x' \"\\$(rm x)\"",
        "git rm x && rmdir y",
        "command -v rm",
        "cat > notes <<'END'\n$(rm x)\nEND",
        "cat > a.py <<END\nprint('it', \"$HOME\")\nEND",
        "git commit -m \"$(cat <<'END'\nDon't rm it (yet)\nEND\n)\"",
        "for f in *.rs; do wc -l \"$f\" $f; done 2>&1 | sort -n",
        "[ -f a ] && [[ $a =~ ^(b|c)$ ]] && (( n += 1 ))",
        "source .venv/bin/activate && CI=1 timeout 60 pytest -k 'a and b'",
        "\"$HOME/bin/tool\" --version; bash --version; bash ./build.sh",
        "find \"$dir\" -name '*.rs' -print0 | xargs -0 grep -l rm",
        "python3 -c 'print(a[1])' é",
    ];
    check(&no_rm(), "run", &lines);
}

#[test]
fn a_denial_holds_however_the_arguments_are_ordered() {
    let rules = rules(&[], &[], &["git push --force", "rm -rf", "kubectl delete *prod*", "npm publish *"]).unwrap();
    let denied = [
        "git push --force",
        "git -C repo push origin main --force=yes",
        "rm -fr a",
        "rm a -v -r -f",
        "kubectl delete ns my-prod-1",
        "npm publish",
    ];
    check(&rules, "deny", &denied);
    let unclear =
        ["git $action", "git push origin \"$a\"", "git push --forc", "rm -r \"$a\"", "xargs npm", "npm a publish"];
    check(&rules, "unclear", &unclear);
    let harmless = [
        "git push --force-with-lease",
        "git commit -m \"$text\"",
        "rm -r a",
        "rm *.o \"build/$a\"",
        "rm -- \"$a\"",
        "kubectl delete ns test",
        "npm run build",
    ];
    check(&rules, "run", &harmless);
}

#[test]
fn an_allow_rule_lifts_only_a_wider_rule_and_only_for_its_own_command() {
    let allow = ["git status", "git stash push", "npm", "make test*"];
    let rules = rules(&allow, &["git", "npm publish", "make"], &["git push", "git --force"]).unwrap();
    check(&rules, "run", &["git status -s", "git stash push", "npm test", "make test-unit"]);
    let asked =
        ["git log", "git status; git gc", "git status $(git gc)", "./git status", "A=1 git status", "npm publish"];
    check(&rules, "ask", &asked[..2]);
    check(&rules, "ask", &asked[3..]);
    check(&rules, "unclear", &[asked[2], "npm $action"]);
    check(&rules, "deny", &["git status --force", "git stash push --force"]);
}

#[test]
fn a_star_asks_about_everything_that_is_not_allowed() {
    let rules = rules(&["ls", "git diff"], &["*"], &[]).unwrap();
    check(&rules, "run", &["ls -l | git diff"]);
    check(&rules, "ask", &["pwd", "> file", "PATH=.; ls", "ls $(pwd)"]);
}

#[test]
fn a_malformed_rule_is_named() {
    for text in ["", " ", "a; b", "a | b", "Bash(git push:*)", "echo 'a", "rm $HOME", "a $(b)", "--force", "A=1 make"] {
        let error = rules(&[], &[text], &[]).err().unwrap_or_else(|| panic!("{text:?} was taken"));
        assert!(error.starts_with(&format!("{text:?} in `ask` is no rule: ")), "{error}");
    }
    assert!(rules(&["rm a"], &[], &["rm"]).err().unwrap().contains("can't lift"));
}

/// Lines that run the command in place of `@`, or the one in single quotes in place of `%`.
const HOLDERS: &[&str] = &[
    "a; @",
    "@ | b",
    "{ @\n}",
    "(@\n)",
    "echo $(@\n)",
    "echo \"a$(@\n)b\"",
    "echo $( # )\n@\n)",
    "echo \"$( # )\n@\n)\"",
    "echo \"$(case a in a) @\n;; esac)\"",
    "echo ${a:-$(@\n)}",
    "cat <(@\n)",
    "if @\nthen a; fi",
    "cat <<END\na\nEND\n@",
    "bash -c %",
    "eval %",
    "env A=1 xargs sh -c %",
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_nesting_hides_a_command(holders in prop::collection::vec(select(HOLDERS), 1..4)) {
        let line = holders.iter().fold("rm x".to_string(), |inner, holder| match holder.contains('@') {
            true => holder.replace('@', &inner),
            false => holder.replace('%', &format!("'{}'", inner.replace('\'', r"'\''"))),
        });
        prop_assert_ne!(outcome(&no_rm(), &line), "run", "{}", line);
    }
}
