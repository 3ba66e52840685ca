//! Passes the requests under `/api/plugins/ROW/` to that row.

use crate::MAX_MESSAGE_BYTES;
use dsh_sdk::host::server::{Exchange, RequestHead};
use dsh_sdk::prelude::*;
use dsh_sdk::ui::extension_types::{RouteRequest, RouteResponse};
use dsh_sdk::ui::routes;

pub const PREFIX: &str = "/api/plugins/";
/// The token would give a plugin all that the user can do, and cookies are shared by all servers on a host.
const WITHHELD: [&str; 3] = ["authorization", "cookie", "proxy-authorization"];

pub async fn forward(cx: &Context, exchange: &Exchange) -> Result<RouteResponse> {
    let RequestHead { method, target, mut headers, .. } = exchange.head();
    let rest = target.strip_prefix(PREFIX).unwrap_or_default();
    let (row, rest) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let target = format!("/{}", rest.strip_prefix('/').unwrap_or(rest));
    headers.retain(|(name, _)| !WITHHELD.contains(&name.as_str()));
    let body = exchange.read_body(cx, MAX_MESSAGE_BYTES).await?;
    routes::handle(cx, row.into(), RouteRequest { method, target, headers, body, extra: None }).await
}
