name: ollama
language: js
description: A model adapter for Ollama's own chat API.

grants:
  call: [llm/registry]
  http: [{origin: "http://127.0.0.1:11434"}]
uses: [llm/adapter, llm/chunks, llm/history]
