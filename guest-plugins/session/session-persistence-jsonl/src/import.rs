//! Has the plugin `session-import` convert another program's events. It runs as a child, so it costs nothing until such
//! a log is opened, and it can reach no file.

use dsh_sdk::children::{ChildRow, Component};
use dsh_sdk::session::importer;
use dsh_sdk::session::importer_types::ImportedLog;
use dsh_sdk::task::Mutex;
use dsh_sdk::{Context, Result, workers};

const WORKER: &str = "import";

pub struct Importer {
    cx: Context,
    converting: Mutex<()>,
}

impl Importer {
    pub fn new(cx: Context) -> Self {
        Self { cx, converting: Mutex::new(()) }
    }

    /// Each log gets a new child, so that the memory of a large one is freed.
    pub async fn convert(&self, lines: String) -> Result<ImportedLog> {
        let _guard = self.converting.lock().await;
        let child = ChildRow {
            name: WORKER.into(),
            component: Component::Bundled("session-import".into()),
            config: "{}".into(),
            grants: r#"{"provide": ["session/importer"]}"#.into(),
            extra: None,
        };
        workers::start(&self.cx, child, "{}".into()).await?;
        let imported = importer::convert(&self.cx, lines).await;
        workers::kill(WORKER.into()).await;
        imported
    }
}
