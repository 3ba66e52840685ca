# The bundle @deepseek-ai/dsh-acp-app, after frontend.yml.
- id: surface-startup
  config: {profile: acp}

# Titles are off, so that the calling program pays for no request that it did not ask for.
- {id: session-title-llm, disabled: true}
- {id: hmr, disabled: true}
- {id: settings, disabled: true}

- insert:
    - id: acp
      name: "@deepseek-ai/dsh-acp-server"
      restart: never
      grants:
        app: true
        console: true
        fs: !!js "['/', '/tmp', process.cwd()].map(path => ({path: path, access: 'read'}))"
        call: [agent/agents, agent/default-model, attachments, commands, llm, plan/mode, questions, sandbox/policy,
               session/archive, session/custody, session/log, surface/startup]
        listen: [agent/request, approval/request, questions/request, session/event]
        dispatch: [background/pending, background/ending, background/stopping]
        # These grants are for the editor's MCP servers, which are this row's children and run in their session's
        # sandbox.
        mount: true
        process: [{program: "*"}]
        http: !!js "config.mcpOrigins.map(origin => ({origin: origin}))"
      limits: *roomy
