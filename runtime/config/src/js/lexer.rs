//! Splits an expression into tokens.

use std::fmt;
use std::str::Chars;

use super::Result;
use super::value::parse_number;

/// This limit also bounds the depth of a tree or a value, and so the stack that is needed to drop it.
const MAX_TOKENS: usize = 1000;

/// Longer symbols come first, so that a symbol is never mistaken for its prefix.
const SYMBOLS: [&str; 21] = [
    "===", "!==", "...", "??", "?.", "||", "&&", "=>", "(", ")", "[", "]", "{", "}", ",", ".", "?", ":", "!", "+", "-",
];

#[derive(Debug, PartialEq)]
pub(super) enum Token<'a> {
    Name(&'a str),
    Number(f64),
    String(String),
    Symbol(&'static str),
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(text) | Self::Symbol(text) => write!(f, "`{text}`"),
            Self::Number(_) => f.write_str("a number"),
            Self::String(_) => f.write_str("a string"),
        }
    }
}

pub(super) fn tokenize(source: &str) -> Result<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    let mut rest = source.trim_start();
    while let Some(first) = rest.chars().next() {
        if tokens.len() == MAX_TOKENS {
            return Err(format!("the expression is longer than the limit of {MAX_TOKENS} tokens"));
        }
        let (token, after) = match first {
            '\'' | '"' => string(&rest[1..], first)?,
            _ if starts_number(rest) => number(rest)?,
            _ if is_name_char(first) => {
                let (name, after) = rest.split_at(rest.find(|c| !is_name_char(c)).unwrap_or(rest.len()));
                (Token::Name(name), after)
            }
            _ => symbol(rest, first)?,
        };
        tokens.push(token);
        rest = after.trim_start();
    }
    Ok(tokens)
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

fn starts_number(text: &str) -> bool {
    text.strip_prefix('.').unwrap_or(text).starts_with(|c: char| c.is_ascii_digit())
}

fn symbol(text: &str, first: char) -> Result<(Token<'_>, &str)> {
    let symbol = match SYMBOLS.into_iter().find(|symbol| text.starts_with(symbol)) {
        // `a ?.5 : 1` is a conditional.
        Some("?.") if starts_number(&text[1..]) => "?",
        Some("!") if text.starts_with("!=") => return Err("`!=` is not supported; use `!==`".to_owned()),
        Some("+" | "-") if text[1..].starts_with(first) => return Err(format!("`{first}{first}` is not supported")),
        Some(symbol) => symbol,
        None if text.starts_with("==") => return Err("`==` is not supported; use `===`".to_owned()),
        None if first == '`' => return Err("template strings are not supported; join strings with `+`".to_owned()),
        None => return Err(format!("`{}` is not supported", first.escape_debug())),
    };
    Ok((Token::Symbol(symbol), &text[symbol.len()..]))
}

fn number(text: &str) -> Result<(Token<'_>, &str)> {
    let is_hex = text.starts_with("0x") || text.starts_with("0X");
    let ends_number = |&(index, c): &(usize, char)| {
        let is_exponent_sign = matches!(c, '+' | '-') && !is_hex && text[..index].ends_with(['e', 'E']);
        !(is_name_char(c) || c == '.' || is_exponent_sign)
    };
    let (literal, after) = text.split_at(text.char_indices().find(ends_number).map_or(text.len(), |(index, _)| index));
    let number = parse_number(&literal.replace('_', ""));
    let is_legacy_octal = matches!(literal.as_bytes(), [b'0', b'0'..=b'9', ..]);
    if number.is_nan() || is_legacy_octal {
        return Err(format!("`{literal}` is not a valid number"));
    }
    Ok((Token::Number(number), after))
}

fn string(text: &str, quote: char) -> Result<(Token<'_>, &str)> {
    let mut chars = text.chars();
    let mut value = String::new();
    loop {
        match chars.next() {
            None | Some('\n') => return Err(format!("a string has no closing {quote}")),
            Some('\\') => value.push(escape(&mut chars).ok_or("a string has an invalid escape after `\\`")?),
            Some(c) if c == quote => return Ok((Token::String(value), chars.as_str())),
            Some(c) => value.push(c),
        }
    }
}

fn escape(chars: &mut Chars) -> Option<char> {
    match chars.next()? {
        'n' => Some('\n'),
        'r' => Some('\r'),
        't' => Some('\t'),
        'b' => Some('\u{8}'),
        'v' => Some('\u{b}'),
        'f' => Some('\u{c}'),
        '0' => Some('\0'),
        '1'..='9' | '\n' => None,
        'x' => char::from_u32(hex_digits(chars, 2)?),
        'u' => unicode_escape(chars),
        other => Some(other),
    }
}

fn unicode_escape(chars: &mut Chars) -> Option<char> {
    if let Some(braced) = chars.as_str().strip_prefix('{') {
        let (digits, after) = braced.split_once('}')?;
        *chars = after.chars();
        return char::from_u32(u32::from_str_radix(digits, 16).ok()?);
    }
    let first = hex_digits(chars, 4)?;
    char::from_u32(first).or_else(|| {
        *chars = chars.as_str().strip_prefix("\\u")?.chars();
        char::decode_utf16([first as u16, hex_digits(chars, 4)? as u16]).next()?.ok()
    })
}

fn hex_digits(chars: &mut Chars, count: usize) -> Option<u32> {
    (0..count).try_fold(0, |code, _| Some(code * 16 + chars.next()?.to_digit(16)?))
}
