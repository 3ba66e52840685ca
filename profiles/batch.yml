# The bundle @deepseek-ai/dsh-batch, after frontend.yml.
- id: surface-startup
  config: {profile: batch}

- id: system-prompt
  config:
    persona: You work on the code in {{cwd}}. When the task is done, say briefly what you did.

- {id: session-title-llm, disabled: true}
- {id: hmr, disabled: true}
- {id: settings, disabled: true}
# A task works in a copy of its workspace, and its result has the diff.
- {id: undo, disabled: true}
- {id: user-questions, config: {tool: false}}

- insert:
    - id: batch
      name: "@deepseek-ai/dsh-batch"
      restart: never
      grants:
        app: true
        console: true
        # The row runs commands to make workspaces and diffs.
        confine: true
        process: [{program: sh}]
        fs: !!js "['/', '/tmp', process.cwd()].map(path => ({path: path, access: 'read'}))"
        storage: [!!js ctx.surfaceStartup.given.batch.out]
        call: [agent/agents, agent/default-model, llm, session/custody, session/log, session/store, surface/startup]
        listen: [agent/request-error, llm/stream]
        dispatch: [background/pending, background/ending]
      limits: *roomy
