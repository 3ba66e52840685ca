# The layer of `dsh models`: the profile's providers, with no task and no MCP server.
- {id: headless-startup, disabled: true}
- {id: headless-terminal, disabled: true}
- {id: headless-runner, disabled: true}
- {id: llm-command-line, disabled: true}
- {id: mcp, disabled: true}
- {id: approval, config: {policy: ask}}
- {id: sandbox-policy, inject: [], config: {mode: read-only}}

- insert:
    - id: models-cli
      name: "@deepseek-ai/dsh-models-cli"
      restart: never
      grants:
        app: true
        console: true
        call: [llm]
