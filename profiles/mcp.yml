# The layer of `dsh mcp`. The row that includes mcp.yml is disabled, since no plugin may change a file that is loaded.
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
        operator: true
        storage: [!!js config.file, !!js config.file + '.new']
