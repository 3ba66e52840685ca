//! Parses the JSON that real programs send.

use serde_json::Value;

/// Like `serde_json::from_slice`, but invalid UTF-8 and half of a surrogate pair each become U+FFFD. JavaScript
/// writes such a half when a string was cut inside an emoji.
pub fn parse(bytes: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice(bytes)
        .or_else(|_| serde_json::from_str(&replace_lone_surrogates(&String::from_utf8_lossy(bytes))))
}

fn replace_lone_surrogates(mut json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut repaired = String::with_capacity(json.len());
    while let Some(start) = json.find('\\') {
        let (before, escape) = json.split_at(start);
        let (length, is_lone) = match (unit(escape), escape.get(6..).and_then(unit)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (12, false),
            (Some(0xd800..0xe000), _) => (6, true),
            _ => (escape.ceil_char_boundary(2), false),
        };
        repaired.extend([before, if is_lone { "\u{fffd}" } else { &escape[..length] }]);
        json = &escape[length..];
    }
    repaired + json
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_is_no_character_is_replaced() {
        let sent = [br#""\ud83d\ude00 \ud83d \ude00 \\ud83d "#, &b"\xff"[..], br#"\ud83d""#].concat();
        assert_eq!(super::parse(&sent).unwrap(), "😀 \u{fffd} \u{fffd} \\ud83d \u{fffd}\u{fffd}");
        assert!(super::parse(b"\"\\").is_err());
    }
}
