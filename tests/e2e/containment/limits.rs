//! A guest that traps or passes a limit loses its instance, and nothing else is harmed.

use super::*;

/// The call and a warning both name the row and the cause, and the tool works again after the restart.
#[track_caller]
fn is_stopped(guest: &str, fields: Value, cause: &str) -> Seen {
    let seen = beside(&User::new(), stranger(guest, fields), &[misdeed(""), behave()]);
    assert_has(&seen.results[0], &[&format!("Error: the plugin {guest} failed: "), cause]);
    assert_was_restarted(&seen, guest, cause);
    seen
}

#[track_caller]
fn assert_was_restarted(seen: &Seen, guest: &str, cause: &str) {
    assert_has(&seen.run.err, &[&format!("warning: {guest}: "), cause, "restarting it"]);
    assert_eq!(seen.results[1], "behaved");
    let about_others = seen.run.err.lines().find(|line| line.starts_with("dsh: ") && !line.contains(guest));
    assert_eq!(about_others, None);
}

fn impatient() -> Value {
    json!({"limits": {"callTimeoutMs": 1500}})
}

#[test]
fn spin_is_interrupted() {
    is_stopped("spin", json!({"limits": {"busyMs": 500}}), "limits.busyMs");
}

#[test]
fn sleep_forever_times_out() {
    is_stopped("sleep-forever", impatient(), "limits.callTimeoutMs");
}

#[test]
fn stall_on_itself_times_out() {
    is_stopped("stall-on-itself", impatient(), "limits.callTimeoutMs");
}

#[test]
fn deadlock_through_a_lock_times_out() {
    let mut fields = impatient();
    fields["grants"] = json!({"call": ["tools/executor"]});
    is_stopped("deadlock", fields, "`run` of `tools/tool` took over 1500 ms");
}

#[test]
fn trap_in_tool_fails_that_call() {
    is_stopped("trap-in-tool", json!({}), "it trapped");
}

#[test]
fn overflow_stack_is_a_trap() {
    is_stopped("overflow-stack", json!({}), "overflowed its stack");
}

#[test]
fn hoard_memory_meets_its_limit() {
    is_stopped("hoard-memory", json!({}), "over 128 MB of memory (limits.memoryMb)");
}

#[test]
fn hoard_handles_meets_its_limit() {
    is_stopped("hoard-handles", json!({}), "limits.handles");
}

#[test]
fn hoard_timers_meets_its_limit() {
    is_stopped("hoard-timers", json!({"limits": {"handles": 50, "queuedCalls": 10}}), "timers");
}

#[test]
fn hoard_host_memory_meets_its_limit() {
    is_stopped("hoard-host-memory", json!({}), "over 64 MB of host memory (limits.hostMemoryMb)");
}

#[test]
fn abandon_calls_still_pays_for_them() {
    is_stopped("abandon-calls", json!({"limits": {"hostMemoryMb": 8, "queuedCalls": 1}}), "limits.hostMemoryMb");
}

#[test]
fn flood_log_is_cut_short() {
    let seen = is_stopped("flood-log", json!({}), "limits.logKb");
    assert!(seen.run.err.len() < 16 << 10, "{} bytes", seen.run.err.len());
}

#[test]
fn flood_events_meets_its_limit() {
    let grants = json!({"listen": ["tools/change"], "dispatch": ["tools/change"]});
    let fields = json!({"grants": grants, "limits": {"handles": 50, "queuedCalls": 10}});
    is_stopped("flood-events", fields, "limits.queuedCalls");
}

#[test]
fn return_huge_meets_its_limit() {
    is_stopped("return-huge", json!({}), "over 16 MB (limits.messageMb)");
}

#[test]
fn forged_handle_is_a_trap() {
    is_stopped("forged-handle", json!({}), "handle");
}

#[track_caller]
fn is_stopped_once_cancelled(guest: &str) {
    let row = stranger(guest, json!({"limits": {"cancelGraceMs": 500, "callTimeoutMs": 0}}));
    let seen = beside(&User::new(), row, &[misdeed(""), behave()]);
    assert_has(&seen.results[0], &["misdeed timed out"]);
    assert_was_restarted(&seen, guest, "ignored cancellation for 500 ms (limits.cancelGraceMs)");
}

#[test]
fn ignore_cancellation_loses_its_instance() {
    is_stopped_once_cancelled("ignore-cancellation");
}

#[test]
fn dodge_cancellation_loses_its_instance() {
    is_stopped_once_cancelled("dodge-cancellation");
}

#[test]
fn fill_storage_meets_its_quota() {
    let fill = |megabytes: u32| {
        let user = User::new();
        let seen = beside(&user, stranger("fill-storage", json!({"limits": {"storageMb": megabytes}})), &[misdeed("")]);
        (seen.results.concat(), user.home.join("data/fill-storage/hoard").metadata().unwrap().len())
    };
    let (refusal, size) = fill(1);
    assert_has(&refusal, &["fill-storage", "limits.storageMb"]);
    assert!(size <= 1 << 20, "{size} bytes");
    assert_eq!(fill(5), ("filled".into(), 4 << 20));
}
