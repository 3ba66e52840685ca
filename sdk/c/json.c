// Converts values from and to JSON.
#include "internal.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Deeper input would overflow the stack.
enum { MAX_DEPTH = 128 };

typedef struct {
  const char *at;
  // The arguments for the marks of `dsh_make`. NULL when reading plain JSON.
  va_list *arguments;
  bool failed;
} reader;

static bool take(reader *in, const char *word) {
  in->at += strspn(in->at, " \t\r\n");
  bool is_there = strncmp(in->at, word, strlen(word)) == 0;
  in->at += is_there ? strlen(word) : 0;
  return is_there;
}

static dsh_value fail(reader *in) {
  in->failed = true;
  return NULL;
}

static uint32_t read_unit(reader *in) {
  char digits[5] = {0};
  strncpy(digits, in->at, 4);
  size_t length = strspn(digits, "0123456789abcdefABCDEF");
  in->failed |= length < 4;
  in->at += length;
  return strtoul(digits, NULL, 16);
}

static dsh_value read_escaped_character(reader *in) {
  uint32_t code = read_unit(in);
  if (code >> 10 == 0x36 && strncmp(in->at, "\\u", 2) == 0) {
    in->at += 2;
    code = 0x10000 + ((code & 0x3ff) << 10 | (read_unit(in) & 0x3ff));
  }
  return dsh__character(code >> 11 == 0x1b ? 0xfffd : code);
}

static dsh_value read_string(reader *in) {
  char quote = *in->at++;
  const char *end = in->at;
  while (*end && *end != quote) end += end[0] == '\\' && end[1] ? 2 : 1;
  if (!*end) return fail(in);
  dsh_value node = dsh__node(DSH__A_STRING);
  char *text = dsh__allocate(end - in->at + 1);
  while (in->at < end && !in->failed) {
    bool is_escape = *in->at == '\\';
    in->at += is_escape;
    char next = *in->at++;
    if (is_escape && next == 'u') {
      dsh_value character = read_escaped_character(in);
      memcpy(text + node->length, character->text, character->length);
      node->length += character->length;
    } else {
      static const char letters[] = "bfnrt";
      const char *letter = is_escape ? strchr(letters, next) : NULL;
      text[node->length++] = letter ? "\b\f\n\r\t"[letter - letters] : next;
    }
  }
  in->at = end + 1;
  node->text = text;
  return node;
}

static dsh_value boolean(bool truth) {
  dsh_value node = dsh__number(truth);
  node->type = DSH__A_BOOL;
  return node;
}

static dsh_value read_mark(reader *in) {
  switch (*in->at++) {
    case 'v':
      return va_arg(*in->arguments, dsh_value);
    case 'd':
      return dsh__number(va_arg(*in->arguments, int));
    case 'f':
      return dsh__number(va_arg(*in->arguments, double));
    case 'b':
      return boolean(va_arg(*in->arguments, int));
    case 's': {
      const char *text = va_arg(*in->arguments, const char *);
      return text ? dsh_bytes(text, strlen(text)) : NULL;
    }
    default:
      return fail(in);
  }
}

static bool is_at_string(reader *in) { return take(in, "") && (*in->at == '"' || (in->arguments && *in->at == '\'')); }

static dsh_value read_key(reader *in) {
  if (is_at_string(in)) return read_string(in);
  size_t length = strcspn(in->at, ": ");
  in->at += length;
  return in->arguments ? dsh_bytes(in->at - length, length) : fail(in);
}

static dsh_value read_value(reader *in, int depth) {
  bool is_list = take(in, "[");
  if (is_list || take(in, "{")) {
    dsh_value node = dsh__node(is_list ? DSH__A_LIST : DSH__AN_OBJECT);
    while (!take(in, is_list ? "]" : "}")) {
      if (in->failed || depth == MAX_DEPTH || (node->length && !take(in, ","))) return fail(in);
      const char *key = is_list ? NULL : dsh_string(read_key(in));
      if (key && !take(in, ":")) return fail(in);
      dsh_value item = read_value(in, depth + 1);
      key ? dsh__add(node, key, item) : dsh_push(node, item);
    }
    return node;
  }
  if (is_at_string(in)) return read_string(in);
  if (in->arguments && take(in, "%")) return read_mark(in);
  if (take(in, "null")) return NULL;
  if (take(in, "true")) return boolean(true);
  if (take(in, "false")) return boolean(false);
  char *end;
  double number = strtod(in->at, &end);
  if (end == in->at) return fail(in);
  in->at = end;
  return dsh__number(number);
}

static dsh_value read_whole(reader *in) {
  dsh_value value = read_value(in, 0);
  return take(in, "") && *in->at ? fail(in) : value;
}

dsh_value dsh_parse(const char *json) {
  reader in = {json, NULL, false};
  dsh_value value = read_whole(&in);
  return in.failed ? dsh_error("INVALID_JSON", "this is not JSON, at byte %td", in.at - json) : value;
}

dsh_value dsh_make(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  reader in = {format, &arguments, false};
  dsh_value value = read_whole(&in);
  va_end(arguments);
  if (in.failed) dsh_panic("dsh_make can't read %s", format);
  return value;
}

static void write_string(FILE *out, const char *text, size_t length) {
  fputc('"', out);
  for (size_t at = 0; at < length; at++) {
    unsigned char next = text[at];
    fprintf(out, next < ' ' ? "\\u%04x" : next == '"' || next == '\\' ? "\\%c" : "%c", next);
  }
  fputc('"', out);
}

static void write_value(FILE *out, dsh_value value) {
  dsh__type type = value ? value->type : DSH__A_HANDLE;
  if (type == DSH__A_BOOL) {
    fputs(dsh_bool(value) ? "true" : "false", out);
  } else if (type == DSH__A_NUMBER && isfinite(value->number)) {
    bool is_short = strtod(dsh_text("%.15g", value->number)->text, NULL) == value->number;
    fprintf(out, "%.*g", is_short ? 15 : 17, value->number);
  } else if (type == DSH__A_STRING) {
    write_string(out, value->text, value->length);
  } else if (type == DSH__A_LIST || type == DSH__AN_OBJECT || type == DSH__AN_ERROR) {
    fputc(type == DSH__A_LIST ? '[' : '{', out);
    for (size_t at = 0; at < value->length; at++) {
      fputs(at ? "," : "", out);
      if (type != DSH__A_LIST) {
        write_string(out, value->keys[at], strlen(value->keys[at]));
        fputc(':', out);
      }
      write_value(out, value->items[at]);
    }
    fputc(type == DSH__A_LIST ? ']' : '}', out);
  } else {
    fputs("null", out);
  }
}

const char *dsh_json(dsh_value value) {
  char *text;
  size_t length;
  FILE *out = open_memstream(&text, &length);
  write_value(out, value);
  fclose(out);
  dsh_value kept = dsh_bytes(text, length);
  free(text);
  return kept->text;
}
