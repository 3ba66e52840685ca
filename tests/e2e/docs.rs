//! The links in the Markdown files, and the index of the docs.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

#[derive(Default)]
struct Page {
    /// The destinations of the links and images that lead into the repository.
    links: Vec<String>,
    anchors: BTreeSet<String>,
}

impl Page {
    fn parse(markdown: &str) -> Self {
        let (mut page, mut heading) = (Self::default(), String::new());
        for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) if !dest_url.contains(':') => {
                    page.links.push(dest_url.to_string());
                }
                Event::Start(Tag::Heading { .. }) => heading.clear(),
                Event::Text(text) | Event::Code(text) => heading += &text,
                Event::End(TagEnd::Heading(_)) => _ = page.anchors.insert(anchor(&heading)),
                _ => {}
            }
        }
        page
    }
}

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    heading.to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
}

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// Every Markdown file under `root` that git does not ignore.
fn pages(root: &Path) -> BTreeMap<PathBuf, Page> {
    let walk = ignore::WalkBuilder::new(root).parents(false).require_git(false).build();
    walk.map(|entry| entry.unwrap().into_path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .map(|path| (path.clone(), Page::parse(&fs::read_to_string(path).unwrap())))
        .collect()
}

/// The file or folder that a link in the page `from` leads to, if it exists.
fn target(from: &Path, link: &str) -> Option<PathBuf> {
    match link.split('#').next()? {
        "" => Some(from.into()),
        path => from.parent()?.join(path).canonicalize().ok(),
    }
}

fn broken_links(root: &Path) -> Vec<String> {
    let pages = pages(root);
    let resolves = |from: &Path, link: &str| match (target(from, link), link.split_once('#')) {
        (Some(path), Some((_, anchor))) => pages.get(&path).is_some_and(|page| page.anchors.contains(anchor)),
        (path, _) => path.is_some(),
    };
    let links = pages.iter().flat_map(|(path, page)| page.links.iter().map(move |link| (path, link)));
    links
        .filter(|(path, link)| !resolves(path, link))
        .map(|(path, link)| format!("{}: {link}", path.strip_prefix(root).unwrap().display()))
        .collect()
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let broken = broken_links(&repository());
    assert!(broken.is_empty(), "these links name a file or a heading that does not exist:\n{}", broken.join("\n"));
}

#[test]
fn a_link_to_a_missing_file_or_heading_is_found() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    let links = "[a](b.md#the-bash-tool) [b](b.md#gone) [c](#top) ![d](gone.png) `[e](code.md)` [f](https://a.test)";
    fs::write(root.join("a.md"), format!("# Top\n\n{links}")).unwrap();
    fs::write(root.join("b.md"), "## The `bash` tool?\n\n```sh\n# gone\n```").unwrap();
    assert_eq!(broken_links(&root), ["a.md: b.md#gone", "a.md: gone.png"]);
}

#[test]
fn every_page_is_in_the_index() {
    let docs = repository().join("docs");
    let (index, mut pages) = (docs.join("README.md"), pages(&docs));
    for link in pages.remove(&index).unwrap().links {
        pages.remove(&target(&index, &link).unwrap_or_default());
    }
    assert!(pages.is_empty(), "add these pages to docs/README.md: {:#?}", pages.keys());
}
