//! Knows that a conversation is still below its threshold without measuring it at every step.

use dsh_sdk::PerAgent;
use dsh_sdk::compaction::meter;
use dsh_sdk::prelude::*;
use dsh_sdk::session::RequestContext;

/// For each agent, the meter's watch and the model that its threshold is for.
#[derive(Default)]
pub struct Headroom(pub PerAgent<(Callback, RequestContext)>);

impl Headroom {
    /// If this is true, the answer to the call can be cached for as long as it stays so.
    pub fn is_left(&self, cx: &Context, agent: &str, model: &RequestContext) -> bool {
        let watch = self.0.get(agent).filter(|(watch, known)| watch.alive() && known == model);
        watch.inspect(|(watch, _)| cx.depend_on(watch)).inspect(|_| cx.allow_caching(None)).is_some()
    }

    /// A meter that can't watch is asked again at the next step.
    pub async fn watch(&self, cx: &Context, agent: &str, model: RequestContext, threshold: u64) {
        if let Ok(watch) = meter::watch(cx, agent.into(), threshold).await {
            self.0.insert(agent, (watch, model));
        }
    }
}
