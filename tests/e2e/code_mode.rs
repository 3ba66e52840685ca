//! `run_code`: the modes, nested calls, and programs that go wrong.

use crate::support::*;
use rustix::process::Signal;
use std::sync::Once;

fn program(code: &str) -> Reply {
    call("run_code", json!({"code": code, "description": "a test"}))
}

/// Returns a user in the given tools mode. The engine is compiled first, so that the tests don't all compile it at
/// once.
pub fn user_in_mode(mode: &str) -> User {
    static COMPILED: Once = Once::new();
    let new = |mode: &str| {
        let mut user = User::new();
        user.set("DSH_TOOLS_MODE", mode);
        user
    };
    COMPILED.call_once(|| _ = new("code").task(&[], [program(""), say("ok")]));
    new(mode)
}

/// Runs the programs in one turn, which must reach its end, and returns the result that the model gets for each.
#[track_caller]
fn results<'a>(user: &User, flags: &[&str], programs: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let run = user.task(flags, programs.into_iter().map(program).chain([say("ok")])).ok();
    run.last_request().assert_paired();
    assert_lacks(&run.err.replace("warning: tool-fs", ""), "warning");
    run.results()
}

#[track_caller]
fn assert_results(user: &User, flags: &[&str], cases: &[(&str, &[&str])]) {
    let results = results(user, flags, cases.iter().map(|(code, _)| *code));
    assert_eq!(results.len(), cases.len());
    let is_wrong = |((_, parts), result): &(&(&str, &[&str]), &String)| !parts.iter().all(|part| result.contains(part));
    let wrong: Vec<_> = cases.iter().zip(&results).filter(is_wrong).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// Lists the logged nested calls, with `+name` for each start and `-name` for each end.
fn dispatches(user: &User) -> Vec<String> {
    let label = |event: &Value| match event["type"].as_str()? {
        "tool/code-dispatch-start" => Some(format!("+{}", event["data"]["name"].as_str()?)),
        "tool/code-dispatch" => Some(format!("-{}", event["data"]["name"].as_str()?)),
        "tool/result" => Some("result".into()),
        _ => None,
    };
    user.logged().iter().filter_map(label).collect()
}

#[test]
fn native_mode_neither_offers_run_code_nor_loads_the_engine() {
    let mut user = User::new();
    let run = user.set("DSH_LOG", "debug").task(&[], [program("return 1"), say("ok")]).ok();
    assert!(!run.last_request().tools().contains(&"run_code".into()));
    assert_lacks(&run.last_request().texts("system").concat(), "run_code");
    assert_has(&run.results()[0], &["there is no tool `run_code`"]);
    assert_has(&run.err, &["code-runtime: Active"]);
    assert_lacks(&run.err, "code-runtime/engine");
}

#[test]
fn code_mode_offers_one_tool_and_declares_the_rest() {
    let user = user_in_mode("code");
    let run =
        user.task(&[], [bash("touch direct"), program("await tools.bash({command: 'touch nested'})"), say("ok")]).ok();
    assert_eq!(run.last_request().tools(), ["run_code"]);
    assert_has(
        &run.last_request().texts("system").concat(),
        &["declare const tools", "  bash(args: {", "  read(args: {"],
    );
    assert_has(&run.results()[0], &["no tool `bash` to call directly"]);
    assert!(!user.ws.join("direct").exists() && user.ws.join("nested").exists());
}

#[test]
fn both_modes_work_side_by_side_and_nested_calls_are_logged() {
    let user = user_in_mode("both");
    let code = "interface Out { stdout: {text: string} }
        const out = await tools.bash({command: 'echo 21'}) as Out;
        console.log('got %s', out.stdout.text.trim(), {a: [1]});
        return {doubled: Number(out.stdout.text) * 2};";
    let run = user.task(&[], [bash("echo direct"), program(code), say("ok")]).ok();
    assert_has(&run.results()[0], &["direct"]);
    assert_eq!(run.results()[1], "got 21 {\"a\":[1]}\n{\"doubled\":42}");

    let outer = user.logged_data("tool/call")[1]["callId"].clone();
    let mut expected = json!({
        "rootCallId": outer,
        "parentCallId": outer,
        "subCallId": format!("{}:code:1", outer.as_str().unwrap()),
        "name": "bash",
        "arguments": {"command": "echo 21"},
    });
    assert_eq!(user.logged_data("tool/code-dispatch-start"), [expected.clone()]);
    let ended = &user.logged_data("tool/code-dispatch")[0];
    assert_has(ended["content"][0]["text"].as_str().unwrap(), &["21"]);
    (expected["isError"], expected["content"]) = (false.into(), ended["content"].clone());
    assert_eq!(*ended, expected);
}

#[test]
fn a_mode_that_cannot_work_is_explained() {
    let run = user_in_mode("sideways").task(&[], []);
    assert!(run.code != Some(0) && run.model.requests().is_empty());
    assert_has(&run.err, &["mode", "both"]);
    let user = user_in_mode("code");
    let run = user.task(&[&user.patch("- {id: tool-code, disabled: true}")], []).exits(1);
    assert_has(&run.err, &["enable the row tool-code"]);
}

#[test]
fn reads_overlap_up_to_the_limit_and_other_calls_run_alone() {
    let user = user_in_mode("code");
    user.file("a", "text");
    let patch = user.patch("- {id: tools, config: {mode: code, maxParallelSubCalls: 2}}");
    let code = "const read = () => tools.read({file_path: 'a'});
        return (await Promise.all([read(), read(), read(), tools.bash({command: 'true'}), read()])).length";
    assert_eq!(results(&user, &[&patch], [code]), ["5"]);
    let order = dispatches(&user);
    assert_eq!(order[6..], ["+bash", "-bash", "+read", "-read", "result"]);
    assert!(order[..3].contains(&"-read".into()), "{order:?}");

    // Each subagent waits for the other, so they end only if they overlap.
    let arrived = std::sync::Barrier::new(2);
    let model = Model::answering(move |_, request| match request.texts("user").concat() {
        text if text.contains("meet") => (arrived.wait(), say("met")).1,
        _ if request.texts("tool").is_empty() => program(
            "const child = () => tools.subagent({description: 'd', prompt: 'meet', run_in_background: false});
            return Promise.all([child(), child()])",
        ),
        _ => say("ok"),
    });
    assert_eq!(user_in_mode("code").start_task(&[], model).finish().ok().results()[0].matches("met").count(), 2);
}

#[test]
fn nested_calls_pass_every_guard() {
    let user = user_in_mode("code");
    user.file("unread", "old");
    let outside = user.outside.join("written");
    let escape = format!("await tools.write({{file_path: {}, content: 'x'}})", json!(outside));
    let caught = "try { await tools.read({}) } catch (e) { return [e instanceof ToolCallError, e.toolName, e.code] }";
    assert_results(
        &user,
        &[],
        &[
            (&escape, &["(exception, line 1): ToolCallError: "]),
            ("\n\nawait tools.write({file_path: 'unread', content: 'new'})", &["(exception, line 3)", "read"]),
            (caught, &[r#"[true,"read","INVALID_ARGS"]"#]),
            ("await tools.nope()", &["there is no tool `nope`", "bash"]),
            ("await tools.run_code({code: ''})", &["can't call run_code"]),
            ("await tools.read({file_path: () => 1})", &["the arguments for read are not JSON"]),
        ],
    );
    assert!(!outside.exists());
    assert_eq!(std::fs::read_to_string(user.ws.join("unread")).unwrap(), "old");
    assert!(user.logged_data("tool/code-dispatch").iter().all(|call| call["isError"] == true));
}

#[test]
fn a_program_has_the_language_and_nothing_else() {
    let missing = "return ['process', 'require', 'fetch', 'setTimeout', 'Deno'].filter(name => name in globalThis)";
    assert_results(
        &user_in_mode("code"),
        &[],
        &[
            (missing, &["[]"]),
            ("await import('node:fs')", &["Error: the program failed (exception, line 1)"]),
            ("globalThis.kept = 1; Array.prototype.at = null", &["logged and returned nothing"]),
            ("return [typeof kept, [7].at(0)]", &[r#"["undefined",7]"#]),
            ("return [Date.now() > 1.7e12, Math.random() !== Math.random(), new Date(0)]", &["[true,true,\"1970-"]),
            ("const f = (n: number): number => n && 1 + f(n - 1); return f(3000)", &["3000"]),
            ("return 'a😀'.slice(0, 2) + 'x'.substr(0)", &["a\u{fffd}x"]),
            ("const a = {}; a.a = a; console.warn(a, new Set([5]), undefined, 7n)", &["5", "undefined 7n"]),
        ],
    );
}

#[test]
fn a_broken_program_gives_its_kind_line_and_logs() {
    assert_results(
        &user_in_mode("code"),
        &[],
        &[
            ("let a = 1;\r\nconst = 2", &["Error: the program failed (syntax, line 2)"]),
            ("\n\nenum A {B}", &["(syntax, line 3): an enum"]),
            ("let a;\nbreak;", &["(syntax"]),
            (
                "type A = {\n}\nconsole.log('so far');\nthrow new RangeError('no')",
                &["(exception, line 4): RangeError: no\nLogs:\nso far"],
            ),
            ("\nthrow 'bare'", &["(exception, line 2): bare"]),
            ("function f(a: any) {\n  return a.b.c\n}\nf({})", &["(exception, line 2): TypeError"]),
            ("await 0;\n\nconst a = nope", &["(exception, line 3): ReferenceError"]),
            ("\nconst f = () => f();\nf()", &["(exception, line 2)", "recursive"]),
            ("await 0;\nconst f = async () => { await f() };\nawait f()", &["Error: the program failed"]),
            ("\nawait new Promise(() => {})", &["(exception, line 2): it awaits a promise that nothing can settle"]),
            (
                "console.log('so far');\nreturn {a: 1n}",
                &["(invalid-output, line 2)", "`a` is of type BigInt", "so far"],
            ),
            ("const a = []; a.push(a); return a", &["(invalid-output, line 1)"]),
            ("return [NaN]", &["(invalid-output"]),
            ("return () => 1", &["(invalid-output"]),
            ("return {a: new Map()}", &["(invalid-output"]),
            ("return {a: (async () => 1)()}", &["(invalid-output", "await it"]),
            ("let a = []; for (let i = 0; i < 200; i++) a = [a]; return a", &["Error: the program failed"]),
            (&format!("return {}", "[".repeat(100_000)), &["(worker-exit)"]),
            ("return 'still fine'", &["still fine"]),
        ],
    );
}

#[test]
fn a_program_that_exceeds_a_limit_is_ended() {
    let assert_with_limits = |config: &str, cases: &[(&str, &[&str])]| {
        let user = user_in_mode("code");
        assert_results(&user, &[&user.patch(&format!("- {{id: code-runtime, config: {config}}}"))], cases);
    };
    assert_with_limits(
        "{computeMs: 1000}",
        &[
            ("console.log('so far');\nwhile (true) {}", &["(timeout, line 2): it computed for over 1000 ms", "so far"]),
            ("\n\nfor (;;) try { await 0 } catch {}", &["(timeout, line 3)"]),
            ("/(a+)+b/.test('a'.repeat(99))", &["(timeout)"]),
            ("await tools.bash({command: 'sleep 1.5'}); return 'waiting is free'", &["waiting is free"]),
        ],
    );
    assert_with_limits(
        "{maxOldGenerationSizeMb: 32, maxOutputBytes: 100}",
        &[
            (
                "console.log('so far'); const a = [];\nfor (;;) a.push('x'.repeat(1e5))",
                &["(worker-exit, line 2): it needed over 32 MB", "so far"],
            ),
            ("for (;;) console.log('again')", &["(output-limit, line 1)", "again\nagain"]),
            ("return 'x'.repeat(200)", &["(output-limit)"]),
        ],
    );
    assert_with_limits(
        "{maxWallMs: 1000}",
        &[("await tools.bash({command: 'sleep 600'})", &["(timeout): it took over 1000 ms"])],
    );
}

#[test]
fn open_calls_are_cancelled_and_logged_before_the_result() {
    let user = user_in_mode("code");
    user.file("a", "text");
    let code = "const first = tools.read({file_path: 'a'});
        tools.bash({command: 'sleep 600'}); tools.bash({command: 'touch late'});
        await first;
        for (const end = Date.now() + 1000; Date.now() < end;);
        throw new Error('early')";
    assert_has(&results(&user, &[], [code])[0], &["Error: early", "were cancelled: 2"]);
    assert_eq!(dispatches(&user), ["+read", "-read", "+bash", "-bash", "result"]);
    assert!(!user.ws.join("late").exists());
}

#[test]
fn an_interrupt_ends_a_program_in_the_middle_of_a_loop() {
    let user = user_in_mode("code");
    let code = "await tools.write({file_path: 'began', content: ''}); console.log('so far'); for (;;);";
    let running = user.start_task(&[], Model::new([program(code)]));
    wait_for("the program to begin", || user.ws.join("began").exists());
    running.signal(Signal::INT);
    running.finish().exits(130);
    assert_has(&user.logged_data("tool/result")[0].to_string(), &["(abort): it was cancelled"]);
}
