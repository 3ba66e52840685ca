# Plays the replies in session.jsonl in place of a model. The loop, the tools and the sandbox are the real ones.
- insert:
    - id: llm-replay
      name: "@deepseek-ai/dsh-llm-replay"
      config:
        file: !!js process.getBuiltinModule('node:url').fileURLToPath(new URL('session.jsonl', baseUrl))
        delayMs: 20
      grants:
        fs:
          - path: !!js config.file
            access: read
        call: [llm/registry]

- id: agent-default-model
  config: {provider: replay, model: demo}

# The recording has no title.
- {id: session-title-llm, disabled: true}

# The demo works in a copy of its project.
- {id: undo, disabled: true}
