name: github-issues
language: js
description: Lists a GitHub repository's open issues.

# The host adds the token to each request. The plugin never sees it.
grants:
  http:
    - origin: https://api.github.com
      secret: {name: GITHUB_TOKEN, header: authorization, prefix: "Bearer "}
