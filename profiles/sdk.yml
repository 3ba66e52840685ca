# The bundle @deepseek-ai/dsh-sdk-app, after frontend.yml.
- id: surface-startup
  config: {profile: sdk}

# Titles are off, so that the calling program pays for no request that it did not ask for.
- {id: session-title-llm, disabled: true}
- {id: hmr, disabled: true}
- {id: settings, disabled: true}

- insert:
    - id: sdk-server
      name: "@deepseek-ai/dsh-sdk-server"
      restart: never
      grants:
        app: true
        console: true
        fs: !!js "['/', '/tmp', process.cwd()].map(path => ({path: path, access: 'read'}))"
        call: [agent/agents, agent/default-model, attachments, llm, session/archive, session/custody, session/log,
               surface/startup]
        listen: [agent/status, approval/request, session/event, subagent/start, subagent/end]
        dispatch: [background/ending]
      limits: *roomy
