//! The QuickJS engine. It lives as long as the instance, so its values have the lifetime `'static`.

use crate::bridge::Target;
use crate::cache::{self, Cache};
use crate::config::Config;
use crate::natives;
use crate::values::{Js, Value, expected, field, object};
use dsh_sdk::prelude::*;
use rquickjs::function::Rest;
use rquickjs::loader::{ImportAttributes, Loader, Resolver};
use rquickjs::{Ctx, Exception, Function, Module, Runtime, WriteOptions};
use std::cell::OnceCell;

/// The name and the bytecode of each file of `js/src`, and of each embedded package.
static UNITS: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/units.rs"));
/// QuickJS throws when it has used this much of the stack in linear memory, which has no guard of its own.
const STACK_BYTES: usize = 192 << 10;

thread_local! {
    static JS: OnceCell<Ctx<'static>> = const { OnceCell::new() };
    static ENGINE: OnceCell<&'static Engine> = const { OnceCell::new() };
}

pub struct Engine {
    pub cx: Context,
    /// The exports of `hooks.ts`.
    hooks: Value,
}

pub fn js() -> Ctx<'static> {
    JS.with(|js| js.get().cloned()).expect("the engine has started")
}

/// There is one context, and it is never freed.
pub fn lasting(value: rquickjs::Value<'_>) -> Value {
    // SAFETY: only the lifetime changes, and the value keeps its context.
    unsafe { std::mem::transmute(value) }
}

pub trait OrError<T> {
    /// Takes the pending exception, if that is the error.
    fn or_error(self) -> Result<T>;
}

impl<T> OrError<T> for rquickjs::Result<T> {
    fn or_error(self) -> Result<T> {
        self.map_err(|error| {
            let thrown = error.is_exception().then(|| js().catch());
            let text = |name| thrown.as_ref().and_then(|thrown| field::<String>(thrown, name).ok());
            // A syntax error has its place only in its stack.
            let place = text("stack").filter(|_| text("name").as_deref() == Some("SyntaxError"));
            let place = place.and_then(|stack| Some(format!(" ({})", stack.lines().next()?.trim())));
            let message = text("message").unwrap_or(error.to_string()) + place.as_deref().unwrap_or_default();
            Error::new(text("code").as_deref().unwrap_or("PLUGIN_ERROR"), message)
        })
    }
}

fn throw(error: Error) -> rquickjs::Error {
    let exception = Exception::from_message(js(), &error.message);
    match exception.and_then(|exception| exception.set("code", error.code).map(|()| exception)) {
        Ok(exception) => exception.throw(),
        Err(error) => error,
    }
}

pub struct Arguments(std::vec::IntoIter<Value>);

impl Arguments {
    pub fn next<T: Js>(&mut self) -> Result<T> {
        T::from_js(self.0.next().map_or_else(|| ().into_js(), Ok)?)
    }
}

convert!(Arguments, |it| Vec::from_iter(it.0).into_js(), |it| Ok(Self(Vec::from_js(it)?.into_iter())));

/// Makes a JavaScript function. Its error is thrown, with its `code`.
pub fn function(body: impl Fn(Arguments) -> Result<Value> + 'static) -> Result<Value> {
    let run = move |Rest(args): Rest<Value>| body(Arguments(args.into_iter())).map_err(throw);
    Ok(Function::new(js(), run).or_error()?.into_value())
}

fn try_call(function: &Value, args: Vec<Value>) -> rquickjs::Result<Value> {
    function.as_function().ok_or_else(|| throw(expected("a function", function)))?.call((Rest(args),))
}

pub fn call(function: &Value, args: Vec<Value>) -> Result<Value> {
    try_call(function, args).or_error()
}

/// Calls JavaScript from outside, and then runs the jobs that it has queued.
pub fn enter(function: &Value, args: Vec<Value>) {
    let report = |error: Error| dsh_sdk::log(dsh_sdk::Level::Error, &format!("uncaught error: {}", error.message));
    _ = call(function, args).map_err(report);
    while js().drain_jobs().is_err() {
        _ = rquickjs::Result::<()>::Err(rquickjs::Error::Exception).or_error().map_err(report);
    }
}

/// The function that holds a unit's code.
pub fn unit(name: &str) -> Result<Option<Value>> {
    let Some((_, bytecode)) = UNITS.iter().find(|(other, _)| *other == name) else { return Ok(None) };
    // SAFETY: the build compiled it with the same engine.
    let module = unsafe { Module::load(js(), bytecode) };
    module.and_then(|module| module.eval()?.0.get("default")).map(Some).or_error()
}

impl Engine {
    pub fn boot(cx: &Context, config: &Config) -> Result<&'static Self> {
        let no_memory = |error: rquickjs::Error| Error::new("PLUGIN_ERROR", error.to_string());
        let runtime = Box::leak(Box::new(Runtime::new().map_err(no_memory)?));
        runtime.set_max_stack_size(STACK_BYTES);
        runtime.set_loader(Modules, Modules);
        runtime.set_host_promise_rejection_tracker(Some(Box::new(|_, promise, reason, is_handled| {
            let args = vec![lasting(promise), lasting(reason), Value::new_bool(js(), is_handled)];
            _ = hook("rejected", args).or_error();
        })));
        let context = Box::leak(Box::new(rquickjs::Context::full(runtime).map_err(no_memory)?));
        // SAFETY: the context is never freed, and a guest has one thread.
        JS.with(|js| _ = js.set(unsafe { Ctx::from_raw(context.as_raw()) }));

        let no_units =
            "this dsh was built without Node.js, so it can't run JavaScript plugins; install that and build again";
        let boot = unit("boot")?.ok_or_else(|| Error::new("NOT_BUILT", no_units))?;
        let module = object(vec![("exports", object(Vec::new())?)])?;
        call(&boot, vec![module.clone(), field(&module, "exports")?])?;
        let (exports, config): (Value, _) = (field(&module, "exports")?, serde_json::to_string(config)?.into_js()?);
        let args =
            vec![exports.clone(), natives::all()?, cx.copy().into_js()?, config, Cache::get().was_empty.into_js()?];
        let hooks = call(&field(&exports, "boot")?, args)?;
        Ok(ENGINE.with(|engine| *engine.get_or_init(|| Box::leak(Box::new(Self { cx: cx.copy(), hooks })))))
    }

    pub fn running() -> Option<&'static Self> {
        ENGINE.with(|engine| engine.get().copied())
    }

    pub fn hooks(&self) -> Target {
        Target(self.hooks.clone())
    }
}

pub fn hook_named(name: &str) -> Result<Value> {
    field(&Engine::running().ok_or_else(|| Error::new("INVALID", "the engine is starting"))?.hooks, name)
}

fn hook(name: &str, args: Vec<Value>) -> rquickjs::Result<Value> {
    try_call(&hook_named(name).map_err(throw)?, args)
}

fn text_hook(name: &str, texts: &[&str]) -> rquickjs::Result<String> {
    let args = texts.iter().map(|text| text.to_string().into_js()).collect::<Result<_>>().map_err(throw)?;
    String::from_js(hook(name, args)?).map_err(throw)
}

/// Declares an ES module. Compiling one also loads what it imports.
pub fn declare<'js>(js: &Ctx<'js>, name: &str) -> rquickjs::Result<Module<'js>> {
    let source = text_hook("load", &[name])?;
    let key = cache::hash((name, &source));
    let module = match Cache::get().find(key) {
        // SAFETY: the cache holds only what this engine wrote. A mistake could harm nothing but this instance.
        Some(bytecode) => unsafe { Module::load(js.clone(), bytecode.leak()) }?,
        None => {
            let module = Module::declare(js.clone(), name, text_hook("transform", &[name, &source])?)
                .map_err(|error| throw(Err::<(), _>(error).or_error().unwrap_err()))?;
            Cache::get().add(key, module.write(WriteOptions::default())?);
            module
        }
    };
    hook("meta", vec![name.to_string().into_js().map_err(throw)?, lasting(module.meta()?.into_value())])?;
    Ok(module)
}

/// Leaves finding and reading modules to `loader.ts`.
struct Modules;

impl Resolver for Modules {
    fn resolve<'js>(
        &mut self,
        _: &Ctx<'js>,
        base: &str,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> rquickjs::Result<String> {
        text_hook("resolve", &[base, name])
    }
}

impl Loader for Modules {
    fn load<'js>(
        &mut self,
        js: &Ctx<'js>,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> rquickjs::Result<Module<'js>> {
        declare(js, name)
    }
}
