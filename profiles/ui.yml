# The services that the web app and the terminal share. The rows keep their ids in both, and with them their data.
- insert:
    - id: web-sessions
      name: "@deepseek-ai/dsh-ui-sessions"
      restart: never
      grants:
        app: true
        # The row checks that a workspace exists.
        fs: !!js "['/', '/tmp', process.cwd()].map(path => ({path: path, access: 'read'}))"
        env: [HOME]
        # The row removes the temp folder of a session that it deletes.
        confine: true
        call: [agent/agents, agent/default-model, agent/revival, approval/permissions, attachments, attachments/removal,
               commands, fs, llm, sandbox/policy, session/archive, session/custody, session/log, session/store,
               skill/skills, spill/removal, surface/startup, title/titles, undo]
        provide: [ui/sessions]
        listen: [agent/request, agent/status, session/created, session/disposed, session/event]
        dispatch: [background/ending, background/stopping]
      limits: *roomy
    - id: web-prompts
      name: "@deepseek-ai/dsh-ui-prompts"
      grants:
        call: [agent/agents, sandbox/policy, session/log]
        provide: [ui/prompts]
        listen: [approval/request, questions/request]
        dispatch: [tools/preview]
      limits: *roomy
    - id: web-output
      name: "@deepseek-ai/dsh-ui-output"
      grants:
        provide: [tools/progress, ui/output]
        listen: [agent/disposed]
      limits: *roomy
    - id: web-operator
      name: "@deepseek-ai/dsh-ui-operator"
      restart: never
      grants:
        operator: true
        call: [surface/startup]
        provide: [ui/operator]
      limits: *roomy

    - id: ui-extensions
      name: "@deepseek-ai/dsh-ui-extensions"
      # Plugins import it as optional, and look for it when they start.
      early: true
      grants:
        provide: [ui/extensions, ui/panels, ui/routes]
