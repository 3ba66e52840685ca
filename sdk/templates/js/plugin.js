// Rename this file to plugin.ts to write TypeScript.
import { t, tool } from "dsh";

tool("hello", { description: "Greets someone.", parameters: { name: t.string("Whom to greet.") } }, ({ name }) => {
  return `Hello, ${name}!`;
});
