# The bundles, profiles and commands inside the binary. The launcher learns of them from this file alone.

# The profile of `dsh doctor` and `dsh plugin`, unless --profile names another.
defaultProfile: headless
# The key that `dsh auth` stores if it is given no name.
defaultKey: DEEPSEEK_API_KEY

# The patch of a bundle is these files of this folder, joined.
bundles:
  "@deepseek-ai/dsh-base": [base.yml]
  "@deepseek-ai/dsh-headless": [headless.yml]
  "@deepseek-ai/dsh-tui-app": [frontend.yml, ui.yml, tui.yml]
  "@deepseek-ai/dsh-web-app": [frontend.yml, ui.yml, web.yml]
  "@deepseek-ai/dsh-acp-app": [frontend.yml, acp.yml]
  "@deepseek-ai/dsh-sdk-app": [frontend.yml, sdk.yml]
  "@deepseek-ai/dsh-batch": [frontend.yml, batch.yml]

# Each entry has the format of `dsh.profile` in the package.json of a user's profile.
profiles:
  tui:
    bundles: ["@deepseek-ai/dsh-base", "@deepseek-ai/dsh-tui-app"]
    app: {plugin: surface-startup, name: tui}
    commands:
      - {name: "", usage: "[OPTIONS] [TASK]...", examples: ['"fix the failing test"', --resume]}
  headless:
    bundles: ["@deepseek-ai/dsh-base", "@deepseek-ai/dsh-headless"]
    app: {plugin: headless-startup, name: headless}
    commands:
      - name: run
        usage: "[OPTIONS] [TASK]..."
        examples:
          - '"fix the failing test"'
          - --base-url http://127.0.0.1:8080/v1 --model local "explain main.rs"
      - name: sessions
        usage: list|show|search|export|diff|undo|redo|verify|replay|rm ...
        layer: {file: sessions.yml, only: sessions-cli, app: {plugin: sessions-cli, name: sessions}}
      - name: sessions replay
        layer: {file: sessions-replay.yml}
      - name: models
        usage: "[WORD]... [--json]"
        layer: {file: models.yml, app: {plugin: models-cli, name: models}}
      - name: mcp
        usage: add|import|list|login|logout|remove ...
        layer: {file: mcp.yml, only: mcp-cli, app: {plugin: mcp-cli, name: mcp}}
      - name: permissions
        usage: list|remove ...
        layer: {file: permissions.yml, only: permissions-cli, app: {plugin: permissions-cli, name: permissions}}
      - name: serve-world
        layer: {file: serve-world.yml, only: world-server}
  web:
    bundles: ["@deepseek-ai/dsh-base", "@deepseek-ai/dsh-web-app"]
    app: {plugin: surface-startup, name: web}
    commands:
      - {name: web, usage: "[OPTIONS]", examples: [--port 8000]}
  acp:
    bundles: ["@deepseek-ai/dsh-base", "@deepseek-ai/dsh-acp-app"]
  sdk:
    bundles: ["@deepseek-ai/dsh-base", "@deepseek-ai/dsh-sdk-app"]
  batch:
    bundles: ["@deepseek-ai/dsh-base", "@deepseek-ai/dsh-batch"]
    app: {plugin: surface-startup, name: batch}
    commands:
      - {name: batch, usage: "<TASKS> --out <DIR> [OPTIONS]", examples: [tasks.jsonl --jobs 20 --out results]}

# The command through which `dsh plugin call`, `test` and `dev` call tools.
toolRunner:
  name: plugin
  layer: {file: plugin.yml, restartOnReload: plugin-runner}
