//! Closures as listeners. [`event!`](crate::event!) binds these to one event.

use crate::wit::kernel::fiber;
use crate::{Context, Effect, Error, ListenOptions, Result, Waterfall, tokens};
use futures::future::LocalBoxFuture;
use std::cell::Cell;
use std::rc::Rc;

type Reply<'a, R> = LocalBoxFuture<'a, Result<R>>;
type Import<P, R> = for<'a> fn(&'a Waterfall, &'a Context, P) -> Reply<'a, R>;
type Listener<P, R> = Box<dyn for<'a> Fn(&'a Context, P) -> Reply<'a, R>>;
type Wrapper<P, R> = Box<dyn for<'a> Fn(&'a Context, P, Next<'a, P, R>) -> Reply<'a, R>>;
type Innermost<P, R> = Box<dyn for<'a> FnOnce(&'a Context, P) -> Reply<'a, R>>;

enum Link<P, R> {
    Wrapper(Wrapper<P, R>),
    Innermost(Cell<Option<Innermost<P, R>>>),
}

/// The rest of a waterfall. A listener that doesn't run it vetoes the later listeners and the default.
pub struct Next<'a, P, R> {
    via: &'a Waterfall,
    import: Import<P, R>,
}

impl<P, R> Next<'_, P, R> {
    pub async fn run(self, cx: &Context, event: P) -> Result<R> {
        (self.import)(self.via, cx, event).await
    }
}

#[expect(clippy::derivable_impls, reason = "the type is generated")]
impl Default for ListenOptions {
    fn default() -> Self {
        Self { topics: Vec::new(), prepend: false, once: false, global: false }
    }
}

impl ListenOptions {
    pub fn topics<'a>(topics: impl IntoIterator<Item = &'a str>) -> Self {
        Self { topics: topics.into_iter().map(String::from).collect(), ..Self::default() }
    }

    /// Skips the dispatches that have this tag. A dispatcher need not send it, so it can only save calls.
    pub fn unless(tag: &str) -> Self {
        Self::default().and_unless(tag)
    }

    pub fn and_unless(mut self, tag: &str) -> Self {
        self.topics.push(format!("!{tag}"));
        self
    }

    /// Skips every dispatch until the plugin has been called in some other way. A listener that only looks after what
    /// such calls have made then leaves an idle plugin dormant.
    pub fn once_used(mut self) -> Self {
        self.topics.push("?".into());
        self
    }
}

pub use fiber::has_listeners;

pub fn boxed<'a, R>(reply: impl Future<Output = Result<R>> + 'a) -> Reply<'a, R> {
    Box::pin(reply)
}

fn subscribe<T: 'static>(cx: &Context, event: &str, options: &ListenOptions, target: T) -> Result<Effect> {
    tokens::register(Rc::new(target), |token| fiber::listen(cx, event, token, options).map(|()| Effect(token)))
}

pub fn listen<P: 'static, R: 'static>(
    cx: &Context,
    event: &str,
    options: &ListenOptions,
    listener: impl AsyncFn(&Context, P) -> Result<R> + 'static,
) -> Result<Effect> {
    let listener = Rc::new(listener);
    let erased: Listener<P, R> = Box::new(move |cx, payload| {
        let listener = listener.clone();
        Box::pin(async move { listener(cx, payload).await })
    });
    subscribe(cx, event, options, erased)
}

pub async fn deliver<P: 'static, R: 'static>(token: u32, cx: &Context, payload: P) -> Result<R> {
    tokens::get::<Listener<P, R>>(token)?(cx, payload).await
}

pub fn wrap<P: 'static, R: 'static>(
    cx: &Context,
    event: &str,
    options: &ListenOptions,
    listener: impl AsyncFn(&Context, P, Next<'_, P, R>) -> Result<R> + 'static,
) -> Result<Effect> {
    let listener = Rc::new(listener);
    let erased: Wrapper<P, R> = Box::new(move |cx, payload, next| {
        let listener = listener.clone();
        Box::pin(async move { listener(cx, payload, next).await })
    });
    subscribe(cx, event, options, Link::Wrapper(erased))
}

pub async fn deliver_in_chain<P: 'static, R: 'static>(
    via: &Waterfall,
    import: Import<P, R>,
    cx: &Context,
    payload: P,
) -> Result<R> {
    match &*tokens::get::<Link<P, R>>(via.token())? {
        Link::Wrapper(listener) => listener(cx, payload, Next { via, import }).await,
        Link::Innermost(default) => {
            default.take().ok_or_else(|| Error::new("INVALID", "the default has run"))?(cx, payload).await
        }
    }
}

struct TokenGuard(u32);

impl Drop for TokenGuard {
    fn drop(&mut self) {
        tokens::remove(self.0);
    }
}

pub async fn run_separately<P: 'static, R: 'static>(
    cx: &Context,
    (event, topic): (&str, Option<&str>),
    import: Import<P, R>,
    payload: impl Fn() -> P,
    default: fn() -> R,
    is_final: fn(&R) -> bool,
) -> Result<Vec<R>> {
    let mut answers = Vec::new();
    if !has_listeners(cx, event, topic) {
        return Ok(answers);
    }
    let default: Wrapper<P, R> = Box::new(move |_, _, _| Box::pin(async move { Ok(default()) }));
    let token = TokenGuard(tokens::insert(Rc::new(Link::Wrapper(default))));
    let via = Waterfall::separate(topic, token.0);
    while via.has_more() && !answers.last().is_some_and(is_final) {
        answers.push(import(&via, cx, payload()).await?);
    }
    Ok(answers)
}

pub async fn run_chain<P: 'static, R: 'static>(
    cx: &Context,
    event: &str,
    topic: Option<&str>,
    import: Import<P, R>,
    payload: P,
    default: impl AsyncFnOnce(&Context, P) -> Result<R> + 'static,
) -> Result<R> {
    let default: Innermost<P, R> = Box::new(move |cx, payload| Box::pin(async move { default(cx, payload).await }));
    if !has_listeners(cx, event, topic) {
        return default(cx, payload).await;
    }
    let token = TokenGuard(tokens::insert(Rc::new(Link::Innermost(Cell::new(Some(default))))));
    import(&Waterfall::new(topic, token.0), cx, payload).await
}

/// Defines `listen`, `listen_with` and `dispatch` for an event whose one function is
/// `on(via, cx, event: Payload) -> result<Output, error>`, and implements its export. For an event of your own:
///
/// ```ignore
/// dsh_sdk::event!(Serial: "acme:weather/alert", alert::on, Alert => (); impl exports::alert::Guest for MyPlugin);
/// ```
#[macro_export]
macro_rules! event {
    (Waterfall: $name:expr, $import:path, $payload:ty => $output:ty; $($header:tt)+) => {
        $crate::event!(@listen wrap, $name, ($payload, $crate::Next<'_, $payload, $output>) => $output);

        /// Runs the listeners around `default`.
        pub async fn dispatch(
            cx: &$crate::Context,
            topic: Option<&str>,
            event: $payload,
            default: impl AsyncFnOnce(&$crate::Context, $payload) -> $crate::Result<$output> + 'static,
        ) -> $crate::Result<$output> {
            let import = $crate::event::import(|via, cx, event| $crate::event::boxed($import(via, cx, event)));
            $crate::event::run_chain(cx, $name, topic, import, event, default).await
        }

        /// Runs each listener alone around `default`, and returns their answers up to the first that is final.
        #[allow(dead_code, reason = "few events need it")]
        pub async fn dispatch_separately(
            cx: &$crate::Context,
            topic: Option<&str>,
            event: impl Fn() -> $payload,
            default: fn() -> $output,
            is_final: fn(&$output) -> bool,
        ) -> $crate::Result<Vec<$output>> {
            let import = $crate::event::import(|via, cx, event| $crate::event::boxed($import(via, cx, event)));
            $crate::event::run_separately(cx, ($name, topic), import, event, default, is_final).await
        }

        $($header)+ {
            async fn on(via: &$crate::Waterfall, cx: &$crate::Context, event: $payload) -> $crate::Result<$output> {
                let import = $crate::event::import(|via, cx, event| $crate::event::boxed($import(via, cx, event)));
                $crate::event::deliver_in_chain(via, import, cx, event).await
            }
        }
    };
    ($mode:ident: $name:expr, $import:path, $payload:ty => $output:ty; $($header:tt)+) => {
        $crate::event!(@listen listen, $name, ($payload) => $output);

        /// `event` is only built if somebody listens.
        pub async fn dispatch(
            cx: &$crate::Context,
            topic: Option<&str>,
            event: impl FnOnce() -> $payload,
        ) -> $crate::Result<$output> {
            if !$crate::event::has_listeners(cx, $name, topic) {
                return Ok(Default::default());
            }
            $import(&$crate::$mode::new(topic), cx, event()).await
        }

        $($header)+ {
            async fn on(via: &$crate::$mode, cx: &$crate::Context, event: $payload) -> $crate::Result<$output> {
                $crate::event::deliver(via.token(), cx, event).await
            }
        }
    };
    (@listen $subscribe:ident, $name:expr, ($($parameter:ty),+) => $output:ty) => {
        /// Listens in the scope of `cx`.
        pub fn listen(
            cx: &$crate::Context,
            listener: impl AsyncFn(&$crate::Context, $($parameter),+) -> $crate::Result<$output> + 'static,
        ) -> $crate::Result<$crate::Effect> {
            listen_with(cx, Default::default(), listener)
        }

        pub fn listen_with(
            cx: &$crate::Context,
            options: $crate::ListenOptions,
            listener: impl AsyncFn(&$crate::Context, $($parameter),+) -> $crate::Result<$output> + 'static,
        ) -> $crate::Result<$crate::Effect> {
            $crate::event::$subscribe(cx, $name, &options, listener)
        }
    };
}

/// Gives a closure the signature that [`Next`] stores.
pub fn import<P, R>(import: Import<P, R>) -> Import<P, R> {
    import
}
