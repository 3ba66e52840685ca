//! A scratch user with a sandbox, and the macro that runs a scenario in every setting.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, process};

use dsh_sandbox::{Backend, Child, Command, Confinement, Exit, Mode, Protected, Sandbox, TakenBack};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

pub const SECRET: &str = "made-up-7f3a";

/// This timeout turns a hang into a failure. No passing test comes near it.
pub const FOREVER: Duration = Duration::from_secs(300);

/// Makes three tests of each `async fn(Lab)`: on the best backend, on the fallback, and both as an ordinary user.
macro_rules! scenarios {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            fn best() {
                crate::lab::block_on(super::$name(crate::lab::Lab::new(false)));
            }

            #[test]
            fn fallback() {
                crate::lab::block_on(super::$name(crate::lab::Lab::new(true)));
            }

            #[test]
            fn ordinary_user() {
                crate::lab::rerun_as_ordinary_user(module_path!());
            }
        }
    )*};
}

pub fn block_on(scenario: impl Future<Output = ()>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { tokio::time::timeout(FOREVER, scenario).await }).expect("the scenario hung");
}

pub fn this_test_binary() -> process::Command {
    process::Command::new("/proc/self/exe")
}

pub fn rerun_as_ordinary_user(module: &str) {
    const NOBODY: u32 = 65534;
    let (_, module) = module.split_once("::").unwrap();
    let mut tests = this_test_binary();
    tests.args(["--exact", &format!("{module}::best"), &format!("{module}::fallback")]).current_dir("/");
    if rustix::process::geteuid().is_root() {
        tests.uid(NOBODY).gid(NOBODY).env_clear().env("PATH", "/usr/local/bin:/usr/bin:/bin");
    }
    let output = tests.output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("ok. 2 passed"), "{report}");
}

/// A home with the workspace `ws`, a folder `outside`, a harness home, a compile cache and an SSH key in it.
pub struct Lab {
    pub sandbox: Sandbox,
    /// The confinement starts as workspace-write with a temp folder.
    pub confinement: Confinement,
    pub home: PathBuf,
    fallback: bool,
    _scratch: TempDir,
}

#[derive(Debug)]
pub struct Run {
    pub exit: Exit,
    pub stdout: String,
    pub stderr: String,
}

impl Lab {
    pub fn new(fallback: bool) -> Self {
        Self::beneath("/var/tmp", fallback)
    }

    pub fn moved_to(self, parent: &str) -> Self {
        Self::beneath(parent, self.fallback)
    }

    /// A new lab, on a kernel whose Landlock can guard neither Unix sockets nor truncation.
    pub fn with_older_landlock(&self) -> Self {
        let lab = Self::new(self.fallback);
        Self { sandbox: lab.sandbox.with_landlock_up_to(2), ..lab }
    }

    fn beneath(parent: &str, fallback: bool) -> Self {
        let scratch = tempfile::tempdir_in(parent).unwrap();
        let home = scratch.path().canonicalize().unwrap();
        let protected = Protected {
            hidden: vec![home.join("harness")],
            sealed: vec![home.join(".cache/dsh")],
            read_only: Vec::new(),
        };
        let sandbox = Sandbox::new(protected, Some(home.clone()));
        let sandbox = if fallback { sandbox.without_namespaces() } else { sandbox };
        sandbox.store_git_records_in(&home.join("harness/git"));
        let temp = Some(sandbox.new_temp().unwrap());
        let confinement =
            Confinement { mode: Mode::WorkspaceWrite, roots: vec![home.join("ws")], temp, ..Confinement::default() };
        let lab = Self { sandbox, confinement, home, fallback, _scratch: scratch };
        for secret in ["harness/key", ".cache/dsh/code", ".ssh/id", ".netrc"] {
            lab.write(secret, SECRET);
        }
        for plain in ["ws/file", "outside/file"] {
            lab.write(plain, "plain");
        }
        lab
    }

    pub fn has_namespaces(&self) -> bool {
        matches!(self.sandbox.report().backend, Some((Backend::Namespaces, _)))
    }

    pub fn path(&self, in_home: &str) -> PathBuf {
        self.home.join(in_home)
    }

    pub fn temp(&self) -> &Path {
        self.confinement.temp.as_deref().unwrap()
    }

    pub fn write(&self, in_home: &str, text: &str) {
        let path = self.path(in_home);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, in_home: &str) -> String {
        fs::read_to_string(self.path(in_home)).unwrap()
    }

    /// A command that runs `script` with bash in the workspace.
    pub fn command(&self, script: &str) -> Command {
        let mut env = vec![("HOME".into(), self.home.clone().into()), ("PATH".into(), env::var_os("PATH").unwrap())];
        for role in ["AUTHOR", "COMMITTER"] {
            env.push((format!("GIT_{role}_NAME").into(), "t".into()));
            env.push((format!("GIT_{role}_EMAIL").into(), "t@example.com".into()));
        }
        let cwd = self.confinement.roots.first().map_or("/".into(), Clone::clone);
        Command { argv: ["bash", "-c", script].map(Into::into).into(), cwd, env, ..Command::default() }
    }

    pub async fn start(&self, script: &str) -> Child {
        self.sandbox.spawn(self.command(script), &self.confinement).await.unwrap()
    }

    /// Returns once the script has printed a line.
    pub async fn start_until_ready(&self, script: &str) -> Child {
        let mut child = self.start(script).await;
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).await.unwrap();
        assert_eq!(line, "ready\n");
        child
    }

    pub async fn run(&self, script: &str) -> Run {
        finish(self.start(script).await).await
    }

    /// Returns the script's trimmed output. Every command in it must succeed.
    pub async fn ok(&self, script: &str) -> String {
        let run = self.run(&format!("set -e; {script}")).await;
        assert_eq!(run.exit, Exit::Code(0), "{script}: {run:?}");
        run.stdout.trim().into()
    }

    pub async fn denied(&self, script: &str) {
        let run = self.run(script).await;
        assert!(matches!(run.exit, Exit::Code(1..=126)) && !run.stdout.contains(SECRET), "{script}: {run:?}");
    }

    /// Runs a script unconfined, as the user would.
    pub async fn set_up(&self, script: &str) {
        let unconfined = Confinement { mode: Mode::DangerFullAccess, ..Confinement::default() };
        let command = self.command(&format!("set -e; {script}"));
        let run = finish(self.sandbox.spawn(command, &unconfined).await.unwrap()).await;
        assert_eq!(run.exit, Exit::Code(0), "{script}: {run:?}");
    }

    /// Checks the repositories, and returns what was taken back since the last call.
    pub async fn taken_back(&self) -> Vec<TakenBack> {
        self.sandbox.check_repositories(&self.confinement.roots[0]).await;
        self.sandbox.collect_taken_back(None)
    }

    /// A script that sleeps for ever under a name that no other test uses.
    pub fn sleeper(&self) -> String {
        format!("bash -c 'exec -a {}/sleeper sleep 1000'", self.home.display())
    }

    pub fn sleepers(&self) -> usize {
        let name = format!("{}/sleeper\0", self.home.display());
        let command_lines =
            fs::read_dir("/proc").unwrap().flatten().flat_map(|entry| fs::read(entry.path().join("cmdline")));
        command_lines.filter(|line| line.starts_with(name.as_bytes())).count()
    }

    pub async fn wait_for_sleepers(&self, count: usize) {
        while self.sleepers() != count {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}

/// Reads both pipes to their end, then waits.
pub async fn finish(mut child: Child) -> Run {
    let (mut stdout, mut stderr) = (String::new(), String::new());
    let (out, err) = (child.stdout.as_mut().unwrap(), child.stderr.as_mut().unwrap());
    tokio::try_join!(out.read_to_string(&mut stdout), err.read_to_string(&mut stderr)).unwrap();
    Run { exit: child.wait().await, stdout, stderr }
}
