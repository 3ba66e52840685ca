# The layer of `dsh mcp`. The file that it changes is left unread, since no plugin may change one that is loaded.
- {id: mcp, disabled: true}

- insert:
    - id: mcp-cli
      name: "@deepseek-ai/dsh-mcp-cli"
      restart: never
      config:
        file: !!js dshHomePath('mcp.yml')
      grants:
        app: true
        console: true
        storage: [!!js config.file, !!js config.file + '.new']
