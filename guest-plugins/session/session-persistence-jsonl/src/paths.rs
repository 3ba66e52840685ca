//! Where a session's log lies: `<root>/<project>/<id>/session.jsonl.zstd`.

use crate::Compression;
use dsh_sdk::session::Header;

/// With the dashes around it, the longest name that file systems take.
const MAX_PROJECT_LENGTH: usize = 251;

pub fn folder(root: &str, header: &Header) -> String {
    let project = header.cwd.as_deref().map_or_else(|| "_no-cwd".into(), project);
    format!("{}/{project}/{}", root.trim_end_matches('/'), session(&header.id))
}

pub fn file_name(compression: Compression) -> &'static str {
    match compression {
        Compression::Zstd => "session.jsonl.zstd",
        Compression::None => "session.jsonl",
    }
}

pub fn session(id: &str) -> String {
    if matches!(id, "." | "..") { "~002E".repeat(id.len()) } else { escape(id) }
}

pub fn project(cwd: &str) -> String {
    let is_separator = |c| matches!(c, '/' | '\\' | ':');
    let mut name = cwd.split(is_separator).filter(|part| !part.is_empty()).map(escape).collect::<Vec<_>>().join("-");
    if cwd.ends_with(is_separator) {
        name.push('-');
    }
    match name.trim_start_matches('-') {
        "" => "--root--".into(),
        name => format!("--{name:.MAX_PROJECT_LENGTH$}--"),
    }
}

fn escape(text: &str) -> String {
    let units = text.encode_utf16().map(|unit| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii_alphanumeric() || b"._-".contains(&byte) => char::from(byte).into(),
        _ => format!("~{unit:04X}"),
    });
    units.collect()
}

/// The id that a folder is named after.
pub fn unescape(name: &str) -> String {
    let mut parts = name.split('~');
    let mut units: Vec<u16> = parts.next().unwrap_or_default().encode_utf16().collect();
    for part in parts {
        let escaped = part.split_at_checked(4).and_then(|(hex, rest)| Some((u16::from_str_radix(hex, 16).ok()?, rest)));
        let (unit, rest) = escaped.unwrap_or((b'~'.into(), part));
        units.extend([unit].into_iter().chain(rest.encode_utf16()));
    }
    String::from_utf16_lossy(&units)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_always_one_folder() {
        for (id, name) in [
            ("session-1_a.B", "session-1_a.B"),
            ("../a~", "..~002Fa~007E"),
            (".", "~002E"),
            ("..", "~002E~002E"),
            ("é😀", "~00E9~D83D~DE00"),
        ] {
            assert_eq!((session(id), unescape(name)), (name.into(), id.into()));
        }
    }

    #[test]
    fn a_project_is_named_after_its_path() {
        for (cwd, name) in
            [("/a/b c", "--a-b~0020c--"), ("/", "--root--"), ("C:\\a//b/", "--C-a-b---"), ("/-a/-b", "--a--b--")]
        {
            assert_eq!(project(cwd), name);
        }
        assert_eq!(project(&"/中".repeat(100)).len(), 255);
    }
}
