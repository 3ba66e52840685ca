//! A seam and five events that only the tests' own WIT defines, between guests of an unchanged `dsh`.

use crate::support::lab::*;
use crate::support::*;

/// Runs the dispatcher, and returns one line for each of its steps.
fn dispatch(rows: &[Value], steps: &[&str]) -> Vec<String> {
    let user = User::new();
    lab_profile(&user, &[rows, &[journal(), dispatcher(steps)]].concat());
    user.dsh(&["--profile", "lab"], []).ok().out.lines().map(String::from).collect()
}

fn three_listeners() -> Vec<Value> {
    vec![listener("x", json!({"slow": true})), listener("y", json!({})), listener("z", json!({}))]
}

#[test]
fn two_guests_communicate_through_a_seam_of_their_own() {
    assert_eq!(dispatch(&[listener("x", json!({}))], &["journal"]), ["x: started x"]);
}

#[test]
fn a_waterfall_nests_in_row_order_however_activation_raced() {
    let lines = dispatch(&three_listeners(), &["waterfall go", "waterfall stop at y"]);
    assert_eq!(lines, ["x(y(z(default:go+x+y+z)))", "x(stopped by y)"]);
}

#[test]
fn serial_and_bail_stop_at_the_first_answer() {
    for mode in ["serial", "bail"] {
        let lines =
            dispatch(&three_listeners(), &["journal", &format!("{mode} y or z"), "journal", &format!("{mode} none")]);
        assert_eq!(lines[1..], ["Some(\"y\")", "x: asked; y: asked", "None"]);
    }
}

#[test]
fn parallel_awaits_everyone_and_gives_the_first_error() {
    let lines = dispatch(&three_listeners(), &["journal", "parallel z and y", "journal"]);
    assert_eq!(lines[1..], ["FAILED: y", "x: gathered"]);
}

#[test]
fn a_listener_receives_emits_in_the_order_sent() {
    let lines = dispatch(&[listener("x", json!({}))], &["emit 1", "emit 2", "emit 3", "parallel", "journal"]);
    assert_eq!(lines[4], "x: started x; x: notice 1; x: notice 2; x: notice 3; x: gathered");
}

#[test]
fn listeners_can_prepend_end_after_one_call_and_pick_topics() {
    let rows = [
        listener("x", json!({"once": true})),
        listener("y", json!({"topics": ["t"]})),
        listener("z", json!({"prepend": true})),
    ];
    let lines = dispatch(&rows, &["waterfall 1", "waterfall 2", "waterfall@t 3", "waterfall@u 4"]);
    assert_eq!(lines, ["z(x(default:1+z+x))", "z(default:2+z)", "z(y(default:3+z+y))", "z(default:4+z)"]);
}

#[test]
fn a_dispatch_reaches_its_scope_the_ancestors_and_global_listeners() {
    // The dispatches are in no scope, the outer scope and the inner scope; then in the inner scope with the others
    // closed, and again with the unscoped listener disposed.
    assert_eq!(dispatch(&[], &["scopes"]), ["ug uog uoig ui i"]);
}

#[test]
fn a_service_sees_what_the_callers_row_intercepts() {
    let mut row = listener("x", json!({}));
    row["intercept"] = json!({"journal": {"tone": "dry"}});
    assert_eq!(dispatch(&[row], &["journal"]), [r#"x{"tone":"dry"}: started x"#]);
}

#[test]
fn an_isolated_group_has_its_own_provider_and_no_fallback() {
    let mut private = journal();
    private["id"] = "private".into();
    let group = |rows: Value| json!({"id": "g", "name": "cordis:group", "group": true, "isolate": {"journal": true}, "config": rows});
    let rows = [group(json!([private, listener("x", json!({}))])), listener("y", json!({}))];
    assert_eq!(dispatch(&rows, &["journal"]), ["y: started y"]);

    let user = User::new();
    lab_profile(&user, &[journal(), group(json!([listener("x", json!({}))]))]);
    assert_has(
        &user.dsh(&["--profile", "lab"], []).exits(1).err,
        &["x can't start without the service `acme:lab/journal`", "isolated"],
    );
}
