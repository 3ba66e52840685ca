# Each test calls a tool, and checks its answer with `expect`, `contains` or `error`.
- tool: hello
  arguments: {name: Ada}
  expect: Hello, Ada!
