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

# Run every test
test *arguments:
    ./x test "$@"

# Check formatting, and run the linters and the type checker
lint:
    ./x lint

# Format the Rust code
format:
    ./x format

# Only get the guest toolchain
setup:
    ./x setup
