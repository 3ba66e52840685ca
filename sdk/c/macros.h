// The helpers that the macros of dsh.h expand to.
#ifndef DSH_MACROS_H
#define DSH_MACROS_H

typedef struct {
  const char *name, *type, *description;
  size_t offset;
  bool is_optional;
} dsh__field;

typedef struct dsh__declaration {
  const char *interface, *name, *text;
  const dsh__field *fields;
  dsh_value (*run)(dsh_value);
  bool is_listener;
  // For a timer, its pause and how much of that is left.
  double pause, left;
  struct dsh__declaration *next;
} dsh__declaration;

void dsh__declare(dsh__declaration *declaration);
void dsh__fill(const dsh__field *fields, dsh_value given, void *target);

#define DSH__UNUSED __attribute__((unused))
#define DSH__DECLARE(id, ...)                                   \
  __attribute__((constructor)) static void id##_declare(void) { \
    static dsh__declaration declaration = {__VA_ARGS__};        \
    dsh__declare(&declaration);                                 \
  }
#define DSH__HANDLER(id, parameter, ...)    \
  static dsh_value id(dsh_value parameter); \
  DSH__DECLARE(id, __VA_ARGS__, .run = id)  \
  static dsh_value id(DSH__UNUSED dsh_value parameter)

#define DSH__STRUCT(id, ...)                 \
  struct id##_fields {                       \
    char dsh__never_empty;                   \
    DSH__EACH8(DSH__MEMBER, id, __VA_ARGS__) \
  };                                         \
  static const dsh__field id##_table[] = {DSH__EACH8(DSH__ROW, id, __VA_ARGS__){0}};
#define DSH__MEMBER(id, c_type, json_type, field, ...) c_type field;
#define DSH__ROW(id, c_type, json_type, field, ...) \
  {.name = #field, .type = json_type, .offset = offsetof(struct id##_fields, field), .description = __VA_ARGS__},

#define DSH__OPEN(...) __VA_ARGS__
#define DSH__CALL(macro, ...) macro(__VA_ARGS__)
#define DSH__ONE(macro, id, ...) __VA_OPT__(DSH__CALL(macro, id, DSH__OPEN __VA_ARGS__))
#define DSH__EACH8(m, id, ...) DSH__PADDED(m, id, __VA_ARGS__, , , , , , , , , )
#define DSH__PADDED(m, id, a, b, c, d, e, f, g, h, ninth, ...)                                                      \
  DSH__ONE(m, id, a)                                                                                                \
  DSH__ONE(m, id, b) DSH__ONE(m, id, c) DSH__ONE(m, id, d) DSH__ONE(m, id, e) DSH__ONE(m, id, f) DSH__ONE(m, id, g) \
      DSH__ONE(m, id, h) DSH__AT_MOST_EIGHT(ninth)
#define DSH__AT_MOST_EIGHT(...) __VA_OPT__(at_most_eight_fields_so_group_some_in_a_DSH_OBJECT)

#endif
