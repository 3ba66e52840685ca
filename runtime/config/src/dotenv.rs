//! The `.env` format, as Node.js reads it: nothing is expanded, and no line is an error.

/// The assignments in `text`, in order. Lines that assign nothing are skipped.
pub fn parse(text: &str) -> Vec<(String, String)> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut rest = text.as_str();
    let mut assignments = Vec::new();
    while !rest.is_empty() {
        let (line, next_lines) = split_line(rest);
        let Some((left, _)) = line.split_once('=').filter(|_| !line.trim_start().starts_with('#')) else {
            rest = next_lines;
            continue;
        };
        let value;
        (value, rest) = split_value(&rest[left.len() + 1..]);
        // No process can be given a variable that holds a NUL.
        if let Some(name) = name(left).filter(|name| !name.contains('\0') && !value.contains('\0')) {
            assignments.push((name.to_owned(), value));
        }
    }
    assignments
}

fn name(left: &str) -> Option<&str> {
    match left.split_whitespace().collect::<Vec<_>>()[..] {
        [name] | ["export", name] => Some(name),
        _ => None,
    }
}

/// The value that `text` starts with, and the lines after it. A quoted value may span lines.
fn split_value(text: &str) -> (String, &str) {
    let text = text.trim_start_matches([' ', '\t']);
    for quote in ['"', '\'', '`'] {
        if let Some((value, after)) = text.strip_prefix(quote).and_then(|inner| inner.split_once(quote)) {
            let value = if quote == '"' { value.replace("\\n", "\n") } else { value.to_owned() };
            return (value, split_line(after).1);
        }
    }
    let (line, rest) = split_line(text);
    let value = line.split_once('#').map_or(line, |(value, _comment)| value);
    (value.trim().to_owned(), rest)
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_files_as_people_save_them() {
        let cases: &[(&str, &[(&str, &str)])] = &[
            ("", &[]),
            ("  # A=1\n\n", &[]),
            ("A=1\r\nB=2", &[("A", "1"), ("B", "2")]),
            ("# note\rA=1\rB='x\ry\r\nz'\r", &[("A", "1"), ("B", "x\ny\nz")]),
            ("export  A = 1 \nexport=2", &[("A", "1"), ("export", "2")]),
            ("A=b # note\nB=b#note\nC=#", &[("A", "b"), ("B", "b"), ("C", "")]),
            ("A=\nB=x=y", &[("A", ""), ("B", "x=y")]),
            (r#"A="x\ny\t # z" # note"#, &[("A", "x\ny\\t # z")]),
            (r"A='x\n'", &[("A", "x\\n")]),
            ("A=`a\nPATH=b`\nB=1", &[("A", "a\nPATH=b"), ("B", "1")]),
            ("A=\"open\nB=2", &[("A", "\"open"), ("B", "2")]),
            ("A=$HOME/${B}$(date)", &[("A", "$HOME/${B}$(date)")]),
            ("junk\n=x\nif [ a = b ]\nN=\0\nA=中", &[("A", "中")]),
        ];
        for (text, expected) in cases {
            let parsed = parse(text);
            let parsed: Vec<_> = parsed.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
            assert_eq!(parsed, *expected, "{text:?}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_quoted_value_survives_any_lines_after_it(value in "[^'\r\\x00]*", after in "[a=#'\"`\n é]*") {
            prop_assert_eq!(&parse(&format!("A='{value}'\n{after}"))[0], &("A".to_owned(), value));
        }
    }
}
