//! Decodes a body as text, in the charset that its byte order mark, its header or its markup names.

use encoding_rs::{Encoding, UTF_8};
use regex_lite::Regex;

/// How far into a page browsers look for a `<meta>`.
const PRESCAN_BYTES: usize = 1024;

pub fn text(bytes: &[u8], content_type: &str, is_html: bool) -> String {
    let label = Regex::new(r#"(?i)charset\s*=\s*["']?([\w:.-]+)"#).expect("it is valid");
    let named_in = |text: &str| Encoding::for_label(label.captures(text)?[1].as_bytes());
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(PRESCAN_BYTES)]);
    let in_markup = named_in(&start).filter(|_| is_html).map(Encoding::output_encoding);
    named_in(content_type).or(in_markup).unwrap_or(UTF_8).decode(bytes).0.into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_byte_order_mark_outranks_the_header_which_outranks_the_markup() {
        for (bytes, content_type, ending) in [
            (&b"\xef\xbb\xbf\xc3\xa9"[..], "text/html; charset=latin1", "é"),
            (b"<meta charset=gbk>\xe9", "text/html; charset=\"iso-8859-1\"", "é"),
            (b"<META Charset='GB2312'>\xd6\xd0", "text/html", "中"),
            (b"<meta charset=utf-16>\xc3\xa9", "text/html; charset=unknown", "é"),
        ] {
            assert!(super::text(bytes, content_type, true).ends_with(ending), "{content_type}");
        }
    }
}
