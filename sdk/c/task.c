// Runs one call into the plugin: it makes the calls that pending values stand for, and takes the steps after them.
#include "internal.h"

#include <stdlib.h>
#include <string.h>

#define BUILT_IN(name) __attribute__((import_module("$root"), import_name(name)))
BUILT_IN("[waitable-set-new]") uint32_t dsh__new_set(void);
BUILT_IN("[waitable-set-drop]") void dsh__drop_set(uint32_t set);
BUILT_IN("[waitable-join]") void dsh__join(uint32_t waitable, uint32_t set);
BUILT_IN("[subtask-drop]") void dsh__drop_subtask(uint32_t subtask);
BUILT_IN("[context-get-0]") dsh__task *dsh__saved_task(void);
BUILT_IN("[context-set-0]") void dsh__save_task(dsh__task *task);

// Constants from the component model's canonical ABI.
enum { EXIT = 0, WAIT = 2, SUBTASK_EVENT = 1, RETURNED = 2 };

dsh__task *dsh__current;

const dsh__function *dsh__find(const char *interface, const char *name, bool is_export) {
  for (const dsh__function *function = dsh__functions; function->interface; function++) {
    bool is_named = strcmp(function->interface, interface) == 0 && strcmp(function->name, name) == 0;
    if (is_named && function->is_export == is_export) return function;
  }
  dsh_panic("it has no function %s of %s; check the name, and that plugin.yml has a grant for it", name, interface);
}

dsh_value dsh_call(const char *interface, const char *function, dsh_value arguments) {
  dsh_value call = dsh__node(DSH__A_CALL);
  call->function = dsh__find(interface, function, false);
  call->arguments = arguments;
  return call;
}

dsh_value dsh_then(dsh_value pending, dsh_step step, dsh_value kept) {
  dsh_value node = dsh__node(DSH__A_STEP);
  node->first = pending;
  node->step = step;
  node->kept = kept;
  return node;
}

dsh_value dsh_always(dsh_value pending, dsh_step step, dsh_value kept) {
  dsh_value node = dsh_then(pending, step, kept);
  node->takes_errors = true;
  return node;
}

// Lowers a value, and gives the number of slots that it filled. A value that needs more than `most` slots is passed by
// address, in one.
static size_t lower(const dsh__shape *shape, dsh_value value, const char *name, size_t most, dsh__flat *flat) {
  uint8_t *memory = dsh__allocate(shape ? shape->size : 0);
  dsh__store(shape, value, memory, name);
  size_t count = dsh__flat_count(shape);
  if (count > most) {
    flat->u64 = (uintptr_t)memory;
    return 1;
  }
  dsh__flatten(shape, memory, flat);
  return count;
}

// Starts a call to an import, and gives its status. `reply` is set to where the result is, or will be.
static uint32_t start(dsh_value call, void **reply) {
  const dsh__function *function = call->function;
  dsh_value arguments = dsh__node(DSH__A_LIST);
  for (size_t at = 0, given = 0; at < function->parameters->count; at++) {
    dsh_push(arguments, (int)at == function->context_index ? dsh__current->context : dsh_at(call->arguments, given++));
  }
  dsh__flat in[DSH__MAX_FLAT + 1] = {0}, out = {0};
  size_t count = lower(function->parameters, arguments, function->name,
                      function->is_async ? DSH__MAX_FLAT_ASYNC : DSH__MAX_FLAT, in);
  *reply = dsh__allocate(function->result ? function->result->size : 0);
  in[count].u64 = (uintptr_t)*reply;
  function->stub(in, &out);
  if (function->is_async) return out.u32;
  if (dsh__flat_count(function->result) == 1) dsh__unflatten(function->result, &out, *reply);
  return RETURNED;
}

static dsh_value result_of(const dsh__function *function, const void *reply) {
  dsh_value result = dsh__load(function->result, reply);
  if (!function->can_fail) return result;
  dsh_value error = dsh_get(result, "err");
  if (error) error->type = DSH__AN_ERROR;
  return error ? error : dsh_get(result, "ok");
}

dsh_value dsh__call_sync(const char *interface, const char *name, dsh_value arguments) {
  dsh_value call = dsh_call(interface, name, arguments);
  void *reply;
  start(call, &reply);
  return result_of(call->function, reply);
}

uint32_t dsh__token(const dsh__function *function, dsh_value via) {
  return (uint32_t)dsh_number(
      dsh__call_sync("kernel/types", dsh_text("%s.token", function->role)->text, dsh_make("[%v]", via)));
}

static dsh__task *begin_task(const dsh__function *function) {
  dsh__task *task = dsh__current = calloc(1, sizeof *task);
  if (!task) abort();
  dsh__save_task(task);
  task->function = function;
  return task;
}

// Returns the task's result to its caller, if it has one, and frees the task.
static void finish(dsh__task *task, dsh_value value) {
  const dsh__function *function = task->function;
  dsh__flat flat[DSH__MAX_FLAT] = {0};
  if (function) {
    dsh_value result = dsh_make(dsh_is_error(value) ? "{err: %v}" : "{ok: %v}", value);
    lower(function->result, result, "the result", DSH__MAX_FLAT, flat);
  } else if (dsh_is_error(value)) {
    dsh_log("warn", "a timer failed: %s", dsh_string(dsh_get(value, "message")));
  }
  for (dsh_value held = task->handles; held; held = held->next) {
    if (held->drop) held->drop(&(dsh__flat){held->handle}, NULL);
  }
  if (function) function->stub(flat, NULL);
  if (task->waitable_set) dsh__drop_set(task->waitable_set);
  dsh__free_all(task);
  free(task);
}

__attribute__((noinline)) static uint32_t dsh__run(dsh__task *task, dsh_value value) {
  for (;;) {
    if (value && value->type == DSH__A_STEP) {
      value->after = task->steps;
      task->steps = value;
      value = value->first;
    } else if (value && value->type == DSH__A_CALL) {
      task->awaited = value->function;
      uint32_t status = start(value, &task->reply);
      if ((status & 0xf) != RETURNED) {
        if (!task->waitable_set) task->waitable_set = dsh__new_set();
        dsh__join(status >> 4, task->waitable_set);
        return WAIT | task->waitable_set << 4;
      }
      value = result_of(task->awaited, task->reply);
    } else if (task->steps) {
      dsh_value next = task->steps;
      task->steps = next->after;
      if (next->takes_errors || !dsh_is_error(value)) value = next->step(value, next->kept);
    } else {
      bool keeps_time = task->keeps_time;
      finish(task, value);
      if (!keeps_time) return EXIT;
      task = begin_task(NULL);
      task->keeps_time = true;
      value = dsh__next_timer();
    }
  }
}

uint32_t dsh__enter(const dsh__function *function, const dsh__flat *in) {
  dsh__task *task = begin_task(function);
  bool is_flat = dsh__flat_count(function->parameters) <= DSH__MAX_FLAT;
  uint8_t *memory = is_flat ? dsh__allocate(function->parameters->size) : (uint8_t *)(uintptr_t)in->u32;
  if (is_flat) dsh__unflatten(function->parameters, in, memory);
  dsh_value given = dsh__load(function->parameters, memory), own = dsh__node(DSH__A_LIST);
  if (!is_flat) free(memory);
  task->via = dsh_at(given, 0);
  task->context = dsh_at(given, function->context_index > 0);
  for (size_t at = function->context_index + 1; at < given->length; at++) dsh_push(own, given->items[at]);
  return dsh__run(task, dsh__serve(function, own));
}

uint32_t dsh__resume(uint32_t event, uint32_t subtask, uint32_t state) {
  dsh__task *task = dsh__current = dsh__saved_task();
  if (event != SUBTASK_EVENT || state != RETURNED) return WAIT | task->waitable_set << 4;
  dsh__join(subtask, 0);
  dsh__drop_subtask(subtask);
  return dsh__run(task, result_of(task->awaited, task->reply));
}
