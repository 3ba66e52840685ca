# The bundle @deepseek-ai/dsh-headless: one task from the command line, on top of the base bundle.
- id: hmr
  disabled: true

# Titles are off, so that a script pays for no request that it did not ask for.
- id: session-title-llm
  disabled: true

- id: settings
  disabled: true

- id: system-prompt
  config:
    persona: You work on the code in {{cwd}}. When the task is done, say briefly what you did.

- id: tools
  config:
    mode: !!js process.env.DSH_TOOLS_MODE || undefined

- id: approval
  config:
    policy: !!js "(ctx.headlessStartup.permission ?? process.env.DSH_PERMISSION_MODE) === 'danger-full-access' ? 'never' : 'ask'"

- id: sandbox-policy
  inject: [headlessStartup]
  config:
    mode: !!js ctx.headlessStartup.permission || process.env.DSH_PERMISSION_MODE || 'workspace-write'
    workspaceRoot: !!js process.cwd()

- insert:
    - id: headless-startup
      name: "@deepseek-ai/dsh-headless-startup"
      restart: never
      grants:
        app: true
        console: true
        provide: [headless/startup, sandbox/allowances]

    # This row offers the server of --base-url as the provider "command-line".
    - id: llm-command-line
      name: "@deepseek-ai/dsh-llm-pi-ai"
      config:
        builtInProviders: []
        providers:
          command-line: !!js "ctx.headlessStartup.baseUrl && {baseURL: ctx.headlessStartup.baseUrl, apiKeyEnv: ctx.headlessStartup.apiKeyEnv}"
      grants:
        call: [attachments, llm/registry]
        http: !!js >-
          Object.values(config.providers ?? {}).map(p => ({origin: p.baseURL,
            secret: p.apiKeyEnv && {name: p.apiKeyEnv, header: 'authorization', prefix: 'Bearer '}}))
      limits: &roomy {memoryMb: 4096, busyMs: 60000, callTimeoutMs: 0, cancelGraceMs: 0, messageMb: 1280, queuedCalls: 65536, handles: 1000000}

    - id: headless-terminal
      name: "@deepseek-ai/dsh-headless-terminal"
      grants:
        console: true
        env: [NO_COLOR, TERM]
        provide: [headless/progress]
        call: [agent/agents, headless/startup]
        listen: [session/created, session/event, approval/request]
      limits: *roomy

    - id: headless-runner
      name: "@deepseek-ai/dsh-headless"
      restart: never
      inject: [headlessStartup]
      config:
        task: !!js ctx.headlessStartup.task
      grants:
        app: true
        console: true
        env: [DSH_PERMISSION_MODE]
        # The row checks that the folder of a resumed session is still there.
        fs: [{path: /, access: read}]
        call: [agent/agents, agent/default-model, agent/revival, attachments, commands, headless/progress,
               headless/startup, llm, plan/mode, preset/presets, session/archive, session/custody, session/log,
               session/store, skill/skills, structured-output]
        listen: [llm/stream, session/created, session/event, session/disposed, tools/result]
        dispatch: [background/pending, background/ending]
      limits: *roomy
