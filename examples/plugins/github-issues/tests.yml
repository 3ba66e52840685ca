- name: a name can't steer the request elsewhere
  tool: github_issues
  arguments: {repository: ../user}
  error: OWNER/NAME
