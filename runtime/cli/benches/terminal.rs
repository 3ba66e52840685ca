//! Times the terminal UI through a terminal emulator. `CODEX` and `PI` name those programs, to time them beside it.
//! Every program is pointed at a scripted model on loopback. It needs Linux, for the time spent on the CPU.

mod measure;
#[path = "../../../tests/e2e/support/mod.rs"]
#[allow(unused_imports, reason = "the tests use the rest")]
mod support;

use measure::median;
use std::time::{Duration, Instant};
use support::logs::Log;
use support::*;

const RUNS: usize = 9;
const KEYS: usize = 60;
const DELTAS: usize = 20_000;
const IDLE: Duration = Duration::from_secs(5);
/// No program shows this letter on its own.
const LETTER: char = 'Ž';

struct Subject {
    name: &'static str,
    program: String,
    user: User,
}

impl Subject {
    fn new(name: &'static str, program: String) -> Self {
        let mut user = User::with_repository();
        let home = user.home.display().to_string();
        user.set("TERM", "xterm-256color").set("CODEX_HOME", &home).set("PI_CODING_AGENT_DIR", &home);
        user.set("PI_OFFLINE", "1").set("PI_SKIP_VERSION_CHECK", "1").set("PI_TELEMETRY", "0");
        Self { name, program, user }
    }

    /// Starts the program, and gives the time of that.
    fn start(&self, arguments: &[&str]) -> (Emulator, Instant) {
        let Self { name, program, user } = self;
        let reply = stream(*name == "codex");
        // A request without tools asks for a title.
        let model = Model::answering(
            move |_, request| if request.body.contains("\"tools\"") { reply.clone() } else { say("Title") },
        );
        let (url, folder) = (&model.url, user.ws.display());
        let own: &[&str] = match *name {
            "codex" => {
                let config = format!(
                    "model = 'mock'\nmodel_provider = 'mock'\ncheck_for_update_on_startup = false\nweb_search = 'disabled'\n\
                     chatgpt_base_url = '{url}'\nanalytics.enabled = false\nfeedback.enabled = false\n\
                     otel = {{ exporter = 'none', metrics_exporter = 'none' }}\nfeatures = {{ plugins = false, apps = false }}\n\
                     model_providers.mock = {{ name = 'mock', base_url = '{url}', env_key = 'DEEPSEEK_API_KEY', wire_api = 'responses' }}\n\
                     projects.'{folder}'.trust_level = 'trusted'\n"
                );
                user.file(user.home.join("config.toml"), config);
                &[]
            }
            "pi" => {
                let provider =
                    json!({"baseUrl": url, "api": "openai-completions", "apiKey": "k", "models": [{"id": "mock"}]});
                user.file(user.home.join("models.json"), json!({"providers": {"mock": provider}}).to_string());
                &["--provider", "mock", "--model", "mock"]
            }
            _ => &[],
        };
        let (command, began) = (user.command_for(program.as_ref(), &model, &[own, arguments].concat()), Instant::now());
        (Emulator::start(command, model, (100, 30)), began)
    }
}

/// A reply of 1,000 deltas a second, in paragraphs and blocks of code.
fn stream(speaks_responses: bool) -> Reply {
    let piece = |index: usize| match index % 400 {
        300 => "\n\n```rust\n",
        301..399 => ["let ", "sum ", "= ", "add(", "1, ", "\"two\"", ");\n"][(index % 400 - 301) % 7],
        399 => "```\n\n",
        place if place % 60 == 59 => "streamed.\n\n",
        _ => "streamed ",
    };
    let item = json!({"type": "message", "role": "assistant", "id": "m", "content": []});
    let opening = event(json!({"type": "response.created", "response": {"id": "r"}}))
        + &event(json!({"type": "response.output_item.added", "item": item}));
    let deltas = (0..DELTAS).map(piece).map(|text| match speaks_responses {
        true => event(json!({"type": "response.output_text.delta", "delta": text})),
        false => delta(json!({"content": text})),
    });
    let parts = speaks_responses.then_some(opening).into_iter().chain(deltas).map(String::into_bytes).collect();
    Reply { parts, pace: Duration::from_millis(1), ..say("") }.then(Then::Stall)
}

fn shows(terminal: &Emulator, limit: Duration, fits: impl Fn(&str) -> bool) -> bool {
    terminal
        .comes_to(limit, |it| fits(&String::from_iter(it.terminal.screen().visible_rows().map(avt::Row::text))))
        .is_some()
}

/// Types as soon as the terminal no longer echoes by itself, and again in case the program threw that away.
fn type_first_letter(terminal: &Emulator) {
    let began = Instant::now();
    loop {
        assert!(began.elapsed() < Duration::from_secs(300), "no composer:\n{}", terminal.text());
        if !terminal.is_raw() {
            std::thread::sleep(Duration::from_micros(250));
            continue;
        }
        terminal.press(&LETTER.to_string());
        if shows(terminal, Duration::from_millis(25), |text| text.contains(LETTER)) {
            return;
        }
    }
}

fn time_to_input(subject: &Subject) -> Duration {
    let (terminal, began) = subject.start(&[]);
    type_first_letter(&terminal);
    began.elapsed()
}

fn cpu_time(terminal: &Emulator) -> Duration {
    let threads = std::fs::read_dir(format!("/proc/{}/task", terminal.running.child.id())).unwrap().flatten();
    let figures = threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("schedstat")).ok());
    figures.map(|figures| Duration::from_nanos(figures.split(' ').next().unwrap().parse().unwrap())).sum()
}

/// The CPU's time while idle, the sorted times of echoes during a reply, and the time that Esc takes to show.
fn in_use(subject: &Subject) -> (Duration, Vec<Duration>, Duration) {
    let (terminal, _) = subject.start(&[]);
    type_first_letter(&terminal);
    std::thread::sleep(IDLE);
    let before = cpu_time(&terminal);
    std::thread::sleep(IDLE);
    let idle = cpu_time(&terminal).saturating_sub(before);

    terminal.press("\r");
    assert!(shows(&terminal, IDLE * 4, |text| text.contains("streamed")), "no reply:\n{}", terminal.text());
    let echo = |count: usize| {
        // The pause is no multiple of a frame, so that keys fall at every point of one.
        std::thread::sleep(Duration::from_millis(47));
        let began = Instant::now();
        terminal.press("Z");
        assert!(shows(&terminal, IDLE, |text| text.contains(&"Z".repeat(count))), "no echo:\n{}", terminal.text());
        began.elapsed()
    };
    let mut echoes = Vec::from_iter((1..=KEYS).map(echo));
    echoes.sort();

    let began = Instant::now();
    terminal.press("\x1b");
    let has_stopped =
        |text: &str| ["Interrupted", "Conversation interrupted", "aborted"].iter().any(|word| text.contains(word));
    assert!(shows(&terminal, IDLE, has_stopped), "no stop:\n{}", terminal.text());
    (idle, echoes, began.elapsed())
}

/// From the start of the process until the session's last answer shows, with its agent ready to go on.
fn open_long_session(subject: &Subject) -> Duration {
    let mut log = Log::new(&subject.user, "session-long");
    log.start_turn("read everything");
    for step in 1..2000 {
        let id = format!("call_{step}");
        log.reply("Next I will read the following file of the project.", &[&id]).call(&id);
        log.result(&id, &format!("the lines of file {step}\n").repeat(4)).end_step().end_batch();
    }
    log.answer("All read.").store(&subject.user);
    let (terminal, began) = subject.start(&["--resume", "session-long"]);
    assert!(shows(&terminal, IDLE * 4, |text| text.contains("All read.")), "no session:\n{}", terminal.text());
    began.elapsed()
}

fn main() {
    let peers = [("codex", "CODEX"), ("pi", "PI")].into_iter();
    let peers = peers.filter_map(|(name, variable)| Some(Subject::new(name, std::env::var(variable).ok()?)));
    let subjects =
        Vec::from_iter([Subject::new("dsh", std::env::var("DSH").unwrap_or(DSH.into()))].into_iter().chain(peers));
    // This fills the caches that a first run has to make.
    subjects[0].start(&[]).0.wait_for("deepseek-");
    subjects.iter().for_each(|subject| _ = time_to_input(subject));

    let rounds = Vec::from_iter((0..RUNS).map(|_| Vec::from_iter(subjects.iter().map(time_to_input))));
    for (index, subject) in subjects.iter().enumerate() {
        let (start, (idle, echoes, stop)) = (median(rounds.iter().map(|round| round[index])), in_use(subject));
        println!(
            "{:6}takes input after {start:.1?}; echo median {:.1?}, slowest {:.1?}; Esc {stop:.1?}; CPU in {IDLE:?} idle {idle:.1?}",
            subject.name,
            echoes[KEYS / 2],
            echoes[KEYS - 1],
        );
    }
    println!("dsh opens a session of 2,000 steps in {:.1?}", median((0..5).map(|_| open_long_session(&subjects[0]))));
}
