//! The connection to one running language server.

use crate::Server;
use crate::progress::Progress;
use crate::responses::{self, uri};
use dsh_jsonrpc::framing::Framing;
use dsh_jsonrpc::{Peer, Protocol, message};
use dsh_sdk::lsp::{Answer, Query};
use dsh_sdk::prelude::*;
use dsh_sdk::subprocess::{self, Command};
use dsh_sdk::{extra, monotonic, task};
use serde_json::{Value, json};
use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

const INDEX_WAIT_MS: u64 = 20_000;
const PROTOCOL: Protocol = Protocol {
    framing: Framing::Headers,
    cancellation: |id| message::notification("$/cancelRequest", json!({"id": id})),
    answers_cancelled: false,
};

pub struct Connection {
    pub peer: Rc<Peer>,
    name: String,
    capabilities: Value,
    version: Cell<u32>,
    progress: Rc<Progress>,
    index_wait: Duration,
}

impl Connection {
    pub async fn start(cx: &Context, name: &str, server: &Server, workspace: &str) -> Result<Self> {
        let name = format!("the language server {name}");
        let mut command = Command::new([&server.command].into_iter().chain(&server.args), workspace);
        (command.env, command.pipe_stdin) = (server.env.clone().into_iter().collect(), true);
        let child = subprocess::spawn_confined(cx, command).await;
        let child = child.map_err(|error| Error::new("LSP_UNAVAILABLE", format!("{name} did not start: {error}")))?;
        let progress = Rc::new(Progress::default());
        let (configuration, reported) = (server.configuration.clone(), progress.clone());
        let peer = Peer::attach(cx, name.clone(), child, PROTOCOL, move |method, params| {
            serve(&configuration, &reported, method, params)
        });
        let links = json!({"linkSupport": true});
        let params = json!({
            "processId": null,
            "rootUri": uri(workspace),
            "workspaceFolders": [{"uri": uri(workspace), "name": "workspace"}],
            "initializationOptions": server.initialization_options,
            "capabilities": {
                "window": {"workDoneProgress": true},
                "workspace": {"configuration": true, "applyEdit": false},
                "textDocument": {"definition": links, "implementation": links, "hover": {"contentFormat": ["markdown", "plaintext"]}},
            },
        });
        let mut initialize_result =
            peer.request(cx, "initialize", params).await.inspect_err(|_| peer.close("did not start"))?;
        peer.notify("initialized", json!({}));
        let capabilities = initialize_result.get_mut("capabilities").map(Value::take).unwrap_or_default();
        let index_wait = Duration::from_millis(server.index_wait_ms.unwrap_or(INDEX_WAIT_MS));
        Ok(Self { peer, name, capabilities, version: Cell::new(0), progress, index_wait })
    }

    /// The file is open only during the query, so the server never holds a stale copy.
    pub async fn ask(&self, cx: &Context, query: &Query, language: &str, text: &str) -> Result<Answer> {
        let unsupported =
            || Error::new("LSP_UNSUPPORTED_OPERATION", format!("{} can't do {}", self.name, query.operation));
        let method = match query.operation.as_str() {
            "goToDefinition" => "definition",
            "findReferences" => "references",
            "goToImplementation" => "implementation",
            "hover" => "hover",
            _ => return Err(unsupported()),
        };
        if matches!(self.capabilities[format!("{method}Provider")], Value::Null | Value::Bool(false)) {
            return Err(unsupported());
        }
        self.version.update(|version| version + 1);
        let opened =
            json!({"uri": uri(&query.file), "languageId": language, "version": self.version.get(), "text": text});
        self.peer.notify("textDocument/didOpen", json!({"textDocument": opened}));
        let (document, position) =
            (json!({"uri": uri(&query.file)}), json!({"line": query.at.line, "character": query.at.character}));
        let params = json!({"textDocument": document, "position": position, "context": {"includeDeclaration": true}});
        let result = self.request_when_indexed(cx, &format!("textDocument/{method}"), params).await;
        self.peer.notify("textDocument/didClose", json!({"textDocument": document}));
        let parse = if method == "hover" { responses::hover } else { responses::locations };
        let (result, is_indexing) = result?;
        let mut answer = parse(&result).ok_or_else(|| {
            Error::new("LSP_MALFORMED_RESPONSE", format!("{} gave an answer of the wrong shape", self.name))
        })?;
        if is_indexing {
            extra::set(&mut answer.extra, "indexing", true);
        }
        Ok(answer)
    }

    /// Returns the result, and whether the server was still at work. Until it is done it answers from what it has read.
    async fn request_when_indexed(&self, cx: &Context, method: &str, params: Value) -> Result<(Value, bool)> {
        let deadline = monotonic().saturating_add(self.index_wait);
        // Many servers begin to index only when they get their first file.
        let mut must_wait = self.version.get() == 1 || self.progress.is_busy();
        loop {
            if must_wait {
                let limit = task::race(task::sleep(deadline.saturating_sub(monotonic())), async {
                    self.peer.closed().await;
                });
                cx.until_cancelled(task::race(self.progress.settled(), limit)).await?;
            }
            let was_busy = self.progress.is_busy();
            let result = self.peer.request(cx, method, params.clone()).await?;
            must_wait = was_busy || self.progress.is_busy();
            if !must_wait || monotonic() >= deadline {
                return Ok((result, must_wait));
            }
        }
    }
}

fn serve(configuration: &Value, progress: &Progress, method: &str, params: &Value) -> Result<Value> {
    let section = |item: &Value| {
        let keys = item["section"].as_str().into_iter().flat_map(|section| section.split('.'));
        keys.fold(configuration, |value, key| &value[key]).clone()
    };
    match method {
        "$/progress" => {
            progress.observe(params);
            Ok(Value::Null)
        }
        "workspace/configuration" => Ok(params["items"].as_array().into_iter().flatten().map(section).collect()),
        "workspace/applyEdit" => Ok(json!({"applied": false, "failureReason": "this client only asks questions"})),
        "client/registerCapability" | "client/unregisterCapability" | "window/workDoneProgress/create" => {
            Ok(Value::Null)
        }
        _ => Err(message::unknown_method(method)),
    }
}
