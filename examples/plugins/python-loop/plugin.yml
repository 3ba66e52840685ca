name: python-loop
language: python
description: A small agent loop, to take the place of the bundled one.

grants:
  call: [agent/drivers, llm, session/log, session/store, system-prompt, tools/executor]
uses: [agent/driver, llm/chunks]
