//! Routes HTTP requests.

use crate::calls::{self, BAD_REQUEST};
use crate::{Gateway, MAX_MESSAGE_BYTES, plugin_routes, socket};
use dsh_sdk::host::server::{Exchange, RequestHead};
use dsh_sdk::prelude::*;
use dsh_sdk::ui::page;
use dsh_sdk::{Blob, Canceller, debug, task};
use serde_json::json;
use serde_json::value::RawValue;

const JSON: &str = "application/json";
const MAX_TICKET_BYTES: u64 = 256;
const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Body {
    args: Option<Box<RawValue>>,
}

pub async fn serve(cx: Context, exchange: Exchange) {
    let Err(error) = route(&cx, &exchange).await else { return };
    let status = match error.code.as_str() {
        "UNAUTHORIZED" => 401,
        "FORBIDDEN" | "DENIED" => 403,
        "NOT_FOUND" | "UNKNOWN_METHOD" => 404,
        "WRONG_METHOD" => 405,
        "TOO_LARGE" => 413,
        "WRONG_MEDIA_TYPE" => 415,
        "DIED" | "UNAVAILABLE" => 503,
        _ => 400,
    };
    _ = answer(&exchange, status, &Err(error)).inspect_err(|error| debug!("{error}"));
}

async fn route(cx: &Context, exchange: &Exchange) -> Result<()> {
    let (gateway, RequestHead { method, target, headers, is_local, .. }) = (Gateway::get(), exchange.head());
    let header = |wanted: &str| headers.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str());
    let (path, query) = target.split_once('?').unwrap_or((&target, ""));
    let is_api = path == "/api" || path.starts_with("/api/");
    // A link on another site may open the page, which holds no secret.
    let fetch_site = header("sec-fetch-site").filter(|_| is_api || method != "GET");
    let checked = gateway.trust.check(header("host"), header("origin"), fetch_site);
    let is_local = checked.map_err(|why| Error::new("FORBIDDEN", why))? && is_local;
    // A browser can't give a WebSocket a header.
    let in_query = query.strip_prefix("token=").filter(|_| path == "/api/socket");
    let token = header("authorization").and_then(|value| value.strip_prefix("Bearer ")).or(in_query);
    let unauthorized = || Error::new("UNAUTHORIZED", "this needs the token in the link that dsh web printed");
    if is_api && !token.is_some_and(|token| gateway.secrets.is_token(token)) {
        return Err(unauthorized());
    }
    match (method.as_str(), path) {
        ("GET", "/api/socket") => {
            socket::serve(cx, exchange.upgrade(cx, MAX_MESSAGE_BYTES).await?, is_local).await;
            Ok(())
        }
        ("GET", "/api/types.ts") => respond(exchange, 200, "text/plain", &Blob::new(calls::declarations().as_bytes())),
        ("POST", "/ticket") => {
            let token = gateway.secrets.redeem(&exchange.read_body(cx, MAX_TICKET_BYTES).await?);
            answer(exchange, 200, &Ok(json!(token.ok_or_else(unauthorized)?).to_string()))
        }
        _ if path.starts_with(plugin_routes::PREFIX) => {
            let response = plugin_routes::forward(cx, exchange).await?;
            respond(exchange, response.status, &response.media_type, &Blob::new(&response.body))
        }
        ("POST", _) if let Some(method) = path.strip_prefix("/api/") => {
            let media_type = header("content-type").and_then(|value| value.split(';').next()).unwrap_or_default();
            if !media_type.trim().eq_ignore_ascii_case(JSON) {
                return Err(Error::new("WRONG_MEDIA_TYPE", format!("send the call as {JSON}")));
            }
            answer(exchange, 200, &Ok(call(cx, exchange, method, is_local).await?))
        }
        ("GET" | "HEAD", _) if !is_api => match page::get(cx, path.into()).await? {
            Some(asset) => respond(exchange, 200, &asset.media_type, &asset.bytes),
            None => Err(Error::new("NOT_FOUND", "there is no such file")),
        },
        _ => Err(Error::new("WRONG_METHOD", "files take GET, and calls POST /api/<namespace>/<method>")),
    }
}

/// The call is cancelled if the client disconnects.
async fn call(cx: &Context, exchange: &Exchange, method: &str, is_local: bool) -> Result<String> {
    let body = serde_json::from_str(&exchange.read_body(cx, MAX_MESSAGE_BYTES).await?);
    let Body { args } =
        body.map_err(|why| Error::new(BAD_REQUEST, format!(r#"the body must be {{"args": …}}: {why}"#)))?;
    let canceller = Canceller::new(cx);
    let cancel_on_disconnect = async {
        _ = exchange.over(cx).await;
        canceller.cancel();
        std::future::pending().await
    };
    task::race(calls::call(&canceller.context(), method.into(), args, is_local), cancel_on_disconnect).await
}

fn answer(exchange: &Exchange, status: u16, answer: &Result<String>) -> Result<()> {
    respond(exchange, status, JSON, &Blob::new(format!("{{{}}}", calls::field(answer)).as_bytes()))
}

fn respond(exchange: &Exchange, status: u16, media_type: &str, body: &Blob) -> Result<()> {
    let headers = HEADERS.into_iter().chain([("content-type", media_type)]);
    exchange.respond(status, &Vec::from_iter(headers.map(|(name, value)| (name.into(), value.into()))), body)
}
