//! `dsh plugin graph`: mounts a profile without setting its app going, and reads the wiring.

use super::arguments::Format;
use super::drawing::{Drawing, Node};
use crate::tree::{Recipe, Tree};
use crate::{bundled, diagnosis};
use anyhow::{Result, bail};
use dsh_config::Environment;
use dsh_kernel::{FiberState, Status};

pub async fn draw(
    environment: Environment,
    recipe: Recipe,
    only: &[String],
    format: Format,
    mut app: Vec<String>,
) -> Result<()> {
    if app.is_empty() {
        app = bundled::idle_arguments(&recipe.profile);
    }
    let mut tree = Tree::new(environment, recipe, app)?;
    let drawing = tree.mount().await.and_then(|()| read(&tree, only));
    tree.shutdown().await;
    super::say(&match format {
        Format::Text => drawing?.text(),
        Format::Mermaid => drawing?.mermaid(),
        Format::Svg => drawing?.svg(),
    })
}

fn read(tree: &Tree, only: &[String]) -> Result<Drawing> {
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
        let trouble = match status.state {
            FiberState::Active => None,
            FiberState::Failed(_) => Some(("failed", why())),
            _ => Some(("pending", why())),
        };
        Node { id: status.id.clone(), trouble }
    };
    Ok(Drawing::new(statuses.iter().map(node).collect(), &links))
}
