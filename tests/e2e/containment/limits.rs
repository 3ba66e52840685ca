//! A guest that traps or passes a limit loses its instance, and nothing else is harmed.

use super::*;

/// Asserts that the call's result and a warning both name the row and the cause, and that the tool works again after
/// the restart.
#[track_caller]
fn assert_stopped(guest: &str, fields: Value, cause: &str) -> Outcome {
    let outcome = run_with_row(&User::new(), guest_row(guest, fields), &[misdeed(""), behave()]);
    assert_has(&outcome.results[0], &[&format!("Error: the plugin {guest} failed: "), cause]);
    assert_was_restarted(&outcome, guest, cause);
    outcome
}

#[track_caller]
fn assert_was_restarted(outcome: &Outcome, guest: &str, cause: &str) {
    assert_has(&outcome.run.err, &[&format!("warning: {guest}: "), cause, "restarting it"]);
    assert_eq!(outcome.results[1], "behaved");
    let about_others = outcome.run.err.lines().find(|line| line.starts_with("dsh: ") && !line.contains(guest));
    assert_eq!(about_others, None);
}

fn short_timeout() -> Value {
    json!({"limits": {"callTimeoutMs": 1500}})
}

#[test]
fn spin_is_interrupted() {
    assert_stopped("spin", json!({"limits": {"busyMs": 500}}), "limits.busyMs");
}

#[test]
fn sleep_forever_times_out() {
    assert_stopped("sleep-forever", short_timeout(), "limits.callTimeoutMs");
}

#[test]
fn stall_on_itself_times_out() {
    assert_stopped("stall-on-itself", short_timeout(), "limits.callTimeoutMs");
}

#[test]
fn deadlock_through_a_lock_times_out() {
    let mut fields = short_timeout();
    fields["grants"] = json!({"call": ["tools/executor"]});
    assert_stopped("deadlock", fields, "`run` of `tools/tool` took over 1500 ms");
}

#[test]
fn trap_in_tool_fails_that_call() {
    assert_stopped("trap-in-tool", json!({}), "it trapped");
}

#[test]
fn overflow_stack_is_a_trap() {
    assert_stopped("overflow-stack", json!({}), "overflowed its stack");
}

#[test]
fn hoard_memory_meets_its_limit() {
    assert_stopped("hoard-memory", json!({}), "over 128 MB of memory (limits.memoryMb)");
}

#[test]
fn hoard_handles_meets_its_limit() {
    assert_stopped("hoard-handles", json!({}), "limits.handles");
}

#[test]
fn hoard_timers_meets_its_limit() {
    assert_stopped("hoard-timers", json!({"limits": {"handles": 50, "queuedCalls": 10}}), "timers");
}

#[test]
fn hoard_host_memory_meets_its_limit() {
    assert_stopped("hoard-host-memory", json!({}), "over 64 MB of host memory (limits.hostMemoryMb)");
}

#[test]
fn inflate_blob_is_stopped_at_the_size_of_a_plain_one() {
    assert_stopped("inflate-blob", json!({}), "over 64 MB of host memory (limits.hostMemoryMb)");
}

#[test]
fn abandon_calls_is_still_charged_for_them() {
    assert_stopped("abandon-calls", json!({"limits": {"hostMemoryMb": 8, "queuedCalls": 1}}), "limits.hostMemoryMb");
}

#[test]
fn flood_log_is_cut_short() {
    let outcome = assert_stopped("flood-log", json!({}), "limits.logKb");
    assert!(outcome.run.err.len() < 16 << 10, "{} bytes", outcome.run.err.len());
}

#[test]
fn flood_events_meets_its_limit() {
    let grants = json!({"listen": ["tools/change"], "dispatch": ["tools/change"]});
    let fields = json!({"grants": grants, "limits": {"handles": 50, "queuedCalls": 10}});
    assert_stopped("flood-events", fields, "limits.queuedCalls");
}

#[test]
fn return_huge_meets_its_limit() {
    assert_stopped("return-huge", json!({}), "over 16 MB (limits.messageMb)");
}

#[test]
fn forged_handle_is_a_trap() {
    assert_stopped("forged-handle", json!({}), "handle");
}

#[track_caller]
fn assert_stopped_once_cancelled(guest: &str) {
    let row = guest_row(guest, json!({"limits": {"cancelGraceMs": 500, "callTimeoutMs": 0}}));
    let outcome = run_with_row(&User::new(), row, &[misdeed(""), behave()]);
    assert_has(&outcome.results[0], &["misdeed timed out"]);
    assert_was_restarted(&outcome, guest, "ignored cancellation for 500 ms (limits.cancelGraceMs)");
}

#[test]
fn ignore_cancellation_loses_its_instance() {
    assert_stopped_once_cancelled("ignore-cancellation");
}

#[test]
fn dodge_cancellation_loses_its_instance() {
    assert_stopped_once_cancelled("dodge-cancellation");
}

#[test]
fn fill_storage_meets_its_quota() {
    let fill = |megabytes: u32| {
        let user = User::new();
        let outcome =
            run_with_row(&user, guest_row("fill-storage", json!({"limits": {"storageMb": megabytes}})), &[misdeed("")]);
        (outcome.results.concat(), user.home.join("data/fill-storage/hoard").metadata().unwrap().len())
    };
    let (refusal, size) = fill(1);
    assert_has(&refusal, &["fill-storage", "limits.storageMb"]);
    assert!(size <= 1 << 20, "{size} bytes");
    assert_eq!(fill(5), ("filled".into(), 4 << 20));
}
