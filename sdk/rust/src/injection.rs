//! A part of a plugin that comes and goes with optional services.

use crate::wit::kernel::fiber;
pub use crate::wit::kernel::injection::{Guest, export};
use crate::{Context, Effect, Plugin, Result, tokens};
use futures::future::LocalBoxFuture;
use std::rc::Rc;

type Enter = Box<dyn Fn(Context) -> LocalBoxFuture<'static, Result<()>>>;

/// Runs `enter` whenever all of `services` have providers. What it registers with its context ends when one goes.
/// Mark the services [optional](crate::Manifest::optional), and export `injection`.
pub fn inject(cx: &Context, services: &[&str], enter: impl AsyncFn(Context) -> Result<()> + 'static) -> Result<Effect> {
    let enter = Rc::new(enter);
    let erased: Enter = Box::new(move |cx| {
        let enter = enter.clone();
        Box::pin(async move { enter(cx).await })
    });
    let services: Vec<String> = services.iter().map(|service| service.to_string()).collect();
    tokens::register(Rc::new(erased), |token| fiber::inject(cx, &services, token).map(|()| Effect(token)))
}

impl<P: Plugin> Guest for P {
    async fn enter(cx: Context, token: u32) -> Result<()> {
        tokens::get::<Enter>(token)?(cx).await
    }
}
