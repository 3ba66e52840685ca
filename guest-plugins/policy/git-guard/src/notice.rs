//! The wording of what was taken back.

use dsh_sdk::host::repositories::TakenBack;

/// How many changes the model is shown.
const MAX_LISTED: usize = 10;

pub fn for_model(changes: &[TakenBack]) -> Option<String> {
    let mut lines: Vec<_> =
        changes.iter().take(MAX_LISTED).map(|change| format!("[sandbox: took back {}]", describe(change))).collect();
    if changes.len() > MAX_LISTED {
        lines.push(format!("[sandbox: took back {} more changes]", changes.len() - MAX_LISTED));
    }
    let advice = "[git would run these outside the sandbox, so only harmless config keys last, and no hooks. For one \
                  command, use `git -c KEY=VALUE`. A lasting change needs danger-full-access, or the user]";
    (!changes.is_empty()).then(|| format!("{}\n{advice}", lines.join("\n")))
}

pub fn for_user(change: &TakenBack) -> String {
    format!("the sandbox took back {}, because git could run a program by it", describe(change))
}

pub fn after_a_kill(change: &TakenBack) -> String {
    format!("an earlier run was killed while a command ran, and {}", for_user(change))
}

/// A command chose the names, so each description is kept to one line.
fn describe(TakenBack { path, change, kept_at, .. }: &TakenBack) -> String {
    let kept = kept_at.as_ref().map(|copy| format!(" (kept at {copy})")).unwrap_or_default();
    format!("{change} in {path}{kept}").replace(char::is_control, "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_model_gets_a_bounded_list_with_one_line_for_each_change() {
        let hook = TakenBack { path: "/ws/a\nb".into(), change: "a new hook".into(), kept_at: None, extra: None };
        let notice = for_model(&vec![hook; 12]).unwrap();
        let lines: Vec<_> = notice.lines().collect();
        assert_eq!((lines.len(), lines[0]), (12, "[sandbox: took back a new hook in /ws/a\u{fffd}b]"));
        assert_eq!(lines[10], "[sandbox: took back 2 more changes]");
        assert_eq!(for_model(&[]), None);
    }
}
