//! Whatever happens to plugins, the live registrations are exactly those of the active fibers.

use crate::support::lab::*;
use crate::support::*;
use dsh_kernel::FiberState;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

/// The last two holders also need the journal.
const HOLDERS: [&str; 4] = ["a", "b", "c", "d"];
const MARKER: &str = "600.2";

#[derive(Clone, Debug)]
enum Action {
    Load,
    Unload,
    Reload,
    Trap,
    Call,
}

/// Each batch starts its actions without letting the fibers settle between them.
fn batches() -> impl Strategy<Value = Vec<Vec<(Action, &'static str)>>> {
    use Action::*;
    let action = prop::sample::select(vec![Load, Load, Load, Unload, Reload, Trap, Call]);
    let target = prop::sample::select([&HOLDERS[..], &["journal"]].concat());
    prop::collection::vec(prop::collection::vec((action, target), 1..4), 20)
}

async fn act(lab: &Lab, action: Action, id: &str) {
    let kernel = &lab.tree.kernel;
    match action {
        Action::Load if id == "journal" => kernel.mount(lab.row(&journal())),
        Action::Load => {
            let mut spec = holder(id, MARKER);
            spec["inject"] = json!(Vec::from_iter(HOLDERS[2..].contains(&id).then_some("journal")));
            kernel.mount(lab.row(&spec));
        }
        Action::Unload => kernel.unmount(id).await,
        Action::Reload => kernel.restart(id),
        Action::Trap => assert!(kernel.read(id, "crash").await.is_err()),
        // During a change a call may fail, but it never hangs and never reaches another plugin.
        Action::Call => assert!(kernel.read(id, "act").await.ok().is_none_or(|answer| answer == json!([id]))),
    }
}

async fn check(lab: &Lab) {
    for status in lab.tree.kernel.settled().await {
        assert!(status.state == FiberState::Active || status.effects.is_empty(), "{status:?}");
        assert!(status.state != FiberState::Pending || !status.missing.is_empty(), "{status:?}");
        assert!(!matches!(&status.state, FiberState::Failed(why) if !why.contains("as asked")), "{status:?}");
    }
    let active: Vec<_> = HOLDERS.into_iter().filter(|id| lab.is_active(id)).collect();
    assert!(lab.is_active("journal") || !active.iter().any(|id| HOLDERS[2..].contains(id)));
    let reports = lab.read("inspector", "act").await;
    for (kind, report) in ["tools", "prompt sections", "listeners"].into_iter().zip(reports) {
        let mut names: Vec<_> = report.split('<').skip(1).map(|name| &name[..1]).collect();
        names.sort_unstable();
        assert_eq!(names, active, "{kind}");
    }
    assert_sleepers(MARKER, active.len());
}

proptest! {
    #![proptest_config(Config { cases: 6, max_shrink_iters: 0, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn registrations_are_those_of_the_active_fibers(batches in batches()) {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let lab = Lab::boot(&registries()).await;
            for batch in batches {
                for (action, id) in batch {
                    act(&lab, action, id).await;
                }
                check(&lab).await;
            }
            lab.tree.shutdown().await;
            assert_eq!(sleepers(MARKER), 0);
        });
    }
}
