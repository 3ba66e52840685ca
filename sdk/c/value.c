// Values, and the memory that they live in.
#include "internal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *dsh__allocate(size_t size) {
  // The link to the previous block is padded, so that the memory after it stays aligned.
  void **block = calloc(1, sizeof(max_align_t) + size);
  if (!block) abort();
  *block = dsh__current->blocks;
  dsh__current->blocks = block;
  return (char *)block + sizeof(max_align_t);
}

void dsh__free_all(dsh__task *task) {
  for (void **block = task->blocks, **before; block; block = before) {
    before = *block;
    free(block);
  }
}

dsh_value dsh__node(dsh__type type) {
  dsh_value node = dsh__allocate(sizeof *node);
  node->type = type;
  return node;
}

dsh_value dsh__number(double number) {
  dsh_value node = dsh__node(DSH__A_NUMBER);
  node->number = number;
  return node;
}

dsh_value dsh_bytes(const void *bytes, size_t length) {
  dsh_value node = dsh__node(DSH__A_STRING);
  node->text = memcpy(dsh__allocate(length + 1), bytes, length);
  node->length = length;
  return node;
}

dsh_value dsh__character(uint32_t code) {
  size_t length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
  uint8_t bytes[4];
  for (size_t at = length - 1; at > 0; at--, code >>= 6) bytes[at] = 0x80 | (code & 0x3f);
  bytes[0] = length == 1 ? code : (0xf00 >> length & 0xff) | code;
  return dsh_bytes(bytes, length);
}

dsh_value dsh__format(const char *format, va_list arguments) {
  va_list again;
  va_copy(again, arguments);
  dsh_value node = dsh__node(DSH__A_STRING);
  node->length = vsnprintf(NULL, 0, format, arguments);
  char *text = dsh__allocate(node->length + 1);
  vsnprintf(text, node->length + 1, format, again);
  va_end(again);
  node->text = text;
  return node;
}

#define FORMAT_INTO(text)                          \
  va_list arguments;                               \
  va_start(arguments, format);                     \
  dsh_value text = dsh__format(format, arguments); \
  va_end(arguments)

dsh_value dsh_text(const char *format, ...) {
  FORMAT_INTO(text);
  return text;
}

dsh_value dsh_error(const char *code, const char *format, ...) {
  FORMAT_INTO(message);
  dsh_value error = dsh_make("{code: %s, message: %v}", code, message);
  error->type = DSH__AN_ERROR;
  return error;
}

void dsh_log(const char *level, const char *format, ...) {
  FORMAT_INTO(message);
  dsh__call_sync("kernel/basics", "log", dsh_make("[%s, %v]", level, message));
}

void dsh_panic(const char *format, ...) {
  FORMAT_INTO(message);
  dsh__call_sync("kernel/basics", "report_panic", dsh_make("[%v]", dsh_text("panicked: %s", message->text)));
  __builtin_trap();
}

static bool is(dsh_value value, dsh__type type) { return value && value->type == type; }
static bool has_keys(dsh_value value) { return is(value, DSH__AN_OBJECT) || is(value, DSH__AN_ERROR); }

bool dsh_is_error(dsh_value value) { return is(value, DSH__AN_ERROR); }
bool dsh_bool(dsh_value value) { return is(value, DSH__A_BOOL) && value->number != 0; }
double dsh_number(dsh_value value) { return is(value, DSH__A_NUMBER) ? value->number : 0; }
const char *dsh_string(dsh_value value) { return is(value, DSH__A_STRING) ? value->text : ""; }

size_t dsh_length(dsh_value value) {
  return is(value, DSH__A_STRING) || is(value, DSH__A_LIST) || has_keys(value) ? value->length : 0;
}

dsh_value dsh_at(dsh_value list, size_t index) {
  return !is(list, DSH__A_STRING) && index < dsh_length(list) ? list->items[index] : NULL;
}

dsh_value dsh_get(dsh_value object, const char *path) {
  size_t length = strcspn(path, ".");
  // The search runs backwards, so that the last value wins when JSON repeats a key.
  for (size_t at = has_keys(object) ? object->length : 0; at-- > 0;) {
    if (strlen(object->keys[at]) == length && memcmp(object->keys[at], path, length) == 0) {
      return path[length] ? dsh_get(object->items[at], path + length + 1) : object->items[at];
    }
  }
  return NULL;
}

static void *grow(const void *items, size_t length, size_t capacity) {
  void *larger = dsh__allocate(capacity * sizeof(void *));
  return length ? memcpy(larger, items, length * sizeof(void *)) : larger;
}

void dsh_push(dsh_value list, dsh_value item) {
  if (!is(list, DSH__A_LIST) && !has_keys(list)) dsh_panic("only a list or an object can be added to");
  if (list->length == list->capacity) {
    list->capacity = list->capacity * 2 + 4;
    list->items = grow(list->items, list->length, list->capacity);
    list->keys = has_keys(list) ? grow(list->keys, list->length, list->capacity) : NULL;
  }
  list->items[list->length++] = item;
}

void dsh_set(dsh_value object, const char *key, dsh_value item) {
  if (!has_keys(object)) dsh_panic("only an object has keys");
  for (size_t at = 0; at < object->length; at++) {
    if (strcmp(object->keys[at], key) == 0) {
      object->items[at] = item;
      return;
    }
  }
  dsh__add(object, key, item);
}

void dsh__add(dsh_value object, const char *key, dsh_value item) {
  dsh_push(object, item);
  object->keys[object->length - 1] = dsh_text("%s", key)->text;
}
