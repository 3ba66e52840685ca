//! Reads from the cache, on another thread, what the last start of the same profile needed. That is only a hint: a
//! start takes what is ready, and reads the rest itself.

use crate::dormancy::record_name;
use crate::kernel::Shared;
use crate::{Kernel, Plugin, PluginRef, Row};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// Code that is first needed later than this is not mapped ahead of time at the next start.
const START: Duration = Duration::from_secs(1);

#[derive(Clone, Default, Deserialize, Serialize)]
struct Needs {
    rows: Vec<NeededRow>,
    /// The digests of the plugins that ran, in the order of their first use.
    code: Vec<String>,
}

#[derive(Clone, Deserialize, PartialEq, Serialize)]
struct NeededRow {
    plugin: PluginRef,
    record: String,
    optional: bool,
}

/// Whichever thread comes first fills it.
type Recalled = Arc<OnceLock<Option<Arc<Plugin>>>>;

#[derive(Default)]
pub(crate) struct Prefetch(Mutex<Option<State>>);

struct State {
    name: String,
    former: Needs,
    current: Needs,
    plugins: HashMap<PluginRef, Recalled>,
    /// When the rows were mounted.
    began: Option<Instant>,
}

impl Kernel {
    /// Call this before reading the profile, and [`Kernel::note_rows`] once its rows are loaded.
    pub fn prefetch(&self, profile: &str) {
        let name = format!("needs-{}", blake3::hash(profile.as_bytes()));
        let former: Needs = self.0.cache.read(&name).unwrap_or_default();
        let plugins = HashMap::from_iter(former.rows.iter().map(|row| (row.plugin.clone(), Recalled::default())));
        self.0.records.expect(former.rows.iter().map(|row| row.record.clone()));
        let (kernel, needs, shared) = (self.0.clone(), former.clone(), plugins.clone());
        *self.0.prefetch.0.lock() = Some(State { name, former, current: Needs::default(), plugins, began: None });
        tokio::task::spawn_blocking(move || fetch(&kernel, &needs, shared));
    }

    /// Notes the rows of this start for the next one, and lets go of the plugins that were read in vain.
    pub fn note_rows<'a>(&self, rows: impl Iterator<Item = (PluginRef, &'a Row)>) {
        if let Some(state) = &mut *self.0.prefetch.0.lock() {
            let needed = |(plugin, row)| NeededRow { plugin, record: record_name(row), optional: row.optional };
            state.current.rows = rows.map(needed).collect();
            (state.plugins, state.began) = (HashMap::new(), Some(Instant::now()));
        }
    }
}

/// Works in the order in which a start needs things.
fn fetch(kernel: &Shared, needs: &Needs, plugins: HashMap<PluginRef, Recalled>) {
    // Last first, so that the two threads meet in the middle if this one is late.
    let recalled = needs.rows.iter().rev().filter_map(|NeededRow { plugin, .. }| {
        let plugin = plugins[plugin].get_or_init(|| kernel.recall(plugin)).as_ref()?;
        Some((plugin.digest.clone(), Arc::downgrade(plugin)))
    });
    let by_digest = HashMap::<_, _>::from_iter(recalled);
    drop(plugins);
    let read_record = |row: &NeededRow| kernel.records.read(&kernel.cache, &row.record);
    needs.rows.iter().rev().filter(|row| !row.optional).for_each(read_record);
    let in_use = needs.code.iter().filter_map(|digest| by_digest.get(digest)?.upgrade());
    in_use.for_each(|plugin| _ = plugin.code(kernel));
    needs.rows.iter().rev().filter(|row| row.optional).for_each(read_record);
}

impl Prefetch {
    pub fn recall(&self, kernel: &Shared, plugin: &PluginRef) -> Option<Arc<Plugin>> {
        let recalled = self.0.lock().as_ref().and_then(|state| state.plugins.get(plugin).cloned());
        recalled.unwrap_or_default().get_or_init(|| kernel.recall(plugin)).clone()
    }

    pub fn note_use(&self, plugin: &Plugin) {
        // A plugin's first start instantiates it whether it is needed or not.
        if let Some(State { current, began: Some(began), .. }) = &mut *self.0.lock()
            && plugin.unmapped.is_some()
            && began.elapsed() < START
            && !current.code.contains(&plugin.digest)
        {
            current.code.push(plugin.digest.clone());
        }
    }

    pub fn save(&self, kernel: &Shared) {
        let Some(State { name, former, current, began: Some(_), .. }) = self.0.lock().take() else { return };
        if former.rows != current.rows || BTreeSet::from_iter(&former.code) != BTreeSet::from_iter(&current.code) {
            kernel.cache.write(&name, &current);
        }
    }
}
