//! Converts HTML to Markdown.

use htmd::HtmlToMarkdown;
use regex_lite::Regex;

/// Nesting is limited because the converter recurses, and the parser's time grows with the square of the depth.
const MAX_DEPTH: usize = 512;
const SKIPPED_TAGS: [&str; 6] = ["head", "script", "style", "noscript", "svg", "template"];
/// Tags that have no end tag, or whose end tag may be left out.
const UNCLOSED_TAGS: &str = "area base br col dd dt embed hr img input li link meta option p source td th tr track wbr";

/// Returns the HTML unchanged if it nests too deeply.
pub fn from_html(html: &str) -> String {
    let convert = || HtmlToMarkdown::builder().skip_tags(SKIPPED_TAGS.into()).build().convert(html).ok();
    is_shallow(html).then(convert).flatten().unwrap_or_else(|| html.into())
}

fn is_shallow(html: &str) -> bool {
    let tag = Regex::new(r"^(/?)([a-zA-Z][\w-]*)").expect("it is valid");
    let mut open = Vec::new();
    for found in html.split('<').skip(1).filter_map(|rest| tag.captures(rest)) {
        let name = found[2].to_ascii_lowercase();
        if !found[1].is_empty() {
            open.truncate(open.iter().rposition(|other| *other == name).unwrap_or(open.len()));
        } else if !UNCLOSED_TAGS.split(' ').any(|other| other == name) {
            open.push(name);
        }
        if open.len() > MAX_DEPTH {
            return false;
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_page_is_converted_and_a_deep_one_is_not() {
        let long = "<div><p>a<br><b>b</b></div>".repeat(1000);
        assert!(from_html(&format!("<script>x()</script>{long}")).starts_with("a"));
        let deep = "<div></span>".repeat(600);
        assert_eq!(from_html(&deep), deep);
    }
}
