//! `dsh plugin graph`.

use super::*;

#[test]
fn the_graph_draws_the_wiring_and_says_why_a_row_waits() {
    let user = User::new();
    let whole = user.plugin(&["graph"]).ok();
    assert_has(
        &whole.out,
        &["\nagent-loop\n  calls session: session/log, session/store\n", "  tells llm-retry: agent/request-error\n"],
    );
    assert!(whole.model.requests().is_empty() && user.session_logs().is_empty() && !whole.out.contains("(pending)"));
    assert_lacks(&user.plugin(&["graph", "--profile", "batch"]).ok().out, "(pending)");

    let patch = user.patch("- {id: bash-sandbox, disabled: true}");
    let text = user.plugin(&["graph", "tool-bash", &patch]).ok().out;
    assert_has(
        &text,
        &[
            "tool-bash (pending)\n  tool-bash can't start without the service `shell",
            "\"bash-sandbox\" would provide it, but is disabled",
        ],
    );
    assert_lacks(&text, "agent-loop");
    assert_has(&user.plugin(&["graph", "--format=mermaid", &patch]).ok().out, &["flowchart LR\n", "]:::pending\n"]);
    assert_has(
        &user.plugin(&["graph", "--format=svg", &patch]).ok().out,
        &["<svg ", "<g class=\"pending\">", ">tool-bash</text>"],
    );
    assert_has(&user.plugin(&["graph", "tool-bsh"]).exits(1).err, &["did you mean tool-bash?"]);
}
