# The bundle @deepseek-ai/dsh-web-app, after frontend.yml.
- id: surface-startup
  config: {profile: web}

- id: system-prompt
  config:
    persona: !!js >-
      'You work with the user on the code in {{cwd}}. When a task is done, say briefly what you did. '
        + 'The user reads this in the dsh web app at ' + ctx.webServer.url + ', which is not their own server.'

- id: shell-env
  config:
    dshHome: !!js dshHomePath()
    webUrl: !!js ctx.webServer.url

- insert:
    - id: web-gateway
      name: "@deepseek-ai/dsh-ui-gateway"
      restart: never
      config:
        address: !!js ctx.surfaceStartup.given.address
        trustedHosts: !!js ctx.surfaceStartup.given.trustedHosts
        open: !!js ctx.surfaceStartup.given.opensBrowser
      grants:
        app: true
        console: true
        remote: true
        serve: [!!js config.address]
        call: [ui/page]
        provide: [ui/server]
      limits: *roomy
    - id: web-page
      name: "@deepseek-ai/dsh-ui-page"
      # Without the page, its user could not enable the row again.
      restart: never
      grants:
        provide: [ui/page]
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
