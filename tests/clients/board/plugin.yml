# The test adds `language`, and gives the row a real origin and folder.
name: board
description: Keeps notes, and works in the background.
grants:
  call: [ui/extensions]
  http: []
  fs: []
uses: [host/entries, host/key-value, host/watch, host/websocket, ui/panel, ui/route]
optional: [ui/extensions]
