import { defineConfig } from "@playwright/test";

// These flags stop the browser from contacting its vendor in the background.
const args = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--disable-quic",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

export default defineConfig({
  // The timeouts only end a test that hangs. The test timeout is long because the first test also compiles the plugins.
  timeout: 300_000,
  expect: { timeout: Number(process.env.PATIENCE_MS ?? 60_000) },
  workers: 1,
  forbidOnly: true,
  reporter: "list",
  testMatch: process.env.BENCH ? "*.bench.ts" : "*.spec.ts",
  use: {
    locale: "en-US",
    actionTimeout: Number(process.env.PATIENCE_MS ?? 60_000),
    viewport: { width: 1280, height: 800 },
    launchOptions: { executablePath: process.env.CHROMIUM || undefined, args },
  },
});
