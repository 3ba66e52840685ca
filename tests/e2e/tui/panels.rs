//! `/panels`.

use super::*;

const VOTES: &str = r#"
DSH_PROVIDE(show, "ui/panel", "show") {
  dsh_value action = dsh_at(args, 0);
  const char *last = action ? dsh_string(dsh_get(action, "values")) : "no vote yet\x1b[2J";
  const char *panel = "[{type: 'text', text: %s}, {type: 'form', label: 'Vote', action: 'vote', values: {stars: 1},"
                      " schema: {properties: {stars: {type: 'integer'}, again: {type: 'boolean', default: false}}}}]";
  return dsh_text("%s", dsh_json(dsh_make(panel, last)));
}

DSH_START(offer) { return dsh_call("ui/extensions", "add_panel", dsh_make("['Votes', %v]", dsh_callback("ui/panel"))); }
"#;

#[test]
fn a_panel_is_shown_and_its_form_is_asked_for_field_by_field() {
    let user = user();
    let component = user.build_c("votes", "uses: [ui/panel]\ngrants: {call: [ui/extensions]}", VOTES);
    let row = json!({"id": "votes", "name": component, "grants": {"call": ["ui/extensions"]}});
    let mut terminal = start(&user, &[&user.patch(&insert(&[row]))], []);
    terminal.wait_for("deepseek-");
    terminal.enter("/panels votes");
    assert_has(&terminal.wait_for("The panel of votes"), &["no vote yet\\u{1b}[2J", "Vote"]);
    terminal.press("\r");
    terminal.wait_for("votes asks for stars");
    terminal.enter("5");
    terminal.wait_for("votes asks for again");
    terminal.press("\r");
    terminal.wait_for(r#"{"stars":5,"again":false}"#);
    terminal.press(ESCAPE);
    terminal.wait_for(IDLE);
    terminal.quit();
}
