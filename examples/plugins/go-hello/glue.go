// The canonical ABI of the few functions that a tool needs. Each struct has the layout of its WIT type.
//
// The names that start with cm32p2 give only a major version, so they outlast additions to the WIT.
package main

import (
	"encoding/json"
	"errors"
	"runtime/debug"
	"unsafe"
)

type context uint32

// A string or a list.
type span struct{ address, length uint32 }

type optionalString struct {
	isSome uint32
	value  span
}

// A result whose success is a handle, or nothing.
type result struct {
	isError       uint32
	code, message span
}

type definition struct {
	name, description, parameters, output span
	concurrency                           uint64
	readOnly                              uint64
	hasTimeout, timeoutMs                 uint64
	selfChecking                          uint32
	traitsExtra, extra                    optionalString
}

type content struct {
	kind uint64
	text span
}

type outcomeResult struct {
	isError uint32
	content span
	value   optionalString
	// The error, the meta, the contexts and the rest, which are absent when they are zero.
	_ [14]uint32
}

//go:wasmimport cm32p2|dsh:kernel/types@1 [static]callback.create
func createCallback(cx context, hasTarget, target, targetLength, token uint32, answer unsafe.Pointer)

//go:wasmimport cm32p2|dsh:kernel/types@1 [method]callback.token
func tokenOf(callback uint32) uint32

//go:wasmimport cm32p2|dsh:kernel/types@1 callback_drop
func dropCallback(callback uint32)

//go:wasmimport cm32p2|dsh:kernel/types@1 context_drop
func dropContext(cx context)

//go:wasmimport cm32p2|dsh:tools/registry@1 register
func register(arguments, answer unsafe.Pointer)

//go:wasmimport wasi_snapshot_preview1 adapter_monotonic_clock_set_paused
func pauseClock(isPaused uint32)

var (
	tools []func([]byte) (string, error)
	// What dsh has the address of. It is kept from the collector until the call's result has been read.
	pinned []any
	// The WASI adapter asks for memory while Go's runtime is still starting.
	early      [1 << 15]uint64
	earlyUsed  uint32
	hasStarted bool
)

// The collector asks for the time, which realloc may not. So it runs only during a tool's call.
func init() {
	debug.SetGCPercent(-1)
	hasStarted = true
}

func pin[T any](value *T) uint32 {
	pinned = append(pinned, value)
	return uint32(uintptr(unsafe.Pointer(value)))
}

func spanOf(text string) span { return span{pin(unsafe.StringData(text)), uint32(len(text))} }

func at[T any](address uint32) *T { return (*T)(unsafe.Add(nil, address)) }

func (s span) bytes() []byte { return unsafe.Slice(at[byte](s.address), s.length) }

func (r *result) err() error {
	if uint8(r.isError) == 0 {
		return nil
	}
	return errors.New(string(r.message.bytes()))
}

func resultOf(err error) uint32 {
	if err == nil {
		return pin(&result{})
	}
	return pin(&result{1, spanOf("PLUGIN_ERROR"), spanOf(err.Error())})
}

//go:wasmexport cabi_realloc
func realloc(old, oldSize, _, size uint32) uint32 {
	words := size/8 + 1
	if !hasStarted {
		earlyUsed += words
		return uint32(uintptr(unsafe.Pointer(&early[earlyUsed-words])))
	}
	// No call may leave the component here, and Go's allocator reads the clock.
	pauseClock(1)
	address := pin(&make([]uint64, words)[0])
	pauseClock(0)
	if oldSize > 0 {
		copy(span{address, size}.bytes(), span{old, oldSize}.bytes())
	}
	return address
}

func registerTool(cx context, name, description, parameters string, run func([]byte) (string, error)) error {
	tools = append(tools, run)
	target, answer := spanOf("dsh:tools/tool"), &result{}
	createCallback(cx, 1, target.address, target.length, uint32(len(tools)-1), unsafe.Pointer(answer))
	if err := answer.err(); err != nil {
		return err
	}
	arguments := &struct {
		cx         context
		definition definition
		callback   uint32
	}{cx, definition{
		name: spanOf(name), description: spanOf(description),
		parameters: spanOf(parameters), output: spanOf(`{"type": "string"}`),
	}, answer.code.address}
	register(unsafe.Pointer(arguments), unsafe.Pointer(answer))
	return answer.err()
}

//go:wasmexport cm32p2|dsh:kernel/plugin@1|apply
func apply(cx context, config, configLength uint32) uint32 {
	return resultOf(start(cx, span{config, configLength}.bytes()))
}

//go:wasmexport cm32p2|dsh:tools/tool@1|run
func run(address uint32) uint32 {
	given := at[struct {
		via                 uint32
		cx                  context
		id, name, arguments span
	}](address)
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	defer dropContext(given.cx)
	defer dropCallback(given.via)
	text, err := tools[tokenOf(given.via)](given.arguments.bytes())
	if err != nil {
		return resultOf(err)
	}
	value, _ := json.Marshal(text)
	shown := span{pin(&content{text: spanOf(text)}), 1}
	return pin(&outcomeResult{content: shown, value: optionalString{1, spanOf(string(value))}})
}

//go:wasmexport cm32p2|dsh:tools/tool@1|run_post
func afterRun(uint32) { pinned = nil }
