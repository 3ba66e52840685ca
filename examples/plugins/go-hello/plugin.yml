name: go-hello
language: other
description: Greets people, in Go.

# It runs in the sandbox, which may write only to this folder.
build: GOOS=wasip1 GOARCH=wasm GOCACHE=$PWD/.dsh/go go build -buildvcs=false -trimpath -buildmode=c-shared -o .dsh/module.wasm
uses: [tools/tool]
config:
  type: object
  properties:
    greeting: {type: string, default: Hello}
