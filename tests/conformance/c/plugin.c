#include <dsh.h>
#include <string.h>

#define STEP(name) \
  static dsh_value name(__attribute__((unused)) dsh_value result, __attribute__((unused)) dsh_value kept)

DSH_CONFIG(DSH_STRING(greeting, ""), DSH_INTEGER(marks, "", DSH_OPTIONAL));
static char heard[8];

DSH_SECTION(probe) { return dsh_text("The greeting is %s.", config.greeting); }

DSH_TOOL(greet, "Greets someone.", DSH_STRING(name, "Whom to greet."), DSH_BOOLEAN(loudly, "", DSH_OPTIONAL)) {
  return dsh_text("%s, %s%.*s", config.greeting, args->name, args->loudly ? (int)config.marks : 0, "!!!!!!!!");
}

DSH_PROVIDE(mirror, "acme:probe/mirror", "reflect") {
  dsh_value sample = dsh_at(args, 0);
  if (dsh_length(dsh_get(sample, "text")) == 0) return dsh_error("EMPTY", "there is no text");
  dsh_set(sample, "count", dsh_make("%f", dsh_number(dsh_get(sample, "count")) + 1));
  return sample;
}

DSH_TOOL(reflect, "", DSH_STRING(text, "")) {
  const char *sample =
      "[{text: %s, count: 1099511627776, small: -3, ratio: 0.25, flag: true, letter: '\\u4e2d',"
      " color: 'dark-blue', rights: ['read', 'run'], pair: [7, 'b'],"
      " figures: ['point', {square: 1.5}, {name-tag: 'x'}]}]";
  return dsh_call("acme:probe/mirror", "reflect", dsh_make(sample, args->text));
}

STEP(find_owner) {
  for (size_t at = 0; at < dsh_length(result); at++) {
    if (strcmp(dsh_string(dsh_at(dsh_at(result, at), 0)), dsh_string(kept)) == 0) return dsh_at(dsh_at(result, at), 1);
  }
  return NULL;
}

DSH_TOOL(owner, "", DSH_STRING(tool, "")) {
  return dsh_then(dsh_call("tools/catalog", "owners", NULL), find_owner, dsh_text("%s", args->tool));
}

DSH_TOOL(yaml, "", DSH_STRING(text, "")) {
  return dsh_call("host/yaml", "parse", dsh_make("[%s, 'text']", args->text));
}

static dsh_value hear(dsh_value event) {
  heard[strlen(heard) % 7] = *dsh_string(event);
  return NULL;
}

STEP(bracket) { return dsh_text("(%s)", dsh_string(result)); }

DSH_ON(on_notice, "acme:probe/notice") { return hear(event); }
DSH_ON(on_gather, "acme:probe/gather") { return hear(event); }
DSH_ON(abstain, "acme:probe/vote") { return NULL; }
DSH_ON(on_vote, "acme:probe/vote") { return dsh_text("voted %s", dsh_string(event)); }
DSH_ON(on_veto, "acme:probe/veto") { return dsh_text("vetoed %s", dsh_string(event)); }
DSH_ON(on_shape, "acme:probe/shape") { return dsh_then(dsh_next(dsh_text("%s+", dsh_string(event))), bracket, NULL); }

DSH_ON(forbid, "tools/pre-execute") {
  return strcmp(dsh_string(dsh_get(event, "name")), "bash") == 0 ? dsh_make("{deny: 'no shell'}") : dsh_next(event);
}

static dsh_value innermost(dsh_value event) { return dsh_text("default %s", dsh_string(event)); }

// `kept` gathers the results, the first of which is that of no dispatch.
STEP(dispatch_next) {
  static const char *const names[] = {"notice", "gather", "vote", "veto", "shape"};
  int sent = (int)dsh_length(kept);
  dsh_push(kept, result);
  if (sent == 5) {
    return dsh_text("%s; %s; %s; %s", heard, dsh_string(dsh_at(kept, 3)), dsh_string(dsh_at(kept, 4)),
                    dsh_string(result));
  }
  const char *event = dsh_string(dsh_text("acme:probe/%s", names[sent]));
  return dsh_then(dsh_dispatch(event, NULL, dsh_text("%c", 'a' + sent), innermost), dispatch_next, kept);
}

DSH_TOOL(events, "") { return dispatch_next(NULL, dsh_make("[]")); }

STEP(show) { return dsh_text("%.0f %s", dsh_number(dsh_get(result, "status")), dsh_string(dsh_get(result, "body"))); }

DSH_TOOL(post, "", DSH_STRING(url, ""), DSH_STRING(body, "")) {
  dsh_value options = dsh_make("{method: 'POST', headers: [['x-probe', 'yes']], body: %s}", args->body);
  return dsh_then(dsh_fetch(args->url, options), show, NULL);
}

STEP(say) { return kept; }
STEP(save) {
  return dsh_then(dsh_write_file(dsh_string(kept), dsh_text("%s!", dsh_string(result))), say, dsh_text("copied"));
}

DSH_TOOL(copy, "", DSH_STRING(source, ""), DSH_STRING(target, "")) {
  return dsh_then(dsh_read_file(args->source), save, dsh_text("%s", args->target));
}

DSH_TOOL(note, "", DSH_STRING(text, "")) {
  return dsh_then(dsh_append("probe/note", dsh_make("{text: %s}", args->text)), say, dsh_text("noted"));
}

__attribute__((noinline)) static dsh_value explode(const char *reason) { dsh_panic("as asked: %s", reason); }

DSH_TOOL(crash, "", DSH_STRING(reason, "")) { return explode(args->reason); }
