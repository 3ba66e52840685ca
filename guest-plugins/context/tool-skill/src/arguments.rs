//! Puts what a person typed after a skill's name in place of the placeholders in its body.

/// Replaces `$ARGUMENTS` with all of `typed`, and `$ARGUMENTS[N]` and `$N` with one of its words, as a shell would split
/// them. What is put in is not searched again.
pub fn substitute(body: &str, typed: &str) -> String {
    let words =
        shlex::split(&typed.replace('#', "\0")).map(|words| words.iter().map(|word| word.replace('\0', "#")).collect());
    let words: Vec<String> = words.unwrap_or_else(|| typed.split_whitespace().map(String::from).collect());
    // Claude Code counts `$N` from 0 now, and once counted from 1. A body without `$0` is of the older kind.
    let first = usize::from(!body.contains("$0"));
    let mut pieces = body.split('$');
    let mut text = pieces.next().unwrap_or_default().to_string();
    for piece in pieces {
        let indexed = piece.strip_prefix("ARGUMENTS[").and_then(|rest| rest.split_once(']'));
        let (digits, after_digits) = piece.split_at(piece.find(|c: char| !c.is_ascii_digit()).unwrap_or(piece.len()));
        let word = |index: Option<usize>| words.get(index?).map(String::as_str);
        let replaced = match (indexed, piece.strip_prefix("ARGUMENTS")) {
            (Some((index, rest)), _) => Some((word(index.parse().ok()).unwrap_or_default(), rest)),
            (None, Some(rest)) => Some((typed, rest)),
            (None, None) => word(digits.parse::<usize>().ok().and_then(|number| number.checked_sub(first)))
                .map(|word| (word, after_digits)),
        };
        text.extend(replaced.map_or(["$", piece], |(value, rest)| [value, rest]));
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn placeholders_are_replaced_once() {
        for (body, typed, expected) in [
            ("Fix $ARGUMENTS.", "#12 $ARGUMENTS", "Fix #12 $ARGUMENTS."),
            ("$1 to $0, $ARGUMENTS[1]$ARGUMENTS[5]", "#a 'b c'", "b c to #a, b c"),
            ("$1 then $2, for $30 in $HOME", "it's fine", "it's then fine, for $30 in $HOME"),
        ] {
            assert_eq!(super::substitute(body, typed), expected);
        }
    }
}
