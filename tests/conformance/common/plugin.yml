# The test adds `language`, and gives the row a real origin and folder.
name: probe
description: Uses every part of an SDK.
grants:
  call: [session/store, "acme:probe/mirror"]
  provide: ["acme:probe/mirror"]
  listen: [tools/pre-execute, "acme:probe/notice", "acme:probe/gather", "acme:probe/vote", "acme:probe/veto", "acme:probe/shape"]
  dispatch: ["acme:probe/notice", "acme:probe/gather", "acme:probe/vote", "acme:probe/veto", "acme:probe/shape"]
  http: []
  fs: []
uses: [tools/catalog, host/yaml]
optional: ["acme:probe/mirror"]
