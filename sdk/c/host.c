// The session, HTTP, files and the key-value store.
#include "internal.h"

#include <errno.h>
#include <string.h>

// Fails if no folder that was granted holds the path. The C library then never asks the host.
int __wasilibc_find_abspath(const char *path, const char **folder, const char **rest); // NOLINT(bugprone-reserved-identifier)

dsh_value dsh_append(const char *type, dsh_value data) {
  dsh_value session = dsh_get(dsh_current_call(), "agent");
  if (!session) return dsh_error("NO_AGENT", "only an agent's tool call has a session");
  return dsh_call("session/store", "append",
                  dsh_make("[%v, [{data: {other: {kind: %s, data: %s}}}]]", session, type, dsh_json(data)));
}

static dsh_value concatenate(dsh_value parts) {
  dsh_value whole = dsh__node(DSH__A_STRING);
  size_t size = 0;
  for (size_t at = 0; at < parts->length; at++) size += parts->items[at]->length;
  char *text = dsh__allocate(size + 1);
  for (size_t at = 0; at < parts->length; at++) {
    memcpy(text + whole->length, parts->items[at]->text, parts->items[at]->length);
    whole->length += parts->items[at]->length;
  }
  whole->text = text;
  return whole;
}

// `state` has the response as a list of one argument, and the parts of the body so far.
static dsh_value read_body(dsh_value part, dsh_value state) {
  dsh_value response = dsh_get(state, "response"), parts = dsh_get(state, "parts");
  if (part && part->length == 0) {
    dsh_value status = dsh__call_sync("host/http", "response.status", response);
    dsh_value headers = dsh__call_sync("host/http", "response.headers", response);
    return dsh_make("{status: %v, headers: %v, body: %v}", status, headers, concatenate(parts));
  }
  if (part) dsh_push(parts, part);
  return dsh_then(dsh_call("host/http", "response.read", response), read_body, state);
}

static dsh_value read_response(dsh_value response, DSH__UNUSED dsh_value kept) {
  return read_body(NULL, dsh_make("{response: [%v], parts: []}", response));
}

dsh_value dsh_fetch(const char *url, dsh_value options) {
  const char *method = dsh_get(options, "method") ? dsh_string(dsh_get(options, "method")) : "GET";
  const char *form = "[{method: %s, url: %s, headers: %v, body: %v, follow_redirects: true}]";
  dsh_value request = dsh_make(form, method, url, dsh_get(options, "headers"), dsh_get(options, "body"));
  return dsh_then(dsh_call("host/http", "send", request), read_response, NULL);
}

static dsh_value read_blob(dsh_value part, DSH__UNUSED dsh_value kept) {
  return dsh__call_sync("kernel/types", "blob.read", dsh_make("[%v, 0, 1e15]", dsh_get(part, "bytes")));
}

dsh_value dsh_read_file(const char *path) {
  return dsh_then(dsh_call("host/files", "read", dsh_make("[%s, 0, 1e15]", path)), read_blob, NULL);
}

dsh_value dsh_write_file(const char *path, dsh_value content) {
  dsh_value blob = dsh__call_sync("kernel/types", "blob", dsh_make("[%v]", content));
  return dsh_call("host/files", "write", dsh_make("[%s, %v, 'any']", path, blob));
}

dsh_value dsh_remove_file(const char *path) { return dsh_call("host/entries", "remove", dsh_make("[%s]", path)); }

dsh_value dsh_rename_file(const char *source, const char *target) {
  return dsh_call("host/entries", "rename", dsh_make("[%s, %s]", source, target));
}

FILE *dsh_fopen(const char *path, const char *mode) {
  // A row that warns too often is ended.
  static int warnings_left = 8;
  FILE *file = (fopen)(path, mode);
  const char *folder = NULL, *rest = NULL;
  if (file || (errno != EPERM && __wasilibc_find_abspath(path, &folder, &rest) >= 0)) return file;
  const char *access = strpbrk(mode, "wa+") ? "write" : "read";
  if (warnings_left > 0) {
    warnings_left--;
    dsh_log("warn", "it may not %s %.200s; that takes `{path: FOLDER, access: %s}` in its `grants.fs`", access, path, access);
  }
  errno = EPERM;
  return NULL;
}

static dsh_value parse_if_present(dsh_value json, DSH__UNUSED dsh_value kept) {
  return json ? dsh_parse(dsh_string(json)) : NULL;
}

dsh_value dsh_store_get(const char *key) {
  return dsh_then(dsh_call("host/key-value", "get", dsh_make("[%s]", key)), parse_if_present, NULL);
}

dsh_value dsh_store_set(const char *key, dsh_value value) {
  return dsh_call("host/key-value", "set", dsh_make("[%s, %s]", key, dsh_json(value)));
}
