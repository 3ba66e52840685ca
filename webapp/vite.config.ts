import { defineConfig } from "vite";

export default defineConfig({
  // One flat folder, for the plugin `ui-page` to embed.
  build: { assetsDir: "", modulePreload: false, chunkSizeWarningLimit: 1000, reportCompressedSize: false },
  logLevel: "error",
  // `npm run dev` works against a running `dsh web`.
  server: { proxy: { "^/api/": { target: process.env.DSH_WEB_URL ?? "http://127.0.0.1:3080", ws: true } } },
});
