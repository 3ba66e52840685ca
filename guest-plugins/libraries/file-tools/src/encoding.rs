//! Keeps a file's encoding through a change. A byte order mark names the encoding, and no other is ever guessed.

use dsh_sdk::prelude::*;
use std::borrow::Cow;

const UTF8_BOM: &[u8] = "\u{feff}".as_bytes();

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    /// UTF-8 without a mark, or an unknown encoding whose bytes stay as they are.
    Unmarked,
    Utf8,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    pub fn of(start: &[u8]) -> Self {
        match start {
            [0xff, 0xfe, ..] => Self::Utf16Le,
            [0xfe, 0xff, ..] => Self::Utf16Be,
            _ if start.starts_with(UTF8_BOM) => Self::Utf8,
            _ => Self::Unmarked,
        }
    }

    pub fn is_utf16(self) -> bool {
        matches!(self, Self::Utf16Le | Self::Utf16Be)
    }

    /// Returns the content without its mark. UTF-16 becomes UTF-8, and must be whole.
    pub fn decode<'a>(self, path: &str, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let unit = match self {
            Self::Unmarked => return Ok(bytes.into()),
            Self::Utf8 => return Ok(bytes[UTF8_BOM.len()..].into()),
            Self::Utf16Le => u16::from_le_bytes,
            Self::Utf16Be => u16::from_be_bytes,
        };
        let (units, odd) = bytes[2..].as_chunks();
        match String::from_utf16(&Vec::from_iter(units.iter().copied().map(unit))) {
            Ok(text) if odd.is_empty() => Ok(text.into_bytes().into()),
            _ => Err(Error::new(
                "FS_NOT_TEXT",
                format!("{path} starts as UTF-16 but is not; use a command to inspect it"),
            )),
        }
    }

    /// The reverse of [`Encoding::decode`].
    pub fn encode(self, content: &[u8]) -> Cow<'_, [u8]> {
        let bytes = match self {
            Self::Unmarked => return content.into(),
            Self::Utf8 => return [UTF8_BOM, content.strip_prefix(UTF8_BOM).unwrap_or(content)].concat().into(),
            Self::Utf16Le => u16::to_le_bytes,
            Self::Utf16Be => u16::to_be_bytes,
        };
        let text = String::from_utf8_lossy(content.strip_prefix(UTF8_BOM).unwrap_or(content));
        [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(bytes).collect()
    }
}

/// If `before` is not UTF-8, refuses a change that adds, drops or alters anything but ASCII.
pub fn check_unknown_bytes(path: &str, before: &[u8], after: &[u8]) -> Result<()> {
    if str::from_utf8(before).is_ok() || other_characters(before).eq(other_characters(after)) {
        return Ok(());
    }
    Err(Error::new(
        "FS_NOT_TEXT",
        format!(
            "{path} is not UTF-8, and this change could damage its other characters, so nothing was changed. Change \
             only ASCII text that does not directly follow them, or find the file's encoding and use a command such \
             as iconv"
        ),
    ))
}

/// Each run of bytes outside ASCII. In Shift-JIS, GBK and Big5, a character can end in a byte that looks like ASCII, so
/// such a byte after a run belongs to it.
fn other_characters(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let continues = |a: &u8, b: &u8| !a.is_ascii() && matches!(b, b'0'..=b'9' | 0x40..);
    bytes.chunk_by(continues).filter(|run| !run[0].is_ascii())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marked_file_comes_back_as_it_was() {
        for bytes in ["é".as_bytes(), "\u{feff}é".as_bytes(), b"\xff\xfe\xe9\0", b"\xfe\xff\0\xe9"] {
            let encoding = Encoding::of(bytes);
            let content = encoding.decode("f", bytes).unwrap();
            assert_eq!((&*content, &*encoding.encode(&content)), ("é".as_bytes(), bytes));
        }
        for broken in [&b"\xff\xfea"[..], b"\xff\xfe\0\xd8"] {
            assert!(Encoding::of(broken).decode("f", broken).is_err());
        }
    }

    #[test]
    fn only_ascii_may_change_in_an_unknown_encoding() {
        let before = b"\x83\x5c=1 caf\xe9\n";
        let cases: [(&[u8], bool); 5] = [
            (b"# x\n\x83\x5c=22 caf\xe9!\n", true),
            (b"\x83/=1 caf\xe9\n", false),
            (b"\x83\x5c=1 cafe\n", false),
            (b"\x83\x5c=1 caf\xe9 \xc3\xa9\n", false),
            (b"\x83\x5c=1 caf\xe9s\n", false),
        ];
        for (after, is_safe) in cases {
            assert_eq!(check_unknown_bytes("f", before, after).is_ok(), is_safe, "{}", after.escape_ascii());
        }
        assert!(check_unknown_bytes("f", "é".as_bytes(), "中".as_bytes()).is_ok());
    }
}
