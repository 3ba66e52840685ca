// What the plugin has declared: registering it at the start, and finding it for each call.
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

static bool same(const char *one, const char *other) { return one && strcmp(one, other) == 0; }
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
    if (same(field->type, "string")) {
      *(const char **)place = value ? dsh_string(value) : NULL;
    } else if (same(field->type, "integer")) {
      *(long long *)place = (long long)dsh_number(value);
    } else if (same(field->type, "number")) {
      *(double *)place = dsh_number(value);
    } else if (same(field->type, "boolean")) {
      *(bool *)place = dsh_bool(value);
    } else {
      *(dsh_value *)place = value;
    }
  }
}

// The build calls this, with no imports, for the address and the length.
__attribute__((export_name("dsh_manifest"))) uint64_t dsh__manifest(void) {
  static dsh__task task;
  dsh__current = &task;
  const char *manifest = dsh_json(dsh_make("{config: %v}", schema_of(dsh__config_fields)));
  return (uint64_t)(uintptr_t)manifest << 32 | strlen(manifest);
}

static dsh_value handle_for(const char *interface, double token) {
  return dsh__now("kernel/types", "callback.create", dsh_make("[%s, %f]", interface, token));
}

dsh_value dsh_callback(const char *interface) { return handle_for(interface, odd_tokens += 2); }

static dsh_value enact(const dsh__declaration *it) {
  if (it->is_listener) return dsh_call("kernel/fiber", "listen", dsh_make("[%s, %f, {}]", it->interface, token_of(it)));
  if (same(it->interface, "kernel/plugin")) return it->run(NULL);
  if (same(it->interface, "system-prompt/text")) {
    dsh_value part = dsh_make("{kind: 'section', name: %s, order: 500}", it->name);
    return dsh_call("system-prompt/registry", "register",
                    dsh_make("[%v, %v]", part, handle_for(it->interface, token_of(it))));
  }
  if (same(it->interface, "tools/tool")) {
    const char *form =
        "{name: %s, description: %s, parameters: %s, output: '{}', concurrency: 'exclusive', traits: {}}";
    dsh_value definition = dsh_make(form, it->name, it->text, dsh_json(schema_of(it->fields)));
    return dsh_call("tools/registry", "register",
                    dsh_make("[%v, %v]", definition, handle_for(it->interface, token_of(it))));
  }
  dsh__find(it->interface, it->name, true);
  return NULL;
}

static dsh_value enact_from(DSH__UNUSED dsh_value result, dsh_value token) {
  const dsh__declaration *it = (const dsh__declaration *)(uintptr_t)dsh_number(token);
  return it ? dsh_then(enact(it), enact_from, dsh__number(token_of(it->next))) : NULL;
}

static dsh_value apply(const char *config) {
  // The config outlives the call, so it is made in a task that never ends.
  static dsh__task lasting;
  dsh__task *task = dsh__current;
  dsh__current = &lasting;
  dsh__fill(dsh__config_fields, dsh_parse(config), dsh__config);
  dsh__current = task;
  return enact_from(NULL, dsh__number(token_of(first)));
}

static dsh_value outcome_of(dsh_value result, DSH__UNUSED dsh_value kept) {
  const char *json = dsh_json(result);
  return dsh_make("{content: [{text: %s}], value: %s}", *json == '"' ? dsh_string(result) : json, json);
}

dsh_value dsh__serve(const dsh__function *function, dsh_value arguments) {
  if (same(function->interface, "kernel/plugin")) return apply(dsh_string(dsh_at(arguments, 1)));
  if (same(function->interface, "kernel/cleanup")) return NULL;
  uint32_t token = same(function->role, "service") ? 1 : dsh__token(function, dsh__current->via);
  if (token % 2 == 0) {
    const dsh__declaration *it = (const dsh__declaration *)(uintptr_t)token;
    if (!it->fields) return it->run(dsh_at(arguments, 0));
    dsh__current->tool_call = dsh_at(arguments, 0);
    return dsh_then(it->run(dsh_parse(dsh_string(dsh_get(dsh_current_call(), "arguments")))), outcome_of, NULL);
  }
  for (const dsh__declaration *it = first; it; it = it->next) {
    if (same(it->interface, function->interface) && same(it->name, function->name)) return it->run(arguments);
  }
  return dsh_error("UNAVAILABLE", "the plugin has nothing that answers %s of %s", function->name, function->interface);
}

dsh_value dsh_current_call(void) { return dsh__current->tool_call; }

dsh_value dsh_next(dsh_value event) {
  return dsh_call(dsh__current->function->interface, "on", dsh_make("[%v, %v]", dsh__current->via, event));
}

// One lasting declaration for each function, since a listener may reach it after the dispatch was abandoned.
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
  if (same(mode, "waterfall") && !fallback) dsh_panic("%s is a waterfall, so it needs a fallback", event);
  dsh_value via = dsh__now("kernel/types", mode, dsh_make("[%s, %f]", topic, token_of(declaration_for(fallback))));
  return dsh_call(event, "on", dsh_make("[%v, %v]", via, payload));
}
