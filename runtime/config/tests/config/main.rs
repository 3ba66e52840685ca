//! The public API, on real files in a scratch home and workspace.
#![cfg(unix)]

mod environment;
mod layers;
mod rows;
mod settings;

use std::fmt::Debug;
use std::fs;
use std::path::PathBuf;

use dsh_config::{Builtins, Composition, Environment, Profile, Result, Row};
use tempfile::TempDir;

const BASE: &str = "
- insert:
    - id: model
      name: '@deepseek-ai/dsh-model'
      config: {provider: p, model: base}
    - id: tools
      name: cordis:group
      group: true
      config:
        - {id: tool-bash, name: '@deepseek-ai/dsh-tool-bash'}
";
const APP: &str = "- insert: [{id: startup, name: '@deepseek-ai/dsh-headless/startup'}]";
const BUILTINS: Builtins = Builtins {
    bundles: &[("base", BASE), ("app", APP)],
    profiles: &[("headless", &["base", "app"])],
    omitted_rows: &["hmr"],
};

/// A folder that holds `home` and `work`.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    fn env_with(&self, variables: &[(&str, &str)]) -> Result<Environment> {
        let home = self.path("home");
        Environment::load([&[("DSH_HOME", home.to_str().unwrap())], variables].concat(), self.path("work"), "/bin/dsh")
    }

    fn env(&self) -> Environment {
        self.env_with(&[]).unwrap()
    }

    /// The headless profile with `patch` as `work/p.yml`.
    fn load(&self, patch: impl AsRef<[u8]>) -> Result<Profile> {
        self.write("work/p.yml", patch);
        Profile::load(&BUILTINS, &self.env(), "headless", &["p.yml".into()])
    }

    fn compose(&self, patch: impl AsRef<[u8]>) -> Result<Composition> {
        self.load(patch)?.compose(&self.env())
    }

    fn row(&self, patch: &str, id: &str) -> Row {
        self.compose(patch).unwrap().rows.into_iter().find(|row| row.id == id).unwrap()
    }
}

fn ids(composition: &Composition) -> Vec<&str> {
    composition.rows.iter().map(|row| row.id.as_str()).collect()
}

#[track_caller]
fn assert_fails<T: Debug>(result: Result<T>, expected: &str) {
    let error = result.unwrap_err().to_string();
    assert!(error.contains(expected), "{expected:?} is not in {error:?}");
}
