//! Notices a server that dropped part of a request without saying so. Only its low count of tokens shows that.

use dsh_sdk::warn;
use std::sync::Once;

/// A request has about four bytes for each token, and never this many.
const IMPLAUSIBLE_BYTES_PER_TOKEN: u64 = 10;
/// This many are unusual, so they count only if the tokens also come to a round window size.
const UNUSUAL_BYTES_PER_TOKEN: u64 = 5;
const SMALLEST_WINDOW: u64 = 2048;

/// The bytes of an image say nothing of its tokens, so a body that has one is not judged.
pub fn text_bytes(body: &[u8]) -> Option<usize> {
    str::from_utf8(body).ok().filter(|text| !text.contains(";base64,")).map(str::len)
}

pub fn warn_if_cut(bytes: usize, tokens: u64, remedy: &str) {
    static WARNED: Once = Once::new();
    if is_cut(bytes as u64, tokens) {
        let cause = format!("the server read only {tokens} tokens of about {}", bytes / 4);
        WARNED.call_once(|| warn!("{cause}, so it has cut the request to fit its context window; {remedy}"));
    }
}

fn is_cut(bytes: u64, tokens: u64) -> bool {
    let window = tokens.checked_next_power_of_two().unwrap_or(u64::MAX);
    let fills_window = tokens >= window - window / 16;
    let limit = if fills_window { UNUSUAL_BYTES_PER_TOKEN } else { IMPLAUSIBLE_BYTES_PER_TOKEN };
    window >= SMALLEST_WINDOW && bytes / limit > tokens
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_low_count_is_told_from_an_ordinary_one() {
        for (bytes, tokens, is_cut) in [
            (25_000, 4096, true),
            (90_000, 5000, true),
            (18_000, 4096, false),
            (30_000, 5000, false),
            (25_000, 0, false),
        ] {
            assert_eq!(super::is_cut(bytes, tokens), is_cut, "{bytes} {tokens}");
        }
    }
}
