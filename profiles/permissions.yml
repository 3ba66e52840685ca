# The layer of `dsh permissions`. Only this row is mounted, with the rows that provide what it calls.
- {id: approval, config: {policy: ask}}

- insert:
    - id: permissions-cli
      name: "@deepseek-ai/dsh-permissions-cli"
      restart: never
      grants:
        app: true
        console: true
        call: [approval/permissions]
