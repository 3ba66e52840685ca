//! `dsh plugin graph`: mounts a profile without letting its app begin work, and reads the wiring.

use super::arguments::Format;
use super::diagram::{Diagram, Node};
use crate::app::App;
use crate::diagnosis;
use crate::tree::{ProfileSpec, Tree};
use anyhow::{Result, bail};
use dsh_config::Environment;
use dsh_kernel::{FiberState, Status};

pub async fn draw(
    environment: Environment,
    spec: ProfileSpec,
    only: &[String],
    format: Format,
    mut app: Vec<String>,
) -> Result<()> {
    if app.is_empty() {
        app = App::of_profile(&spec.profile)?.unwrap_or_default().idle_arguments;
    }
    let mut tree = Tree::new(environment, spec, app)?;
    let diagram = tree.mount().await.and_then(|()| read_wiring(&tree, only));
    tree.shutdown().await;
    super::print_escaped(&match format {
        Format::Text => diagram?.text(),
        Format::Mermaid => diagram?.mermaid(),
        Format::Svg => diagram?.svg(),
    })
}

fn read_wiring(tree: &Tree, only: &[String]) -> Result<Diagram> {
    let (mut statuses, mut links) = (tree.kernel.statuses(), tree.kernel.links());
    if let Some(unknown) = only.iter().find(|id| statuses.iter().all(|status| status.id != **id)) {
        let near = dsh_config::nearest(unknown, statuses.iter().map(|status| status.id.as_str()));
        bail!("no row {unknown} is mounted{}", near.map(|near| format!("; did you mean {near}?")).unwrap_or_default());
    }
    if !only.is_empty() {
        links.retain(|link| only.contains(&link.from) || only.contains(&link.to));
        statuses.retain(|Status { id, .. }| {
            only.contains(id) || links.iter().any(|link| link.from == *id || link.to == *id)
        });
    }
    let node = |status: &Status| {
        let why = || diagnosis::explain(&tree.kernel, &tree.loaded(), &tree.plan.rows, &[status]).join("\n");
        let problem = match status.state {
            FiberState::Active => None,
            FiberState::Failed(_) => Some(("failed", why())),
            _ => Some(("pending", why())),
        };
        Node { id: status.id.clone(), problem }
    };
    Ok(Diagram::new(statuses.iter().map(node).collect(), &links))
}
