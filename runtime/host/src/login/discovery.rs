//! Finds a resource's authorization server (RFC 9728) and that server's endpoints (RFC 8414, OpenID Connect).

use super::challenge::Challenge;
use super::failed;
use super::reach::Reach;
use crate::Machine;
use dsh_kernel::Error;
use reqwest::{Method, Request};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

#[derive(Deserialize)]
pub struct Resource {
    /// The audience to ask a token for.
    pub resource: String,
    authorization_servers: Vec<String>,
    pub scopes_supported: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
pub struct Server {
    pub issuer: String,
    pub authorization_endpoint: String,
    pub token_endpoint: String,
    pub registration_endpoint: Option<String>,
    pub revocation_endpoint: Option<String>,
    pub scopes_supported: Option<Vec<String>>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub code_challenge_methods_supported: Option<Vec<String>>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
}

/// `challenge` is absent if the resource answered without asking for a login.
pub async fn discover(
    machine: &Machine,
    reach: &Reach,
    url: &Url,
    challenge: Option<&Challenge>,
) -> Result<(Option<Resource>, Server), Error> {
    let places = match challenge.and_then(|challenge| challenge.resource_metadata.as_ref()) {
        Some(named) => vec![reach.admit(named)?],
        None => resource_places(url),
    };
    let Some(resource) = first_found::<Resource>(machine, reach, places).await? else {
        // Servers from before RFC 9728 are their own authorization server.
        let origin = url.origin().ascii_serialization();
        let found = first_found(machine, reach, server_places(&reach.admit(&origin)?)).await?;
        let server = found.or_else(|| challenge.map(|_| with_usual_endpoints(&origin)));
        return Ok((None, server.ok_or_else(|| failed("the server asks for no login"))?));
    };
    if !covers(&resource.resource, url) {
        return Err(failed(format!("the server's metadata is that of another resource, {:?}", resource.resource)));
    }
    let issuer = resource.authorization_servers.first().ok_or_else(|| failed("the server names no place to log in"))?;
    match first_found::<Server>(machine, reach, server_places(&reach.admit(issuer)?)).await? {
        None => Err(failed(format!("the authorization server {issuer:?} publishes no metadata"))),
        Some(server) if server.issuer.trim_end_matches('/') != issuer.trim_end_matches('/') => {
            Err(failed(format!("the authorization server {issuer:?} claims to be {:?}", server.issuer)))
        }
        Some(server) => Ok((Some(resource), server)),
    }
}

async fn first_found<T: DeserializeOwned>(
    machine: &Machine,
    reach: &Reach,
    places: Vec<Url>,
) -> Result<Option<T>, Error> {
    for place in places {
        let (status, body) = reach.json(machine, Request::new(Method::GET, place)).await?;
        if let Some(found) = T::deserialize(body).ok().filter(|_| status.is_success()) {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

fn with_usual_endpoints(origin: &str) -> Server {
    Server {
        issuer: origin.into(),
        authorization_endpoint: format!("{origin}/authorize"),
        token_endpoint: format!("{origin}/token"),
        registration_endpoint: Some(format!("{origin}/register")),
        ..Server::default()
    }
}

fn resource_places(url: &Url) -> Vec<Url> {
    let known = "/.well-known/oauth-protected-resource";
    with_paths(url, [format!("{known}{}", url.path().trim_end_matches('/')), known.into()])
}

fn server_places(issuer: &Url) -> Vec<Url> {
    let (path, openid) = (issuer.path().trim_end_matches('/'), "/.well-known/openid-configuration");
    let oauth = format!("/.well-known/oauth-authorization-server{path}");
    with_paths(issuer, [oauth, format!("{openid}{path}"), format!("{path}{openid}")])
}

fn with_paths<const N: usize>(url: &Url, paths: [String; N]) -> Vec<Url> {
    let mut places = Vec::from(paths.map(|path| {
        let mut place = url.clone();
        place.set_path(&path);
        place.set_query(None);
        place
    }));
    places.dedup();
    places
}

/// Without this check, a server could get a token that is good for another.
fn covers(resource: &str, url: &Url) -> bool {
    let folder = |url: &Url| format!("{}/", url.path().trim_end_matches('/'));
    Url::parse(resource)
        .is_ok_and(|resource| resource.origin() == url.origin() && folder(url).starts_with(&folder(&resource)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(places: Vec<Url>) -> Vec<String> {
        places.iter().map(|place| place[url::Position::BeforePath..].replace(".well-known", "W")).collect()
    }

    #[test]
    fn the_well_known_places_are_tried_in_the_specified_order() {
        let (root, tenant) = ("https://a.test".parse().unwrap(), "https://a.test/t/?key=1".parse().unwrap());
        assert_eq!(paths(server_places(&root)), ["/W/oauth-authorization-server", "/W/openid-configuration"]);
        assert_eq!(
            paths(server_places(&tenant)),
            ["/W/oauth-authorization-server/t", "/W/openid-configuration/t", "/t/W/openid-configuration"]
        );
        assert_eq!(paths(resource_places(&tenant)), ["/W/oauth-protected-resource/t", "/W/oauth-protected-resource"]);
    }

    #[test]
    fn a_resource_covers_only_what_lies_beneath_it() {
        let url = "https://a.test/v1/mcp".parse().unwrap();
        let resources = ["https://A.test", "https://a.test/v1/mcp/", "https://a.test/v1/m", "https://b.test/v1/mcp"];
        assert_eq!(resources.map(|resource| covers(resource, &url)), [true, true, false, false]);
    }
}
