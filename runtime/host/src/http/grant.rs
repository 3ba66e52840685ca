//! A row's `http` grants, and what they allow. This module does no I/O.

use super::address::{is_loopback, is_public};
use crate::hosts::{Openings, Target};
use dsh_kernel::{Confinement, Error, SandboxMode, missing_grants};
use reqwest::header::{HeaderName, HeaderValue};
use serde::Deserialize;
use url::{Host, Origin, Url};

#[derive(Debug, Default, Deserialize)]
pub struct Grants(Vec<Grant>);

#[derive(Debug, Deserialize)]
#[serde(try_from = "WrittenGrant")]
struct Grant {
    origins: Origins,
    secret: Option<SecretGrant>,
    login: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenGrant {
    origin: String,
    secret: Option<SecretGrant>,
    login: Option<String>,
    #[serde(default)]
    confined: bool,
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "WrittenSecret")]
pub struct SecretGrant {
    pub name: String,
    pub place: Place,
    pub prefix: String,
    /// If the secret is optional and has no value, the request goes out without it.
    pub optional: bool,
}

/// Where in a request a secret goes.
#[derive(Debug)]
pub enum Place {
    Header(HeaderName),
    Query(String),
    /// A field of a body that is a JSON object or a form.
    Field(String),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenSecret {
    name: String,
    header: Option<String>,
    query: Option<String>,
    field: Option<String>,
    #[serde(default)]
    prefix: String,
    #[serde(default)]
    optional: bool,
}

impl TryFrom<WrittenSecret> for SecretGrant {
    type Error = String;

    fn try_from(WrittenSecret { name, header, query, field, prefix, optional }: WrittenSecret) -> Result<Self, String> {
        if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') || name.is_empty() {
            return Err("a secret must be given as the name of a variable, not as its value".into());
        }
        let invalid = || format!("the header or prefix of {name} is not valid in HTTP");
        HeaderValue::try_from(&prefix).map_err(|_| invalid())?;
        let place = match (header, query, field) {
            (Some(header), None, None) => Place::Header(header.try_into().map_err(|_| invalid())?),
            (None, Some(query), None) => Place::Query(query),
            (None, None, Some(field)) => Place::Field(field),
            _ => return Err(format!("the secret {name} needs exactly one of `header`, `query` and `field`")),
        };
        Ok(Self { name, place, prefix, optional })
    }
}

#[derive(Debug)]
enum Origins {
    Exactly(Origin),
    /// Names that end in `suffix`, which starts with a dot.
    Subdomains {
        scheme: String,
        suffix: String,
        port: Option<u16>,
    },
    Any,
    /// Every port of `localhost` and of the loopback addresses.
    Loopback,
    /// Those that the caller's confinement opens.
    Confined,
}

/// The addresses that a granted URL's host name may resolve to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AddressScope {
    Anywhere,
    PublicOnly,
}

/// Parses an `http` or `https` URL. An error does not repeat the URL, since it may hold a password.
pub fn parse_url(text: &str, base: Option<&Url>) -> Result<Url, String> {
    match Url::options().base_url(base).parse(text) {
        Ok(url) if !url.username().is_empty() || url.password().is_some() => {
            Err("it holds a user name or password; grant a secret instead".into())
        }
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => Err("it must start with http:// or https://".into()),
        Err(cause) => Err(cause.to_string()),
    }
}

impl TryFrom<WrittenGrant> for Grant {
    type Error = String;

    fn try_from(WrittenGrant { origin, secret, login, confined }: WrittenGrant) -> Result<Self, String> {
        let display_url = origin.rsplit('@').next().and_then(|rest| rest.split('?').next()).unwrap_or_default();
        let origins =
            Origins::parse(origin.trim()).map_err(|cause| format!("{display_url:?} is no usable URL: {cause}"))?;
        let origins = match (origins, confined) {
            (Origins::Any, true) => Origins::Confined,
            (_, true) => return Err(format!("`confined` goes with the origin \"*\", and not with {display_url:?}")),
            (origins, false) => origins,
        };
        if (secret.is_some() || login.is_some()) && !matches!(origins, Origins::Exactly(_)) {
            return Err(format!("the wildcard {display_url:?} can't carry a secret or a login; name one origin"));
        }
        Ok(Self { origins, secret, login })
    }
}

impl Origins {
    fn parse(text: &str) -> Result<Self, String> {
        if text == "*" {
            return Ok(Self::Any);
        }
        if text == "loopback" {
            return Ok(Self::Loopback);
        }
        let url = parse_url(&if text.starts_with("*.") { format!("https://{text}") } else { text.into() }, None)?;
        let host = url.host_str().unwrap_or_default();
        match host.strip_prefix('*') {
            _ if !host.contains('*') => Ok(Self::Exactly(url.origin())),
            Some(suffix) if suffix.starts_with('.') && suffix.len() > 1 && !suffix.contains('*') => {
                Ok(Self::Subdomains { scheme: url.scheme().into(), suffix: suffix.into(), port: url.port() })
            }
            _ => Err("write a wildcard as \"*\" or \"*.example.com\"".into()),
        }
    }

    fn contains(&self, url: &Url) -> bool {
        match self {
            Self::Exactly(origin) => *origin == url.origin(),
            Self::Subdomains { scheme, suffix, port } => {
                url.scheme() == scheme && url.port() == *port && url.domain().is_some_and(|name| name.ends_with(suffix))
            }
            Self::Confined => false,
            Self::Any => match url.host() {
                Some(Host::Ipv4(address)) => is_public(address.into()),
                Some(Host::Ipv6(address)) => is_public(address.into()),
                name => name.is_some_and(|name| !is_loopback(&name)),
            },
            // A name under `localhost` is left out, since a resolver may send it elsewhere.
            Self::Loopback => match url.host() {
                Some(Host::Ipv4(address)) => address.is_loopback(),
                Some(Host::Ipv6(address)) => address.is_loopback(),
                name => name == Some(Host::Domain("localhost")),
            },
        }
    }
}

impl Grants {
    fn covering(&self, url: &Url) -> impl Iterator<Item = &Grant> {
        self.0.iter().filter(|grant| grant.origins.contains(url))
    }

    pub fn secret_names(&self) -> impl Iterator<Item = String> {
        self.0.iter().filter_map(|grant| Some(grant.secret.as_ref()?.name.clone()))
    }

    pub fn check_url(&self, url: &Url) -> Result<AddressScope, Error> {
        if self.covering(url).any(|grant| matches!(grant.origins, Origins::Exactly(_) | Origins::Loopback)) {
            return Ok(AddressScope::Anywhere);
        }
        self.covering(url).next().map(|_| AddressScope::PublicOnly).ok_or_else(|| {
            let origin = url.origin().ascii_serialization();
            let remedy = missing_grants([format!("http: [{{origin: \"{origin}\"}}]").as_str()]);
            Error::denied(format!("the plugin may not reach {origin}: {remedy}"))
        })
    }

    /// Like [`Self::check_url`], for a request that has a context.
    pub fn check_url_under(&self, url: &Url, confinement: Option<&Confinement>) -> Result<AddressScope, Error> {
        let is_confined = self.0.iter().any(|grant| matches!(grant.origins, Origins::Confined));
        let (checked, confinement) = (self.check_url(url), confinement.filter(|_| is_confined));
        let target = Target::new(url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
        let Some((confinement, target)) = confinement.zip(target).filter(|_| checked.is_err()) else { return checked };
        let is_open = confinement.network || confinement.mode == SandboxMode::DangerFullAccess;
        match Openings::of(confinement)?.covers(&target) {
            true if target.is_address() => Ok(AddressScope::Anywhere),
            is_listed if is_listed || is_open && Origins::Any.contains(url) => Ok(AddressScope::PublicOnly),
            _ => Err(Error::new("HOST_DENIED", target.entry())),
        }
    }

    /// Returns the widest scope of the grants that cover a host name, at any port.
    pub fn check_name(&self, name: &str) -> Option<AddressScope> {
        let scopes = self.0.iter().filter_map(|grant| match &grant.origins {
            Origins::Exactly(Origin::Tuple(_, Host::Domain(host), _)) if host == name => Some(AddressScope::Anywhere),
            Origins::Subdomains { suffix, .. } if name.ends_with(suffix) => Some(AddressScope::PublicOnly),
            Origins::Loopback if name == "localhost" => Some(AddressScope::Anywhere),
            Origins::Any if !is_loopback(&Host::Domain(name)) => Some(AddressScope::PublicOnly),
            _ => None,
        });
        scopes.max_by_key(|scope| *scope == AddressScope::Anywhere)
    }

    /// Every secret that is granted for the URL's origin.
    pub fn secrets(&self, url: &Url) -> impl Iterator<Item = &SecretGrant> {
        self.covering(url).filter_map(|grant| grant.secret.as_ref())
    }

    /// The name of the login that is granted for the URL's origin.
    pub fn login(&self, url: &Url) -> Option<&str> {
        self.covering(url).find_map(|grant| grant.login.as_deref())
    }

    /// Finds the secret that a request asks for, as `NAME` or `NAME header`. A request that names no secret gets the
    /// first one, and an empty name gets none.
    pub fn secret(&self, url: &Url, wanted: Option<&str>) -> Result<Option<&SecretGrant>, Error> {
        let (name, header) = match wanted {
            None => return Ok(self.secrets(url).next()),
            Some("") => return Ok(None),
            Some(wanted) => wanted.split_once(' ').map_or((wanted, None), |(name, header)| (name, Some(header))),
        };
        let fits = |secret: &&SecretGrant| {
            secret.name == name
                && header.is_none_or(|header| matches!(&secret.place, Place::Header(own) if own == header))
        };
        self.secrets(url).find(fits).map(Some).ok_or_else(|| {
            let origin = url.origin().ascii_serialization();
            let header = header.filter(|header| *header != "authorization");
            let secret =
                format!("{{name: {name}, header: {}}}", header.unwrap_or("authorization, prefix: \"Bearer \""));
            let remedy = missing_grants([format!("http: [{{origin: \"{origin}\", secret: {secret}}}]").as_str()]);
            Error::denied(format!("the plugin may not send {name} to {origin}: {remedy}"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{AddressScope::*, *};
    use serde_json::{Value, json};

    fn read(grants: Value) -> Result<Grants, String> {
        serde_json::from_value(grants).map_err(|error| error.to_string())
    }

    fn url(text: &str) -> Url {
        parse_url(text, None).unwrap()
    }

    #[test]
    fn a_grant_covers_its_origins_and_no_others() {
        let cases = [
            ("https://a.test/v1/", "https://A.test:443/other", Some(Anywhere)),
            ("https://a.test", "http://a.test", None),
            ("https://a.test", "https://a.test:444", None),
            ("https://a.test", "https://b.a.test", None),
            ("https://a.test", "https://a.test.b.test", None),
            ("http://127.0.0.1:8080", "http://127.0.0.1:8080/x", Some(Anywhere)),
            ("http://127.0.0.1:8080", "http://localhost:8080", None),
            ("http://[::1]:1", "http://[0::1]:1", Some(Anywhere)),
            ("*.a.test", "https://c.b.a.test", Some(PublicOnly)),
            ("*.a.test", "https://a.test", None),
            ("*.a.test", "https://ba.test", None),
            ("*.a.test", "http://b.a.test", None),
            ("*.a.test", "https://b.a.test:8443", None),
            ("http://*.a.test:81", "http://b.a.test:81", Some(PublicOnly)),
            ("*", "http://a.test:81", Some(PublicOnly)),
            ("*", "https://1.1.1.1", Some(PublicOnly)),
            ("*", "http://10.0.0.1", None),
            ("*", "http://0x7f.1", None),
            ("*", "http://[::ffff:127.0.0.1]", None),
            ("*", "http://app.localhost.", None),
            ("loopback", "http://localhost:81", Some(Anywhere)),
            ("loopback", "https://127.0.0.1", Some(Anywhere)),
            ("loopback", "http://[::1]:81", Some(Anywhere)),
            ("loopback", "http://app.localhost", None),
            ("loopback", "http://10.0.0.1", None),
            ("loopback", "http://a.test", None),
        ];
        for (origin, target, expected) in cases {
            let grants = read(json!([{"origin": origin}])).unwrap();
            assert_eq!(grants.check_url(&url(target)).ok(), expected, "{origin} for {target}");
        }
        let both = read(json!([{"origin": "*"}, {"origin": "http://nas.test"}])).unwrap();
        assert_eq!(both.check_url(&url("http://nas.test")).ok(), Some(Anywhere));
    }

    #[test]
    fn a_confined_grant_covers_what_the_confinement_opens() {
        let grants = read(json!([{"origin": "*", "confined": true}])).unwrap();
        for (network, target, expected) in [
            (false, "https://a.test", Ok(PublicOnly)),
            (false, "http://10.0.0.1:81", Ok(Anywhere)),
            (false, "https://b.test", Err("b.test")),
            (false, "http://127.0.0.1", Err("localhost:80")),
            (true, "https://b.test", Ok(PublicOnly)),
            (true, "http://10.0.0.2", Err("10.0.0.2")),
        ] {
            let (mode, extra) = (SandboxMode::ReadOnly, Some(json!({"hosts": ["a.test", "10.0.0.1:81"]}).to_string()));
            let confinement = Confinement { mode, roots: vec![], temp: None, network, readable: vec![], extra };
            let checked = grants.check_url_under(&url(target), Some(&confinement));
            assert_eq!(checked.map_err(|error| error.message), expected.map_err(String::from), "{target}");
            assert!(grants.check_url_under(&url(target), None).is_err());
        }
    }

    #[test]
    fn a_secret_belongs_to_its_origin() {
        let with = |origin: &str, name: &str| json!({"origin": origin, "secret": {"name": name, "header": "x-key"}});
        let grants = [json!({"origin": "*"}), with("https://a.test", "A"), with("https://a.test/v2", "B")];
        let grants = read(json!(grants)).unwrap();
        let cases = [
            ("https://a.test", None, Ok(Some("A"))),
            ("https://a.test", Some("B"), Ok(Some("B"))),
            ("https://a.test", Some("B X-Key"), Ok(Some("B"))),
            ("https://a.test", Some("B authorization"), Err(())),
            ("https://a.test", Some(""), Ok(None)),
            ("https://b.test", None, Ok(None)),
            ("http://a.test", Some("A"), Err(())),
        ];
        for (target, name, expected) in cases {
            let found = grants.secret(&url(target), name).map(|secret| secret.map(|secret| secret.name.as_str()));
            assert_eq!(found.map_err(drop), expected, "{target} {name:?}");
        }
    }

    #[test]
    fn a_bad_grant_says_why_and_repeats_no_secret() {
        let secret = |name: &str, header: &str| json!({"name": name, "header": header});
        let cases = [
            (json!({"origin": "localhost:8080"}), "must start with http"),
            (json!({"origin": "127.0.0.1:8080/v1"}), "must start with http"),
            (json!({"origin": "https://me:hunter2@a.test"}), "password"),
            (json!({"origin": "https://a*.test"}), "wildcard"),
            (json!({"origin": "*.a.test", "secret": secret("K", "h")}), "can't carry a secret"),
            (json!({"origin": "*", "secret": secret("K", "h")}), "can't carry a secret"),
            (json!({"origin": "*.a.test", "login": "a"}), "or a login"),
            (json!({"origin": "https://a.test", "secret": secret("sk-hunter2", "h")}), "name of a variable"),
            (json!({"origin": "https://a.test", "secret": secret("K", "a b")}), "not valid in HTTP"),
            (json!({"origin": "https://a.test", "secret": {"name": "K", "header": "h", "query": "q"}}), "exactly one"),
        ];
        for (grant, expected) in cases {
            let message = read(json!([grant])).unwrap_err();
            assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
        }
    }
}
