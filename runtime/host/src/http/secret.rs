//! Puts a secret into a request, and keeps it out of everything that comes back.

use super::grant::SecretGrant;
use dsh_kernel::Error;
use memchr::memmem;
use reqwest::header::{HeaderName, HeaderValue};
use std::path::Path;

/// A shorter secret is not redacted. It is a placeholder for a server that checks nothing, such as `EMPTY`, and may
/// well be ordinary text.
const MIN_HIDDEN_BYTES: usize = 8;

/// The header that carries `value`, unless the secret is optional and unset. `store` is the credentials file.
pub fn header(
    grant: &SecretGrant,
    value: Option<&str>,
    store: &Path,
) -> Result<Option<(HeaderName, HeaderValue)>, Error> {
    let name = &grant.name;
    match value.map(str::trim).filter(|value| !value.is_empty()) {
        None if grant.optional => Ok(None),
        None => Err(missing_credential(name, store)),
        Some(value) if !value.bytes().all(|byte| byte.is_ascii_graphic()) => {
            let message =
                format!("{name} holds a space, a line break or a character outside ASCII; set it to the key alone");
            Err(Error::new("INVALID_CREDENTIAL", message))
        }
        Some(value) => {
            let mut value = HeaderValue::try_from(format!("{}{value}", grant.prefix)).expect("both parts are checked");
            value.set_sensitive(true);
            Ok(Some((HeaderName::try_from(&grant.header).expect("checked with the grant"), value)))
        }
    }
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
            let in_url = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
            [secret.to_owned(), in_json.replace('/', r"\/"), in_json, in_url].map(String::into_bytes)
        };
        let secrets = secrets.into_iter().map(str::trim).filter(|secret| secret.len() >= MIN_HIDDEN_BYTES);
        let mut secrets: Vec<_> = secrets.flat_map(spellings).collect();
        secrets.sort();
        secrets.dedup();
        Self { secrets, pending: Vec::new() }
    }

    pub fn text(&self, bytes: &[u8]) -> String {
        let mut bytes = bytes.to_vec();
        self.mask(&mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Adds bytes, and returns as much of the stream as is known to be safe.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut safe = std::mem::take(&mut self.pending);
        safe.extend_from_slice(bytes);
        self.mask(&mut safe);
        let started = |secret: &Vec<u8>| (1..secret.len()).rev().find(|length| safe.ends_with(&secret[..*length]));
        self.pending = safe.split_off(safe.len() - self.secrets.iter().filter_map(started).max().unwrap_or(0));
        safe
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

    fn grant(optional: bool) -> SecretGrant {
        SecretGrant { name: "MY_KEY".into(), header: "Authorization".into(), prefix: "Bearer ".into(), optional }
    }

    #[test]
    fn a_value_is_trimmed_and_checked_but_never_shown() {
        let header = |grant: &SecretGrant, value| header(grant, value, Path::new("/dsh/keys.yaml"));
        assert!(header(&grant(false), None).unwrap_err().message.contains("/dsh/keys.yaml"));
        let (_, value) = header(&grant(false), Some(" sk-1\r\n")).unwrap().unwrap();
        assert!(value == "Bearer sk-1" && value.is_sensitive());
        assert!(header(&grant(true), Some(" ")).unwrap().is_none());
        for (value, code) in
            [(None, "MISSING"), (Some("\n"), "MISSING"), (Some("sk-1 2"), "INVALID"), (Some("sk-é"), "INVALID")]
        {
            let Error { code: found, message } = header(&grant(false), value).unwrap_err();
            assert!(found.starts_with(code) && message.contains("MY_KEY") && !message.contains("sk-"), "{message}");
        }
    }

    #[test]
    fn an_echo_is_masked_wherever_it_is_split() {
        let body = r"sk-sk-a/b+c123sk-a/b+c123 sk-a\/b+c123 sk-a%2Fb%2Bc123 EMPTY sk-a";
        let expected = "sk-********************** ************ *************** EMPTY sk-a";
        for size in 1..=body.len() {
            let mut redactor = Redactor::new(["sk-a/b+c123\n", "EMPTY"]);
            let mut seen: Vec<u8> = body.as_bytes().chunks(size).flat_map(|part| redactor.push(part)).collect();
            seen.extend(redactor.finish());
            assert_eq!(String::from_utf8(seen).unwrap(), expected, "parts of {size}");
        }
    }

    #[test]
    fn nothing_is_held_back_without_cause() {
        assert_eq!(Redactor::new(["sk-12345678"]).push(b"data: s\n\n"), b"data: s\n\n");
    }
}
