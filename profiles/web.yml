# The bundle @deepseek-ai/dsh-web-app, after frontend.yml and ui.yml.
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
        call: [ui/page, ui/routes]
        provide: [ui/server]
      limits: *roomy
    - id: web-page
      name: "@deepseek-ai/dsh-ui-page"
      # Without the page, its user could not enable the row again.
      restart: never
      grants:
        provide: [ui/page]
