// The canonical ABI, driven by the shapes in `world.c`.
#include "internal.h"

#include <stdlib.h>
#include <string.h>

// The host allocates memory through this function. `dsh__load` frees that memory as it reads the value.
__attribute__((export_name("cabi_realloc"))) void *dsh__realloc(void *old, size_t old_size, size_t align, size_t size) {
  if (size == 0) return (void *)align;
  void *memory = realloc(old_size ? old : NULL, size);
  if (!memory) abort();
  return memory;
}

static uint64_t read_bits(const uint8_t *memory, size_t size) {
  uint64_t bits = 0;
  memcpy(&bits, memory, size);
  return bits;
}

static void write_bits(uint8_t *memory, size_t size, uint64_t bits) { memcpy(memory, &bits, size); }

static int64_t signed_bits(const uint8_t *memory, size_t size) {
  size_t unused = 64 - 8 * size;
  return (int64_t)(read_bits(memory, size) << unused) >> unused;
}

static bool has_cases(const dsh__shape *shape) { return shape->kind == DSH__OPTION || shape->kind == DSH__VARIANT; }
static bool has_fields(const dsh__shape *shape) { return shape->kind == DSH__TUPLE || shape->kind == DSH__RECORD; }
static bool has_length(const dsh__shape *shape) { return shape->kind == DSH__STRING || shape->kind == DSH__LIST; }
static size_t tag_size(const dsh__shape *shape) { return shape->count <= 256 ? 1 : 2; }

size_t dsh__flat_count(const dsh__shape *shape) {
  if (!shape) return 0;
  if (!has_fields(shape) && !has_cases(shape)) return has_length(shape) ? 2 : 1;
  size_t sum = 0, most = 0;
  for (size_t at = 0; at < shape->count; at++) {
    size_t count = dsh__flat_count(shape->members[at].shape);
    sum += count;
    most = count > most ? count : most;
  }
  return has_fields(shape) ? sum : 1 + most;
}

// A slot holds bits, so cases of different types share slots with no conversion.
void dsh__flatten(const dsh__shape *shape, const uint8_t *memory, dsh__flat *flat) {
  if (!shape) return;
  if (has_fields(shape)) {
    for (const dsh__member *field = shape->members; field < shape->members + shape->count; field++) {
      dsh__flatten(field->shape, memory + field->offset, flat);
      flat += dsh__flat_count(field->shape);
    }
  } else if (has_cases(shape)) {
    const dsh__member *chosen = &shape->members[flat->u64 = read_bits(memory, tag_size(shape))];
    dsh__flatten(chosen->shape, memory + chosen->offset, flat + 1);
  } else if (has_length(shape)) {
    flat[0].u64 = read_bits(memory, 4);
    flat[1].u64 = read_bits(memory + 4, 4);
  } else {
    flat->u64 =
        shape->kind == DSH__SIGNED ? (uint64_t)signed_bits(memory, shape->size) : read_bits(memory, shape->size);
  }
}

void dsh__unflatten(const dsh__shape *shape, const dsh__flat *flat, uint8_t *memory) {
  if (!shape) return;
  if (has_fields(shape)) {
    for (const dsh__member *field = shape->members; field < shape->members + shape->count; field++) {
      dsh__unflatten(field->shape, flat, memory + field->offset);
      flat += dsh__flat_count(field->shape);
    }
  } else if (has_cases(shape)) {
    write_bits(memory, tag_size(shape), flat->u32);
    dsh__unflatten(shape->members[flat->u32].shape, flat + 1, memory + shape->members[flat->u32].offset);
  } else if (has_length(shape)) {
    write_bits(memory, 4, flat[0].u32);
    write_bits(memory + 4, 4, flat[1].u32);
  } else {
    write_bits(memory, shape->size, flat->u64);
  }
}

static dsh_value load_sequence(const dsh__shape *shape, const uint8_t *memory) {
  uint8_t *start = (uint8_t *)(uintptr_t)read_bits(memory, 4);
  size_t length = read_bits(memory + 4, 4);
  dsh_value value = shape->kind == DSH__STRING ? dsh_bytes(start, length) : dsh__node(DSH__A_LIST);
  for (size_t at = 0; shape->kind == DSH__LIST && at < length; at++) {
    dsh_push(value, dsh__load(shape->members->shape, start + at * shape->members->shape->size));
  }
  if (length) free(start);
  return value;
}

static dsh_value load_members(const dsh__shape *shape, const uint8_t *memory) {
  dsh_value value = dsh__node(shape->kind == DSH__RECORD ? DSH__AN_OBJECT : DSH__A_LIST);
  for (size_t at = 0; at < shape->count; at++) {
    const dsh__member *member = &shape->members[at];
    if (shape->kind == DSH__RECORD) {
      dsh__add(value, member->name, dsh__load(member->shape, memory + member->offset));
    } else if (shape->kind == DSH__TUPLE) {
      dsh_push(value, dsh__load(member->shape, memory + member->offset));
    } else if (read_bits(memory, shape->size) >> at & 1) {
      dsh_push(value, dsh_text("%s", member->name));
    }
  }
  return value;
}

static dsh_value load_case(const dsh__shape *shape, const uint8_t *memory) {
  const dsh__member *chosen = &shape->members[read_bits(memory, tag_size(shape))];
  dsh_value payload = dsh__load(chosen->shape, memory + chosen->offset);
  if (shape->kind == DSH__OPTION) return payload;
  if (!chosen->shape) return dsh_text("%s", chosen->name);
  dsh_value value = dsh__node(DSH__AN_OBJECT);
  dsh__add(value, chosen->name, payload);
  return value;
}

static dsh_value load_handle(const dsh__shape *shape, const uint8_t *memory) {
  dsh_value value = dsh__node(DSH__A_HANDLE);
  value->handle = read_bits(memory, 4);
  value->drop = shape->drop;
  value->next = dsh__current->handles;
  return dsh__current->handles = value;
}

dsh_value dsh__load(const dsh__shape *shape, const uint8_t *memory) {
  if (!shape) return NULL;
  switch (shape->kind) {
    case DSH__BOOL:
      return dsh_make("%b", *memory);
    case DSH__SIGNED:
      return dsh__number((double)signed_bits(memory, shape->size));
    case DSH__UNSIGNED:
      return dsh__number((double)read_bits(memory, shape->size));
    case DSH__FLOAT: {
      dsh__flat bits = {read_bits(memory, shape->size)};
      return dsh__number(shape->size == 4 ? bits.f32 : bits.f64);
    }
    case DSH__CHAR:
      return dsh__character(read_bits(memory, 4));
    case DSH__STRING:
    case DSH__LIST:
      return load_sequence(shape, memory);
    case DSH__TUPLE:
    case DSH__RECORD:
    case DSH__FLAGS:
      return load_members(shape, memory);
    case DSH__OPTION:
    case DSH__VARIANT:
      return load_case(shape, memory);
    default:
      return load_handle(shape, memory);
  }
}

static void require(dsh_value value, dsh__type type, const char *name) {
  static const char *const types[] = {"a bool", "a number", "a string", "a list", "an object", "an error", "a handle"};
  bool is_record = type == DSH__AN_OBJECT && dsh_is_error(value);
  if (!is_record && (!value || value->type != type))
    dsh_panic("%s must be %s, not %s", name, types[type], dsh_json(value));
}

static size_t index_of(const dsh__shape *shape, const char *member, const char *name) {
  for (size_t at = 0; at < shape->count; at++) {
    if (strcmp(shape->members[at].name, member) == 0) return at;
  }
  dsh_panic("%s has no \"%s\"", name, member);
}

static void store_sequence(const dsh__shape *shape, dsh_value value, uint8_t *memory, const char *name) {
  if (value) require(value, shape->kind == DSH__LIST ? DSH__A_LIST : DSH__A_STRING, name);
  size_t length = dsh_length(value), size = shape->kind == DSH__LIST ? shape->members->shape->size : 0;
  uint8_t *items = dsh__allocate(length * size);
  for (size_t at = 0; size && at < length; at++)
    dsh__store(shape->members->shape, dsh_at(value, at), items + at * size, name);
  write_bits(memory, 4, size ? (uintptr_t)items : (uintptr_t)dsh_string(value));
  write_bits(memory + 4, 4, length);
}

static void store_fields(const dsh__shape *shape, dsh_value value, uint8_t *memory, const char *name) {
  bool is_record = shape->kind == DSH__RECORD;
  require(value, is_record ? DSH__AN_OBJECT : DSH__A_LIST, name);
  for (size_t at = 0; is_record && at < value->length; at++) index_of(shape, value->keys[at], name);
  for (size_t at = 0; at < shape->count; at++) {
    const dsh__member *field = &shape->members[at];
    dsh_value item = is_record ? dsh_get(value, field->name) : dsh_at(value, at);
    dsh__store(field->shape, item, memory + field->offset, *field->name ? field->name : name);
  }
}

static void store_case(const dsh__shape *shape, dsh_value value, uint8_t *memory, const char *name) {
  bool is_option = shape->kind == DSH__OPTION, has_payload = value && value->type == DSH__AN_OBJECT && value->length;
  size_t place = is_option ? value != NULL : index_of(shape, has_payload ? value->keys[0] : dsh_string(value), name);
  write_bits(memory, tag_size(shape), place);
  dsh__store(shape->members[place].shape, is_option ? value : dsh_at(value, 0), memory + shape->members[place].offset,
             name);
}

static uint64_t bits_of(const dsh__shape *shape, dsh_value value, const char *name) {
  dsh__flat bits = {0};
  switch (shape->kind) {
    case DSH__BOOL:
      return dsh_bool(value);
    case DSH__FLAGS:
      for (size_t at = 0; at < dsh_length(value); at++)
        bits.u64 |= 1ULL << index_of(shape, dsh_string(dsh_at(value, at)), name);
      return bits.u64;
    case DSH__CHAR: {
      require(value, DSH__A_STRING, name);
      const uint8_t *byte = (const uint8_t *)value->text;
      bits.u64 = *byte < 0x80 ? *byte : *byte & 0x7f >> value->length;
      for (size_t at = 1; at < value->length; at++) bits.u64 = bits.u64 << 6 | (byte[at] & 0x3f);
      return bits.u64;
    }
    case DSH__OWN:
    case DSH__BORROW:
      require(value, DSH__A_HANDLE, name);
      if (shape->kind == DSH__OWN) value->drop = NULL;
      return value->handle;
    default:
      require(value, DSH__A_NUMBER, name);
      if (shape->kind != DSH__FLOAT) return (uint64_t)(int64_t)value->number;
      shape->size == 4 ? (bits.f32 = (float)value->number) : (bits.f64 = value->number);
      return bits.u64;
  }
}

// An option, a list, a string or a bool may be left out.
void dsh__store(const dsh__shape *shape, dsh_value value, uint8_t *memory, const char *name) {
  if (!shape) return;
  if (has_length(shape)) {
    store_sequence(shape, value, memory, name);
  } else if (has_fields(shape)) {
    store_fields(shape, value, memory, name);
  } else if (has_cases(shape)) {
    store_case(shape, value, memory, name);
  } else {
    write_bits(memory, shape->size, bits_of(shape, value, name));
  }
}
