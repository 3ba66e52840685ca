//! The demo on a terminal, and the README's picture of it.

use super::*;
use std::fmt::Write;

const COLUMNS: u16 = 92;
const CELL: (f32, f32) = (8.4, 18.0);
const PADDING: f32 = 16.0;
const COLOURS: [&str; 8] = ["#16181d", "#f47067", "#6bc46d", "#daaa3f", "#6cb6ff", "#dcbdfb", "#56d4dd", "#dde2e8"];

fn svg(terminal: &avt::Terminal) -> String {
    let rows = Vec::from_iter(terminal.screen().visible_rows());
    let count = rows.iter().rposition(|row| !row.text().trim().is_empty()).unwrap() + 1;
    let (width, height) =
        ((f32::from(COLUMNS) * CELL.0 + 2.0 * PADDING).round(), count as f32 * CELL.1 + 2.0 * PADDING);
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" font-size=\"14\" \
         font-family=\"ui-monospace, Menlo, 'DejaVu Sans Mono', monospace\">\n\
         <rect width=\"100%\" height=\"100%\" rx=\"8\" fill=\"{}\"/>\n",
        COLOURS[0]
    );
    for (index, row) in rows.iter().enumerate() {
        let (y, mut column) = (PADDING + (index as f32 + 0.8) * CELL.1, 0);
        for run in row.chunks(|left, right| left.pen() != right.pen()) {
            let (pen, text) = (run[0].pen(), String::from_iter(run.iter().map(avt::Cell::char)));
            let start = column + text.len() - text.trim_start().len();
            column += run.len();
            if text.trim().is_empty() {
                continue;
            }
            let colour = if let Some(avt::Color::Indexed(index)) = pen.foreground() { index.into() } else { 7 };
            let styles = [
                (pen.is_bold(), " font-weight=\"bold\""),
                (pen.is_faint(), " opacity=\".6\""),
                (pen.is_italic(), " font-style=\"italic\""),
            ];
            let styles = String::from_iter(styles.into_iter().filter_map(|(is_set, style)| is_set.then_some(style)));
            let text = text.trim().replace('&', "&amp;").replace('<', "&lt;").replace(' ', "\u{a0}");
            let x = PADDING + start as f32 * CELL.0;
            writeln!(svg, "<text x=\"{x:.1}\" y=\"{y:.1}\" fill=\"{}\"{styles}>{text}</text>", COLOURS[colour])
                .unwrap();
        }
    }
    svg + "</svg>\n"
}

/// The picture is only written, and not compared, since Python's output differs from version to version.
#[test]
fn the_demo_plays_on_a_terminal() {
    let mut user = user();
    user.env.remove("DEEPSEEK_API_KEY");
    for name in ["stats.py", "test_stats.py"] {
        user.file(name, std::fs::read(format!("{ROOT}/examples/demo/project/{name}")).unwrap());
    }
    let (model, patch) = (Model::new([]), format!("--patch={ROOT}/examples/demo/replay.yml"));
    let command = user.command(&model, &[&patch, "One of the tests fails. Find out why and fix it."]);
    let mut terminal = Emulator::start(command, model, (COLUMNS, 28));
    assert_has(&terminal.settle("tests pass"), &["FAILED (failures=1)", "+    if len(ordered) % 2 == 0:", "OK"]);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(format!("{ROOT}/docs/using/terminal.svg"), svg(&terminal.display().terminal)).unwrap();
    }
    terminal.quit();
}
