# The layer of `dsh serve-world`. Only this row is mounted, with the rows that provide what it calls.
- {id: world-ssh, disabled: true}
- {id: fs-sandbox, disabled: false}
- {id: subprocess, disabled: false}

- insert:
    - id: world-server
      name: "@deepseek-ai/dsh-world-server"
      restart: never
      grants:
        app: true
        console: true
        confine: true
        call: [fs, subprocess]
      limits: {memoryMb: 4096, busyMs: 60000, callTimeoutMs: 0, messageMb: 256, hostMemoryMb: 4096, handles: 1000000, queuedCalls: 65536}
