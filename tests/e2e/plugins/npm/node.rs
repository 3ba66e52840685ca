//! Node's modules and globals. Each script checks them with `node:assert`, against results that Node gives.

use super::*;

const PURE: &str = r#"
import { deepStrictEqual as same } from 'node:assert'
import { createHash, createHmac, randomUUID } from 'node:crypto'
import { once, EventEmitter } from 'node:events'
import { isIP } from 'node:net'
import { createInterface } from 'node:readline'
import { Readable } from 'node:stream'
import { json } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { createServer, NoSuchExport } from 'node:tls'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { format } from 'node:util'
import { gunzipSync, gzipSync } from 'node:zlib'
import * as path from 'path'

async function check() {
  same(createHash('sha256').update('abc').digest('base64url'), 'ungWv48Bz-pBQUDeXa4iI7ADYaOWF3qctBD_YfIAFa0')
  same(createHmac('md5', 'Jefe').update('what do ya want for nothing?').digest('hex'), '750c783e6ab0b503eaa86e310a5db738')
  same(/^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$/.test(randomUUID()), true)
  same(gunzipSync(gzipSync('café')).toString(), 'café')
  same(format('%s has %d', 'Ada', 2, { a: [1] }), 'Ada has 2 { a: [ 1 ] }')
  same(new URL('../b?q=a b#c', 'https://Example.com/a/x').href, 'https://example.com/b?q=a%20b#c')
  same(fileURLToPath(pathToFileURL('/a b/c#d')), '/a b/c#d')
  same([path.basename(fileURLToPath(import.meta.url)), path.resolve('a')], ['script.mjs', `${process.cwd()}/a`])
  same(structuredClone({ a: new Map([[1, [new Date(5)]]]) }), { a: new Map([[1, [new Date(5)]]]) })
  same(['10.0.0.1', '::ffff:1.2.3.4', 'fe80::1%eth0', '1.2.3', '01.2.3.4', '1::2::3'].map(isIP), [4, 6, 6, 0, 0, 0])

  const decoder = new TextDecoder()
  same([...Buffer.from('aé😀')].map((byte) => decoder.decode(Uint8Array.of(byte), { stream: true })).join(''), 'aé😀')
  same(await Array.fromAsync(createInterface({ input: Readable.from(['a\r\nb', 'c\nd']) })), ['a', 'bc', 'd'])
  same(await Array.fromAsync(new Response('é').body.pipeThrough(new TextDecoderStream())), ['é'])
  same(await json(Readable.from(['[1,', Buffer.from('2]')])), [1, 2])

  const noon = new Date('2026-07-04T12:05:09Z')
  same([noon.getHours(), noon.toLocaleString()], [8, '7/4/2026, 8:05:09 AM'])
  same(noon.toLocaleString('sv-SE', { timeZone: 'Asia/Kolkata' }), '2026-07-04 17:35:09')
  same(noon.toLocaleDateString('en-US', { dateStyle: 'full' }), 'Saturday, July 4, 2026')
  same([(1234567.891).toLocaleString(), ['b', 'B', 'á', 'c'].sort((a, b) => a.localeCompare(b))], ['1,234,567.891', ['á', 'b', 'B', 'c']])

  const [order, emitter] = [[], new EventEmitter()]
  clearTimeout(setTimeout(() => order.push('cleared')))
  setTimeout(() => order.push('first'))
  setTimeout(() => emitter.emit('done', 'second'), 5)
  order.push(...(await once(emitter, 'done')))
  same(order, ['first', 'second'])
  same(await sleep(60_000, 0, { signal: AbortSignal.timeout(1) }).catch((error) => error.name), 'AbortError')

  createServer()
}"#;

#[test]
fn the_modules_that_need_no_grant_behave_as_in_node_and_a_missing_one_fails_when_used() {
    let mut user = User::new();
    user.set("TZ", "America/New_York");
    let body =
        "await check().catch((error) => { throw error.code === 'ERR_ASSERTION' ? new Error(error.message) : error })";
    user.mount_script(&tool("check", PURE, body), json!({}));
    let run = user.task(&[], [call("check", json!({})), say("ok")]).ok();
    assert_eq!(run.results(), ["ERR_NOT_SUPPORTED"]);
    assert_has(&run.err, &["script", "node:tls.createServer"]);
}

const MACHINE: &str = r#"
import { deepStrictEqual as same } from 'node:assert'
import { execFileSync, spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import fs from 'node:fs'
import { open, readdir } from 'node:fs/promises'
import { homedir } from 'node:os'
import { DatabaseSync } from 'node:sqlite'

const code = (work) => { try { work() } catch (error) { return error.code } }
async function check() {
  const own = `${homedir()}/deep/own`
  fs.mkdirSync(`${own}/a/b`, { recursive: true })
  const watcher = fs.watch(own)
  fs.writeFileSync(`${own}/a/key`, 'one', { mode: 0o600 })
  fs.appendFileSync(`${own}/a/key`, ' two')
  fs.renameSync(`${own}/a`, `${own}/moved`)
  same(await once(watcher, 'change'), ['rename', 'a'])
  watcher.close()
  const file = await open(`${own}/moved/key`, 'r+')
  await file.write('ONE', 0)
  await file.close()
  same([fs.readFileSync(`${own}/moved/key`, 'utf8'), fs.statSync(`${own}/moved/key`).mode & 0o777], ['ONE two', 0o600])
  same((await readdir(own, { recursive: true })).sort(), ['moved', 'moved/b', 'moved/key'])
  const mistakes = [() => fs.rmdirSync(`${own}/moved`), () => fs.readFileSync(`${own}/a`), () => fs.openSync(`${own}/moved/key`, 'wx')]
  same(mistakes.map(code), ['ENOTEMPTY', 'ENOENT', 'EEXIST'])
  fs.rmSync(`${own}/moved`, { recursive: true })

  // Two connections stand for two runs.
  const [one, other] = [new DatabaseSync(`${own}/db`), new DatabaseSync(`${own}/db`)]
  one.exec('PRAGMA journal_mode = WAL; CREATE VIRTUAL TABLE notes USING fts5(text)')
  other.prepare('INSERT INTO notes VALUES (:text)').run({ text: 'green tea' })
  one.exec("BEGIN; INSERT INTO notes VALUES ('lost tea')")
  other.prepare('INSERT INTO notes VALUES (?)').run('black tea')
  same(code(() => one.exec('COMMIT')), 'ERR_SQLITE_ERROR')
  same(one.prepare('SELECT text FROM notes WHERE notes MATCH ?').all('tea'), [{ text: 'green tea' }, { text: 'black tea' }])

  same(execFileSync('cat', { input: 'piped', encoding: 'utf8' }), 'piped')
  same(spawnSync('sleep', ['60'], { timeout: 20 }).error.code, 'ETIMEDOUT')
  const child = spawn('cat')
  child.stdin.end('streamed')
  same([String(await child.stdout.toArray()), child.exitCode], ['streamed', 0])
  return fs.readdirSync(own).join()
}"#;

#[test]
fn files_databases_and_programs_work_within_the_grants() {
    let user = User::new();
    let grants = json!({"storage": ["~/deep/own"], "process": [{"program": "cat"}, {"program": "sleep"}]});
    user.mount_script(&tool("check", MACHINE, "return await check().catch((error) => error.message)"), grants);
    assert_eq!(user.result_of(&[], "check", json!({})), "db");
}
