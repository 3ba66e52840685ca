# The bundles of the profiles tui, web, acp, sdk and batch all begin with this file.
- id: system-prompt
  config:
    persona: You work with the user on the code in {{cwd}}. When a task is done, say briefly what you did.

- id: tools
  config:
    mode: !!js process.env.DSH_TOOLS_MODE || undefined

- id: approval
  config:
    policy: !!js "(ctx.surfaceStartup.given.permission ?? process.env.DSH_PERMISSION_MODE) === 'danger-full-access' ? 'never' : 'ask'"

- id: sandbox-policy
  config:
    mode: !!js ctx.surfaceStartup.given.permission || process.env.DSH_PERMISSION_MODE || 'workspace-write'
    workspaceRoot: !!js process.cwd()

- insert:
    - id: surface-startup
      name: "@deepseek-ai/dsh-surface-startup"
      restart: never
      grants:
        app: true
        console: true
        provide: [surface/startup, sandbox/allowances]

    # This row offers the server of --base-url as the provider "command-line".
    - id: llm-command-line
      name: "@deepseek-ai/dsh-llm-pi-ai"
      config:
        builtInProviders: []
        providers:
          command-line: !!js >-
            ctx.surfaceStartup.given.baseUrl
              ? {baseURL: ctx.surfaceStartup.given.baseUrl, apiKeyEnv: ctx.surfaceStartup.given.apiKeyEnv ?? undefined}
              : undefined
      grants:
        call: [attachments, llm/registry]
        http: !!js >-
          Object.values(config.providers ?? {}).map(p => ({origin: p.baseURL,
            secret: p.apiKeyEnv && {name: p.apiKeyEnv, header: 'authorization', prefix: 'Bearer '}}))
      limits: &roomy
        memoryMb: 4096
        busyMs: 60000
        callTimeoutMs: 0
        cancelGraceMs: 0
        messageMb: 1280
        handles: 1000000
        queuedCalls: 65536
        hostMemoryMb: 4096

