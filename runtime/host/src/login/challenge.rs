//! What a server's `WWW-Authenticate` header asks for.

use reqwest::header::{HeaderMap, WWW_AUTHENTICATE};

#[derive(Debug, Default, PartialEq)]
pub struct Challenge {
    pub resource_metadata: Option<String>,
    pub scope: Option<String>,
    pub error: Option<String>,
}

impl Challenge {
    /// Reads the first challenge of the scheme `Bearer`.
    pub fn of(headers: &HeaderMap) -> Self {
        let values = headers.get_all(WWW_AUTHENTICATE).into_iter().filter_map(|value| value.to_str().ok());
        let mut challenges = values.flat_map(|value| http_auth::ChallengeParser::new(value).map_while(Result::ok));
        let Some(bearer) = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer")) else {
            return Self::default();
        };
        let field = |name: &str| {
            bearer.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_unescaped())
        };
        Self { resource_metadata: field("resource_metadata"), scope: field("scope"), error: field("error") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_bearer_challenge_is_read() {
        let header = r#"Basic scope="no", bearer Scope="a b", error=insufficient_scope, realm="x, scope=\"no\"""#;
        let challenge = Challenge::of(&HeaderMap::from_iter([(WWW_AUTHENTICATE, header.parse().unwrap())]));
        let (scope, error) = (Some("a b".into()), Some("insufficient_scope".into()));
        assert_eq!(challenge, Challenge { resource_metadata: None, scope, error });
    }
}
