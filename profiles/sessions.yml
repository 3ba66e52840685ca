# The layer of `dsh sessions`. Only this row is mounted, with the rows that provide what it calls.
- {id: approval, config: {policy: ask}}

- insert:
    - id: sessions-cli
      name: "@deepseek-ai/dsh-sessions-cli"
      restart: never
      grants:
        app: true
        console: true
        # The row removes the temp folder of a session.
        confine: true
        env: [NO_COLOR, TERM]
        call: [approval/permissions, attachments/removal, session/archive, session/custody, spill/removal, undo]
      limits: {memoryMb: 4096, busyMs: 60000, callTimeoutMs: 0, messageMb: 1280, hostMemoryMb: 4096}
