//! A scratch user who runs the real binary.

use super::{Daemon, Model, OVER_SSH, Reply, Request, ssh, wait_for};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, Once};
use std::thread::JoinHandle;
use tempfile::TempDir;

pub const DSH: &str = env!("CARGO_BIN_EXE_dsh");
pub const KEY: &str = "sk-test-5e1f0b";
pub const HEADLESS: [&str; 3] = ["run", "--profile", "headless"];
const INVARIANTS: &str = ".invariants.yml";

/// `ws` is the workspace, `outside` a folder beside it and `home` the harness home. All lie in `$HOME`.
pub struct User {
    pub root: PathBuf,
    pub ws: PathBuf,
    pub outside: PathBuf,
    pub home: PathBuf,
    /// The whole environment.
    pub env: BTreeMap<String, String>,
    /// Whether headless runs mount the invariants plugin, as they do unless a test turns it off.
    pub checks_invariants: bool,
    sshd: Option<Daemon>,
    _scratch: TempDir,
}

impl User {
    pub fn new() -> Self {
        // One run warms the cache, so that the tests don't all compile the same components at once.
        static WARM_CACHE: Once = Once::new();
        let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
        WARM_CACHE.call_once(|| _ = Self::in_folder(scratch).dsh(&["--profile", "headless", "--help"], []));
        let mut user = Self::in_folder(scratch);
        if OVER_SSH.get() {
            let (sshd, config) = ssh::serve(&user);
            user.file(user.home.join("cordis.patch.yml"), ssh::patch(config));
            user.set("DSH_PERMISSION_MODE", "danger-full-access").sshd = Some(sshd);
        }
        user
    }

    /// The workspace is the root of a repository. Otherwise dsh could take this checkout for the user's project.
    pub fn with_repository() -> Self {
        let user = Self::new();
        user.file(".git/HEAD", "");
        user
    }

    pub fn in_folder(parent: &Path) -> Self {
        let shared = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let scratch = tempfile::tempdir_in(parent).unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let [ws, outside, home] = ["ws", "outside", "home"].map(|name| root.join(name));
        [&ws, &outside, &home].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
        let env = [
            ("PATH", std::env::var("PATH").unwrap()),
            ("LANG", "C.UTF-8".into()),
            ("HOME", root.display().to_string()),
            ("XDG_CACHE_HOME", shared.join("cache").display().to_string()),
            // Git must not take this checkout for the user's repository.
            ("GIT_CEILING_DIRECTORIES", shared.canonicalize().unwrap().display().to_string()),
            ("DSH_HOME", home.display().to_string()),
            ("DEEPSEEK_API_KEY", KEY.into()),
        ];
        let env = env.map(|(name, value)| (name.into(), value)).into();
        fs::write(root.join(INVARIANTS), "- {id: session-invariants, disabled: false}").unwrap();
        Self { root, ws, outside, home, env, checks_invariants: true, sshd: None, _scratch: scratch }
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) -> &mut Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Writes a file, relative to the workspace.
    pub fn file(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.ws.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Writes a patch file outside the workspace, and returns the flag that applies it.
    pub fn patch(&self, text: &str) -> String {
        let free = (0..).map(|n| self.root.join(format!("patch{n}.yml"))).find(|path| !path.exists()).unwrap();
        format!("--patch={}", self.file(free, text).display())
    }

    /// `dsh` pointed at `model`, with no input and piped output.
    pub fn command(&self, model: &Model, arguments: &[&str]) -> Command {
        self.command_for(DSH.as_ref(), model, arguments)
    }

    pub fn command_for(&self, dsh: &Path, model: &Model, arguments: &[&str]) -> Command {
        let mut command = Command::new(dsh);
        let mut arguments: Vec<String> = arguments.iter().map(|word| word.to_string()).collect();
        let is_dump = arguments.iter().any(|word| word.starts_with("--dump-"));
        let profile = arguments.windows(2).position(|pair| pair == ["--profile", "headless"]);
        if let Some(at) = profile.filter(|_| self.checks_invariants && !is_dump) {
            arguments.insert(at + 2, format!("--patch={}", self.root.join(INVARIANTS).display()));
        }
        command.args(arguments).current_dir(&self.ws).env_clear();
        command.env("DEEPSEEK_BASE_URL", &model.url).env("DEEPSEEK_SEARCH_BASE_URL", &model.url).envs(&self.env);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn start(&self, model: Model, arguments: &[&str]) -> Running {
        Running::new(&mut self.command(&model, arguments), model)
    }

    pub fn dsh(&self, arguments: &[&str], script: impl IntoIterator<Item = Reply>) -> Run {
        self.start(Model::new(script), arguments).finish()
    }

    pub fn start_task(&self, flags: &[&str], model: Model) -> Running {
        self.start(model, &[&HEADLESS, flags, &["do the task"]].concat())
    }

    /// A headless run against a model that gives these replies.
    pub fn task(&self, flags: &[&str], script: impl IntoIterator<Item = Reply>) -> Run {
        self.start_task(flags, Model::new(script)).finish()
    }

    pub fn session_logs(&self) -> Vec<PathBuf> {
        let children = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
        let files = children(self.home.join("sessions")).flat_map(children).flat_map(children);
        // A log that is being made has a temporary name, which may be gone by the time that it is read.
        let is_log = |name: &str| name.starts_with("session.jsonl") && !name.ends_with(".tmp");
        files.filter(|file| is_log(&file.file_name().unwrap().to_string_lossy())).collect()
    }

    /// The lines of the one session's log, after its header.
    #[track_caller]
    pub fn logged(&self) -> Vec<Value> {
        let [log] = &self.session_logs()[..] else { panic!("there is not exactly one session") };
        super::logs::read(log).split_off(1)
    }

    /// The data of the logged events of one type.
    pub fn logged_data(&self, event_type: &str) -> Vec<Value> {
        self.logged()
            .into_iter()
            .filter(|event| event["type"] == event_type)
            .map(|event| event["data"].clone())
            .collect()
    }
}

/// Collects a stream in the background.
pub struct Captured {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: Option<JoinHandle<()>>,
}

impl Captured {
    pub fn new(stream: Option<impl Read + Send + 'static>) -> Self {
        let bytes = Arc::<Mutex<Vec<u8>>>::default();
        let sink = bytes.clone();
        let reader = stream.map(|mut stream| {
            std::thread::spawn(move || {
                let mut buffer = [0; 8192];
                while let Ok(length @ 1..) = stream.read(&mut buffer) {
                    sink.lock().unwrap().extend(&buffer[..length]);
                }
            })
        });
        Self { bytes, reader }
    }

    pub fn so_far(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into()
    }

    pub fn whole(&mut self) -> String {
        wait_for("the output to end", || self.reader.as_ref().is_none_or(JoinHandle::is_finished));
        self.so_far()
    }
}

/// A running `dsh` process, which is killed if the test ends first.
pub struct Running {
    pub child: Child,
    pub model: Arc<Model>,
    pub out: Captured,
    pub err: Captured,
}

impl Running {
    pub fn new(command: &mut Command, model: Model) -> Self {
        let mut child = command.spawn().unwrap();
        Self {
            out: Captured::new(child.stdout.take()),
            err: Captured::new(child.stderr.take()),
            child,
            model: model.into(),
        }
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn wait_for_requests(&self, count: usize) {
        wait_for("the model to be asked", || {
            let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
            let has_ended = !matches!(waitid(WaitId::Pid(Pid::from_child(&self.child)), options), Ok(None));
            let is_asked = self.model.requests().len() >= count;
            assert!(is_asked || !has_ended, "dsh ended early: {}", self.err.so_far());
            is_asked
        });
    }

    /// Fails if an invariant was broken, even in a run that was meant to fail.
    pub fn finish(self) -> Run {
        let run = self.finish_unchecked();
        assert!(!run.err.contains("INVARIANT"), "{}", run.err);
        run
    }

    pub fn finish_unchecked(mut self) -> Run {
        wait_for("dsh to exit", || self.child.try_wait().unwrap().is_some());
        let code = self.child.wait().unwrap().code();
        Run { code, out: self.out.whole(), err: self.err.whole(), model: self.model.clone() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub struct Run {
    /// The exit code, or `None` if a signal killed the process.
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
    pub model: Arc<Model>,
}

impl Run {
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn last_request(&self) -> Request {
        self.model.last()
    }

    /// The text of each tool result in the last request.
    #[track_caller]
    pub fn results(&self) -> Vec<String> {
        self.last_request().texts("tool")
    }
}
