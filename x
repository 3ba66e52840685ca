#!/usr/bin/env bash
# Builds, runs and tests dsh, getting what it needs first.
set -euo pipefail

root=$(cd "$(dirname "$0")" && pwd)
target=${CARGO_TARGET_DIR:-$root/target}
[[ $target = /* ]] || target=$PWD/$target
debug_dsh=$target/debug/dsh
release_dsh=$target/release/dsh
# A debug build leaves compiling the plugins to the first run, which saves building wasmtime a second time.
debug=(--locked --no-default-features)

usage() {
  cat <<'USAGE'
Usage: ./x COMMAND [ARGUMENTS]

With a debug build, which is quick to make:
  demo           watch a replayed model fix a failing test; needs no key
  test [NAME]    run every test, or the Rust tests whose names contain NAME
  e2e [NAME]     run only end-to-end tests; the quickest check of an edit
  clients        run only the tests that use a browser, an ACP or SDK client, or another agent
  lint           check formatting, and run the linters and the type checkers
  format         format the code

With the release build:
  build          write target/release/dsh
  run TASK...    build, then run the headless profile in the current folder
  dist           pack the binary with its manual and completions, and smoke-test the archive
  bench [NAME]   run a benchmark
  order          find the functions that a run uses, which the build puts side by side

  setup          only get Rust's WebAssembly target
USAGE
}

fail() {
  echo "x: $1" >&2
  exit 1
}

has() { command -v "$1" >/dev/null; }
native() { (cd "$root" && CARGO_TARGET_DIR=$target cargo "$@"); }
guests() { (cd "$root/guest-plugins" && CARGO_TARGET_DIR=$target/guests cargo "$@"); }

# Sets $scratch to a folder that is removed at exit, once the background jobs have ended.
make_scratch() {
  scratch=$(mktemp -d)
  trap 'wait; rm -rf "$scratch"' EXIT
}

# shellcheck source=scripts/tools.sh
source "$root/scripts/tools.sh"
# shellcheck source=scripts/lint.sh
source "$root/scripts/lint.sh"
# shellcheck source=scripts/dist.sh
source "$root/scripts/dist.sh"

# build_dsh CARGO-FLAGS...
build_dsh() {
  setup
  (need nodejs npm --version) || echo "x: without Node.js, dsh is built without its web app and JavaScript plugins" >&2
  PATH=$PATH:$tools/nodejs/bin native build --package dsh "$@"
}

build() { build_dsh --locked --release; }

# run_demo DSH [PROFILE]: plays the demo on a copy of its project in $scratch.
run_demo() {
  cp -R "$root/examples/demo/project" "$scratch/project"
  (cd "$scratch/project" && DSH_HOME=$scratch/home "$1" --profile "${2:-headless}" --patch "$root/examples/demo/replay.yml" \
    "One of the tests fails. Find out why and fix it.")
}

demo() {
  need python python3 --version
  # The first build is the one to keep short, so it skips unused plugins and the state for incremental builds.
  CARGO_INCREMENTAL=0 DSH_ONLY_PLUGINS=$(<"$root/examples/demo/plugins.txt") build_dsh "${debug[@]}"
  make_scratch
  if [ -t 0 ] && [ -t 1 ] && [ "${TERM:-}" != dumb ]; then run_demo "$debug_dsh" tui; else run_demo "$debug_dsh"; fi
}

run() {
  # In a subshell, so that the agent gets the user's environment rather than the build's.
  (use_local_caches && build)
  exec "$release_dsh" run "$@"
}

# Every test run selects the whole workspace, since another selection has other features and would build again.
native_tests() { native test "${debug[@]}" --workspace "$@"; }

run_tests() {
  get_test_tools
  guests test --locked --workspace --exclude 'test-guests-*' "$@"
  native_tests "$@"
  # Arguments are for cargo, so a run that has a filter leaves out the tests that cargo doesn't run.
  if [ $# = 0 ] || [ "$*" = --no-fail-fast ]; then run_client_tests "$debug_dsh"; fi
}

# run_client_tests DSH PLAYWRIGHT-ARGUMENTS...
run_client_tests() {
  npm_install "$root/tests/clients"
  get_browser
  get_firefox
  # Whatever profile it is given, Chromium keeps its crash reports under XDG_CONFIG_HOME.
  (cd "$root/tests/clients" && DSH=$1 XDG_CONFIG_HOME=$tools/cache/config npx playwright test "${@:2}")
}

e2e() {
  get_test_tools
  native_tests --test e2e "$@"
}

clients() {
  get_test_tools
  if [ -n "${BENCH:-}" ]; then
    build
    run_client_tests "$release_dsh" "$@"
  else
    native_tests --test e2e --no-run
    run_client_tests "$debug_dsh" "$@"
  fi
}

bench() {
  setup
  native bench --locked --package dsh --bench "${1:-overhead}"
}

# A benchmark's own binary has other features, and so other hashes in its names, than the one that is shipped.
order() {
  export DSH_LINK_MAP=$target/link.map
  build
  DSH_TRACED=$release_dsh native_tests --bench function_order
}

command=${1:-}
shift || true
[ "$command" = run ] || use_local_caches
case $command in
  setup | build | demo | dist | lint | format | order) $command ;;
  run | bench | e2e | clients) $command "$@" ;;
  test) run_tests "$@" ;;
  -h | --help | help) usage ;;
  *) usage >&2 && exit 2 ;;
esac
