//! The answer to `/help`.

use super::entry::listing;
use super::menu::Item;
use crate::text::{BOLD, Line, PLAIN, span};

const KEYS: [(&str, &str); 14] = [
    ("Enter", "Send. During a turn, steer it"),
    ("Tab", "During a turn, queue the message for the next"),
    ("Ctrl-J", "A new line; also Shift-Enter, Alt-Enter, or \\ and Enter"),
    ("Esc", "Stop the turn, with its subagents and jobs"),
    ("Up, Down", "Earlier messages. Up first takes back one that waits"),
    ("Ctrl-R", "Search earlier messages"),
    ("Ctrl-G", "Write in $EDITOR"),
    ("Ctrl-O", "Read the conversation with nothing folded"),
    ("Shift-Tab", "Turn plan mode on or off"),
    ("Ctrl-L", "Draw the screen again"),
    ("Ctrl-Z", "Suspend"),
    ("Ctrl-C", "Clear the message. Twice, exit"),
    ("@", "Name a file, or attach an image"),
    ("!", "Run a shell command yourself"),
];

pub fn view(commands: &[Item], width: usize) -> Vec<Line> {
    let keys = KEYS.map(|(key, does)| (key.into(), span(does, PLAIN).into()));
    let commands = commands.iter().map(|item| (item.value.clone(), span(&item.detail, PLAIN).into()));
    let heading = |text| vec![Line::from(span(text, BOLD))];
    [heading("Commands"), listing(commands, width), heading("Keys"), listing(keys, width)].concat()
}
