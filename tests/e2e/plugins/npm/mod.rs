//! JavaScript plugins that were written for deepseek-harness.

mod containment;
mod dormancy;
mod installing;
mod node;
mod services;
mod work;

use super::*;

/// A plugin with one tool, whose `body` sees `ctx`, `args` and `exec`. A thrown error's code is the tool's result.
fn tool(name: &str, head: &str, body: &str) -> String {
    format!(
        "{head}
export function apply(ctx, config) {{
  ctx.inject(['tools'], () => ctx.get('tools').register({{
    name: '{name}', description: 'For a test.', parameters: {{type: 'object'}},
    output: {{schema: {{type: 'string'}}, render: (_, text) => [{{type: 'text', text}}]}},
    async execute(args, exec) {{ try {{ {body} }} catch (error) {{ if (!error.code) throw error; return error.code }} }},
  }}))
}}"
    )
}

impl User {
    /// Writes files into the profile's folder, and inserts `rows`.
    fn mount_scripts(&self, files: &[(&str, &str)], rows: Value) {
        files.iter().for_each(|(name, text)| _ = self.file(self.profile_file(name), text));
        self.file(self.profile_file("cordis.patch.yml"), json!([{"insert": rows}]).to_string());
    }

    /// Mounts one script as the row `script`.
    fn mount_script(&self, text: &str, grants: Value) {
        self.mount_scripts(
            &[("script.mjs", text)],
            json!([{"id": "script", "name": "./script.mjs", "grants": grants}]),
        );
    }
}
