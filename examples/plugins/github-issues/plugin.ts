import { PluginError, defineConfig, t, tool } from "dsh";

const config = defineConfig({
  api: t.string("Of GitHub Enterprise, if you use that.").default("https://api.github.com"),
});

const parameters = { repository: t.string("As OWNER/NAME."), limit: t.integer().default(20) };

tool(
  "github_issues",
  { description: "List a GitHub repository's open issues and pull requests.", parameters, readOnly: true },
  async ({ repository, limit }, cx) => {
    if (!/^\w[\w-]*\/\.?\w[\w.-]*$/.test(repository)) throw new PluginError("INVALID_ARGS", "write it as OWNER/NAME");
    const response = await cx.fetch(`${config.api}/repos/${repository}/issues?per_page=${limit}`);
    if (!response.ok) throw new PluginError("GITHUB", `GitHub answered ${response.status}: ${response.text()}`);
    const issues = response.json() as { number: number; title: string }[];
    return issues.map(({ number, title }) => `#${number} ${title}`).join("\n") || "There are none.";
  },
);
