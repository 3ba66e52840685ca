// A policy that refuses `git push`. It matches the command's text, so it stops mistakes but not deliberate evasion.
#include <dsh.h>
#include <string.h>

DSH_ON(guard, "tools/pre-execute") {
  dsh_value arguments = dsh_parse(dsh_string(dsh_get(event, "arguments")));
  if (strstr(dsh_string(dsh_get(arguments, "command")), "git push")) {
    return dsh_make("{deny: %s}", "pushing is not allowed here; ask the user to push");
  }
  return dsh_next(event);
}
