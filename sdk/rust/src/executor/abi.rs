//! The component model's built-ins for tasks, and version 2 of wit-bindgen's `wasip3_task` interface.

use super::Task;
use std::ffi::c_void;
use std::rc::Rc;

pub const EXIT: u32 = 0;
pub const YIELD: u32 = 1;

pub fn wait_on(set: u32) -> u32 {
    2 | set << 4
}

#[derive(Clone, Copy)]
pub struct Event {
    pub handle: u32,
    pub status: u32,
}

impl Event {
    /// Returns `None` for the end of a yield, and for a request to cancel, since calls are cancelled through their
    /// contexts.
    pub fn new(kind: u32, handle: u32, status: u32) -> Option<Self> {
        (1..=5).contains(&kind).then_some(Self { handle, status })
    }
}

/// Declares imports. In a native build they are never called, and only have to link.
macro_rules! imports {
    ($(#[$block:meta])? { $($link:literal fn $name:ident($($type:ty),*) $(-> $result:ty)?;)+ }) => {
        #[cfg(target_family = "wasm")]
        $(#[$block])?
        unsafe extern "C" {
            $(#[link_name = $link] fn $name($(_: $type),*) $(-> $result)?;)+
        }
        $(
            #[cfg(not(target_family = "wasm"))]
            unsafe fn $name($(_: $type),*) $(-> $result)? {
                unreachable!("{} exists only in a guest", $link)
            }
        )+
    };
}

imports!(#[link(wasm_import_module = "$root")] {
    "[waitable-set-new]" fn set_new() -> u32;
    "[waitable-set-drop]" fn set_drop(u32);
    "[waitable-set-poll]" fn set_poll(u32, *mut [u32; 2]) -> u32;
    "[waitable-join]" fn waitable_join(u32, u32);
    "[context-get-0]" fn context_get() -> *const c_void;
    "[context-set-0]" fn context_set(*const c_void);
});
imports!({ "wasip3_task_set" fn task_set(*const c_void) -> *const c_void; });

pub fn new_set() -> u32 {
    // SAFETY: the built-in touches no memory. Here and below, the host traps on a wrong handle.
    unsafe { set_new() }
}

pub fn drop_set(set: u32) {
    // SAFETY: the built-in touches no memory.
    unsafe { set_drop(set) }
}

/// Moves `handle` into `set`. A `set` of 0 removes the handle from its current set.
pub fn join(handle: u32, set: u32) {
    // SAFETY: the built-in touches no memory.
    unsafe { waitable_join(handle, set) }
}

pub fn poll(set: u32) -> Option<Event> {
    let mut payload = [0; 2];
    // SAFETY: the built-in writes only the two words of `payload`.
    let kind = unsafe { set_poll(set, &mut payload) };
    Event::new(kind, payload[0], payload[1])
}

/// Stores the task in the host's context slot until the next callback.
pub fn park(task: Rc<Task>) {
    // SAFETY: the slot is this task's own.
    unsafe { context_set(Rc::into_raw(task).cast()) }
}

/// # Safety
/// Call this exactly once for each [`park`].
pub unsafe fn unpark() -> Rc<Task> {
    // SAFETY: `park` put a counted reference in the context slot.
    unsafe { Rc::from_raw(context_get().cast()) }
}

type Notify = unsafe extern "C" fn(*mut c_void, u32);
type Register = unsafe extern "C" fn(*const Task, u32, Notify, *mut c_void) -> *mut c_void;
type Unregister = unsafe extern "C" fn(*const Task, u32) -> *mut c_void;

/// The callback that tells an import's future of its event, and the pointer to pass to it.
pub struct Completion(Notify, *mut c_void);

impl Completion {
    pub fn complete(self, status: u32) {
        // SAFETY: a future unregisters before it is moved or dropped.
        unsafe { self.0(self.1, status) }
    }
}

#[repr(C)]
struct Interface {
    version: u32,
    task: *const Task,
    register: Register,
    unregister: Unregister,
    functions: &'static Functions,
}

#[repr(C)]
struct Functions {
    register: Register,
    unregister: Unregister,
    retain: unsafe extern "C" fn(*const Task) -> *const Task,
    release: unsafe extern "C" fn(*const Task),
}

/// Runs `work` with `task` as wit-bindgen's current task, so the imports that it starts or polls register with `task`.
pub fn with_task<T>(task: &Rc<Task>, work: impl FnOnce() -> T) -> T {
    let functions = &Functions { register, unregister, retain, release };
    let interface = Interface { version: 2, task: Rc::as_ptr(task), register, unregister, functions };
    // SAFETY: `interface` is set only while it lives, and a panic ends the instance.
    let outer = unsafe { task_set((&raw const interface).cast()) };
    let done = work();
    // SAFETY: this restores the pointer that was set before.
    unsafe { task_set(outer) };
    done
}

// SAFETY, for the four functions below: `task` is the one given to `with_task`, or one that `retain` has counted.

unsafe extern "C" fn register(task: *const Task, handle: u32, notify: Notify, future: *mut c_void) -> *mut c_void {
    unsafe { &*task }.register(handle, Completion(notify, future)).map_or(std::ptr::null_mut(), |previous| previous.1)
}

unsafe extern "C" fn unregister(task: *const Task, handle: u32) -> *mut c_void {
    unsafe { &*task }.unregister(handle).map_or(std::ptr::null_mut(), |previous| previous.1)
}

unsafe extern "C" fn retain(task: *const Task) -> *const Task {
    unsafe { Rc::increment_strong_count(task) };
    task
}

unsafe extern "C" fn release(task: *const Task) {
    unsafe { Rc::decrement_strong_count(task) }
}
