//! Runs one program in the Boa engine, pausing whenever the program waits for a call.

use crate::failure;
use crate::host::{self, KernelClock, text};
use crate::program::{self, WrappedSource};
use boa_engine::module::IdleModuleLoader;
use boa_engine::{Context as Js, JsError, JsNativeError, JsResult, JsString, JsValue, Script, Source};
use dsh_sdk::code::{Failure, Program};
use std::path::Path;
use std::rc::Rc;

const MAX_CALL_DEPTH: usize = 10_000;
const MAX_STACK_VALUES: usize = 1 << 20;

pub struct Interpreter {
    js: Js,
    program: WrappedSource,
    /// The object that `runtime.js` returns.
    runtime: JsValue,
}

impl Interpreter {
    /// Runs the program up to its first `await`.
    pub fn start(Program { source, prelude, .. }: &Program) -> Result<Self, Failure> {
        let program = WrappedSource::new(source)?;
        let builder = Js::builder().clock(Rc::new(KernelClock)).module_loader(Rc::new(IdleModuleLoader));
        let mut js = builder.build().map_err(|error| failure("worker-exit", error.to_string(), None))?;
        js.runtime_limits_mut().set_recursion_limit(MAX_CALL_DEPTH);
        js.runtime_limits_mut().set_stack_size_limit(MAX_STACK_VALUES);
        let source = Source::from_bytes(&program.0).with_path(Path::new(program::PATH));
        let script = Script::parse(source, None, &mut js).map_err(|error| {
            program::syntax_failure(error.as_native().map_or("it does not parse", JsNativeError::message))
        })?;
        match boot(&mut js, prelude, &script) {
            Ok(runtime) => Ok(Self { js, program, runtime }),
            Err(error) => Err(uncatchable_failure(&program, &error)),
        }
    }

    /// Runs the queued jobs. Returns the program's outcome if it has ended.
    pub fn run_until_idle(&mut self) -> Option<Result<Option<String>, Failure>> {
        let ran = self.js.run_jobs().and_then(|()| self.outcome());
        ran.unwrap_or_else(|error| Some(Err(uncatchable_failure(&self.program, &error))))
    }

    pub fn settle(&mut self, id: u32, answer: dsh_sdk::Result<String>) -> Result<(), Failure> {
        let arguments = [id.into(), host::encode_result(answer, &mut self.js)];
        self.invoke("settle", &arguments).map(drop).map_err(|error| uncatchable_failure(&self.program, &error))
    }

    /// Returns the failure of a program that is waiting although no call is open.
    pub fn deadlock_failure(&mut self) -> Failure {
        failure("exception", "it awaits a promise that nothing can settle", self.last_line())
    }

    fn outcome(&mut self) -> JsResult<Option<Result<Option<String>, Failure>>> {
        let outcome = self.invoke("outcome", &[])?;
        if outcome.is_undefined() {
            return Ok(None);
        }
        let mut field = |name| get(&outcome, name, &mut self.js).map(|value| text(&value));
        let (kind, payload, trace) = (field("kind")?, field("text")?, field("trace")?);
        let Some(kind) = kind else { return Ok(Some(Ok(payload))) };
        let line = trace.and_then(|trace| self.program.line_in(&trace)).or_else(|| self.last_line());
        Ok(Some(Err(failure(&kind, payload.unwrap_or_default(), line))))
    }

    /// Returns the line of the statement that started most recently.
    fn last_line(&mut self) -> Option<u32> {
        self.invoke("line", &[]).ok()?.as_number().map(|line| line as u32)
    }

    fn invoke(&mut self, name: &str, arguments: &[JsValue]) -> JsResult<JsValue> {
        call(&get(&self.runtime, name, &mut self.js)?, arguments, &mut self.js)
    }
}

fn boot(js: &mut Js, prelude: &str, program: &Script) -> JsResult<JsValue> {
    let runtime = js.eval(Source::from_bytes(include_str!("runtime.js")))?;
    let arguments = [host::functions(js), js.eval(Source::from_bytes(prelude))?, program.evaluate(js)?];
    call(&runtime, &arguments, js)
}

fn get(object: &JsValue, name: &str, js: &mut Js) -> JsResult<JsValue> {
    object.to_object(js)?.get(JsString::from(name), js)
}

fn call(function: &JsValue, arguments: &[JsValue], js: &mut Js) -> JsResult<JsValue> {
    function.to_object(js)?.call(&JsValue::undefined(), arguments, js)
}

/// Converts an error that no `catch` can stop, such as the one from endless recursion.
fn uncatchable_failure(program: &WrappedSource, error: &JsError) -> Failure {
    let shown = error.to_string();
    failure("exception", shown.lines().next().unwrap_or_default(), program.line_in(&shown))
}
