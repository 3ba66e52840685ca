//! Puts a secret into a request, and keeps it out of everything that comes back.

use super::grant::SecretGrant;
use dsh_kernel::Error;
use memchr::memmem;
use serde::de::IgnoredAny;
use serde_json::json;
use std::collections::BTreeMap;
use std::path::Path;
use url::form_urlencoded;

/// A shorter secret is not redacted. It is a placeholder for a server that checks nothing, such as `EMPTY`, and may
/// well be ordinary text.
const MIN_HIDDEN_BYTES: usize = 8;

/// The text that a request carries for `value`, unless the secret is optional and unset. `store` is the credentials file.
pub fn text(grant: &SecretGrant, value: Option<&str>, store: &Path) -> Result<Option<String>, Error> {
    let name = &grant.name;
    match value.map(str::trim).filter(|value| !value.is_empty()) {
        None if grant.optional => Ok(None),
        None => Err(missing_credential(name, store)),
        Some(value) if !value.bytes().all(|byte| byte.is_ascii_graphic()) => {
            let message =
                format!("{name} holds a space, a line break or a character outside ASCII; set it to the key alone");
            Err(Error::new("INVALID_CREDENTIAL", message))
        }
        Some(value) => Ok(Some(format!("{}{value}", grant.prefix))),
    }
}

/// Returns `body` with one more field. The rest stays byte for byte, and a body that has the field already is refused.
pub fn with_field(body: &[u8], media_type: &str, field: &str, secret: &str) -> Result<Vec<u8>, String> {
    let taken = || format!("the body's field {field} carries a secret; leave it out");
    if media_type.to_ascii_lowercase().starts_with("application/x-www-form-urlencoded") {
        if form_urlencoded::parse(body).any(|(name, _)| name == field) {
            return Err(taken());
        }
        let pair = form_urlencoded::Serializer::new(String::new()).append_pair(field, secret).finish();
        return Ok([pair.as_bytes(), if body.is_empty() { b"" } else { b"&" }, body].concat());
    }
    let fields = serde_json::from_slice::<BTreeMap<String, IgnoredAny>>(body);
    let fields = fields
        .map_err(|_| format!("the secret goes in the field {field}, so the body must be a JSON object or a form"))?;
    if fields.contains_key(field) {
        return Err(taken());
    }
    let start = format!("{{{}:{}{}", json!(field), json!(secret), if fields.is_empty() { "" } else { "," });
    Ok([start.as_bytes(), &body.trim_ascii_start()[1..]].concat())
}

pub fn missing_credential(name: &str, store: &Path) -> Error {
    let ways = format!("run `dsh auth {name}` to store it in {}, export it, or set it in .env", store.display());
    Error::new("MISSING_CREDENTIAL", format!("the key {name} is not set; {ways}"))
}

/// Overwrites secrets with asterisks, in a stream that may be split anywhere.
#[derive(Clone, Default)]
pub struct Redactor {
    secrets: Vec<Vec<u8>>,
    /// The end of the stream so far, which could be the start of a secret.
    pending: Vec<u8>,
}

impl Redactor {
    /// Each secret is also redacted in the forms that it takes inside JSON and URLs.
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        let spellings = |secret: &str| {
            let in_json = secret.replace('\\', r"\\").replace('"', "\\\"");
            let in_url = form_urlencoded::byte_serialize(secret.as_bytes()).collect();
            [secret.to_owned(), in_json.replace('/', r"\/"), in_json, in_url].map(String::into_bytes)
        };
        let secrets = secrets.into_iter().map(str::trim).filter(|secret| secret.len() >= MIN_HIDDEN_BYTES);
        let mut secrets: Vec<_> = secrets.flat_map(spellings).collect();
        secrets.sort();
        secrets.dedup();
        Self { secrets, pending: Vec::new() }
    }

    pub fn text(&self, bytes: &[u8]) -> String {
        String::from_utf8_lossy(&self.bytes(bytes)).into_owned()
    }

    pub fn bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let mut bytes = bytes.to_vec();
        self.mask(&mut bytes);
        bytes
    }

    /// Adds bytes, and returns as much of the stream as is known to be safe.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut safe = Vec::new();
        self.push_to(bytes, &mut safe);
        safe
    }

    /// Like `push`, but appends the safe bytes to `out`.
    pub fn push_to(&mut self, bytes: &[u8], out: &mut Vec<u8>) {
        let start = out.len();
        out.append(&mut self.pending);
        out.extend_from_slice(bytes);
        let added = &mut out[start..];
        self.mask(added);
        let started = |secret: &Vec<u8>| (1..secret.len()).rev().find(|length| added.ends_with(&secret[..*length]));
        let held = self.secrets.iter().filter_map(started).max().unwrap_or(0);
        self.pending = out.split_off(out.len() - held);
    }

    /// Returns the bytes still held back. Call this once the stream has ended cleanly.
    pub fn finish(self) -> Vec<u8> {
        self.pending
    }

    /// The secrets go in reverse order, so that a secret is masked before any other that is a prefix of it.
    fn mask(&self, bytes: &mut [u8]) {
        for secret in self.secrets.iter().rev() {
            let starts: Vec<_> = memmem::find_iter(bytes, secret).collect();
            starts.into_iter().for_each(|start| bytes[start..start + secret.len()].fill(b'*'));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_added_to_an_object_or_a_form_and_never_doubled() {
        let add = |body: &str, media_type| {
            with_field(body.as_bytes(), media_type, "key", "a\"&b").map(|body| String::from_utf8(body).unwrap())
        };
        let form = "Application/X-WWW-Form-Urlencoded; charset=utf-8";
        assert_eq!(add(" { }", "").unwrap(), r#"{"key":"a\"&b" }"#);
        assert_eq!(add(r#"{"n": 1.50}"#, "").unwrap(), r#"{"key":"a\"&b","n": 1.50}"#);
        assert_eq!(add("q=1", form).unwrap(), "key=a%22%26b&q=1");
        for (body, media_type) in [("[]", ""), ("", ""), (r#"{"k\u0065y": 1}"#, ""), ("k%65y=1", form)] {
            assert!(add(body, media_type).is_err(), "{body}");
        }
    }

    fn grant(optional: bool) -> SecretGrant {
        SecretGrant {
            name: "MY_KEY".into(),
            place: super::super::grant::Place::Query("key".into()),
            prefix: "Bearer ".into(),
            optional,
        }
    }

    #[test]
    fn a_value_is_trimmed_and_checked_but_never_shown() {
        let header = |grant: &SecretGrant, value| text(grant, value, Path::new("/dsh/keys.yaml"));
        assert!(header(&grant(false), None).unwrap_err().message.contains("/dsh/keys.yaml"));
        assert_eq!(header(&grant(false), Some(" sk-1\r\n")).unwrap().unwrap(), "Bearer sk-1");
        assert!(header(&grant(true), Some(" ")).unwrap().is_none());
        for (value, code) in
            [(None, "MISSING"), (Some("\n"), "MISSING"), (Some("sk-1 2"), "INVALID"), (Some("sk-é"), "INVALID")]
        {
            let Error { code: found, message } = header(&grant(false), value).unwrap_err();
            assert!(found.starts_with(code) && message.contains("MY_KEY") && !message.contains("sk-"), "{message}");
        }
    }

    #[test]
    fn a_field_joins_a_json_object_or_a_form_and_changes_nothing_else() {
        let form = "application/x-www-form-urlencoded; charset=utf-8";
        for (body, media_type, expected) in [
            (" {\"n\": 1.50}", "", Some(r#"{"key":"a\"&b","n": 1.50}"#)),
            ("{ }", "application/json", Some(r#"{"key":"a\"&b" }"#)),
            ("n=1", form, Some("key=a%22%26b&n=1")),
            ("k%65y=mine", form, None),
            (r#"{"k\u0065y": 1}"#, "", None),
            ("[]", "", None),
        ] {
            let joined = with_field(body.as_bytes(), media_type, "key", "a\"&b").ok();
            assert_eq!(joined.as_deref(), expected.map(str::as_bytes), "{body}");
        }
    }

    #[test]
    fn an_echo_is_masked_wherever_it_is_split() {
        let body = r"sk-sk-a/b+c123sk-a/b+c123 sk-a\/b+c123 sk-a%2Fb%2Bc123 EMPTY sk-a";
        let expected = "sk-********************** ************ *************** EMPTY sk-a";
        for size in 1..=body.len() {
            let mut redactor = Redactor::new(["sk-a/b+c123\n", "EMPTY"]);
            let mut seen = Vec::new();
            body.as_bytes().chunks(size).for_each(|part| redactor.push_to(part, &mut seen));
            seen.extend(redactor.finish());
            assert_eq!(String::from_utf8(seen).unwrap(), expected, "parts of {size}");
        }
    }

    #[test]
    fn nothing_is_held_back_without_cause() {
        assert_eq!(Redactor::new(["sk-12345678"]).push(b"data: s\n\n"), b"data: s\n\n");
    }
}
