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
      grants:
        provide: [ui/page]
    - id: web-sessions
      name: "@deepseek-ai/dsh-ui-sessions"
      restart: never
      grants:
        app: true
        # The row checks that a workspace exists.
        fs: !!js "['/', '/tmp', process.cwd()].map(path => ({path: path, access: 'read'}))"
        call: [agent/agents, agent/default-model, agent/revival, attachments, commands, fs, llm, sandbox/policy,
               session/archive, session/custody, session/log, surface/startup, title/titles]
        provide: [ui/sessions]
        listen: [agent/request, agent/status, session/created, session/disposed, session/event]
        dispatch: [background/ending]
      limits: *roomy
    - id: web-prompts
      name: "@deepseek-ai/dsh-ui-prompts"
      grants:
        call: [agent/agents]
        provide: [ui/prompts]
        listen: [approval/request, questions/request]
      limits: *roomy
    - id: web-operator
      name: "@deepseek-ai/dsh-ui-operator"
      restart: never
      grants:
        operator: true
        provide: [ui/operator]
      limits: *roomy
