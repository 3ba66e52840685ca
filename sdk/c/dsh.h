// Write dsh plugins in C. A tool is one typed function:
//
//   DSH_TOOL(hello, "Greets someone.", DSH_STRING(name, "Whom to greet.")) {
//     return dsh_text("Hello, %s!", args->name);
//   }
//
// Values and their strings are freed when the call that made them returns, so copy what you keep.
// Nothing blocks: a function that waits returns a pending value, and `dsh_then` says how to go on.
#ifndef DSH_H
#define DSH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

// A value is like JSON. A record is an object, and a case is its name or an object with that one key. NULL is null.
typedef struct dsh_node *dsh_value;

// Reads JSON whose keys need no quotes and whose strings may be in single ones, with these marks for arguments:
// %s a string, %d an int, %f a double, %b a bool, %v a value. For example `dsh_make("{deny: %s}", reason)`.
dsh_value dsh_make(const char *format, ...);
// Parses JSON, or gives an error.
dsh_value dsh_parse(const char *json);
dsh_value dsh_text(const char *format, ...) __attribute__((format(printf, 1, 2)));
dsh_value dsh_bytes(const void *bytes, size_t length);
// Makes an error. Return it to fail the call. As an object it has `code` and `message`.
dsh_value dsh_error(const char *code, const char *format, ...) __attribute__((format(printf, 2, 3)));

// Follows keys with dots between them. NULL if one is missing.
dsh_value dsh_get(dsh_value object, const char *path);
dsh_value dsh_at(dsh_value list, size_t index);
// The length of a list, an object or a string.
size_t dsh_length(dsh_value value);
// These give "", 0 or false for a value of another type.
const char *dsh_string(dsh_value value);
double dsh_number(dsh_value value);
bool dsh_bool(dsh_value value);
bool dsh_is_error(dsh_value value);
const char *dsh_json(dsh_value value);
void dsh_push(dsh_value list, dsh_value item);
void dsh_set(dsh_value object, const char *key, dsh_value item);

// A step continues after a pending value. It gets the result, and the value that was passed as `kept`.
typedef dsh_value (*dsh_step)(dsh_value result, dsh_value kept);
// An error skips the step of `dsh_then`, and reaches that of `dsh_always`.
dsh_value dsh_then(dsh_value pending, dsh_step step, dsh_value kept);
dsh_value dsh_always(dsh_value pending, dsh_step step, dsh_value kept);

// Each of these gives a pending value, and does nothing unless that is returned.

// `arguments` is a list, without the context. A callback's functions take its handle first.
dsh_value dsh_call(const char *interface, const char *function, dsh_value arguments);
// `topic` may be NULL. A waterfall needs the `fallback` that its listeners wrap.
dsh_value dsh_dispatch(const char *event, const char *topic, dsh_value payload, dsh_value (*fallback)(dsh_value));
// Runs the rest of a waterfall, at most once.
dsh_value dsh_next(dsh_value event);
// Logs an event of your own in the session of the current tool call.
dsh_value dsh_append(const char *type, dsh_value data);
// A request to a granted origin, to which the host adds the grant's secret. `options` may have `method`, `headers`
// (a list of pairs) and `body`. The result has `status`, `headers` and `body`.
dsh_value dsh_fetch(const char *url, dsh_value options);
// These read and write whole files within the `fs` grant. Paths are absolute.
dsh_value dsh_read_file(const char *path);
dsh_value dsh_write_file(const char *path, dsh_value content);
// These two also need `host/entries` under `uses` in plugin.yml.
dsh_value dsh_remove_file(const char *path);
dsh_value dsh_rename_file(const char *source, const char *target);

// The C library reaches the same files. Its errors have no words, so this also warns the user of a missing grant.
FILE *dsh_fopen(const char *path, const char *mode);
#define fopen(path, mode) dsh_fopen(path, mode)

// JSON values that outlast a run. Add `host/key-value` to `uses` in plugin.yml. A missing key gives NULL.
dsh_value dsh_store_get(const char *key);
dsh_value dsh_store_set(const char *key, dsh_value value);

// A handle through which others call the functions of a callback interface that you have given with DSH_PROVIDE.
dsh_value dsh_callback(const char *interface);
// The tool call that is running, with its `id`, `agent` and `cwd`.
dsh_value dsh_current_call(void);
// Says how the tool call that is running is shown. The model never sees it.
void dsh_show(dsh_value card);
// Users see the levels "error" and "warn". The rest needs `-v`.
void dsh_log(const char *level, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Ends the instance, with this message and a stack.
_Noreturn void dsh_panic(const char *format, ...) __attribute__((format(printf, 1, 2)));

// Fields, for tools and for the config. After the description, DSH_OPTIONAL lets one be absent, and so zero.
#define DSH_STRING(name, ...) (const char *, "string", name, __VA_ARGS__)
#define DSH_INTEGER(name, ...) (long long, "integer", name, __VA_ARGS__)
#define DSH_NUMBER(name, ...) (double, "number", name, __VA_ARGS__)
#define DSH_BOOLEAN(name, ...) (bool, "boolean", name, __VA_ARGS__)
#define DSH_LIST(name, ...) (dsh_value, "array", name, __VA_ARGS__)
#define DSH_OBJECT(name, ...) (dsh_value, "object", name, __VA_ARGS__)
#define DSH_OPTIONAL .is_optional = true

// Each of the next six is followed by a body that returns a value.

// A tool with up to eight fields, which are in `args`.
#define DSH_TOOL(tool, about, ...)                                                                    \
  DSH__STRUCT(tool, __VA_ARGS__)                                                                      \
  static const char *const tool##_listed __attribute__((used, section("dsh_tools"))) = #tool;         \
  static dsh_value tool(const struct tool##_fields *args);                                            \
  static dsh_value tool##_run(dsh_value given) {                                                      \
    struct tool##_fields args = {0};                                                                  \
    dsh__fill(tool##_table, given, &args);                                                            \
    return tool(&args);                                                                               \
  }                                                                                                   \
  DSH__DECLARE(tool, .interface = "tools/tool", .name = #tool, .text = about, .fields = tool##_table, \
               .run = tool##_run)                                                                     \
  static dsh_value tool(DSH__UNUSED const struct tool##_fields *args)

// A section of the system prompt. Its text is asked for at each step.
#define DSH_SECTION(section) DSH__HANDLER(section, agent, .interface = "system-prompt/text", .name = #section)
// A listener, which gets `event`.
#define DSH_ON(listener, event_name) DSH__HANDLER(listener, event, .interface = event_name, .is_listener = true)
// One function of a service or a callback, which gets the list `args`.
#define DSH_PROVIDE(handler, service, function) DSH__HANDLER(handler, args, .interface = service, .name = function)
// Runs when the plugin starts. An error keeps it from starting.
#define DSH_START(handler) DSH__HANDLER(handler, nothing, .interface = "kernel/plugin")
// Runs in the background, with a pause before each run. Timers take turns, and an error is logged.
#define DSH_EVERY(timer, milliseconds) DSH__HANDLER(timer, nothing, .interface = "kernel/wait", .pause = milliseconds)

// Declares `config`, which is checked against these fields and filled in at the start.
#define DSH_CONFIG(...)                                \
  DSH__STRUCT(config, __VA_ARGS__)                     \
  static struct config_fields config;                  \
  const dsh__field *dsh__config_fields = config_table; \
  void *dsh__config = &config

#include "macros.h"

#endif
