//! Panels and routes are known by the row that offers them, so no plugin can take or pass for another's.

use dsh_sdk::prelude::*;
use dsh_sdk::ui::extension_types::{PanelAction, PanelInfo, RouteRequest, RouteResponse};
use dsh_sdk::ui::{extensions, panel, panels, route, routes};
use dsh_sdk::{Registry, text};

const MAX_TITLE_BYTES: usize = 60;
const MAX_PANEL_BYTES: usize = 1 << 20;

#[derive(Default)]
struct Extensions {
    routes: Registry<()>,
    /// With their titles.
    panels: Registry<String>,
}
impl State for Extensions {}
export!(Extensions: extensions, panels, routes);

impl Plugin for Extensions {
    type Config = NoConfig;

    async fn apply(_: Context, _: NoConfig) -> Result<()> {
        Self::default().install();
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.remote(panels::NAME);
    }
}

fn add<T: 'static>(registry: &Registry<T>, what: &str, handle: Callback, value: T) -> Result<()> {
    let row = handle.owner();
    let taken =
        |_| Error::new("DUPLICATE_EXTENSION", format!("the row {row} has a {what} already; a row may have one"));
    registry.insert(&row, handle, value, async {}).map_err(taken)
}

fn find<T: 'static>(registry: &Registry<T>, what: &str, row: &str) -> Result<Callback> {
    let found = registry.get(&[], row).map(|entry| entry.handle.clone());
    found.ok_or_else(|| Error::new("NOT_FOUND", format!("no running row {:?} has a {what}", text::head(row, 100))))
}

impl extensions::Guest for Extensions {
    async fn add_route(_: &Context, route: Callback) -> Result<()> {
        add(&Self::get().routes, "route", route, ())
    }

    async fn add_panel(_: &Context, title: String, panel: Callback) -> Result<()> {
        if title.trim().is_empty() || title.len() > MAX_TITLE_BYTES || title.contains(char::is_control) {
            return Err(Error::new("INVALID", format!("a panel's title is one line of up to {MAX_TITLE_BYTES} bytes")));
        }
        add(&Self::get().panels, "panel", panel, title)
    }
}

impl panels::Guest for Extensions {
    async fn all(_: &Context) -> Result<Vec<PanelInfo>> {
        let panels = Self::get().panels.visible(&[]);
        Ok(panels.iter().map(|it| PanelInfo { row: it.name.clone(), title: it.value.clone(), extra: None }).collect())
    }

    async fn show(cx: &Context, row: String, action: Option<PanelAction>) -> Result<String> {
        let sections = panel::show(&find(&Self::get().panels, "panel", &row)?, cx, action).await?;
        if sections.len() > MAX_PANEL_BYTES {
            return Err(Error::new("TOO_LARGE", format!("the panel of {row} has over {MAX_PANEL_BYTES} bytes")));
        }
        Ok(sections)
    }
}

impl routes::Guest for Extensions {
    async fn handle(cx: &Context, row: String, request: RouteRequest) -> Result<RouteResponse> {
        route::handle(&find(&Self::get().routes, "route", &row)?, cx, request).await
    }
}
