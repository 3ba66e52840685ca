# The bundle @deepseek-ai/dsh-base: models, sessions, tools and their policies. Row ids are the reference's.
# Listeners run in row order. Bundled plugins have only the authority that is granted here.
- insert:
    # The launcher's own row: changes to patch files and .wasm plugins take effect while dsh runs.
    - id: hmr
      name: "@deepseek-ai/cordis-plugin-hmr"

    # Sessions
    - id: session
      name: "@deepseek-ai/dsh-session"
      restart: never
      grants:
        provide: [session/store, session/log, session/projections]
        dispatch: [session/created, session/appending, session/event, session/flush, session/disposed, session/projected]
      # These rows hold or pass on the logs, requests or files of all of a run's agents, and wait as long as those take.
      limits: &roomy
        memoryMb: 4096
        busyMs: 60000
        callTimeoutMs: 0
        cancelGraceMs: 0
        # A whole session log must fit in one message.
        messageMb: 1280
        handles: 1000000
        queuedCalls: 65536
        logKb: 1024
        hostMemoryMb: 4096
    # The converter for the logs of deepseek-harness is a child of this row, mounted for each such log.
    - id: session-persistence-jsonl
      name: "@deepseek-ai/dsh-session-persistence-jsonl"
      restart: never
      config:
        root: !!js dshHomePath('sessions')
      grants:
        mount: true
        call: [session/importer, session/log]
        provide: [session/persistence, session/archive, session/custody, session/importer]
        listen: [session/created, session/flush]
        storage: [!!js config.root]
      limits: *roomy
    # This row checks the log as it is written, which helps in testing loops, adapters and other plugins.
    - id: session-invariants
      name: "@deepseek-ai/dsh-session-invariants"
      disabled: true
      grants:
        call: [session/log]
        listen: [session/created, session/appending, session/disposed, llm/stream]
      limits: *roomy

    # Telemetry has no default collector, and is not even loaded unless it is asked for.
    - id: session-telemetry-otel
      name: "@deepseek-ai/dsh-session-telemetry-otel"
      disabled: !!js "(process.env.DSH_TELEMETRY_MODE || 'DISABLED') === 'DISABLED'"
      config:
        mode: !!js process.env.DSH_TELEMETRY_MODE || undefined
        exporter:
          url: !!js process.env.DSH_TELEMETRY_OTLP_URL
      grants:
        call: [session/log]
        provide: [session-telemetry/sharing]
        listen: [session/created, session/flush, agent/error]
        dispatch: [session-telemetry/record]
        env: [DSH_TELEMETRY_DISABLED]
        http: !!js >-
          [config.exporter].filter(e => e.url).map(e => ({origin: e.url,
            secret: e.apiKeyEnv ? {name: e.apiKeyEnv, header: 'authorization', prefix: 'Bearer '} : undefined}))
      limits: *roomy
    - id: command-feedback
      name: "@deepseek-ai/dsh-command-feedback"
      grants:
        call: [session/store, session-telemetry/sharing]

    # Agents
    - id: agent
      name: "@deepseek-ai/dsh-agent"
      restart: never
      grants:
        call: [session/store, session/log, session/archive, session/custody]
        provide: [agent/agents, agent/drivers, agent/revival]
        dispatch: [agent/created, agent/session-start, agent/disposed, agent/status, agent/inbox, agent/incoming]
      limits: *roomy
    - id: agent-loop
      name: "@deepseek-ai/dsh-agent-loop"
      settings: agent-loop
      restart: never
      grants:
        call: [agent/agents, agent/drivers, llm, session/store, session/log, system-prompt, tools/executor]
        dispatch: [agent/pre-step, agent/incoming, agent/request, agent/request-error, agent/turn-stopping, agent/error]
      limits: *roomy
    - id: agent-default-model
      name: "@deepseek-ai/dsh-agent-default-model"
      settings: agent-default-model
      config: {provider: deepseek-official, model: deepseek-flash}
      grants:
        provide: [agent/default-model]
    - id: system-prompt
      name: "@deepseek-ai/dsh-system-prompt"
      grants:
        call: [session/log]
        provide: [system-prompt, system-prompt/registry]
        dispatch: [system-prompt/assemble, system-prompt/change]
      # These rows only compute, and call other plugins.
      limits: &brief
        {memoryMb: 1024, busyMs: 20000, callTimeoutMs: 600000, cancelGraceMs: 60000, messageMb: 256, hostMemoryMb: 1024,
         handles: 1000000, queuedCalls: 65536, logKb: 1024}
    - id: tools
      name: "@deepseek-ai/dsh-tools"
      grants:
        call: [approval]
        provide: [tools/registry, tools/scoping, tools/catalog, tools/presentation, tools/executor]
        dispatch:
          [tools/pre-execute, tools/rewrite, tools/guard, tools/execute, tools/post-execute, tools/result, tools/change]
      limits: *roomy
    - id: commands
      name: "@deepseek-ai/dsh-commands"
      grants:
        call: [agent/agents, session/store]
        provide: [commands, commands/registry]
        dispatch: [commands/change]
      limits: *brief

    # Answers that fit a JSON Schema. The validator is a child of this row, mounted for the first schema that needs it.
    - id: structured-output
      name: "@deepseek-ai/dsh-structured-output"
      grants:
        mount: true
        call: [agent/agents, structured-output/validator, tools/scoping]
        provide: [structured-output, structured-output/validator]
        listen: [agent/created, agent/turn-stopping]
        dispatch: [background/pending]
      # These rows wait for as long as commands, servers or people take, but hold no whole log.
      limits: &waiting
        {memoryMb: 1024, busyMs: 20000, callTimeoutMs: 0, cancelGraceMs: 60000, messageMb: 256, hostMemoryMb: 1024,
         handles: 1000000, queuedCalls: 65536, logKb: 1024}

    # Code Mode and workflows. The JavaScript engine is a child of code-runtime, mounted for each run with no grants.
    - id: code-runtime
      name: "@deepseek-ai/dsh-code-runtime-worker-thread"
      grants:
        mount: true
        provide: [code/runtime, code/supervisor]
      limits: *roomy
    - id: tool-code
      name: "@deepseek-ai/dsh-tool-code"
      grants:
        call: [code/runtime, session/store, tools/executor, tools/presentation, tools/scoping]
      limits: *waiting
    - id: workflow-worker-thread
      name: "@deepseek-ai/dsh-workflow-worker-thread"
      config: {provider: spawn}
      grants:
        call: [code/runtime, subagent/subagents]
        provide: [workflow/engine]
      limits: *waiting
    - id: tool-workflow
      name: "@deepseek-ai/dsh-tool-workflow"
      grants:
        call: [session/store, workflow/engine]
      limits: *waiting
    - id: tool-ralph
      name: "@deepseek-ai/dsh-tool-ralph"
      config: {subagentProvider: spawn, maxRounds: 64}
      grants:
        call: [workflow/engine]
      limits: *waiting

    # Models
    - id: llm
      name: "@deepseek-ai/dsh-llm"
      grants:
        provide: [llm, llm/registry]
        dispatch: [llm/stream, llm/adapters-updated]
      limits: *roomy
    - id: llm-retry
      name: "@deepseek-ai/dsh-llm-retry"
      grants:
        call: [session/store, session/log]
        listen: [agent/request-error]
      limits: *waiting
    - id: llm-deepseek
      name: "@deepseek-ai/dsh-llm-deepseek"
      settings: llm-deepseek
      grants:
        call: [attachments, llm/registry]
        env: [DEEPSEEK_BASE_URL]
        http:
          - origin: !!js config.baseURL || process.env.DEEPSEEK_BASE_URL || 'https://api.deepseek.com'
            secret: {name: !!js config.apiKeyEnv, header: authorization, prefix: "Bearer "}
      limits: *roomy
    - id: llm-pi-ai
      name: "@deepseek-ai/dsh-llm-pi-ai"
      settings: llm-pi-ai
      grants:
        call: [attachments, llm/registry]
        # Only a built-in provider has a `name`. Its key is optional, since nobody uses them all.
        http: !!js >-
          [...Object.values(config.providers ?? {}).filter(p => p.baseURL), ...config.builtInProviders].map(p => ({
            origin: p.baseURL,
            secret: !p.apiKeyEnv ? undefined : {name: p.apiKeyEnv, optional: p.name ? true : false,
              header: p.api === 'anthropic-messages' ? 'x-api-key' : 'authorization',
              prefix: p.api === 'anthropic-messages' ? '' : 'Bearer '}}))
      limits: *roomy

    # Long conversations
    - id: token-meter
      name: "@deepseek-ai/dsh-token-meter"
      grants:
        call: [session/log]
        provide: [compaction/meter]
        listen: [session/created, session/disposed]
      limits: *roomy
    - id: compaction-basic
      name: "@deepseek-ai/dsh-compaction-basic"
      grants:
        call: [agent/agents, compaction/meter, llm, session/store, session/log]
        provide: [compaction]
        listen: [agent/pre-step, agent/request-error, agent/disposed]
      limits: *roomy
    - id: command-compact
      name: "@deepseek-ai/dsh-command-compact"
      grants:
        call: [compaction]
      limits: *brief
    - id: session-title
      name: "@deepseek-ai/dsh-session-title"
      grants:
        call: [session/store, session/log]
        provide: [title/titles]
        listen: [agent/request]
      limits: *waiting
    - id: session-title-llm
      name: "@deepseek-ai/dsh-session-title-first-prompt-llm"
      grants:
        call: [llm, session/store, session/log, title/titles]
        listen: [session/event]
      limits: *waiting
    - id: repeat-tool-reminder
      name: "@deepseek-ai/dsh-repeat-tool-reminder"
      grants:
        listen: [agent/pre-step, agent/disposed]
      limits: *brief

    # Turns that start without a prompt from the user
    - id: goal
      name: "@deepseek-ai/dsh-goal"
      grants:
        call: [agent/agents, session/store, session/log]
        provide: [goal/goals]
        listen: [agent/pre-step, background/pending, background/ending, background/stopping]
      limits: *waiting
    - id: schedule
      name: "@deepseek-ai/dsh-schedule"
      disabled: true
      grants:
        call: [agent/agents, session/store, session/log]
        listen: [agent/created, background/pending, background/ending]
      limits: *waiting

    # Policy
    - id: session-checkpoint-policy
      name: "@deepseek-ai/dsh-session-checkpoint-policy"
      grants:
        call: [session/store]
        listen: [llm/stream, tools/guard]
      limits: *brief
    - id: approval
      name: "@deepseek-ai/dsh-user-approval"
      config:
        policy: !!js "process.env.DSH_PERMISSION_MODE === 'danger-full-access' ? 'never' : 'ask'"
      grants:
        call: [session/store, session/log]
        provide: [approval, approval/permissions, approval/replies]
        dispatch: [approval/request]
      limits: *brief
    - id: sandbox-policy
      name: "@deepseek-ai/dsh-sandbox-policy"
      settings: sandbox
      config:
        mode: !!js process.env.DSH_PERMISSION_MODE || 'workspace-write'
        workspaceRoot: !!js process.cwd()
      grants:
        confine: true
        call:
          [approval, approval/permissions, sandbox/allowances, session/log, session/persistence, skill/folders, spill]
        provide: [sandbox/policy]
        listen: [tools/execute, agent/incoming, agent/disposed, session/event]
        dispatch: [background/stopping]
        # The row checks that additionalRoots and the paths that the model asks for exist, wherever their links lead.
        fs: [{path: /, access: read}]
      limits: *waiting
    - id: git-guard
      name: "@deepseek-ai/dsh-git-guard"
      grants:
        confine: true
        listen: [tools/execute, agent/turn-stopping, agent/status, agent/disposed]
    # The shell parser is a child of this row, mounted only if there are rules.
    - id: command-rules
      name: "@deepseek-ai/dsh-command-rules"
      settings: command-rules
      grants:
        mount: true
        call: [approval, approval/permissions, shell/matcher]
        provide: [shell/matcher]
        listen: [tools/guard]
      limits: {callTimeoutMs: 0}
    - id: permission
      name: "@deepseek-ai/dsh-permission-presets"
      settings: permission
      config:
        presets:
          read-only: {sandbox: read-only, approval: ask}
          workspace-write: {sandbox: workspace-write, approval: ask}
          danger-full-access: {sandbox: danger-full-access, approval: never}
      grants:
        call: [approval, sandbox/allowances, sandbox/policy, session/store, session/log]
        provide: [sandbox/presets]
        listen: [session/created]
      limits: *brief

    # Questions and plan mode, which sandbox-policy enforces
    - id: user-questions
      name: "@deepseek-ai/dsh-user-questions"
      grants:
        console: true
        call: [session/log]
        provide: [questions]
        dispatch: [questions/request]
      limits: *waiting
    - id: plan-mode
      name: "@deepseek-ai/dsh-plan-mode"
      grants:
        call: [questions, session/store, session/log]
        provide: [plan/mode]
      limits: *brief

    # The store is a child of this row, mounted for the first call that can write. The row comes before timeout-policy,
    # so that recording the workspace takes none of a tool's time.
    - id: undo
      name: "@deepseek-ai/dsh-undo"
      settings: undo
      config:
        root: !!js dshHomePath('undo', 'v1')
      grants:
        mount: true
        # The store confines itself to the workspace that it records or restores.
        confine: true
        fs: [{path: /, access: write}]
        storage: [!!js config.root]
        call: [fs, session/archive, session/custody, session/log, session/store, undo/store]
        provide: [undo, undo/store]
        listen: [tools/execute, session/appending, session/disposed]
      limits: *roomy

    - id: timeout-policy
      name: "@deepseek-ai/dsh-tool-call-timeout-policy"
      grants:
        listen: [tools/execute]
      limits: *waiting
    - id: spill-local
      name: "@deepseek-ai/dsh-spill-local"
      config:
        root: !!js dshHomePath('spill')
      grants:
        provide: [spill, spill/removal]
        storage: [!!js config.root]
      limits: *brief
    - id: spill-policy
      name: "@deepseek-ai/dsh-spill-policy"
      config: {maxInlineBytes: 50000}
      grants:
        call: [spill]
        listen: [tools/post-execute]
      limits: *brief
    - id: fs-observation-policy
      name: "@deepseek-ai/dsh-fs-observation-policy"
      grants:
        call: [session/store, session/log]
        listen: [fs/observed, fs/write-intent, fs/edit-intent, agent/disposed]
      limits: *waiting

    # Files. The provider's grant is wide because each call's confinement is what bounds it.
    - id: fs-sandbox
      name: "@deepseek-ai/dsh-fs-sandbox"
      grants:
        provide: [fs]
        fs: [{path: /, access: write}]
      limits: *roomy
    - id: tool-fs
      name: "@deepseek-ai/dsh-tool-fs"
      grants:
        call: [attachments, fs, llm, sandbox/policy, session/log]
        listen: [tools/preview]
        dispatch: [fs/observed, fs/write-intent, fs/edit-intent]
      limits: *waiting
    - id: tool-str-replace-editor
      name: "@deepseek-ai/dsh-tool-str-replace-editor"
      grants:
        call: [fs, sandbox/policy]
        listen: [tools/preview]
        dispatch: [fs/observed, fs/write-intent, fs/edit-intent]
      limits: *waiting
    # The image decoder is a child of this row, mounted for each image.
    - id: attachment-local
      name: "@deepseek-ai/dsh-attachment-local"
      config:
        root: !!js dshHomePath('attachments', 'v1')
      grants:
        mount: true
        call: [attachments/codec]
        provide: [attachments, attachments/removal, attachments/codec]
        storage: [!!js config.root]
      limits: *waiting
    - id: tool-fs-search
      name: "@deepseek-ai/dsh-tool-fs-search"
      grants:
        call: [fs, spill]
      limits: *waiting

    # Subagents. The providers spawn and fork are part of the seam's row.
    - id: subagent
      name: "@deepseek-ai/dsh-subagent"
      restart: never
      grants:
        call:
          [agent/agents, agent/revival, sandbox/policy, session/archive, session/log, session/store, spill,
           structured-output, system-prompt, tools/scoping]
        provide: [subagent/subagents, subagent/continuable, subagent/registry]
        listen: [agent/created, background/pending, background/ending, background/stopping]
        dispatch:
          [background/pending, background/ending, subagent/setup, subagent/start, subagent/end,
           subagent/provider-added, subagent/provider-removed]
      limits: *roomy
    - id: tool-subagent
      name: "@deepseek-ai/dsh-tool-subagent"
      config: {provider: spawn, toolName: subagent, backgroundMode: continuable}
      grants: &subagentGrants
        call: [jobs/launcher, subagent/subagents, subagent/continuable]
      limits: *brief
    # Forks are one-shot, so that a child has no `report` tool. Its request then begins as its parent's does, and so
    # hits the model's prompt cache.
    - id: tool-subagent-fork
      name: "@deepseek-ai/dsh-tool-subagent"
      config: {provider: fork, toolName: subagent_fork, backgroundMode: one-shot}
      grants: *subagentGrants
      limits: *brief
    - id: tool-subagent-control
      name: "@deepseek-ai/dsh-tool-subagent-control"
      grants:
        call: [subagent/continuable]
      limits: *brief
    - id: tool-subagent-list-agents
      name: "@deepseek-ai/dsh-tool-subagent-control/list-agents"
      grants:
        call: [subagent/continuable]
      limits: *brief
    - id: tool-subagent-report
      name: "@deepseek-ai/dsh-tool-subagent-report"
      grants:
        call: [subagent/continuable, tools/scoping]
        listen: [subagent/setup]
      limits: *brief

    - id: environment-context
      name: "@deepseek-ai/dsh-environment-context"
      config:
        system: !!js process.platform
      grants:
        call: [fs, sandbox/policy, session/log, shell]
        listen: [agent/disposed]
      limits: *waiting

    # Instructions and skills. A grant of `/` leaves out the folders that the sandbox hides, so those that these rows
    # need, such as a workspace inside one, are granted by name.
    - id: agent-instructions
      name: "@deepseek-ai/dsh-agent-instructions"
      config:
        claudeHome: !!js process.env.CLAUDE_CONFIG_DIR || undefined
      grants:
        call: [session/log]
        listen: [agent/pre-step, agent/disposed, fs/observed]
        fs: !!js "['/', '/tmp', process.cwd(), config.dshHome + '/AGENTS.md'].map(path => ({path: path, access: 'read'}))"
      # These rows parse what strangers wrote.
      limits: &parser
        {memoryMb: 512, busyMs: 20000, callTimeoutMs: 600000, cancelGraceMs: 10000, messageMb: 128, hostMemoryMb: 512,
         handles: 100000, queuedCalls: 65536, logKb: 1024}
    - id: skill-filesystem
      name: "@deepseek-ai/dsh-skill-filesystem"
      config:
        claudeHome: !!js process.env.CLAUDE_CONFIG_DIR || undefined
      grants:
        provide: [skill/registry, skill/skills, skill/folders]
        fs: !!js >-
          ['/', '/tmp', process.cwd(), config.dshHome + '/skills', ...config.customSkillDirs, config.bundledSkillDir]
            .filter(path => path).map(path => ({path: path, access: 'read'}))
      limits: *parser
    # The launcher turns this on if a JavaScript plugin has skills to add and the row above is off.
    - id: skill-registry
      name: "@deepseek-ai/dsh-skill-filesystem"
      disabled: true
      config: {includeDefaultRoots: false}
      grants:
        provide: [skill/registry, skill/skills, skill/folders]
        fs: []
    - id: tool-skill
      name: "@deepseek-ai/dsh-tool-skill"
      grants:
        call: [session/log, skill/skills]
        listen: [agent/pre-step, agent/disposed]
      limits: *parser
    # A preset's plugins are this row's children: they have its limits, and of its grants only the `grantable` ones.
    - id: agent-presets
      name: "@deepseek-ai/dsh-agent-presets"
      settings: agent-presets
      # A new instance would not know the live agents, which would get back the tools that their presets withhold.
      restart: never
      grants:
        mount: true
        provide: [preset/presets]
        rows: [!!js config.root]
        call: !!js >-
          ['code/runtime', 'sandbox', 'session/log', 'session/store', 'shell/env', 'subprocess', 'system-prompt',
            'tools/executor', 'tools/presentation', 'tools/scoping', ...config.grantable.call]
        listen: !!js >-
          ['agent/created', 'agent/disposed', 'system-prompt/assemble', 'tools/guard', ...config.grantable.listen]
        fs: !!js "[{path: '/', access: 'read'}, {path: config.root, access: 'read'}, ...config.grantable.fs]"
        env: !!js config.grantable.env
        http: !!js config.grantable.http
        process: !!js config.grantable.process
      limits: {callTimeoutMs: 0}
    # This row serves apps that show or change settings. Other rows get their settings from the launcher.
    - id: settings
      name: "@deepseek-ai/dsh-settings-file"
      grants:
        # The row has the launcher try each change before it is written.
        operator: true
        provide: [settings, settings/store]
        dispatch: [settings/updating, settings/updated]
        storage: !!js "['', '.lock', '.new'].map(suffix => config.dshHome + '/settings.yaml' + suffix)"

    # Commands
    - id: subprocess
      name: "@deepseek-ai/dsh-subprocess-local"
      grants:
        provide: [subprocess]
        process: [{program: "*"}]
      limits: *roomy
    - id: sandbox
      name: "@deepseek-ai/dsh-sandbox-local"
      grants:
        provide: [sandbox]
        process: []
      limits: *brief
    - id: bash-sandbox
      name: "@deepseek-ai/dsh-bash-sandbox"
      settings: shell
      grants:
        call: [jobs/launcher, sandbox, spill, subprocess]
        provide: [shell, shell/background]
      limits: *waiting
    - id: shell-env
      name: "@deepseek-ai/dsh-shell-env"
      config:
        dshHome: !!js dshHomePath()
      grants:
        call: [session/log, session/persistence]
        provide: [shell/env]
        listen: [agent/disposed]
      limits: *brief
    - id: tool-bash
      name: "@deepseek-ai/dsh-tool-bash"
      grants: &shellGrants
        call: [jobs/launcher, sandbox/policy, shell, shell/background, shell/env]
      limits: *waiting
    - id: tool-pwsh
      name: "@deepseek-ai/dsh-tool-pwsh"
      disabled: true
      grants: *shellGrants
      limits: *waiting
    # Each persistent shell uses the same tool name as its plain row above, so enable only one of the two.
    - id: tool-bash-persistent
      name: "@deepseek-ai/dsh-tool-bash-persistent"
      disabled: true
      grants: &persistentShellGrants
        call: [sandbox, shell/env, subprocess]
      limits: *waiting
    - id: tool-pwsh-persistent
      name: "@deepseek-ai/dsh-tool-pwsh-persistent"
      disabled: true
      grants: *persistentShellGrants
      limits: *waiting
    - id: terminals
      name: cordis:group
      group: true
      disabled: true
      config:
        - id: terminal-bash
          name: "@deepseek-ai/dsh-terminal-bash"
          grants:
            call: [sandbox, subprocess]
            provide: [terminals]
          limits: *waiting
        - id: tool-terminal
          name: "@deepseek-ai/dsh-tool-terminal"
          grants:
            call: [jobs/launcher, terminals]
          limits: *waiting

    # This row takes the place of the rows fs-sandbox and subprocess. It reads only the session's own files on
    # this machine.
    - id: world-ssh
      name: "@deepseek-ai/dsh-world-ssh"
      disabled: true
      grants:
        provide: [fs, subprocess]
        process: [{program: ssh}]
        fs: [{path: /, access: read}]
      limits: *roomy

    # The web
    - id: web
      name: "@deepseek-ai/dsh-web"
      config:
        searchProvider: !!js process.env.DSH_WEB_SEARCH_PROVIDER || 'deepseek-official'
        fetchProvider: !!js process.env.DSH_WEB_FETCH_PROVIDER || undefined
      grants:
        provide: [web, web/registry]
      limits: *parser
    - id: web-search-deepseek
      name: "@deepseek-ai/dsh-web-search-deepseek"
      config:
        baseURL: !!js process.env.DEEPSEEK_SEARCH_BASE_URL || undefined
      grants:
        call: [session/store, web/registry]
        http: [{origin: !!js config.baseURL, secret: {name: !!js config.apiKeyEnv, header: x-api-key}}]
      limits: *parser
    - id: web-search-exa
      name: "@deepseek-ai/dsh-web-search-exa"
      disabled: true
      grants: &searchGrants
        call: [web/registry]
        http:
          - origin: !!js config.baseURL
            secret: {name: !!js config.apiKeyEnv, header: authorization, prefix: "Bearer "}
      limits: *parser
    - id: web-search-perplexity
      name: "@deepseek-ai/dsh-web-search-perplexity"
      disabled: true
      grants: *searchGrants
      limits: *parser
    # A URL can carry out whatever the model has read, so a fetch reaches only the hosts that are open to its call. The
    # parsers are a child of this row, mounted for the first fetch.
    - id: web-fetch-http
      name: "@deepseek-ai/dsh-web-fetch-http"
      grants:
        mount: true
        call: [web/page-reader, web/registry]
        provide: [web/page-reader]
        http: !!js "[{origin: '*', confined: true}, ...config.allowedOrigins.map(origin => ({origin: origin}))]"
      limits: *parser
    - id: tool-web
      name: "@deepseek-ai/dsh-tool-web"
      grants:
        call: [sandbox/policy, web]
      limits: *parser

    # Servers and hooks that the user brings
    - id: language-servers
      name: cordis:group
      group: true
      disabled: true
      config:
        - id: lsp
          name: "@deepseek-ai/dsh-lsp"
          grants:
            provide: [lsp, lsp/registry]
          limits: *parser
        - id: lsp-stdio
          name: "@deepseek-ai/dsh-lsp-stdio"
          grants:
            call: [fs, lsp/registry, sandbox, subprocess]
          limits: *waiting
        - id: tool-lsp
          name: "@deepseek-ai/dsh-tool-lsp"
          grants:
            call: [fs, lsp]
          limits: *parser
    - id: mcp
      name: cordis:include
      config:
        path: !!js dshHomePath('mcp.yml')
        initial: []
    - id: hooks-claude-code
      name: "@deepseek-ai/dsh-hooks-claude-code"
      disabled: true
      grants: &hookGrants
        call: [agent/agents, fs, sandbox/policy, session/log, session/persistence, session/store, shell, spill/removal]
        listen:
          [agent/pre-step, agent/turn-stopping, agent/disposed, approval/request, tools/pre-execute, tools/rewrite,
           tools/post-execute]
        fs: [{path: !!js config.configPath, access: read}]
      limits: *waiting
    - id: hooks-codex
      name: "@deepseek-ai/dsh-hooks-codex"
      disabled: true
      grants: *hookGrants
      limits: *waiting

    # Background jobs
    - id: jobs
      name: "@deepseek-ai/dsh-jobs-local"
      grants:
        call: [agent/agents, session/log, session/store]
        provide: [jobs, jobs/launcher]
        listen: [agent/pre-step, background/pending, background/ending, background/stopping]
        dispatch: [jobs/done]
      limits: *waiting
    - id: tool-jobs
      name: "@deepseek-ai/dsh-tool-jobs"
      grants:
        call: [agent/agents, jobs]
        listen: [jobs/done, agent/inbox, agent/disposed]
      limits: *waiting

    - id: tool-todo
      name: "@deepseek-ai/dsh-tool-todo"
      config: {allowParallelInProgress: true}
      grants:
        call: [session/store]
