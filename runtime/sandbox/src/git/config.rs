//! Reads a git config file, and takes the changes that are not harmless out of one. This module does no I/O.

use std::collections::HashSet;

use gix_config::parse::{EventRef, Events};

use super::harmless::{self, Values};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Entry {
    /// The section and the name are in lower case.
    pub section: String,
    subsection: Option<Vec<u8>>,
    pub name: String,
    /// The value, without quotes or escapes. A key that has no `=` has none.
    pub value: Option<Vec<u8>>,
}

impl Entry {
    pub fn harmless_values(&self) -> Option<Values> {
        harmless::values(&self.section, self.subsection.is_some(), &self.name)
    }

    /// `is_work_tree` judges the value of `core.worktree`.
    pub fn is_harmless(&self, is_work_tree: impl Fn(&[u8]) -> bool) -> bool {
        let value = self.value.as_deref().unwrap_or_default();
        match self.harmless_values() {
            None => false,
            Some(Values::Any) => true,
            Some(Values::OneOf(values)) => values.iter().any(|known| known.as_bytes() == value),
            Some(Values::Location) => harmless::is_location(value),
            Some(Values::WorkTree) => is_work_tree(value),
        }
    }

    fn key(&self) -> String {
        let subsection = self.subsection.as_ref().map(|name| format!("{}.", String::from_utf8_lossy(name)));
        format!("{}.{}{}", self.section, subsection.unwrap_or_default(), self.name)
    }

    /// Whether git renames or removes this entry's section along with a branch, a remote or a submodule.
    fn follows_its_subject(&self) -> bool {
        self.subsection.is_some() && matches!(&*self.section, "branch" | "remote" | "submodule")
    }
}

/// A header and the lines after it. The first line is the rest of the header's own.
#[derive(Default)]
struct Section {
    header: Vec<u8>,
    lines: Vec<Line>,
}

#[derive(Default)]
struct Line {
    text: Vec<u8>,
    entry: Option<Entry>,
}

#[derive(Default)]
pub(super) struct Config(Vec<Section>);

/// A config file from which some changes were taken back.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Cleaned {
    pub text: Vec<u8>,
    /// The keys that were removed or put back. This is empty if the whole file was.
    pub keys: Vec<String>,
}

impl Config {
    /// Returns `None` for text that git might read in another way.
    pub fn parse(text: &[u8]) -> Option<Self> {
        // Git ends a key at a NUL, so one in a subsection could pass any key off as a harmless one.
        let events = (!text.contains(&0)).then(|| Events::from_bytes(text, None).ok())??;
        let lower = |name: &[u8]| String::from_utf8_lossy(name).to_ascii_lowercase();
        let (mut sections, mut section, mut line) = (Vec::new(), Section::default(), Line::default());
        let (mut blank_entry, mut continues) = (Entry::default(), false);
        for event in events.iter() {
            if let EventRef::SectionHeader { name, subsection_name, .. } = event {
                section.lines.push(std::mem::take(&mut line));
                sections.push(std::mem::take(&mut section));
                event.write_to(&mut section.header).ok()?;
                blank_entry.section = lower(name);
                blank_entry.subsection = subsection_name.map(|name| name.to_vec());
                continue;
            }
            event.write_to(&mut line.text).ok()?;
            match event {
                EventRef::SectionValueName(_) if line.entry.is_some() => return None,
                EventRef::SectionValueName(name) => {
                    line.entry = Some(Entry { name: lower(name), ..blank_entry.clone() })
                }
                EventRef::KeyValueSeparator => line.entry.as_mut()?.value = Some(Vec::new()),
                EventRef::Value(part) | EventRef::ValueNotDone(part) | EventRef::ValueDone(part) => {
                    continues = matches!(event, EventRef::ValueNotDone(_));
                    if let Some(value) = &mut line.entry.as_mut()?.value {
                        value.extend_from_slice(part);
                        if !continues {
                            *value = gix_config::value::normalize(value.as_slice()).to_vec();
                        }
                    }
                }
                EventRef::Newline(_) if !continues => section.lines.push(std::mem::take(&mut line)),
                _ => {}
            }
        }
        section.lines.push(line);
        sections.push(section);
        Some(Self(sections))
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.0.iter().flat_map(|section| &section.lines).flat_map(|line| &line.entry)
    }

    /// The text without the entries that `drops` picks, and without the headers that this leaves with no entry.
    fn without(&self, drops: impl Fn(&Entry) -> bool) -> Vec<u8> {
        let mut text = Vec::new();
        for Section { header, lines } in &self.0 {
            let kept: Vec<_> = lines.iter().filter(|line| !line.entry.as_ref().is_some_and(&drops)).collect();
            if kept.len() == lines.len() || kept.iter().any(|line| !line.text.trim_ascii().is_empty()) {
                text.extend(header.iter().chain(kept.iter().flat_map(|line| &line.text)));
            }
        }
        text
    }

    /// Appends the entries that `picks` picks to `text`, each under its header.
    fn append_to(&self, text: &mut Vec<u8>, picks: impl Fn(&Entry) -> bool) {
        for Section { header, lines } in &self.0 {
            for line in lines.iter().filter(|line| line.entry.as_ref().is_some_and(&picks)) {
                text.extend(text.last().is_some_and(|last| *last != b'\n').then_some(b'\n'));
                text.extend([header, &b"\n"[..], &line.text].concat());
            }
        }
    }
}

/// Compares a file with what it held `before`. Returns `None` if all of its changes may last. With `restores`, the
/// user's keys that are not known to be harmless are put back where they are missing.
pub(super) fn clean(
    before: &[u8],
    now: &[u8],
    restores: bool,
    is_work_tree: impl Fn(&[u8]) -> bool,
) -> Option<Cleaned> {
    let whole = || Some(Cleaned { text: before.into(), keys: Vec::new() });
    let (Some(old), Some(new)) = (Config::parse(before), Config::parse(now)) else { return whole() };
    let (had, has): (HashSet<_>, HashSet<_>) = (old.entries().collect(), new.entries().collect());
    let subjects: HashSet<_> = new.entries().map(|entry| (&entry.section, &entry.subsection)).collect();
    let lost_its_subject =
        |entry: &Entry| entry.follows_its_subject() && !subjects.contains(&(&entry.section, &entry.subsection));
    let anonymous = |entry: &Entry| Entry { subsection: None, ..entry.clone() };
    let renamed: HashSet<_> = old.entries().filter(|entry| lost_its_subject(entry)).map(anonymous).collect();

    let was_renamed = |entry: &Entry| entry.follows_its_subject() && renamed.contains(&anonymous(entry));
    let is_planted = |entry: &Entry| !(had.contains(entry) || entry.is_harmless(&is_work_tree) || was_renamed(entry));
    let planted: Vec<_> = new.entries().filter(|entry| is_planted(entry)).collect();
    let planted_keys: HashSet<_> = planted.iter().map(|entry| entry.key()).collect();
    // A value that a planted one has replaced comes back, even that of a harmless key.
    let is_missing = |entry: &Entry| {
        let was_removed = restores && entry.harmless_values().is_none() && !lost_its_subject(entry);
        !has.contains(entry) && (was_removed || planted_keys.contains(&entry.key()))
    };
    let missing: Vec<_> = old.entries().filter(|entry| is_missing(entry)).collect();
    let mut keys: Vec<_> = planted.iter().chain(&missing).map(|entry| entry.key()).collect();
    keys.sort();
    keys.dedup();
    if keys.is_empty() {
        return None;
    }

    let wanted: HashSet<_> = new.entries().filter(|entry| !is_planted(entry)).chain(missing).collect();
    let mut text = new.without(is_planted);
    old.append_to(&mut text, is_missing);
    // The old text also keeps the old order. An edit can go wrong at an odd ending, such as a backslash.
    let is_right =
        |text: &[u8]| Config::parse(text).is_some_and(|parsed| HashSet::from_iter(parsed.entries()) == wanted);
    Some(Cleaned { text: if wanted != had && is_right(&text) { text } else { before.into() }, keys })
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    use super::*;

    const BASE: &str = "# mine\r\n[core]\r\n\tbare = false\r\n[alias]\r\n\tst = status ; short\r\n";

    fn cleaned(before: &str, now: &str) -> Option<(String, String)> {
        let Cleaned { text, keys } = clean(before.as_bytes(), now.as_bytes(), true, |_| false)?;
        Some((String::from_utf8(text).unwrap(), keys.join(" ")))
    }

    #[test]
    fn harmless_changes_last_beside_the_users_own_keys() {
        assert_eq!(cleaned(BASE, &format!("{BASE}[user]\n\tname = A\n[remote \"o\"]\n\turl = ../o\n")), None);
        assert_eq!(cleaned("", "\u{feff}[User] Name = A"), None);
        assert_eq!(cleaned(BASE, &BASE.replace("\tbare = false\r\n", "")), None);
    }

    #[test]
    fn only_the_planted_lines_go() {
        for (planted, keys) in [
            ("[core]\n\thooksPath = x\n", "core.hookspath"),
            ("[CORE] PAGER = \"a\\\n b\"\n[include]\npath=x", "core.pager include.path"),
            ("[remote \"o\"]\n\turl = \"ex\"\\\nt::sh\n", "remote.o.url"),
            ("[remote.o]\n\tuploadpack\n", "remote.o.uploadpack"),
            ("[submodule \"s\"]\n\tupdate = !x\n[core]\n\tworktree = /\n", "core.worktree submodule.s.update"),
        ] {
            let kept = format!("{BASE}[user]\n\tname = A # me\n");
            assert_eq!(cleaned(BASE, &format!("{kept}{planted}")), Some((kept, keys.into())));
        }
    }

    #[test]
    fn the_users_keys_come_back() {
        assert_eq!(cleaned(BASE, &BASE.replace("status", "!x")), Some((BASE.into(), "alias.st".into())));
        let (text, _) = cleaned(BASE, "[user]\n\tname = A").unwrap();
        assert_eq!(text, "[user]\n\tname = A\n[alias]\n\tst = status ; short\r\n");
        let remote = "[remote \"o\"]\n\turl = ../o\n";
        assert_eq!(cleaned(remote, &remote.replace("../o", "ext::x")).unwrap().0, remote);
    }

    #[test]
    fn a_branch_takes_the_users_keys_along_but_lends_them_to_no_other() {
        let old = "[branch \"a\"]\n\tmergeOptions = -s mine\n";
        let new = old.replace("\"a\"", "\"b\"");
        assert_eq!((cleaned(old, &new), cleaned(old, "")), (None, None));
        assert_eq!(cleaned(old, &format!("{old}{new}")).unwrap().0, old);
    }

    #[test]
    fn text_that_git_might_read_otherwise_is_taken_back_whole() {
        for odd in ["[remote \"o.uploadpack\0\"]\n\turl = x\n", "[core", "[user]\n\tname = \"a\n"] {
            assert_eq!(cleaned(BASE, &format!("{BASE}{odd}")), Some((BASE.into(), String::new())));
        }
    }

    /// Git itself is the judge of what the result means.
    #[test]
    fn git_finds_no_program_in_any_cleaned_text() {
        let pieces = [
            "[core]",
            "[user]",
            "[remote \"o\"]",
            "[remote.o]",
            "\n",
            "\n",
            "\n",
            "\r\n",
            "\r",
            "\t",
            " ",
            "\\",
            "\\\n",
            "\"",
            "#",
            ";",
            "name = a",
            "pager = x",
            "url = ",
            "ext::x",
            "ex",
            "t::x",
            "bare",
            "\u{b}",
            "\u{c}",
        ];
        let mut seed = 1u64;
        let mut next = || {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            pieces[(seed >> 33) as usize % pieces.len()]
        };
        let texts = std::iter::repeat_with(|| (0..10).fold(String::from("[remote \"o\"]\n"), |text, _| text + next()));
        let suspects = texts.filter(|text| text.contains('x') && Config::parse(text.as_bytes()).is_some());
        for text in suspects.take(300) {
            let text = cleaned("", &format!("[user]\nname = a\n{text}")).map_or(text, |(cleaned, _)| cleaned);
            let mut git = Command::new("git");
            git.args(["config", "--file", "-", "--list", "-z"]).current_dir("/");
            let mut git = git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
            git.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
            let listed = String::from_utf8(git.wait_with_output().unwrap().stdout).unwrap();
            for entry in listed.split_terminator('\0') {
                let (key, value) = entry.split_once('\n').unwrap_or((entry, ""));
                let is_url = key == "remote.o.url" && harmless::is_location(value.as_bytes());
                assert!(is_url || ["user.name", "core.bare"].contains(&key), "{entry:?} in {text:?}");
            }
        }
    }
}
