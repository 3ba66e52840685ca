//! Values that plugins derive from a session's events.

use super::*;
use crate::support::logs::Log;

#[test]
fn a_late_projection_catches_up_from_the_seed_and_announces_its_changes() {
    let user = User::new();
    Log::of_turns(&user, "s", 2).store(&user);
    let script = json!([
        {"resume": "s"}, {"count": "turn/end"}, {"count": "todo/write"}, {"count": "turn/end"}, {"snapshot": "s"},
        {"say": ["s", "more"]}, {"hear": ["turn/end", 3]}, {"snapshot": "s"}, {"snapshot": "gone"},
    ]);
    let answers = run_script(&user, script);
    assert_summaries(&answers, "ok ok ok DUPLICATE_PROJECTION ok ok ok ok SESSION_NOT_FOUND");
    let counts = |snapshot: &Value| json!([snapshot["views"]["turn/end"], snapshot["views"]["todo/write"]]);
    assert_eq!([counts(&answers[4]), counts(&answers[7])], [json!(["2", "0"]), json!(["3", "0"])]);
    let ended = user.logged().into_iter().rfind(|event| event["type"] == "turn/end").unwrap();
    assert!(answers[7]["next"].as_u64() > ended["seq"].as_u64() && answers[4]["next"].as_u64() < ended["seq"].as_u64());
}
