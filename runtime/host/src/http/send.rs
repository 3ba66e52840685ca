//! A guest's request, followed through its redirects with the row's grants checked at each.

use super::grant::{Grants, Place, SecretGrant, parse_url};
use super::secret::{self, Redactor};
use super::{Request, display_url, with_idle_timeout};
use crate::Machine;
use crate::login::Login;
use bytes::Bytes;
use dsh_config::Credentials;
use dsh_kernel::{Confinement, Error, Instance};
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, StatusCode};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use url::Url;

const MAX_REDIRECTS: usize = 10;

/// A plugin may not set these headers, which could steer the request past its grant or change where the server thinks
/// that it ends.
const HOST_HEADERS: [&str; 7] =
    ["connection", "content-length", "host", "proxy-authorization", "te", "transfer-encoding", "upgrade"];

pub struct SendOutcome {
    pub response: reqwest::Response,
    pub redactor: Redactor,
}

/// `body` replaces the request's own. `own_headers` are the host's, which a plugin may not set.
pub async fn send(
    machine: &Arc<Machine>,
    grants: &Grants,
    instance: &Instance,
    confinement: Option<&Confinement>,
    request: Request,
    body: Option<Bytes>,
    own_headers: HeaderMap,
) -> Result<SendOutcome, Error> {
    let url = parse_url(&request.url, None).map_err(|cause| Error::invalid(format!("bad URL: {cause}")))?;
    let check_url = |url: &Url| {
        let scope = grants.check_url_under(url, confinement);
        instance.audit("http", &url.origin().ascii_serialization(), scope.is_ok());
        scope
    };
    let scope = check_url(&url)?;

    let credentials = machine.credentials();
    let value_of = |grant: &SecretGrant| credentials.get(&grant.name).map(|credential| credential.expose());
    let secrets = Vec::from_iter(grants.secrets(&url).filter_map(value_of));
    let chosen = grants.secret(&url, request.secret.as_deref());
    let chosen =
        chosen.inspect_err(|_| instance.audit("secret", request.secret.as_deref().unwrap_or_default(), false))?;
    let mut first =
        Hop::new(&request.method, url.clone(), &request.headers, body.unwrap_or_else(|| request.body.into()))?;
    first.headers.extend(own_headers);
    if let Some(grant) = chosen {
        instance.audit("secret", &grant.name, true);
        first.add_secret(grant, value_of(grant), &Credentials::path(&machine.environment))?;
    }

    let idle_limit = request.idle_timeout_ms.map(Duration::from_millis);
    let follow = async |token: Option<String>| {
        let (mut hop, mut scope) = (first.clone(), scope);
        let redactor = Redactor::new(secrets.iter().copied().chain(token.as_deref()));
        token.map(|token| hop.add_token(&token)).transpose()?;
        for _ in 0..=MAX_REDIRECTS {
            let response =
                with_idle_timeout(idle_limit, &display_url(&hop.url), machine.network.exchange(hop.request(), scope))
                    .await??;
            let location = response.headers().get(header::LOCATION).filter(|_| request.follow_redirects);
            let Some(location) = location.filter(|_| matches!(response.status().as_u16(), 301..=303 | 307 | 308))
            else {
                return Ok(SendOutcome { response, redactor });
            };
            let from = display_url(&hop.url);
            let redirected =
                |Error { code, message }| Error { code, message: format!("{from} redirects, but {message}") };
            // The location is redacted first, or the server could have the secret carried to another origin in the URL.
            hop.redirect(response.status(), &redactor.text(location.as_bytes())).map_err(redirected)?;
            scope = check_url(&hop.url).map_err(redirected)?;
        }
        Err(Error::invalid(format!("gave up at {} after {MAX_REDIRECTS} redirects", display_url(&hop.url))))
    };

    let name = grants.login(&url).filter(|_| !first.headers.contains_key(header::AUTHORIZATION));
    let Some(name) = name else { return follow(None).await };
    let login = Login::new(machine.clone(), name, &url);
    let Some(token) = login.token().await? else { return follow(None).await };
    instance.audit("login", name, true);
    let mut outcome = follow(Some(token.clone())).await?;
    // A refusal from where the request was redirected says nothing of the token.
    let refusal = |it: &SendOutcome| (it.response.url().origin() == url.origin()).then(|| it.response.status());
    if refusal(&outcome) == Some(StatusCode::UNAUTHORIZED)
        && let Some(renewed) = login.renew(&token).await?
    {
        outcome = follow(Some(renewed)).await?;
    }
    if refusal(&outcome) == Some(StatusCode::FORBIDDEN) {
        login.note_demanded_scopes(outcome.response.headers()).await?;
    }
    Ok(outcome)
}

pub fn check(machine: &Machine, grants: &Grants, url: &str, secret: Option<&str>) -> Result<(), Error> {
    let url = parse_url(url, None).map_err(|cause| Error::invalid(format!("bad URL: {cause}")))?;
    grants.check_url(&url)?;
    let Some(grant) = grants.secret(&url, secret)? else { return Ok(()) };
    let credentials = machine.credentials();
    let value = credentials.get(&grant.name).map(|credential| credential.expose());
    let store = Credentials::path(&machine.environment);
    secret::text(grant, value, &store)?.map(drop).ok_or_else(|| secret::missing_credential(&grant.name, &store))
}

#[derive(Clone)]
struct Hop {
    method: Method,
    url: Url,
    headers: HeaderMap,
    body: Bytes,
    /// The body without its secret, if it has one.
    plain_body: Option<Bytes>,
}

impl Hop {
    fn new(method: &str, url: Url, given: &[(String, String)], body: Bytes) -> Result<Self, Error> {
        let method = method.parse().ok().filter(|_| !method.eq_ignore_ascii_case("CONNECT"));
        let method = method.ok_or_else(|| Error::invalid("the request's method is not one that plugins may use"))?;
        let mut headers = HeaderMap::new();
        for (name, value) in given {
            let invalid = || Error::invalid(format!("the header {name:?} is not valid in HTTP"));
            let key = HeaderName::try_from(name).map_err(|_| invalid())?;
            if HOST_HEADERS.contains(&key.as_str()) {
                return Err(Error::invalid(format!("the header {key} is the host's to set; leave it out")));
            }
            let mut value = HeaderValue::try_from(value).map_err(|_| invalid())?;
            value.set_sensitive(key == header::AUTHORIZATION || key == header::COOKIE);
            headers.try_append(key, value).map_err(|_| Error::invalid("the request has too many headers"))?;
        }
        Ok(Self { method, url, headers, body, plain_body: None })
    }

    fn add_secret(&mut self, grant: &SecretGrant, value: Option<&str>, store: &Path) -> Result<(), Error> {
        let taken = |what: String| Error::invalid(format!("{what} carries {}; leave it out", grant.name));
        match &grant.place {
            Place::Header(name) if self.headers.contains_key(name) => return Err(taken(format!("the header {name}"))),
            Place::Query(name) if self.url.query_pairs().any(|(other, _)| other == *name) => {
                return Err(taken(format!("the parameter {name}")));
            }
            _ => {}
        }
        let Some(text) = secret::text(grant, value, store)? else { return Ok(()) };
        // The redactor would not recognise an echo of the secret that is compressed or cut into ranges.
        self.headers.remove(header::ACCEPT_ENCODING);
        self.headers.remove(header::RANGE);
        match &grant.place {
            Place::Header(name) => {
                let mut value = HeaderValue::try_from(text).expect("both parts are checked");
                value.set_sensitive(true);
                self.headers.try_insert(name, value).map_err(|_| Error::invalid("the request has too many headers"))?;
            }
            Place::Query(name) => _ = self.url.query_pairs_mut().append_pair(name, &text),
            Place::Field(name) => {
                let media_type = self.headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
                let body = secret::with_field(&self.body, media_type.unwrap_or_default(), name, &text);
                self.plain_body = Some(std::mem::replace(&mut self.body, body.map_err(Error::invalid)?.into()));
            }
        }
        Ok(())
    }

    fn add_token(&mut self, token: &str) -> Result<(), Error> {
        let (name, place) = ("the login's token".into(), Place::Header(header::AUTHORIZATION));
        self.add_secret(
            &SecretGrant { name, place, prefix: "Bearer ".into(), optional: true },
            Some(token),
            Path::new(""),
        )
    }

    fn request(&self) -> reqwest::Request {
        let mut request = reqwest::Request::new(self.method.clone(), self.url.clone());
        *request.headers_mut() = self.headers.clone();
        *request.body_mut() = Some(self.body.clone().into());
        request
    }

    fn redirect(&mut self, status: StatusCode, location: &str) -> Result<(), Error> {
        let url =
            parse_url(location, Some(&self.url)).map_err(|cause| Error::invalid(format!("the URL is bad: {cause}")))?;
        if url.origin() != self.url.origin() {
            let kept = self.headers.iter().filter(|(_, value)| !value.is_sensitive());
            self.headers = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
            self.body = self.plain_body.take().unwrap_or(self.body.clone());
        }
        let becomes_get = match status {
            StatusCode::SEE_OTHER => self.method != Method::HEAD,
            StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND => self.method == Method::POST,
            _ => false,
        };
        if becomes_get {
            (self.method, self.body, self.plain_body) = (Method::GET, Bytes::new(), None);
            self.headers.remove(header::CONTENT_TYPE);
        }
        self.url = url;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hop(method: &str, header: &str) -> Result<Hop, Error> {
        hop_with(Place::Header(HeaderName::from_static("x-key")), method, header)
    }

    fn hop_with(place: Place, method: &str, header: &str) -> Result<Hop, Error> {
        let grant = SecretGrant { name: "KEY".into(), place, prefix: String::new(), optional: false };
        let mut hop =
            Hop::new(method, "https://a.test/x?a=1".parse().unwrap(), &[(header.into(), "v".into())], "{}".into())?;
        hop.add_secret(&grant, Some("secret"), Path::new("/keys.yaml"))?;
        Ok(hop)
    }

    #[test]
    fn a_guest_cannot_steer_a_request_or_replace_its_secret() {
        assert!(hop("POST", "accept").is_ok());
        for (method, header) in [("POST", "Host"), ("POST", "x-KEY"), ("POST", "a\r\nb"), ("connect", "accept")] {
            assert!(hop(method, header).is_err_and(|error| error.code == "INVALID"), "{method} {header}");
        }
    }

    #[test]
    fn a_secret_in_the_query_or_the_body_does_not_follow_a_redirect_to_another_origin() {
        assert!(hop_with(Place::Query("a".into()), "GET", "accept").is_err());
        for place in [Place::Query("key".into()), Place::Field("key".into())] {
            let mut hop = hop_with(place, "POST", "accept").unwrap();
            let has_secret = |hop: &Hop| format!("{} {:?}", hop.url, hop.body).contains("secret");
            assert!(has_secret(&hop));
            hop.redirect(StatusCode::TEMPORARY_REDIRECT, "//b.test").unwrap();
            assert!(!has_secret(&hop) && hop.body == "{}");
        }
    }

    #[test]
    fn credentials_stay_with_their_origin() {
        let cases = [
            (307, "/y", Method::POST, true),
            (302, "https://a.test:443/y", Method::GET, true),
            (308, "http://a.test/x", Method::POST, false),
            (303, "//b.test", Method::GET, false),
        ];
        for (status, location, method, keeps) in cases {
            let mut hop = hop("POST", "cookie").unwrap();
            hop.redirect(StatusCode::from_u16(status).unwrap(), location).unwrap();
            let has = |name| hop.headers.contains_key(name);
            assert_eq!((has("x-key"), has("cookie")), (keeps, keeps), "{location}");
            assert_eq!((hop.body.is_empty(), &hop.method), (method == Method::GET, &method), "{location}");
        }
        assert!(hop("GET", "accept").unwrap().redirect(StatusCode::FOUND, "file:///x").is_err());
    }
}
