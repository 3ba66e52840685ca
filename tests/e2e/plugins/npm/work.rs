//! The reference's services for stored data, programs, jobs and subagents, and its tools' cards.

use super::*;

/// Runs each piece of code as the body of a tool. `more` are the replies that follow the first call.
fn run_bodies(user: &User, head: &str, grants: Value, bodies: &[&str], more: Vec<Reply>) -> Vec<String> {
    let evaluate = "return JSON.stringify(await eval(`(async () => { ${args.code} })()`))";
    user.mount_script(&tool("evaluate", head, evaluate), grants);
    let mut script = Vec::from_iter(bodies.iter().map(|code| call("evaluate", json!({"code": code}))));
    script.splice(1..1, more);
    user.task(&[], script.into_iter().chain([say("ok")])).ok().results()
}

#[test]
fn a_domain_outlasts_a_run_in_its_order_and_at_its_version() {
    let user = User::new();
    let head = "import { defineDomain, domainTable } from '@deepseek-ai/dsh-storage-domain'
        const schema = {parse: (value) => value, safeParse: (value) => ({success: value !== null})}
        const spec = (version) => defineDomain({name: 'pantry', version, global: {schema, initial: 0}, tables: {jars: domainTable(schema)}})";
    let fill = "const domain = await ctx.get('storageDomain').open(spec(1)), jars = domain.table('jars')
        for (const key of ['rice', 'é'.repeat(200), 'beans', 'oats']) await jars.put(key, {full: true})
        await jars.update('rice', () => ({full: false})); await jars.delete('beans'); await domain.global.set(7)
        return jars.size";
    assert_eq!(run_bodies(&user, head, json!({}), &[fill], vec![]), ["3"]);
    let read = "const domain = await ctx.get('storageDomain').open(spec(1))
        return [domain.global.get(), [...domain.table('jars').entries()].map(([key, {full}]) => key.slice(0, 4) + full)]";
    assert_eq!(
        run_bodies(&user, head, json!({}), &["await ctx.get('storageDomain').open(spec(2))", read], vec![]),
        ["version-mismatch", r#"[7,["ricefalse","éééétrue","oatstrue"]]"#]
    );
}

#[test]
fn a_projection_folds_the_log_in_the_shape_of_either_version() {
    let count = "const all = ctx.get('sessionProjections'), schema = {parse: (value) => value}
        const fold = {init: () => 0, apply: (count, {type}) => count + (type === 'tool/call'), stateVersion: 1}
        all.register({key: 'old', ...fold, schema, view: (count) => `${count} calls`})
        all.register({key: 'new', ...fold, wire: {viewSchema: schema, view: (count) => -count}})
        all.register({key: 'private', ...fold})";
    let read = "const all = ctx.get('sessionProjections'), {session} = exec.agent
        return [all.snapshot(session).values, all.stateOf(session, 'private')]";
    let bodies = [&format!("{count}; return 0"), read, read];
    let results = run_bodies(&User::new(), "", json!({"call": ["session/log"]}), &bodies, vec![]);
    assert_eq!(results[1..], [r#"[{"old":"2 calls","new":-2},2]"#, r#"[{"old":"3 calls","new":-3},3]"#]);
}

#[test]
fn a_program_needs_its_grant_and_its_output_keeps_its_end() {
    let head = "const run = async (ctx, argv, data, end) => {
        const stdio = {stdin: {data}, stdout: {maxBytes: 4}, stderr: 'pipe'}
        const child = ctx.get('subprocess').spawn({argv, cwd: '.', stdio, graceMs: 100})
        if (end) child.terminate()
        return [await child.done, child.collected.stdout.readFrom(0), child.collected.stdout.readFrom(8).text]
    }";
    let bodies = [
        "return run(ctx, ['cat'], '0123456789')",
        "return run(ctx, ['sleep', '999'], '', true)",
        "return run(ctx, ['id'], '')",
    ];
    let grants = json!({"process": [{"program": "cat"}, {"program": "sleep"}]});
    let results = run_bodies(&User::new(), head, grants, &bodies, vec![]);
    assert_eq!(results[0], r#"[{"exitCode":0,"signal":null},{"text":"6789","nextOffset":10,"lossy":true},"89"]"#);
    assert_has(&results[1], &["SIGTERM"]);
    assert_eq!(results[2], "EACCES");
}

#[test]
fn the_model_reads_and_kills_a_plugins_job() {
    let start = "return ['first', 'second'].map((label) => ctx.get('jobs').start({kind: 'brew', label, owner: exec.agent.id, run(job) {
        const {promise, resolve} = Promise.withResolvers()
        job.append(`${job.id} is steeping`)
        if (label === 'second') setTimeout(() => resolve({status: 'completed', result: 'tea'}))
        return {done: promise, cancel: () => resolve({status: 'killed', detail: 'poured out'})}
    }}))";
    let more = vec![
        call("job_output", json!({"job_id": "brew-1"})),
        call("job_output", json!({"job_id": "brew-2", "wait": true})),
        call("job_kill", json!({"job_id": "brew-1"})),
    ];
    let check = "const jobs = ctx.get('jobs'), {status, detail} = await jobs.wait('brew-1', 60000, exec.agent)
        return [status, detail, jobs.read('brew-2', exec.agent).text, jobs.kill('brew-2', exec.agent)]";
    let results = run_bodies(&User::new(), "", json!({"call": ["jobs", "jobs/launcher"]}), &[start, check], more);
    assert_eq!(results[0], r#"["brew-1","brew-2"]"#);
    assert_has(&results[1], &["brew-1 is steeping", "running"]);
    assert_has(&results[2], &["tea", "completed"]);
    assert_eq!(results[4], r#"["killed","poured out","tea","already-finished"]"#);
}

#[test]
fn a_subagent_answers_and_its_run_is_heard() {
    let delegate =
        "const ended = new Promise((resolve) => ctx.on('subagent/end', resolve)), subagents = ctx.get('subagents')
        const prompt = [{type: 'text', text: 'Name a colour.'}]
        const run = await subagents.start('spawn', {parent: exec.agent, prompt, signal: exec.signal})
        const {stopReason, output} = await run.result
        await run.dispose()
        return [subagents.list().includes('fork'), stopReason, output[0].text, (await ended).id === run.id]";
    let grants = json!({"call": ["subagent/subagents"], "listen": ["subagent/end"]});
    let results = run_bodies(&User::new(), "", grants, &[delegate], vec![say("teal")]);
    assert_eq!(results, [r#"[true,"completed","teal",true]"#]);
}

#[test]
fn a_tools_view_becomes_its_card() {
    let user = User::new();
    let views = "description: 'For a test.',
        presentCall: ({command}) => ({card: 'terminal', title: command}),
        presentResult: ({broken}, {content}) => broken ? broken.a.b : {card: 'terminal', output: content[0].text},";
    user.mount_script(&tool("shout", "", "return 'HEY'").replace("description: 'For a test.',", views), json!({}));
    let script = [call("shout", json!({"command": "hey"})), call("shout", json!({"broken": 1})), say("ok")];
    let run = user.task(&[], script).ok();
    assert_eq!(run.results(), ["HEY", "HEY"]);
    assert_has(&run.err, &["the card of its tool shout failed"]);
    let card = json!({"title": "hey", "sections": [{"type": "terminal", "command": "hey", "text": "HEY"}]});
    assert_eq!(user.logged_data("tool/result")[0]["meta"]["card"], card);
}
