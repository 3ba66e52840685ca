//! `dsh plugin`, with the real toolchains and a real registry.

mod authoring;
mod background;
mod bundles;
mod conformance;
mod examples;
mod graph;
mod installing;
mod libraries;
mod npm;
mod registry;
mod upgrades;

use crate::support::*;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// The version that all packages of the live WIT share.
pub fn wit_version() -> String {
    let wit = fs::read_to_string(format!("{ROOT}/wit/plugin.wit")).unwrap();
    wit.lines().find_map(|line| line.strip_prefix("package dsh:plugin@")?.strip_suffix(';')).unwrap().into()
}

impl User {
    fn plugin(&self, arguments: &[&str]) -> Run {
        self.dsh(&[&["plugin"], arguments].concat(), [])
    }

    /// Lets builds find this machine's toolchains and registries, and share Cargo's work.
    fn with_toolchains(mut self) -> Self {
        let own = std::mem::take(&mut self.env);
        self.env =
            std::env::vars().filter(|(name, _)| !name.starts_with("DSH_") && !name.starts_with("DEEPSEEK_")).collect();
        self.env.extend(own.into_iter().filter(|(name, _)| name != "HOME" && name != "XDG_CACHE_HOME"));
        self.set("CARGO_TARGET_DIR", format!("{}/projects", env!("CARGO_TARGET_TMPDIR")));
        self
    }

    /// Builds a project with no time limit, because a first build downloads and compiles.
    fn try_build(&self, folder: &str) -> Result<PathBuf, String> {
        let mut author = Self::in_folder(&self.root).with_toolchains();
        author.ws.clone_from(&self.ws);
        // The author's compile cache is not the tests', so compiling into it would be wasted.
        author.set("DSH_COMPILE_TIMEOUT_MS", "0");
        let built = author.command(&Model::new([]), &["plugin", "build", folder]).output().unwrap();
        if built.status.success() {
            Ok(self.ws.join(folder).join("plugin.wasm"))
        } else {
            Err(String::from_utf8_lossy(&built.stderr).into())
        }
    }

    #[track_caller]
    fn build(&self, folder: &str) -> PathBuf {
        self.try_build(folder).unwrap_or_else(|why| panic!("{why}"))
    }

    /// Copies the content of one of the repository's folders into one of the workspace's.
    fn copy_in(&self, source: &str, folder: &str) {
        let copied = Command::new("cp").arg("-R").arg(format!("{ROOT}/{source}/.")).arg(self.ws.join(folder)).status();
        assert!(copied.unwrap().success());
    }

    /// Makes the project build against the first release of the WIT, instead of the WIT in the binary.
    fn use_released_wit(&self, project: &str) {
        fs::create_dir_all(self.ws.join(project).join("wit")).unwrap();
        self.copy_in("tests/released-wit/1.0.0/deps", &format!("{project}/wit/dsh"));
    }

    /// Writes and builds a plugin in C, which is the quickest language to build.
    pub fn build_c(&self, name: &str, settings: &str, code: &str) -> PathBuf {
        self.file(format!("{name}/plugin.yml"), format!("name: {name}\nlanguage: c\n{settings}"));
        self.file(format!("{name}/plugin.c"), format!("#include <dsh.h>\n{code}"));
        self.build(name)
    }

    /// The content of every file of every profile.
    fn profiles(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        fn walk(path: &Path) -> Vec<(PathBuf, Vec<u8>)> {
            let children = fs::read_dir(path).into_iter().flatten().flat_map(|entry| walk(&entry.unwrap().path()));
            children.chain(path.exists().then(|| (path.into(), fs::read(path).unwrap_or_default()))).collect()
        }
        walk(&self.home.join("profiles")).into_iter().collect()
    }

    fn profile_file(&self, name: &str) -> PathBuf {
        self.home.join("profiles/headless").join(name)
    }

    /// Asserts that the command fails with these words and changes nothing.
    #[track_caller]
    fn assert_refused(&self, arguments: &[&str], words: &[&str]) {
        let before = self.profiles();
        assert_has(&self.plugin(arguments).exits(1).err, words);
        assert!(self.profiles() == before, "{arguments:?} changed the profile");
    }

    /// Makes one call to a tool in a headless run, and returns its result.
    fn result_of(&self, flags: &[&str], tool: &str, arguments: Value) -> String {
        self.task(flags, [call(tool, arguments), say("ok")]).ok().results().remove(0)
    }
}

/// The greeter with another manifest in front of its own.
fn greeter_with(manifest: Value) -> Vec<u8> {
    let (whole, mut stamped) = (fs::read(guest("agent/greeter")).unwrap(), Vec::new());
    dsh_pack::stamp(&mut stamped, manifest.to_string().as_bytes());
    [&whole[..8], &stamped, &whole[8..]].concat()
}

const CONSENT: [&str; 3] = ["--yes", "--grant", "listen=tools/pre-execute"];
