//! Compiles or maps the components that rows name, and makes kernel rows of config rows.

use crate::bundled;
use dsh_config::{Environment, Plugin as PluginName, Restart, nearest};
use dsh_host::{Declared, Machine};
use dsh_kernel::{Kernel, Limits, Manifest, Plugin, PluginRef, Row, Settings, Source};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Once};

pub type LoadedPlugins = HashMap<PluginName, Result<Arc<Plugin>, String>>;

/// Loads the named plugins. This blocks, and takes seconds if they have to be compiled; a terminal then shows a
/// progress bar. A `known` plugin whose bytes have not changed is reused.
pub fn plugins<'a>(
    kernel: &Kernel,
    names: impl IntoIterator<Item = &'a PluginName>,
    known: &LoadedPlugins,
) -> LoadedPlugins {
    let (mut loaded, rest) = recall_all(kernel, names, known);
    loaded.extend(read_all(kernel, rest, known));
    loaded
}

/// Like [`plugins`], but lets other tasks go on. Only a plugin that has to be read is worth a switch to another thread.
pub async fn plugins_async<'a>(
    kernel: &Kernel,
    names: impl IntoIterator<Item = &'a PluginName>,
    known: LoadedPlugins,
) -> anyhow::Result<LoadedPlugins> {
    let (mut loaded, rest) = recall_all(kernel, names, &known);
    if !rest.is_empty() {
        let kernel = kernel.clone();
        loaded.extend(tokio::task::spawn_blocking(move || read_all(&kernel, rest, &known)).await?);
    }
    Ok(loaded)
}

/// The plugins that need not be read, and the names of the others.
fn recall_all<'a>(
    kernel: &Kernel,
    names: impl IntoIterator<Item = &'a PluginName>,
    known: &LoadedPlugins,
) -> (LoadedPlugins, Vec<PluginName>) {
    let (mut loaded, mut rest, mut seen) = (LoadedPlugins::new(), Vec::new(), HashSet::new());
    for name in names.into_iter().filter(|name| seen.insert(*name)) {
        match recall(kernel, name, known) {
            Some(plugin) => _ = loaded.insert(name.clone(), Ok(plugin)),
            None => rest.push(name.clone()),
        }
    }
    (loaded, rest)
}

fn read_all(kernel: &Kernel, queue: Vec<PluginName>, known: &LoadedPlugins) -> LoadedPlugins {
    let (bar, shown) = (ProgressBar::hidden(), Once::new());
    bar.set_length(queue.len() as u64);
    let show_bar = || {
        if dsh_host::terminal::is_held() {
            return crate::log::show("compiling plugins, once");
        }
        bar.set_style(ProgressStyle::with_template("Compiling plugins, once {bar:24} {pos}/{len}").expect("it parses"));
        bar.set_draw_target(ProgressDrawTarget::stderr());
        bar.tick();
    };
    let extra_threads =
        std::thread::available_parallelism().map_or(1, usize::from).min(4).min(queue.len()).saturating_sub(1);
    let (queue, loaded) = (Mutex::new(queue), Mutex::new(LoadedPlugins::new()));
    let work = || {
        while let Some(name) = { queue.lock().pop() } {
            let load = |source: Source| match known.get(&name) {
                Some(Ok(known)) if known.digest == source.digest() => Ok(known.clone()),
                _ => kernel.load(&source, || shown.call_once(show_bar)),
            };
            let plugin = source(&name).and_then(load);
            loaded.lock().insert(name, plugin);
            bar.inc(1);
        }
    };
    std::thread::scope(|scope| {
        (0..extra_threads).for_each(|_| _ = scope.spawn(work));
        work();
    });
    bar.finish_and_clear();
    loaded.into_inner()
}

/// The plugin, if it is `known` or the cache describes it, and it has not changed since. This takes microseconds.
fn recall(kernel: &Kernel, name: &PluginName, known: &LoadedPlugins) -> Option<Arc<Plugin>> {
    let known = known.get(name).and_then(|known| known.clone().ok());
    if known.is_some() && matches!(name, PluginName::Bundled(_)) {
        return known;
    }
    let recalled = kernel.recall(&reference(name))?;
    known.filter(|known| known.digest == recalled.digest).or(Some(recalled))
}

pub fn reference(name: &PluginName) -> PluginRef {
    match name {
        PluginName::Bundled(name) => PluginRef::Bundled(name.clone()),
        PluginName::File(path) => PluginRef::File(path.into()),
    }
}

pub fn source(name: &PluginName) -> Result<Source, String> {
    match name {
        PluginName::File(path) => {
            Source::read(path).and_then(|read| dsh_install::check_pin(path, read.bytes()).map(|()| read))
        }
        PluginName::Bundled(name) => bundled::plugin(name).ok_or_else(|| {
            let hint =
                nearest(name, bundled::names()).map(|near| format!(" Did you mean \"{near}\"?")).unwrap_or_default();
            format!(
                "there is no bundled plugin or installed package \"{name}\".{hint} `dsh plugin add npm:NAME` installs \
                 a package"
            )
        }),
    }
}

/// Describes a row without compiling its plugin.
pub fn declared(row: &dsh_config::Row, environment: &Environment) -> Option<Declared> {
    let manifest = source(&row.plugin).and_then(|source| source.manifest()).ok()?;
    // A disabled row may lack the config that its grants are computed from.
    let evaluated = row.evaluate(environment, &Default::default(), config_schema(row, &manifest));
    let grants = evaluated.map_or_else(|_| row.unevaluated_grants(), |evaluated| Some(evaluated.grants));
    let of_script = row.script.as_ref().map(|_| format!("The JavaScript plugin {}", row.name));
    Some(Declared { description: of_script.or(manifest.description), grants, schema: manifest.config })
}

/// Checks a row's config against its plugin's schema, without compiling the plugin.
pub fn check_config(row: &dsh_config::Row, environment: &Environment) -> Result<(), String> {
    let manifest = source(&row.plugin)?.manifest()?;
    row.evaluate(environment, &Default::default(), config_schema(row, &manifest)).map(drop).map_err(|it| it.to_string())
}

/// A script's config is for the script, not for the plugin that runs it.
fn config_schema<'a>(row: &dsh_config::Row, manifest: &'a Manifest) -> Option<&'a Value> {
    manifest.config.as_ref().filter(|_| row.script.is_none())
}

/// Prefixes a message with the row and where it was written, as config errors do.
pub fn with_position(row: &dsh_config::Row, message: &str) -> String {
    let prefix = format!("row \"{}\": ", row.id);
    let position = if message.contains("grant") { &row.positions.grants } else { &row.positions.row };
    let is_bundled = crate::index::BUILTINS.bundles.iter().any(|(name, _)| *name == position.file());
    match row.settings_position() {
        _ if message.contains(&prefix) => message.into(),
        // A built-in row works until the user's settings change it.
        Some(settings) if is_bundled => format!("{settings}: {prefix}{message}"),
        Some(settings) => format!("{position}: {prefix}{message} (its settings are at {settings})"),
        None => format!("{position}: {prefix}{message}"),
    }
}

pub fn kernel_row(row: &Arc<dsh_config::Row>, plugin: Arc<Plugin>, machine: Arc<Machine>) -> Result<Row, String> {
    let limits = Limits::deserialize(&*row.limits)
        .map_err(|error| format!("{}: row \"{}\": limits: {error}", row.positions.limits, row.id))?;
    let (written, mounted) = (row.clone(), plugin.clone());
    let warned = Once::new();
    let evaluate = move |services: &_| {
        let evaluated = written.evaluate(&machine.environment, services, config_schema(&written, &mounted.manifest));
        let dsh_config::Evaluated { config, grants, warnings } = evaluated.map_err(|error| error.to_string())?;
        warned.call_once(|| warnings.iter().for_each(|warning| tracing::warn!("{warning}")));
        match (config, grants) {
            (config, Value::Object(grants)) if let Some(script) = &written.script => {
                Ok(dsh_install::npm::runner_settings(script, config, grants, &machine.environment))
            }
            (Value::Object(config), Value::Object(grants)) => Ok(Settings { config, grants }),
            _ => Err("`config` and `grants` must be maps".to_string()),
        }
    };
    Ok(Row {
        id: row.id.clone(),
        plugin,
        optional: row.optional,
        restart: row.restart == Restart::OnFailure,
        inject: row.inject.clone(),
        isolate: row.isolate.clone(),
        intercept: row.intercept.clone(),
        limits,
        reads: row.service_reads(),
        evaluate: Arc::new(evaluate),
    })
}
