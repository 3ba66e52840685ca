//! Lists an agent's continuable children, both live and stored.

use crate::descriptor::{Descriptor, Mode};
use crate::run_log;
use crate::stored::StoredChild;
use crate::tree::Tree;
use dsh_sdk::agent::{Activity, agents};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{Header, archive, log};
use dsh_sdk::subagent::{Child, ChildStatus};
use std::collections::{BTreeMap, BTreeSet};

pub async fn list(cx: &Context, root: &str, descendants: bool) -> Result<Vec<Child>> {
    let header = log::header_of(cx, root.into()).await?;
    let stored = archive::list_sessions(cx, header.cwd.clone()).await?.sessions;
    let headers = stored.into_iter().map(|session| session.header).chain(log::sessions(cx).await?).collect();
    let mut found = walk(root, headers, descendants);
    // The root's run log saves reading the logs of its one-shot children, and names the children whose header is lost.
    let (one_shot, noted): (Vec<_>, Vec<_>) =
        run_log::read(cx, &header).await?.into_iter().partition(|run| run.mode == Mode::OneShot);
    let one_shot: BTreeSet<_> = one_shot.into_iter().map(|run| run.child_id).collect();
    let listed: BTreeSet<_> = found.iter().map(|child| child.id.clone()).collect();
    let lost = noted.into_iter().filter(|run| !listed.contains(&run.child_id));
    found.extend(lost.map(|run| entry(run.child_id, root, 1)));
    let mut children = Vec::new();
    for child in found.into_iter().filter(|child| !one_shot.contains(&child.id)) {
        cx.check()?;
        children.extend(describe(cx, child).await);
    }
    Ok(children)
}

fn entry(id: String, parent: &str, depth: u32) -> Child {
    let (label, status) = (String::new(), ChildStatus::Ready);
    Child { id, parent: parent.into(), depth, label, status, problem: None, extra: None }
}

/// Lists children oldest first, each followed by its descendants. A session is visited only once, even if edited
/// headers form a loop.
fn walk(root: &str, headers: Vec<Header>, descendants: bool) -> Vec<Child> {
    let mut by_parent = BTreeMap::<String, BTreeSet<(u64, String)>>::new();
    for header in headers {
        if let Some(parent) = header.parent_agent().filter(|_| header.id != root) {
            by_parent.entry(parent.into()).or_default().insert((header.created_at, header.id));
        }
    }
    let mut children_of = |parent: &str, depth| -> Vec<Child> {
        by_parent.remove(parent).into_iter().flatten().rev().map(|(_, id)| entry(id, parent, depth)).collect()
    };
    let (mut found, mut unvisited) = (Vec::new(), children_of(root, 1));
    while let Some(child) = unvisited.pop() {
        if descendants {
            unvisited.extend(children_of(&child.id, child.depth + 1));
        }
        found.push(child);
    }
    found
}

/// Fills in a child's label and status. Returns `None` for a one-shot child.
async fn describe(cx: &Context, mut child: Child) -> Option<Child> {
    let descriptor = match Tree::get().live_child(&child.id) {
        Some(live_child) => Ok(live_child.descriptor.clone()),
        None => StoredChild::read(cx, &child.id).await.and_then(|stored| stored.descriptor()),
    };
    match descriptor {
        Ok(Descriptor { mode: Mode::OneShot, .. }) => return None,
        Ok(descriptor) => child.label = descriptor.label.unwrap_or_default(),
        Err(error) if error.is("CORRUPT_LOG") => child.problem = Some("corrupt".into()),
        Err(error) if error.is("UNSUPPORTED_LOG") => child.problem = Some("unsupported".into()),
        Err(_) => child.problem = Some("unavailable".into()),
    }
    child.status = match agents::status(cx, child.id.clone()).await {
        Ok(Activity::Running) => ChildStatus::Running,
        Ok(Activity::Idle) => ChildStatus::Idle,
        Err(_) => ChildStatus::Ready,
    };
    Some(child)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn header(id: &str, parent: &str, created_at: u64) -> Header {
        Header {
            id: id.into(),
            created_at,
            cwd: None,
            parent_session: Some(parent.into()),
            seed_length: None,
            origin: Some("subagent".into()),
            delegation_depth: 0,
            agent_preset: None,
            extra: None,
        }
    }

    #[test]
    fn each_child_is_listed_once_and_followed_by_its_descendants() {
        let users_fork = Header { origin: None, ..header("fork", "root", 0) };
        let (live_too, looping) = (header("z", "root", 1), header("root", "a", 0));
        let headers =
            vec![header("a", "root", 2), header("zz", "z", 3), header("z", "root", 1), live_too, users_fork, looping];
        let walked = |descendants| -> Vec<_> {
            let found = walk("root", headers.clone(), descendants);
            found.iter().map(|child| format!("{} {}", child.id, child.depth)).collect()
        };
        assert_eq!(walked(true), ["z 1", "zz 2", "a 1"]);
        assert_eq!(walked(false), ["z 1", "a 1"]);
    }
}
