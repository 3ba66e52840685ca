#include <dsh.h>

DSH_TOOL(hello, "Greets someone.", DSH_STRING(name, "Whom to greet.")) {
  return dsh_text("Hello, %s!", args->name);
}
