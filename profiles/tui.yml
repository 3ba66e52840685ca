# The bundle @deepseek-ai/dsh-tui-app, after frontend.yml and ui.yml.
- id: surface-startup
  early: true
  config: {profile: tui}

- id: system-prompt
  config:
    persona: >-
      You work with the user on the code in {{cwd}}. When a task is done, say briefly what you did.
      The user reads this in a terminal that renders Markdown.

# The launcher notices changes to the file itself. Polling it would keep an idle dsh awake.
- id: settings
  config: {watch: false}

- insert:
    - id: tui
      name: "@deepseek-ai/dsh-tui"
      restart: never
      early: true
      grants:
        app: true
        console: true
        terminal: true
        env: [HOME, NO_COLOR, TERM]
        # The row reads the images that the user names.
        fs: !!js "['/', '/tmp', process.cwd()].map(path => ({path: path, access: 'read'}))"
        call: [commands, jobs, llm, sandbox/presets, settings/store, skill/skills, surface/startup, ui/operator,
               ui/output, ui/panels, ui/prompts, ui/sessions]
      limits: *roomy
    - id: command-shell
      name: "@deepseek-ai/dsh-command-shell"
      grants:
        # A command line of the user's own runs outside the sandbox.
        confine: true
        call: [agent/agents, sandbox/policy, session/log, shell]
      limits: *roomy
