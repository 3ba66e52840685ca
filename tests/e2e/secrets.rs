//! Secret values are masked in all that the model, a log or a spill file gets, and paths can be hidden altogether.

use crate::files::{edit, expect, read, write};
use crate::support::*;
use std::fs;
use std::os::unix::fs::PermissionsExt;

const SECRET: &str = "tok-9f8e7d6c5b4a3210";
const MASK: &str = "[masked:PAY_TOKEN]";

fn with_dotenv() -> User {
    let user = User::new();
    user.file(".env", format!("PORT=3000\nPAY_TOKEN={SECRET}\n"));
    user
}

/// Asserts that neither the model nor the log got the start or the end of `secret`.
#[track_caller]
fn assert_kept(user: &User, run: &Run, secret: &str) {
    let seen = run.model.requests().iter().map(|request| request.body.clone()).collect::<String>();
    for part in [&secret[..8], &secret[secret.len() - 8..]] {
        assert_lacks(&seen, part);
        assert_lacks(&json!(user.logged()).to_string(), part);
    }
}

#[test]
fn commands_read_a_secret_that_the_model_sees_only_by_name() {
    for backend in ["namespaces", "landlock"] {
        let mut user = with_dotenv();
        user.set("DSH_SANDBOX", backend).set("DATABASE_URL", "postgres://app:db-pa55word-1@db.example/app");
        user.file("api/.env.local", "API_KEY='local-5ecret-22'\r\n");
        user.file(".env.example", "PAY_TOKEN=put-yours-here\n");
        let script = [
            bash("cat .env api/.env.local .env.example; echo $DATABASE_URL >&2; . ./.env; echo ${#PAY_TOKEN}"),
            read(".env"),
            call("grep", json!({"pattern": "KEY|TOKEN"})),
            say("ok"),
        ];
        let run = user.task(&[], script).ok();
        let shown = format!("PAY_TOKEN={MASK}");
        assert_has(&run.results()[0], &["PORT=3000", &shown, "'[masked:API_KEY]'", "put-yours-here", "\n20\n"]);
        assert_has(&run.results()[0], &["postgres://app:[masked:DATABASE_URL]@db.example/app"]);
        run.results()[1..].iter().for_each(|result| assert_has(result, &[&shown]));
        [SECRET, "db-pa55word-1", "local-5ecret-22"].iter().for_each(|secret| assert_kept(&user, &run, secret));
    }
}

#[test]
fn a_secret_counts_from_when_it_appears_until_the_run_ends() {
    let user = with_dotenv();
    user.file("../outside/.env", "FAR_KEY=far-5ecret-333\n");
    let script = [
        bash("mkdir a; echo NEW_KEY=$((1234 * 5678))-made-now >a/.env; cut -d= -f2 a/.env"),
        bash(". ./.env; rm .env; echo $PAY_TOKEN"),
        read("../outside/.env"),
        say("ok"),
    ];
    let results = user.task(&[], script).ok().results();
    assert_eq!(results[..2], ["[masked:NEW_KEY]\n".to_owned(), format!("{MASK}\n")]);
    assert_has(&results[2], &["FAR_KEY=[masked:FAR_KEY]"]);
}

#[test]
fn a_far_folder_is_searched_once_a_small_workspace_has_grown() {
    // The command outlasts the longest pause between two searches of all folders.
    let grow = "mkdir -p {1..30} z/y; echo DEEP_KEY=$((1234 * 5678))-made-now >z/y/.env; sleep 2.1";
    let run = User::new().task(&[], [bash(&format!("{grow}; cut -d= -f2 z/y/.env")), say("ok")]).ok();
    assert_eq!(run.results(), ["[masked:DEEP_KEY]\n"]);
}

#[test]
fn stored_keys_and_logins_are_masked_wherever_they_turn_up() {
    let user = User::new();
    let records = "records:\n  oauth/a: {kind: grant, payload: {issuer: the-issuer, tokens: {access: acce55-t0ken}}}\n";
    let store =
        user.file(user.home.join(".credentials.yaml"), format!("version: 1\nrefs: {{ACME: st0red-key}}\n{records}"));
    fs::set_permissions(store, fs::Permissions::from_mode(0o600)).unwrap();
    user.file("notes", format!("st0red-key acce55-t0ken {KEY} the-issuer\n"));
    let script = [read("notes"), bash("cat $DSH_HOME/.credentials.yaml"), say("ok")];
    let run = user.task(&["--permission", "danger-full-access"], script).ok();
    assert_has(&run.results()[0], &["[masked:ACME] [masked:oauth/a.access] [masked:DEEPSEEK_API_KEY] the-issuer"]);
    assert_has(&run.results()[1], &["{ACME: [masked:ACME]}", "{access: [masked:oauth/a.access]}"]);
}

#[test]
fn no_cut_shows_a_part_of_a_secret() {
    let user = with_dotenv();
    user.file("long", format!("{}{SECRET}{}\n", "x".repeat(1990), "y".repeat(3000)));
    let script = [
        read("long"),
        call("grep", json!({"pattern": "y{3000}", "path": "long"})),
        bash(". ./.env; printf %s ${PAY_TOKEN:0:10}; sleep 0.2; echo ${PAY_TOKEN:10}"),
        bash("head -c 32 .env"),
        bash("yes \"$(cat .env)\" | head -n 60000"),
        say("ok"),
    ];
    let run = user.task(&[], script).ok();
    assert_kept(&user, &run, SECRET);
    assert_eq!(run.results()[2], format!("{MASK}\n"));
    let spills =
        fs::read_dir(user.home.join("spill")).unwrap().flat_map(|folder| fs::read_dir(folder.unwrap().path()).unwrap());
    let spilled: String = spills.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    assert!(spilled.matches(MASK).count() >= 30_000 && !spilled.contains(&SECRET[..8]));
}

#[test]
fn jobs_terminals_hooks_instructions_and_attachments_are_masked() {
    let user = with_dotenv();
    user.file("AGENTS.md", format!("from-instructions {SECRET}\n"));
    let hook = json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "echo from-hook $(tail -n1 .env)"}]}]}});
    let hooks = json!({"id": "hooks-claude-code", "disabled": false, "config": {"configPath": user.file("../hooks.json", hook.to_string())}});
    let terminals = json!({"id": "terminal-bash", "config": {"idleMs": 100_000, "timeoutMs": 100_000}});
    let patch = user.patch(&json!([hooks, {"id": "terminals", "disabled": false}, terminals]).to_string());
    let model = Model::new([
        call("bash", json!({"command": "cat .env", "run_in_background": true})),
        call("job_output", json!({"job_id": "bash-1", "wait": true})),
        call("terminal_open", json!({"type": "shell", "name": "main"})),
        call("terminal_send", json!({"sessionId": "main", "text": "cat .env"})),
        say("ok"),
    ]);
    let mut command = user.command(&model, &[&HEADLESS[..], &[&patch, "--stdin", "review it"]].concat());
    let run = Running::new(command.stdin(fs::File::open(user.ws.join(".env")).unwrap()), model).finish().ok();
    assert_kept(&user, &run, SECRET);
    [1, 3].iter().for_each(|step| assert_has(&run.results()[*step], &[MASK]));
    let parts =
        [format!("from-instructions {MASK}"), format!("from-hook PAY_TOKEN={MASK}"), format!("{MASK}\n</stdin>")];
    assert_has(&run.last_request().texts("user").concat(), &parts.each_ref().map(String::as_str));
}

#[test]
fn changes_keep_each_secret_in_its_place() {
    let user = with_dotenv();
    let local = user.file(".env.local", "# PAY_TOKEN=old-5ecret-3000\r\nPAY_TOKEN=new-5ecret-3000\r\nA=3000\r\n");
    let everywhere = |old, new| {
        call("edit", json!({"file_path": ".env.local", "old_string": old, "new_string": new, "replace_all": true}))
    };
    let script = [
        read(".env"),
        edit(".env", &format!("3000\nPAY_TOKEN={MASK}"), &format!("4000\nPAY_TOKEN=\"{MASK}\"")),
        write(".env", &format!("PAY_TOKEN={MASK}\nPORT=5000\n")),
        read(".env.local"),
        everywhere("3000", "4000"),
        everywhere("PAY_TOKEN", "B_TOKEN"),
        say("ok"),
    ];
    let run = user.task(&[], script).ok();
    assert_eq!(fs::read_to_string(user.ws.join(".env")).unwrap(), format!("PAY_TOKEN={SECRET}\nPORT=5000\n"));
    assert_eq!(
        fs::read_to_string(local).unwrap(),
        "# B_TOKEN=old-5ecret-3000\r\nB_TOKEN=new-5ecret-3000\r\nA=4000\r\n"
    );
    [SECRET, "old-5ecret-3000"].iter().for_each(|secret| assert_kept(&user, &run, secret));
}

#[test]
fn a_mask_is_never_written_and_a_secret_is_removed_only_by_name() {
    let user = with_dotenv();
    let steps = [
        (read(".env"), MASK),
        (write(".env", "PORT=1\nPAY_TOKEN=***\n"), "Error: would lose the secret [masked:PAY_TOKEN]"),
        (write("copy", &format!("token: {MASK}\n")), "Error: stands for a secret"),
        (bash(&format!("echo 'PAY_TOKEN={MASK}' >.env")), "Error: nothing ran"),
        (bash("wc -c <.env"), "41"),
        (write("notes.md", "Secrets show as [masked:NAME].\n"), "Created"),
        (edit(".env", &format!("PAY_TOKEN={MASK}\n"), ""), "Edited"),
    ];
    expect(&user, &[], steps);
    assert!(!user.ws.join("copy").exists());
    assert_eq!(fs::read_to_string(user.ws.join(".env")).unwrap(), "PORT=3000\n");
}

#[test]
fn a_passed_variable_reaches_commands_masked() {
    let mut user = User::new();
    user.set("PAY_TOKEN", SECRET).set("OTHER_TOKEN", "other-5ecret");
    user.file(user.home.join("settings.yaml"), "sandbox: {passEnv: [PAY_TOKEN]}\n");
    let run = user.task(&[], [bash("echo $PAY_TOKEN ${#PAY_TOKEN} ${OTHER_TOKEN-none}"), say("ok")]).ok();
    assert_eq!(run.results()[0], format!("{MASK} 20 none\n"));
    assert_has(&run.last_request().body, &["look secret: DEEPSEEK_API_KEY, OTHER_TOKEN."]);
}

#[test]
fn hidden_paths_are_closed_to_tools_and_commands() {
    for backend in ["namespaces", "landlock"] {
        let mut user = User::new();
        user.set("DSH_SANDBOX", backend);
        user.file(user.home.join("settings.yaml"), "sandbox: {hide: [vault, '*.pem', ~/outside/n*]}\n");
        for name in ["vault/a", "deep/er/b.pem", "../outside/notes"] {
            user.file(name, "private-text\n");
        }
        user.file("src/open", "open-text\n");
        let script = [
            bash("ln -s ../vault/a src/link; mv vault v; mv deep d; cat src/* v*/a d*/er/b.pem ~/outside/notes"),
            call("grep", json!({"pattern": "-text"})),
            read("src/link"),
            read("deep/er/b.pem"),
            write("src/new.pem", "x"),
            say("ok"),
        ];
        let run = user.task(&[], script).ok();
        assert_lacks(&run.last_request().body, "private-text");
        run.results()[..2].iter().for_each(|result| assert_has(result, &["open-text"]));
        run.results()[2..].iter().for_each(|result| assert_has(result, &["Error: ", "`hide` setting"]));
        expect(&user, &["--permission", "danger-full-access"], [(read("vault/a"), "Error: `hide` setting")]);
    }
}

#[test]
fn a_malformed_entry_stops_the_start() {
    for (setting, problem) in
        [("hide: ['keys/[a']", "\"keys/[a\" in `hide`"), ("passEnv: ['A=b']", "\"A=b\" in `passEnv`")]
    {
        let user = User::new();
        user.file(user.home.join("settings.yaml"), format!("sandbox: {{{setting}}}\n"));
        let run = user.task(&[], []);
        assert!(run.code != Some(0) && run.model.requests().is_empty());
        assert_has(&run.err, &[problem]);
    }
}
