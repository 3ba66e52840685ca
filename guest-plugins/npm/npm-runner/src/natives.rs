//! The functions that JavaScript gets. `native.d.ts` describes each.

use crate::bridge::{self, Target};
use crate::engine::{self, OrError, function, js};
use crate::platform;
use crate::values::{Handle, Js, Value, object};
use dsh_sdk::host::{env, http, process};
use dsh_sdk::prelude::*;
use dsh_sdk::{Canceller, Effect, Level, ListenOptions};
use futures::future::AbortHandle;
use rquickjs::context::EvalOptions;
use std::rc::Rc;

/// Makes named functions whose arguments and results are converted by their types.
macro_rules! functions {
    ($($name:ident($($arg:ident: $type:ty),*) => $body:expr;)+) => {
        vec![$((stringify!($name), function(|#[allow(unused_mut, unused_variables)] mut args| {
            $(let $arg: $type = args.next()?;)*
            let result = $body;
            Js::into_js(result)
        })?)),+]
    };
}

pub fn all() -> Result<Value> {
    let all = functions! {
        unit(name: String) => engine::unit(&name)?;
        compile(name: String) => engine::declare(&js(), &name).map(drop).or_error()?;
        script(name: String, source: String) => script(name, source)?;

        start(name: String, args: engine::Arguments, done: Value) => bridge::start(&name, args, done);
        block(name: String, args: engine::Arguments) => bridge::block(&name, args)?;
        deadline(milliseconds: Option<u64>) => bridge::set_deadline(milliseconds);
        abandon(call: Rc<AbortHandle>) => call.abort();
        drop(handle: Value) => Handle::release(&handle);
        callback(cx: Rc<Context>, name: String, target: Value) => {
            Callback::new(&cx, &format!("dsh:{name}"), Target(target))?
        };
        lifetime(cx: Rc<Context>) => Callback::lifetime(&cx)?;
        listen(cx: Rc<Context>, event: String, topics: Vec<String>, prepend: bool, target: Value) => {
            let options = ListenOptions { topics, prepend, ..Default::default() };
            Rc::new(bridge::listen(&cx, &event, options, Target(target))?)
        };
        end(registration: Value) => end(registration)?;

        available(service: String) => dsh_sdk::available(&service);
        log(level: String, message: String) => log(&level, &message);
        detach(cx: Rc<Context>) => cx.detach();
        confinement(cx: Rc<Context>) => cx.confinement();
        canceller(cx: Rc<Context>) => {
            let canceller = Rc::new(Canceller::new(&cx));
            (canceller.clone(), canceller.context())
        };
        cancel(canceller: Rc<Canceller>) => canceller.cancel();
        env(name: String) => env::get(&name);
        cwd() => process::own_cwd();
        pid() => process::own_id();
        checkRequest(url: String, secret: String) => http::check(&url, Some(&secret))?;
        head(response: Rc<http::Response>) => (response.status(), response.headers());
        kill(child: Rc<process::Child>, signal: String) => child.signal(&signal)?;

        encode(text: String) => text.into_bytes();
        decode(bytes: Vec<u8>, lossy: bool) => {
            if lossy { Some(String::from_utf8_lossy(&bytes).into_owned()) } else { String::from_utf8(bytes).ok() }
        };
        random(length: u32) => platform::random(length as usize);
        fraction() => platform::fraction();
        monotonic() => dsh_sdk::monotonic().as_secs_f64() * 1000.0;
        hash(algorithm: String, bytes: Vec<u8>) => platform::hash(&algorithm, &bytes);
        zone(name: String, milliseconds: f64) => platform::zone(&name, milliseconds)?;
    };
    #[cfg(target_family = "wasm")]
    let all = {
        use crate::sqlite::Database;
        let sql = functions! {
            sqlOpen() => Rc::new(Database::open()?);
            sqlLoad(database: Rc<Database>, image: Vec<u8>) => database.load(image)?;
            sqlChanged(database: Rc<Database>) => database.changed();
            sqlInTransaction(database: Rc<Database>) => database.is_in_transaction();
            sqlExec(database: Rc<Database>, sql: String) => database.exec(&sql)?;
            sqlParameters(database: Rc<Database>, sql: String) => database.parameters(&sql)?;
            sqlRun(database: Rc<Database>, sql: String, values: Vec<Value>) => database.run(&sql, values)?;
        };
        [all, sql].concat()
    };
    object(all)
}

fn script(name: String, source: String) -> Result<Value> {
    let mut options = EvalOptions::default();
    (options.strict, options.filename) = (false, Some(name));
    js().eval_with_options(source, options).or_error()
}

fn end(registration: Value) -> Result<()> {
    let callback = Rc::<Callback>::from_js(registration.clone()).map(|callback| callback.effect());
    callback.or_else(|_| Rc::<Effect>::from_js(registration.clone()).map(|effect| *effect))?.dispose();
    Handle::release(&registration);
    Ok(())
}

fn log(level: &str, message: &str) {
    let level = match level {
        "error" => Level::Error,
        "warn" => Level::Warn,
        "info" => Level::Info,
        _ => Level::Debug,
    };
    dsh_sdk::log(level, message);
}
