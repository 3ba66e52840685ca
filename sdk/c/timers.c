// Runs the timers, one at a time, in the task that started the plugin.
#include "internal.h"

enum { MAX_TIMERS = 16 };

static dsh__declaration *timers[MAX_TIMERS];
static size_t count;
// The context of the start is only borrowed, so timers run under a copy.
static struct dsh_node own_context;

void dsh__add_timer(dsh__declaration *timer) {
  if (count == MAX_TIMERS) dsh_panic("a plugin may have %d timers", MAX_TIMERS);
  if (timer->pause < 1) dsh_panic("a timer needs a pause of at least 1 ms");
  if (count == 0) {
    dsh_value copy = dsh__call_sync("kernel/types", "context.copy", dsh_make("[%v]", dsh__current->context));
    own_context = *copy;
    copy->drop = NULL;
  }
  timer->left = timer->pause;
  timers[count++] = timer;
  dsh__current->keeps_time = true;
}

static dsh_value run(DSH__UNUSED dsh_value result, dsh_value index) {
  return timers[(size_t)dsh_number(index)]->run(NULL);
}

dsh_value dsh__next_timer(void) {
  size_t next = 0;
  for (size_t at = 1; at < count; at++) {
    if (timers[at]->left < timers[next]->left) next = at;
  }
  double wait = timers[next]->left;
  for (size_t at = 0; at < count; at++) timers[at]->left -= wait;
  timers[next]->left = timers[next]->pause;
  dsh__current->context = &own_context;
  return dsh_then(dsh_call("kernel/wait", "sleep", dsh_make("[%f]", wait)), run, dsh__number((double)next));
}
