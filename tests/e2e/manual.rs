//! Completions, the manual page and `--trace`.

use crate::support::*;
use std::process::Command;

#[test]
fn bash_completes_the_flags_of_an_app() {
    let user = User::new();
    let script = user.file("dsh.bash", user.dsh(&["completions", "bash"], []).ok().out);
    let ask = r#". "$0"; COMP_WORDS=(dsh batch --sh) COMP_CWORD=2; _dsh dsh --sh batch; echo "${COMPREPLY[@]}""#;
    assert_eq!(Command::new("bash").args(["-c", ask]).arg(script).output().unwrap().stdout, b"--shard\n");
    assert_has(&user.dsh(&["man"], []).ok().out, &[".TH dsh 1", "DSH BATCH", r"\-\-output\-schema"]);
    assert_eq!(user.dsh(&["completions", "tcsh"], []).code, Some(2));
}

#[test]
fn a_trace_shows_which_row_took_the_time() {
    let user = User::new();
    let path = user.file(user.outside.join("trace.json"), "an earlier trace");
    user.task(&["--trace", path.to_str().unwrap()], [bash("sleep 0.2"), say("done")]).ok();
    let events = read_trace(&path);
    let row = events.iter().find(|event| event["args"]["name"] == "tool-bash").unwrap();
    let spans = events.iter().filter(|event| event["pid"] == row["pid"] && event["name"] == "tools/tool.run");
    let [began, ended] = Vec::from_iter(spans.map(|event| event["ts"].as_u64().unwrap()))[..] else {
        panic!("{events:?}")
    };
    assert!(ended - began >= 200_000);
}
