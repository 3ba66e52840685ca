// Registers the plugin's declarations at the start, and finds the right one for each call.
#include "internal.h"

#include <stdlib.h>
#include <string.h>

__attribute__((weak)) const dsh__field *dsh__config_fields = (const dsh__field[]){{0}};
__attribute__((weak)) void *dsh__config;

// The token of a tool, a section or a listener is the address of its declaration. Other tokens are odd.
static dsh__declaration *first, **last = &first;
static uint32_t odd_tokens = 1;

void dsh__declare(dsh__declaration *declaration) {
  *last = declaration;
  last = &declaration->next;
}

static bool equals(const char *one, const char *other) { return one && strcmp(one, other) == 0; }
static double token_of(const void *address) { return (uintptr_t)address; }

static dsh_value schema_of(const dsh__field *fields) {
  dsh_value properties = dsh_make("{}"), required = dsh_make("[]");
  for (const dsh__field *field = fields; field->name; field++) {
    dsh_set(properties, field->name, dsh_make("{type: %s, description: %s}", field->type, field->description));
    if (!field->is_optional) dsh_push(required, dsh_text("%s", field->name));
  }
  return dsh_make("{type: 'object', properties: %v, required: %v, additionalProperties: false}", properties, required);
}

void dsh__fill(const dsh__field *fields, dsh_value given, void *target) {
  for (const dsh__field *field = fields; field->name; field++) {
    void *place = (char *)target + field->offset;
    dsh_value value = dsh_get(given, field->name);
    if (equals(field->type, "string")) {
      *(const char **)place = value ? dsh_string(value) : NULL;
    } else if (equals(field->type, "integer")) {
      *(long long *)place = (long long)dsh_number(value);
    } else if (equals(field->type, "number")) {
      *(double *)place = dsh_number(value);
    } else if (equals(field->type, "boolean")) {
      *(bool *)place = dsh_bool(value);
    } else {
      *(dsh_value *)place = value;
    }
  }
}

// No constructor has run at build time, so the linker gathers the names of the tools.
__attribute__((weak)) extern const char *const __start_dsh_tools[], *const __stop_dsh_tools[];

// The build calls this, with no imports available. It returns the manifest's address and length.
__attribute__((export_name("dsh_manifest"))) uint64_t dsh__manifest(void) {
  static dsh__task task;
  dsh__current = &task;
  dsh_value tools = dsh_make("[]");
  for (const char *const *name = __start_dsh_tools; name != __stop_dsh_tools; name++) {
    dsh_push(tools, dsh_text("%s", *name));
  }
  const char *manifest = dsh_json(dsh_make("{config: %v, tools: %v}", schema_of(dsh__config_fields), tools));
  return (uint64_t)(uintptr_t)manifest << 32 | strlen(manifest);
}

static dsh_value handle_for(const char *interface, double token) {
  return dsh__call_sync("kernel/types", "callback.create", dsh_make("[%s, %f]", interface, token));
}

dsh_value dsh_callback(const char *interface) { return handle_for(interface, odd_tokens += 2); }

static dsh_value activate(dsh__declaration *it) {
  if (equals(it->interface, "kernel/wait")) {
    dsh__add_timer(it);
    return NULL;
  }
  if (it->is_listener) return dsh_call("kernel/fiber", "listen", dsh_make("[%s, %f, {}]", it->interface, token_of(it)));
  if (equals(it->interface, "kernel/plugin")) return it->run(NULL);
  if (equals(it->interface, "system-prompt/text")) {
    dsh_value part = dsh_make("{kind: 'section', name: %s, order: 500}", it->name);
    return dsh_call("system-prompt/registry", "register",
                    dsh_make("[%v, %v]", part, handle_for(it->interface, token_of(it))));
  }
  if (equals(it->interface, "tools/tool")) {
    const char *form =
        "{name: %s, description: %s, parameters: %s, output: '{}', concurrency: 'exclusive', traits: {}}";
    dsh_value definition = dsh_make(form, it->name, it->text, dsh_json(schema_of(it->fields)));
    return dsh_call("tools/registry", "register",
                    dsh_make("[%v, %v]", definition, handle_for(it->interface, token_of(it))));
  }
  dsh__find(it->interface, it->name, true);
  return NULL;
}

static dsh_value activate_from(DSH__UNUSED dsh_value result, dsh_value token) {
  dsh__declaration *it = (dsh__declaration *)(uintptr_t)dsh_number(token);
  return it ? dsh_then(activate(it), activate_from, dsh__number(token_of(it->next))) : NULL;
}

static dsh_value apply(const char *config) {
  // The config outlives the call, so it is made in a task that never ends.
  static dsh__task permanent;
  dsh__task *task = dsh__current;
  dsh__current = &permanent;
  dsh__fill(dsh__config_fields, dsh_parse(config), dsh__config);
  dsh__current = task;
  return activate_from(NULL, dsh__number(token_of(first)));
}

static dsh_value outcome_of(dsh_value result, DSH__UNUSED dsh_value kept) {
  const char *json = dsh_json(result);
  const char *meta = dsh__current->card ? dsh_json(dsh_make("{card: %v}", dsh__current->card)) : NULL;
  return dsh_make("{content: [{text: %s}], value: %s, meta: %s}", *json == '"' ? dsh_string(result) : json, json, meta);
}

void dsh_show(dsh_value card) { dsh__current->card = card; }

// The one function that a tool, a section, a listener or a fallback implements. Its interface may have gained others.
static const char *function_of(const dsh__declaration *it) {
  if (it->fields) return "run";
  return equals(it->interface, "system-prompt/text") ? "get" : "on";
}

static dsh_value unimplemented(const dsh__function *function) {
  return dsh_error("UNIMPLEMENTED", "the plugin does not implement `%s` of %s", function->name, function->interface);
}

dsh_value dsh__serve(const dsh__function *function, dsh_value arguments) {
  if (equals(function->interface, "kernel/plugin")) return apply(dsh_string(dsh_at(arguments, 1)));
  if (equals(function->interface, "kernel/cleanup")) return NULL;
  uint32_t token = equals(function->role, "service") ? 1 : dsh__token(function, dsh__current->via);
  if (token % 2 == 0) {
    const dsh__declaration *it = (const dsh__declaration *)(uintptr_t)token;
    if (!equals(function->name, function_of(it))) return unimplemented(function);
    if (!it->fields) return it->run(dsh_at(arguments, 0));
    dsh__current->tool_call = dsh_at(arguments, 0);
    return dsh_then(it->run(dsh_parse(dsh_string(dsh_get(dsh_current_call(), "arguments")))), outcome_of, NULL);
  }
  bool is_provided = false;
  for (const dsh__declaration *it = first; it; it = it->next) {
    if (!equals(it->interface, function->interface)) continue;
    if (equals(it->name, function->name)) return it->run(arguments);
    is_provided = true;
  }
  if (is_provided) return unimplemented(function);
  return dsh_error("UNAVAILABLE", "the plugin has nothing that answers %s of %s", function->name, function->interface);
}

dsh_value dsh_current_call(void) { return dsh__current->tool_call; }

dsh_value dsh_next(dsh_value event) {
  return dsh_call(dsh__current->function->interface, "on", dsh_make("[%v, %v]", dsh__current->via, event));
}

// Each fallback gets one declaration that is never freed, because a listener may call it after the dispatch was
// abandoned.
static const dsh__declaration *declaration_for(dsh_value (*fallback)(dsh_value)) {
  static dsh__declaration *known;
  for (const dsh__declaration *it = known; it; it = it->next) {
    if (it->run == fallback) return it;
  }
  dsh__declaration *made = malloc(sizeof *made);
  if (!made) abort();
  *made = (dsh__declaration){.run = fallback, .next = known};
  return known = made;
}

dsh_value dsh_dispatch(const char *event, const char *topic, dsh_value payload, dsh_value (*fallback)(dsh_value)) {
  const char *mode = dsh__find(event, "on", false)->role;
  if (equals(mode, "waterfall") && !fallback) dsh_panic("%s is a waterfall, so it needs a fallback", event);
  dsh_value arguments = dsh_make("[%s, %f]", topic, token_of(declaration_for(fallback)));
  dsh_value via = dsh__call_sync("kernel/types", mode, arguments);
  return dsh_call(event, "on", dsh_make("[%v, %v]", via, payload));
}
