// A policy. It goes by the command's text, so it stops a slip and not a determined command.
#include <dsh.h>
#include <string.h>

DSH_ON(guard, "tools/pre-execute") {
  dsh_value arguments = dsh_parse(dsh_string(dsh_get(event, "arguments")));
  if (strstr(dsh_string(dsh_get(arguments, "command")), "git push")) {
    return dsh_make("{deny: %s}", "pushing is not allowed here; ask the user to push");
  }
  return dsh_next(event);
}
