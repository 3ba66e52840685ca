//! Turns any text into one short, plain line.

use dsh_sdk::text;

/// Only the start of a text can end up in a title, so a long prompt costs no more than a short one.
const SCANNED_BYTES: usize = 16 << 10;

pub fn title(text: &str, max_words: usize, max_bytes: usize) -> String {
    let visible = without_codes(text::head(text.trim_start(), SCANNED_BYTES));
    let words: Vec<&str> = visible.split_whitespace().take(max_words).collect();
    text::head(&words.join(" "), max_bytes).trim_end().into()
}

/// Drops control and invisible characters, and the colour codes of text that was pasted from a terminal.
fn without_codes(text: &str) -> String {
    let is_invisible = |c: char| {
        c.is_control() && !c.is_whitespace()
            || matches!(c, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}')
    };
    let mut pieces = text.split("\x1b[");
    let before_codes = pieces.next().into_iter();
    let after_codes = pieces.map(|piece| piece.split_once(|c| ('@'..='~').contains(&c)).map_or("", |(_, rest)| rest));
    before_codes.chain(after_codes).flat_map(str::chars).filter(|c| !is_invisible(*c)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_is_a_few_plain_words_on_one_line() {
        let cases = [
            ("\u{feff}  fix\r\n\tthe  failing test in main.rs", "fix the failing test in"),
            ("\x1b[1;31merror\x1b[0m: \u{202e}no\x07 file", "error: no file"),
            ("请修复这个仓库里所有失败的测试用例", "请修复这个仓库里所有失败的"),
            (" \n\u{200b}", ""),
        ];
        for (text, expected) in cases {
            assert_eq!(title(text, 5, 40), expected);
        }
    }
}
