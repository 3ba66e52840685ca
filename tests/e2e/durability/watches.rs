//! Answers that a plugin keeps between steps.

use super::*;

#[test]
fn a_kept_answer_is_never_out_of_date() {
    let (note, look) =
        (|n: u32| json!({"append": ["s", [{"type": "x/note", "data": n}]]}), json!({"watched": ["s", "x/note"]}));
    // More types than the store has watches for.
    let crowd = (0..70).map(|n| json!({"watched": ["s", format!("x/{n}")]}));
    let mut script = vec![json!({"create": "s"}), look.clone(), note(1), look.clone(), look.clone()];
    script.extend(crowd.chain([note(2), look.clone(), json!({"close": "s"}), look.clone()]));
    script.extend([json!({"remove": "s"}), json!({"create": "s"}), look.clone()]);
    let answers = run_script(&User::new(), script.clone().into());
    let looks = script.iter().zip(answers).filter(|(order, _)| **order == look);
    let seen: Value = looks.map(|(_, answer)| answer.get("code").cloned().unwrap_or(answer)).collect();
    assert_eq!(seen, json!([null, 1, 1, 2, "SESSION_NOT_FOUND", null]));
}

#[test]
fn a_task_that_keeps_waking_itself_still_hears_its_timer() {
    assert_summaries(&run_script(&User::new(), json!([{"fidget": 20}, {"create": "s"}])), "ok ok");
}
