//! One login in the user's browser: the authorization code flow, with PKCE.

use super::callback::Callback;
use super::challenge::Challenge;
use super::client::Client;
use super::discovery::{Resource, Server, discover};
use super::reach::{Reach, post};
use super::store::Record;
use super::{Login, Request, failed, parse_url};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use dsh_kernel::Error;
use reqwest::StatusCode;
use reqwest::header::{ACCEPT, HeaderValue};
use ring::digest::{SHA256, digest};
use url::Url;

pub struct Flow {
    pub url: Url,
    pub callback: Callback,
    login: Login,
    server: Server,
    verifier: String,
    /// What will be stored, once it has its tokens.
    record: Record,
}

impl Flow {
    pub async fn begin(login: Login, request: Request) -> Result<Self, Error> {
        let (machine, mut url) = (&*login.machine, parse_url(&request.url)?);
        url.set_fragment(None);
        let reach = Reach::of(&url).await;
        let mut probe = post(url.clone(), "application/json", request.probe);
        probe.headers_mut().insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        let answer = reach.send(machine, probe).await?;
        let challenge = (answer.status() == StatusCode::UNAUTHORIZED).then(|| Challenge::of(answer.headers()));
        let (resource, server) = discover(machine, &reach, &url, challenge.as_ref()).await?;
        if server.code_challenge_methods_supported.as_ref().is_some_and(|all| !all.iter().any(|it| it == "S256")) {
            return Err(failed(format!("{:?} does not support PKCE, which keeps a login safe", server.issuer)));
        }

        let callback = Callback::listen(request.port, random_text()?).await?;
        let client = match request.client_id {
            Some(id) => Client::new(id, login.client_secret()?, &server),
            None => Client::register(machine, &reach, &server, &callback.address()).await?,
        };
        // A damaged record must not stand in the way of the login that replaces it.
        let earlier = login.read().ok().flatten().filter(|record| record.issuer == server.issuer);
        let scopes = match request.scopes {
            given if given.is_empty() => scopes(challenge, resource.as_ref(), &server, earlier),
            given => given,
        };
        let record = Record {
            name: request.name,
            // The query may hold a key, which the authorization server has no need of.
            resource: resource.map_or_else(|| crate::http::display_url(&url), |resource| resource.resource),
            issuer: server.issuer.clone(),
            token_endpoint: reach.admit(&server.token_endpoint)?.into(),
            revocation_endpoint: server.revocation_endpoint.clone(),
            reach,
            client,
            scopes,
            tokens: Default::default(),
        };

        let (mut url, verifier) = (record.reach.admit(&server.authorization_endpoint)?, random_text()?);
        url.query_pairs_mut()
            .append_pair("response_type", "code")
            .append_pair("client_id", &record.client.id)
            .append_pair("redirect_uri", &callback.address())
            .append_pair("state", &callback.state)
            .append_pair("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes())))
            .append_pair("code_challenge_method", "S256")
            .append_pair("resource", &record.resource)
            .extend_pairs((!record.scopes.is_empty()).then(|| ("scope", record.scopes.join(" "))));
        Ok(Self { url, callback, login, server, verifier, record })
    }

    pub async fn finish(&self) -> Result<(), Error> {
        let query = self.callback.wait().await?;
        // RFC 9207: a code from another server must not be sent to this one.
        let is_from_issuer = match query.get("iss") {
            Some(issuer) => *issuer == self.server.issuer,
            None => self.server.authorization_response_iss_parameter_supported != Some(true),
        };
        if !is_from_issuer {
            return Err(failed(format!("the browser's answer did not come from {:?}", self.server.issuer)));
        }
        let Some(code) = query.get("code") else {
            let reasons = ["error", "error_description"].into_iter().filter_map(|key| query.get(key));
            return Err(failed(
                reasons.fold("it was refused".into(), |text: String, why| format!("{text}: {why:.300}")),
            ));
        };
        let fields = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &self.callback.address()),
            ("code_verifier", &self.verifier),
        ];
        let tokens = self.login.request_tokens(&self.record, &fields).await?;
        let _lock = self.login.lock().await?;
        self.login.write(Some(&Record { tokens, ..self.record.clone() })).await.map(drop)
    }
}

/// What the resource asks for, and what it has asked for since the last login.
fn scopes(
    challenge: Option<Challenge>,
    resource: Option<&Resource>,
    server: &Server,
    earlier: Option<Record>,
) -> Vec<String> {
    let named = challenge.and_then(|it| it.scope).map(|text| text.split_whitespace().map(String::from).collect());
    let mut scopes: Vec<String> = named.or_else(|| resource?.scopes_supported.clone()).unwrap_or_default();
    scopes.extend(earlier.into_iter().flat_map(|record| record.scopes));
    // Some servers give a refresh token only for this scope. Alone, it would replace the server's default scopes.
    if !scopes.is_empty() {
        scopes.extend(server.scopes_supported.iter().flatten().filter(|scope| *scope == "offline_access").cloned());
    }
    scopes.sort();
    scopes.dedup();
    scopes
}

fn random_text() -> Result<String, Error> {
    let bytes = ring::rand::generate::<[u8; 32]>(&ring::rand::SystemRandom::new());
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes.map_err(|_| failed("the system gave no random numbers"))?.expose()))
}
