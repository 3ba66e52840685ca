# The recipes of ./x, for those who use just.
set positional-arguments

# Watch a replayed model fix a failing test
demo:
    ./x demo

# Run the headless profile in the current folder
[no-cd]
run *arguments:
    {{ quote(justfile_directory() / "x") }} run "$@"

# Write target/release/dsh
build:
    ./x build

# Pack the binary, its manual and its completions into an archive, and smoke-test it
dist:
    ./x dist

# Run a benchmark; by default, the overhead of starting and of each step
bench *name:
    ./x bench "$@"

# Run every test
test *arguments:
    ./x test "$@"

# Run only the end-to-end tests, or those with a word in their names
e2e *arguments:
    ./x e2e "$@"

# Check formatting, and run the linters and the type checker
lint:
    ./x lint

# Format the code
format:
    ./x format

# Only get Rust's WebAssembly target
setup:
    ./x setup
