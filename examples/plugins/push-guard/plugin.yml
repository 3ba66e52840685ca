name: push-guard
language: c
description: Refuses commands that push with git.

grants:
  listen: [tools/pre-execute]
