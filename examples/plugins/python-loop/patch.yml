# Build the plugin, then: dsh run --patch patch.yml "the task"
- {id: agent-loop, disabled: true}

- insert:
    - id: python-loop
      name: ./plugin.wasm
      restart: never
      grants:
        call: [agent/drivers, llm, session/log, session/store, system-prompt, tools/executor]
