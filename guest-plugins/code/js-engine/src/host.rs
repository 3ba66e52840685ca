//! The native functions that `runtime.js` is built on. A program can reach nothing else outside the engine.

use boa_engine::context::time::{Clock, JsInstant};
use boa_engine::object::ObjectInitializer;
use boa_engine::object::builtins::JsArray;
use boa_engine::{Context as Js, JsArgs, JsResult, JsString, JsValue, NativeFunction};
use dsh_sdk::code::{bindings, supervisor};
use dsh_sdk::prelude::*;
use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use wit_bindgen::block_on;

/// A loop is reported to the supervisor when it reaches one of these iteration counts. There are few of them, because
/// each report waits for the supervisor, and each wait restarts the kernel's busy clock.
const REPORTED_ITERATIONS: [u64; 5] = [8, 64, 512, 4096, 32768];

pub struct Host {
    pub cx: Context,
    pub bindings: Callback,
    requests: RefCell<VecDeque<Request>>,
    /// How many iterations each loop has run, keyed by the loop's line.
    iterations: RefCell<BTreeMap<u32, u64>>,
}

impl State for Host {}

pub struct Request {
    pub id: u32,
    pub name: String,
    pub arguments: String,
}

impl Host {
    pub fn new(cx: Context, bindings: Callback) -> Self {
        Self { cx, bindings, requests: RefCell::default(), iterations: RefCell::default() }
    }

    pub fn next_request(&self) -> Option<Request> {
        self.requests.borrow_mut().pop_front()
    }
}

pub fn functions(js: &mut Js) -> JsValue {
    let mut object = ObjectInitializer::new(js);
    object.function(NativeFunction::from_fn_ptr(request), JsString::from("request"), 3);
    object.function(NativeFunction::from_fn_ptr(call_now), JsString::from("callNow"), 2);
    object.function(NativeFunction::from_fn_ptr(log), JsString::from("log"), 1);
    object.function(NativeFunction::from_fn_ptr(inspect), JsString::from("inspect"), 1);
    object.function(NativeFunction::from_fn_ptr(count_iteration), JsString::from("countIteration"), 1);
    object.build().into()
}

/// Converts a call's result to the array that `runtime.js` decodes: `[text]` on success, `[message, code]` on failure.
pub fn encode_result(answer: Result<String>, js: &mut Js) -> JsValue {
    let parts = answer.map_or_else(|error| vec![error.message, error.code], |text| vec![text]);
    JsArray::from_iter(parts.iter().map(|part| JsString::from(part.as_str()).into()), js).into()
}

pub fn text(value: &JsValue) -> Option<String> {
    value.as_string().map(|text| text.to_std_string_lossy())
}

fn argument(arguments: &[JsValue], index: usize) -> String {
    text(arguments.get_or_undefined(index)).unwrap_or_default()
}

fn request(_: &JsValue, arguments: &[JsValue], js: &mut Js) -> JsResult<JsValue> {
    let id = arguments.get_or_undefined(0).to_u32(js)?;
    let request = Request { id, name: argument(arguments, 1), arguments: argument(arguments, 2) };
    Host::get().requests.borrow_mut().push_back(request);
    Ok(JsValue::undefined())
}

fn call_now(_: &JsValue, arguments: &[JsValue], js: &mut Js) -> JsResult<JsValue> {
    let Host { cx, bindings, .. } = Host::get();
    Ok(encode_result(block_on(bindings::call(bindings, cx, argument(arguments, 0), argument(arguments, 1))), js))
}

fn log(_: &JsValue, arguments: &[JsValue], _: &mut Js) -> JsResult<JsValue> {
    // The error is ignored, because the supervisor ends the run itself when it can take no more logs.
    _ = block_on(supervisor::log(&Host::get().cx, argument(arguments, 0)));
    Ok(JsValue::undefined())
}

fn inspect(_: &JsValue, arguments: &[JsValue], _: &mut Js) -> JsResult<JsValue> {
    Ok(JsString::from(arguments.get_or_undefined(0).display().to_string().as_str()).into())
}

fn count_iteration(_: &JsValue, arguments: &[JsValue], js: &mut Js) -> JsResult<JsValue> {
    let (host, line) = (Host::get(), arguments.get_or_undefined(0).to_u32(js)?);
    let iterations = *host.iterations.borrow_mut().entry(line).and_modify(|iterations| *iterations += 1).or_insert(1);
    if REPORTED_ITERATIONS.contains(&iterations) {
        _ = block_on(supervisor::looping(&host.cx, line));
    }
    Ok(JsValue::undefined())
}

/// A clock backed by the kernel, since this target's standard library has none.
pub struct KernelClock;

impl Clock for KernelClock {
    fn now(&self) -> JsInstant {
        let now = dsh_sdk::monotonic();
        JsInstant::new(now.as_secs(), now.subsec_nanos())
    }

    fn system_time_millis(&self) -> i64 {
        dsh_sdk::now() as i64
    }
}
