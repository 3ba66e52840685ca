//! Renders rows and their links as text, Mermaid and SVG.

use dsh_kernel::Link;
use std::collections::BTreeMap;
use std::fmt::Write;

const COLUMN_WIDTH: usize = 280;
const BOX_WIDTH: usize = 210;
const ROW_HEIGHT: usize = 34;
const STYLE: &str = "text{font:12px monospace} rect{fill:#eef3fb;stroke:#4a6fa5} .pending rect{fill:#fff3cd} \
    .failed rect{fill:#f8d7da} path{fill:none;stroke:#4a6fa5;opacity:.25} path.event{stroke:#b5651d;stroke-dasharray:4} \
    g:hover path{opacity:1;stroke-width:2}";

pub struct Node {
    pub id: String,
    /// The row's state and the reason for it, unless the row is active.
    pub problem: Option<(&'static str, String)>,
}

pub struct Diagram {
    nodes: Vec<Node>,
    /// The names of the interfaces, keyed by the source node, whether they are events, and the target node.
    edges: BTreeMap<(usize, bool, usize), Vec<String>>,
}

impl Diagram {
    pub fn new(nodes: Vec<Node>, links: &[Link]) -> Self {
        let index_of = |id: &String| nodes.iter().position(|node| node.id == *id);
        let mut edges = BTreeMap::<_, Vec<_>>::new();
        for link in links {
            if let Some((from, to)) = index_of(&link.from).zip(index_of(&link.to)) {
                edges.entry((from, link.is_event, to)).or_default().push(link.interface.clone());
            }
        }
        Self { nodes, edges }
    }

    fn edges_from(&self, from: usize) -> impl Iterator<Item = (bool, usize, String)> {
        self.edges
            .range((from, false, 0)..(from + 1, false, 0))
            .map(|(&(_, is_event, to), names)| (is_event, to, names.join(", ")))
    }

    pub fn text(&self) -> String {
        let mut page = String::new();
        for (index, Node { id, problem }) in self.nodes.iter().enumerate() {
            let state = problem.as_ref().map(|(state, why)| format!(" ({state})\n  {}", why.replace('\n', "\n  ")));
            _ = writeln!(page, "{id}{}", state.unwrap_or_default());
            for (is_event, to, names) in self.edges_from(index) {
                _ = writeln!(page, "  {} {}: {names}", if is_event { "tells" } else { "calls" }, self.nodes[to].id);
            }
        }
        page
    }

    pub fn mermaid(&self) -> String {
        let mut page = String::from("flowchart LR\n  classDef pending fill:#fff3cd\n  classDef failed fill:#f8d7da\n");
        for (index, Node { id, problem }) in self.nodes.iter().enumerate() {
            let (why, class) = problem
                .as_ref()
                .map(|(state, why)| (format!("<br>{}", escape(why, "")), format!(":::{state}")))
                .unwrap_or_default();
            _ = writeln!(page, "  r{index}[\"{}{why}\"]{class}", escape(id, ""));
            for (is_event, to, names) in self.edges_from(index) {
                _ = writeln!(
                    page,
                    "  r{index} {}|\"{}\"| r{to}",
                    if is_event { "-.->" } else { "-->" },
                    escape(&names, "")
                );
            }
        }
        page
    }

    /// Each row stands to the left of those that it calls. A call that closes a cycle doesn't count.
    fn column(&self, index: usize, known: &mut [Option<usize>]) -> usize {
        if known[index].is_none() {
            known[index] = Some(0);
            let callees = self.edges_from(index).filter(|(is_event, ..)| !is_event);
            known[index] = callees.map(|(_, to, _)| self.column(to, known) + 1).max().or(Some(0));
        }
        known[index].unwrap_or(0)
    }

    pub fn svg(&self) -> String {
        let mut known = vec![None; self.nodes.len()];
        let columns: Vec<_> = (0..self.nodes.len()).map(|index| self.column(index, &mut known)).collect();
        let mut heights = vec![0; columns.iter().max().map_or(0, |last| last + 1)];
        let corner = |column: &usize| {
            heights[*column] += ROW_HEIGHT;
            ((heights.len() - 1 - column) * COLUMN_WIDTH + 20, heights[*column] - 20)
        };
        let corners: Vec<_> = columns.iter().map(corner).collect();
        let (width, height) = (heights.len() * COLUMN_WIDTH, heights.iter().max().unwrap_or(&0) + 20);
        let mut page = format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" style="background:#fff">"#
        );
        _ = writeln!(page, "<style>{STYLE}</style>");
        for (index, (Node { id, problem }, &(x, y))) in self.nodes.iter().zip(&corners).enumerate() {
            let (state, why) = problem.clone().unwrap_or(("active", "active".into()));
            _ = writeln!(page, r#"<g class="{state}"><title>{}</title>"#, escape(&why, "&"));
            for (is_event, to, names) in self.edges_from(index) {
                let ((x1, y1), (x2, y2)) = ((x + BOX_WIDTH, y + 12), (corners[to].0, corners[to].1 + 12));
                let (class, names) = (if is_event { "event" } else { "call" }, escape(&names, "&"));
                _ = writeln!(
                    page,
                    r#"<path class="{class}" d="M{x1} {y1}C{} {y1} {} {y2} {x2} {y2}"><title>{names}</title></path>"#,
                    x1 + 40,
                    x2 as isize - 40
                );
            }
            _ = write!(page, r#"<rect x="{x}" y="{y}" width="{BOX_WIDTH}" height="24" rx="4"/>"#);
            _ = writeln!(page, r#"<text x="{}" y="{}">{}</text></g>"#, x + 8, y + 16, escape(id, "&"));
        }
        page + "</svg>\n"
    }
}

/// XML writes a character as `&#60;`, and Mermaid as `#60;`.
fn escape(text: &str, prefix: &str) -> String {
    let escape_char = |c: char| match c {
        _ if c.is_control() => " ".into(),
        _ if c.is_alphanumeric() || " -_./,:".contains(c) => c.to_string(),
        _ => format!("{prefix}#{};", u32::from(c)),
    };
    text.chars().map(escape_char).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text_and_a_cycle_can_be_drawn() {
        let node = |id: &str| Node { id: id.into(), problem: Some(("failed", "\"]<script>\n".into())) };
        let link =
            |from: &str, to: &str| Link { from: from.into(), to: to.into(), is_event: false, interface: "x".into() };
        let diagram = Diagram::new(vec![node("<a>"), node("b")], &[link("<a>", "b"), link("b", "<a>")]);
        assert!(
            diagram.mermaid().contains("  r0[\"#60;a#62;<br>#34;#93;#60;script#62; \"]:::failed\n  r0 -->|\"x\"| r1\n")
        );
        assert!(diagram.svg().contains(">&#60;a&#62;</text>") && !diagram.svg().contains("<script"));
    }
}
