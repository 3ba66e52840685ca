# The layer of `dsh plugin call`, `test` and `dev`: the profile's tools, with no model and no task.
- {id: headless-startup, disabled: true}
- {id: headless-terminal, disabled: true}
- {id: headless-runner, disabled: true}
- {id: llm-command-line, disabled: true}
- {id: undo, disabled: true}
- {id: approval, config: {policy: ask}}
- id: sandbox-policy
  inject: []
  config:
    mode: !!js process.env.DSH_PERMISSION_MODE || 'workspace-write'
    workspaceRoot: !!js process.cwd()
- {id: tools, config: {mode: native}}

- insert:
    - id: plugin-runner
      name: "@deepseek-ai/dsh-plugin-runner"
      grants:
        app: true
        console: true
        call: [agent/agents, agent/default-model, session/custody, tools/executor]
      limits: {callTimeoutMs: 0}
