//! How dsh identifies itself to an authorization server.

use super::discovery::Server;
use super::failed;
use super::reach::{Reach, post};
use crate::Machine;
use base64::prelude::{BASE64_STANDARD, Engine};
use dsh_kernel::Error;
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Request, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

const BASIC: &str = "client_secret_basic";
const POST: &str = "client_secret_post";

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Client {
    pub id: String,
    pub secret: Option<String>,
    /// Whether the secret goes in the body rather than in a header.
    posts_secret: bool,
}

impl Client {
    pub fn new(id: String, secret: Option<String>, server: &Server) -> Self {
        Self { id, secret, posts_secret: first_method(server, &[BASIC, POST]) == POST }
    }

    /// Registers a new client (RFC 7591).
    pub async fn register(machine: &Machine, reach: &Reach, server: &Server, redirect: &str) -> Result<Self, Error> {
        let unregistered = |why: String| {
            Error::new("CLIENT_ID_NEEDED", format!("{:?} does not let dsh register itself{why}", server.issuer))
        };
        let endpoint =
            reach.admit(server.registration_endpoint.as_ref().ok_or_else(|| unregistered(String::new()))?)?;
        let metadata = json!({
            "client_name": "dsh",
            "application_type": "native",
            "redirect_uris": [redirect],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": first_method(server, &["none", BASIC, POST]),
        });
        let (status, body) = reach.json(machine, post(endpoint, "application/json", metadata.to_string())).await?;
        let text = |key: &str| body[key].as_str().filter(|text| !text.is_empty()).map(String::from);
        let id = text("client_id").ok_or_else(|| unregistered(format!(" ({})", refusal(status, &body))))?;
        let mut client = Self::new(id, text("client_secret"), server);
        match text("token_endpoint_auth_method").as_deref() {
            Some("none") => client.secret = None,
            Some(method) => client.posts_secret = method == POST,
            None => {}
        }
        Ok(client)
    }

    /// A request to the token or revocation endpoint.
    pub fn request(&self, endpoint: Url, fields: &[(&str, &str)]) -> Result<Request, Error> {
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.extend_pairs(fields);
        let in_header = self.secret.as_ref().filter(|_| !self.posts_secret);
        if in_header.is_none() {
            form.append_pair("client_id", &self.id).extend_pairs(self.secret.iter().map(|it| ("client_secret", it)));
        }
        let mut request = post(endpoint, "application/x-www-form-urlencoded", form.finish());
        if let Some(secret) = in_header {
            let [id, secret] =
                [&self.id, secret].map(|it| String::from_iter(form_urlencoded::byte_serialize(it.as_bytes())));
            let header = HeaderValue::try_from(format!("Basic {}", BASE64_STANDARD.encode(format!("{id}:{secret}"))));
            request.headers_mut().insert(AUTHORIZATION, header.map_err(|cause| failed(cause.to_string()))?);
        }
        Ok(request)
    }
}

/// The first of `wanted` that the server lists, or else the first.
fn first_method(server: &Server, wanted: &[&'static str]) -> &'static str {
    let is_listed =
        |method: &&str| server.token_endpoint_auth_methods_supported.iter().flatten().any(|it| it == method);
    wanted.iter().copied().find(is_listed).unwrap_or(wanted[0])
}

/// Describes an OAuth error response.
pub fn refusal(status: StatusCode, body: &Value) -> String {
    let parts = ["error", "error_description"].into_iter().filter_map(|key| body[key].as_str());
    parts.fold(format!("HTTP {}", status.as_u16()), |text, part| format!("{text}: {part:.300}"))
}
