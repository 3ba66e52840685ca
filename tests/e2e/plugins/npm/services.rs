//! The reference's forms of plugin, its services and its events.

use super::*;

const GREETER: &str = r"
import type { Context } from '@deepseek-ai/cordis'
import z from '@deepseek-ai/schemastery'
import { defineTool } from '@deepseek-ai/dsh-tools'
import { Mark } from './marks.js'

export const inject = ['tools', 'systemPrompt', 'commands'] as const
export const Config = z.object({ greeting: z.string().required() })
export function apply(ctx: Context, config: { greeting: string }): void {
  let greeted = 0
  ctx.inject(['webServer'], () => { throw new Error('it ran without its service') })
  ctx.systemPrompt.section({ name: 'guests', order: 150, text: () => `Greeted so far: ${greeted}` })
  ctx.commands.register({ name: 'hi', description: 'Greets.', handler: ({ rawInput }) => ({ kind: 'success', text: `hi${rawInput}` }) })
  const remove = ctx.tools.register(defineTool({
    name: 'greet', description: 'Greets a guest.', parameters: { who: { type: 'string', required: true } },
    output: { schema: { type: 'string' }, render: (_args, text) => [{ type: 'text', text }] },
    async execute({ who }): Promise<string> {
      if (++greeted === 2) remove()
      return `${config.greeting}, ${who}${Mark.Loud}`
    },
  }))
}";

#[test]
fn a_typescript_file_adds_a_tool_a_section_and_a_command() {
    let user = User::new();
    let files = [("greet.ts", GREETER), ("marks.ts", "export enum Mark { Loud = '!' }")];
    user.mount_scripts(&files, json!([{"id": "greet", "name": "./greet.ts", "config": {"greeting": "Ahoy"}}]));
    let script = [json!("Zoë"), json!(7), json!("Lin")].map(|who| call("greet", json!({"who": who})));
    let run = user.task(&[], script.into_iter().chain([say("ok")])).ok();
    let results = run.results();
    assert_eq!([&results[0], &results[2]], ["Ahoy, Zoë!", "Ahoy, Lin!"]);
    assert_has(&results[1], &["Error", "who"]);
    assert_has(&run.last_request().texts("system").concat(), &["Greeted so far: 2"]);
    assert!(!run.last_request().tools().contains(&"greet".into()));
    assert_has(&run.err, &["greet", "goes without the service `webServer`"]);

    // This start is from the cache, and what it lacks has been said.
    let run = user.dsh(&["--profile", "headless", "/hi there"], []).ok();
    assert_eq!((run.out.as_str(), run.err.as_str()), ("hi there\n", ""));

    let run = user.task(&[&user.patch("- {id: greet, config: {}}")], []).exits(1);
    assert_has(&run.err, &["row \"greet\"", "greeting"]);
}

#[test]
fn a_start_that_fails_names_the_cause_and_the_remedy() {
    let user = User::new();
    for (script, words) in [
        ("export function apply() {\n  let a = = 1\n}", &["script.mjs:2"][..]),
        ("import 'left-pad'; export function apply() {}", &["Cannot find module 'left-pad'"]),
        ("export const name = 'nothing'", &["exports neither"]),
        ("export function apply() {\n  throw new Error('no luck')\n}", &["no luck", "script.mjs:2"]),
        ("export const inject = ['fs', 'lsp']; export function apply() {}", &["`call: [fs]`", "`lsp`: dsh does not"]),
        ("export function apply(ctx) { ctx.on('tools/pre-execute', () => {}) }", &["listen: [tools/pre-execute]"]),
        ("export function apply(ctx) { ctx.provide('shell', {}) }", &["can't replace"]),
    ] {
        user.mount_script(script, json!({}));
        assert_has(&user.task(&[], []).exits(1).err, words);
    }
}

const LISTENER: &str = r"
import { createUserMessage } from '@deepseek-ai/dsh-llm'
export function apply(ctx) {
  const [seen, started] = [[], new WeakSet()]
  ctx.on('agent/created', ({ agent }) => {
    agent.ctx.systemPrompt.section({ name: 'own', order: 1, text: `You are ${agent.id}` })
  })
  ctx.on('session/event', (_session, event) => event.type === 'tool/call' && seen.push(event.data.name))
  ctx.on('tools/pre-execute', async (exec, next) => {
    started.add(exec)
    return exec.arguments.command.startsWith('rm') ? { kind: 'deny', reason: 'nothing is removed' } : next()
  })
  ctx.on('tools/post-execute', async (exec, result, next) => {
    if (result.isError || !started.has(exec)) return next()
    exec.agent.session.append('test/noted', { call: exec.name })
    return { kind: 'accept', content: [{ type: 'text', text: result.content[0].text.toUpperCase() }] }
  })
  ctx.on('agent/pre-step', async ({ agent, step }, next) => {
    const { messages } = await next()
    const results = agent.session.events.filter(({ type }) => type === 'tool/result')
    const text = `step ${step} after [${seen}] with ${results.map(({ data }) => data.message.role)}`
    const note = createUserMessage({ content: [{ type: 'text', text }], source: { kind: 'plugin', plugin: 'test' } })
    return { kind: 'enter', messages: [...messages, note] }
  })
}";

#[test]
fn listeners_see_and_change_a_turn_in_the_shapes_of_their_version() {
    let user = User::new();
    let listen = ["agent/created", "agent/pre-step", "session/event", "tools/post-execute", "tools/pre-execute"];
    let grants = json!({"listen": listen, "call": ["session/log", "session/store"]});
    user.mount_script(LISTENER, grants.clone());
    let script = || [bash("rm -f kept"), bash("echo quiet"), say("ok")];
    let run = user.task(&[], script()).ok();
    assert_has(&run.results().concat(), &["nothing is removed", "QUIET"]);
    assert_has(&run.last_request().texts("user").concat(), &["step 3 after [bash,bash] with user,user"]);
    assert_has(&run.last_request().texts("system").concat(), &["You are session-"]);
    assert_eq!(user.logged_data("test/noted"), [json!({"call": "bash"})]);

    let manifest =
        json!({"name": "later", "main": "index.mjs", "peerDependencies": {"@deepseek-ai/dsh-llm": "^0.2.1"}});
    let files = [("later/index.mjs", LISTENER), ("later/package.json", &manifest.to_string())];
    user.mount_scripts(&files, json!([{"id": "later", "name": "./later/index.mjs", "grants": grants}]));
    assert_has(&user.task(&[], script()).ok().last_request().texts("user").concat(), &["with tool,tool"]);
}

const TICKETS: &str = r"
const { Service } = require('@deepseek-ai/cordis')
module.exports = class Tickets extends Service {
  constructor(ctx) { super(ctx, 'tickets'); this.next = 40 }
  take(owner) { return { owner, number: this.next++ } }
  async close() { throw Object.assign(new Error('too early'), { code: 'EARLY' }) }
}";

#[test]
fn one_plugin_provides_a_service_to_another_that_is_granted_it() {
    let user = User::new();
    let body = "const { tickets } = ctx
        return `${tickets.take('Ada').number} ${tickets.next} ${await tickets.close().catch((error) => error.code)}`";
    let desk = tool("desk", "export const inject = ['tickets']", body);
    let mount = |grants: Value| {
        let provider = json!({"id": "tickets", "name": "./tickets.cjs", "grants": {"provide": ["tickets"]}});
        let rows = json!([{"id": "desk", "name": "./desk.mjs", "grants": grants}, provider]);
        user.mount_scripts(&[("desk.mjs", &desk), ("tickets.cjs", TICKETS)], rows);
    };
    mount(json!({"call": ["tickets"]}));
    assert_eq!(user.result_of(&[], "desk", json!({})), "40 41 EARLY");
    mount(json!({}));
    assert_has(&user.task(&[], []).exits(1).err, &["row \"desk\"", "`call: [tickets]`"]);
}

const ADAPTER: &str = r"
import z from '@deepseek-ai/schemastery'
import { BlockAssembler, LlmAdapter } from '@deepseek-ai/dsh-llm'
export const inject = ['llm', 'settings', 'skills']
export function apply(ctx) {
  const settings = ctx.settings.register('parrot', z.object({ word: z.string().default('unset') }))
  ctx.skills.register({ name: 'squawk', description: 'How to squawk.', source: 'runtime', content: 'Loudly.' })
  ctx.on('llm/stream', async function* (options, next) {
    for await (const chunk of next()) yield chunk
  })
  ctx.llm.registerAdapter(['parrot'], new (class extends LlmAdapter {
    async *stream({ messages }) {
      const inner = new BlockAssembler()
      for await (const chunk of ctx.llm.stream({ provider: 'deepseek-official', model: 'any', messages })) inner.push(chunk)
      const text = `${settings.get().word} ${inner.blocks()[0].text}`
      await settings.update({ word: 'changed' })
      yield { type: 'block-start', index: 0, blockType: 'text' }
      yield { type: 'text-delta', index: 0, text }
      yield { type: 'block-end', index: 0, block: { type: 'text', text } }
      yield { type: 'finish', reason: { kind: 'stop' } }
    }
  })())
}";

#[test]
fn a_plugin_can_be_a_model_and_have_settings_and_skills() {
    let user = User::new();
    let settings = user.file(user.home.join("settings.yaml"), "parrot:\n  word: Polly # kept\n");
    let call = ["llm", "llm/registry", "settings", "settings/store", "skill/registry"];
    user.mount_script(ADAPTER, json!({"call": call, "listen": ["llm/stream", "settings/updated"]}));
    let patch =
        "- {id: agent-default-model, config: {provider: parrot, model: any}}\n- {id: skill-filesystem, disabled: true}";
    let run = user.task(&[&user.patch(patch)], [say("speaks")]).ok();
    assert_eq!(run.out, "Polly speaks\n");
    assert_has(&run.last_request().texts("user").concat(), &["How to squawk."]);
    assert_eq!(fs::read_to_string(settings).unwrap(), "parrot:\n  word: changed # kept\n");
}

#[test]
fn an_edit_to_an_imported_file_reloads_the_plugin() {
    let user = User::new();
    user.mount_script(&tool("word", "import word from './word.mjs'", "return word"), json!({}));
    let word = user.file(user.profile_file("word.mjs"), "export default 'before'");
    let (reloaded, wait) = std::sync::mpsc::channel::<()>();
    let wait = std::sync::Mutex::new(wait);
    let model = Model::answering(move |index, _| match index {
        0 => call("word", json!({})),
        1 => wait.lock().unwrap().recv().map_or(say("over"), |()| call("word", json!({}))),
        _ => say("ok"),
    });
    let running = user.start_task(&["-v", "--watch"], model);
    running.wait_for_requests(2);
    fs::write(word, "export default 'after'").unwrap();
    wait_for("a reload", || running.err.so_far().contains("INFO reloaded"));
    reloaded.send(()).unwrap();
    assert_eq!(running.finish().ok().results(), ["before", "after"]);
}
