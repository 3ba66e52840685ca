// Declarations that are shared by the SDK's files and the `world.c` that a build generates.
#ifndef DSH_INTERNAL_H
#define DSH_INTERNAL_H

#include "dsh.h"

#include <stdarg.h>
#include <stdint.h>

// The canonical ABI's limits on values that are passed without memory.
enum { DSH__MAX_FLAT = 16, DSH__MAX_FLAT_ASYNC = 4 };

typedef union {
  uint64_t u64;
  uint32_t u32;
  float f32;
  double f64;
} dsh__flat;

typedef void (*dsh__stub)(const dsh__flat *in, dsh__flat *out);

typedef enum {
  DSH__BOOL,
  DSH__SIGNED,
  DSH__UNSIGNED,
  DSH__FLOAT,
  DSH__CHAR,
  DSH__STRING,
  DSH__LIST,
  DSH__TUPLE,
  DSH__RECORD,
  DSH__OPTION,
  DSH__VARIANT,
  DSH__FLAGS,
  DSH__OWN,
  DSH__BORROW,
} dsh__kind;

typedef struct {
  const char *name;
  const struct dsh__shape *shape;
  size_t offset;
} dsh__member;

typedef struct dsh__shape {
  dsh__kind kind;
  size_t size, align, count;
  const dsh__member *members;
  dsh__stub drop;
} dsh__shape;

typedef struct {
  const char *interface, *name, *role;
  const dsh__shape *parameters, *result;
  // For an import, this calls it. For an export, this returns its result to the host.
  dsh__stub stub;
  int context_index;
  bool is_export, is_async, can_fail;
} dsh__function;

// All the functions of the world. The last entry has a NULL interface.
extern const dsh__function dsh__functions[];

typedef enum {
  DSH__A_BOOL,
  DSH__A_NUMBER,
  DSH__A_STRING,
  DSH__A_LIST,
  DSH__AN_OBJECT,
  DSH__AN_ERROR,
  DSH__A_HANDLE,
  DSH__A_CALL,
  DSH__A_STEP,
} dsh__type;

struct dsh_node {
  dsh__type type;
  union {
    double number;
    struct {
      size_t length, capacity;
      const char *text;
      dsh_value *items;
      const char **keys;
    };
    // `drop` is NULL once the handle is given away. `next` links the handles of a task.
    struct {
      uint32_t handle;
      dsh__stub drop;
      dsh_value next;
    };
    struct {
      const dsh__function *function;
      dsh_value arguments;
    };
    // `after` links the steps that a task has yet to take.
    struct {
      dsh_value first, kept, after;
      dsh_step step;
      bool takes_errors;
    };
  };
};

// One call into the plugin.
typedef struct {
  const dsh__function *function, *awaited;
  void *blocks, *reply;
  dsh_value handles, steps, via, context, tool_call, card;
  uint32_t waitable_set;
  // Whether the timers go on in this task once it has ended. A timer's run has no `function`.
  bool keeps_time;
} dsh__task;

extern dsh__task *dsh__current;

// value.c. Memory is zeroed, and lasts as long as the current task.
void *dsh__allocate(size_t size);
void dsh__free_all(dsh__task *task);
dsh_value dsh__node(dsh__type type);
dsh_value dsh__number(double number);
dsh_value dsh__format(const char *format, va_list arguments);
// Like `dsh_set`, without the search.
void dsh__add(dsh_value object, const char *key, dsh_value item);
dsh_value dsh__character(uint32_t code);

// abi.c. Values cross through memory, which is copied to and from the flat form where the ABI wants that.
size_t dsh__flat_count(const dsh__shape *shape);
void dsh__flatten(const dsh__shape *shape, const uint8_t *memory, dsh__flat *flat);
void dsh__unflatten(const dsh__shape *shape, const dsh__flat *flat, uint8_t *memory);
dsh_value dsh__load(const dsh__shape *shape, const uint8_t *memory);
void dsh__store(const dsh__shape *shape, dsh_value value, uint8_t *memory, const char *name);

// task.c
uint32_t dsh__enter(const dsh__function *function, const dsh__flat *in);
uint32_t dsh__resume(uint32_t event, uint32_t subtask, uint32_t state);
const dsh__function *dsh__find(const char *interface, const char *name, bool is_export);
// Calls an import that is not async.
dsh_value dsh__call_sync(const char *interface, const char *name, dsh_value arguments);
uint32_t dsh__token(const dsh__function *function, dsh_value via);

// plugin.c. `arguments` is a list, without the mode and the context.
dsh_value dsh__serve(const dsh__function *function, dsh_value arguments);

// timers.c. The first is called at the start, for each timer. The second waits for the next timer, and runs it.
void dsh__add_timer(dsh__declaration *timer);
dsh_value dsh__next_timer(void);

#endif
