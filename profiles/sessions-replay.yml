# The layer of `dsh sessions replay`: the profile's agent, with a recording in place of its command line.
- {id: headless-startup, disabled: true}
- {id: headless-terminal, disabled: true}
- {id: headless-runner, disabled: true}
- {id: llm-command-line, disabled: true}
- {id: undo, disabled: true}
- {id: approval, config: {policy: ask}}
- {id: sandbox-policy, inject: [], config: {mode: workspace-write}}

- insert:
    - id: sessions-replay
      name: "@deepseek-ai/dsh-sessions-replay"
      restart: never
      grants:
        app: true
        console: true
        env: [NO_COLOR, TERM]
        # The row copies the workspace, and confines the agent to the copy.
        process: [{program: cp}]
        confine: true
        call: [agent/agents, commands, llm, llm/registry, session/archive, session/custody, session/log, session/store, spill, spill/removal]
        listen: [agent/created, agent/request, approval/request, llm/stream, tools/execute]
        dispatch: [background/pending, background/ending]
      limits: {memoryMb: 4096, busyMs: 60000, callTimeoutMs: 0, cancelGraceMs: 0, messageMb: 1024, hostMemoryMb: 4096, handles: 1000000}
