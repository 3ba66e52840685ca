#!/usr/bin/env bash
# Builds, runs and tests dsh, getting what it needs first.
set -euo pipefail

root=$(cd "$(dirname "$0")" && pwd)
target=${CARGO_TARGET_DIR:-$root/target}
cache=${XDG_CACHE_HOME:-$HOME/.cache}
guest_target=wasm32-unknown-unknown
dsh=$target/release/dsh

usage() {
  cat <<'USAGE'
Usage: ./x COMMAND [ARGUMENTS]

  demo         watch a replayed model fix a failing test; needs no key
  run TASK...  build, then run the headless profile in the current folder
  build        write target/release/dsh
  test         run every test
  lint         check formatting, and run the linters and the type checker
  format       format the Rust code
  setup        only get the guest toolchain
USAGE
}

fail() {
  echo "x: $1" >&2
  exit 1
}

has() { command -v "$1" >/dev/null; }
native() { (cd "$root" && cargo "$@"); }
guests() { (cd "$root/guest-plugins" && CARGO_TARGET_DIR=$target/guests cargo "$@"); }

# Plugins need the guest target's standard library. The build finds it in either place.
setup() {
  has cargo || fail "Rust is not installed; get it from https://rustup.rs"
  local fallback=$cache/dsh-toolchain/rust-1.96.0
  [ -d "$(cd "$root" && rustc --print target-libdir --target $guest_target)" ] && return
  [ -d "$fallback/lib/rustlib/$guest_target" ] && return
  has rustup && (cd "$root" && rustup target add $guest_target) && return
  has micromamba || fail "can't get the $guest_target target: neither rustup nor micromamba could supply it"
  micromamba create --yes --quiet --prefix "$fallback" --channel conda-forge rust=1.96.0 rust-std-$guest_target=1.96.0 >&2
}

# need PACKAGE CHECK...: puts a package from conda-forge on PATH, unless the check passes without it.
need() {
  local package=$1 prefix=$cache/dsh-toolchain/$1
  shift
  "$@" >/dev/null 2>&1 && return
  if [ ! -d "$prefix/bin" ]; then
    has micromamba || fail "\`$*\` fails: install $package, or install micromamba so that ./x can"
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$package" >&2
  fi
  PATH=$PATH:$prefix/bin
  "$@" >/dev/null 2>&1 || PATH=$prefix/bin:$PATH
}

build() {
  setup
  native build --release --locked --package dsh
}

demo() {
  need python python3 --version
  build
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  cp -R "$root/examples/demo/project" "$scratch/project"
  cd "$scratch/project"
  DSH_HOME=$scratch/home "$dsh" run --profile headless --patch "$root/examples/demo/replay.yml" \
    "One of the tests fails. Find out why and fix it."
}

run() {
  build
  case " $* " in
    *" --profile"*) exec "$dsh" run "$@" ;;
    *) exec "$dsh" run --profile headless "$@" ;;
  esac
}

# The programs and servers that the tests work with.
get_counterparts() {
  need git git --version
  need python python3 -c 'import ensurepip'
  need nodejs npm --version
  need powershell pwsh -Version
  need clang-tools clangd --version
  need pyright command -v pyright-langserver
  need openssh sshd -V
  # Run by root, sshd wants an account and a folder for the part of it that faces the network.
  if [ "$(id -u)" = 0 ]; then
    id sshd >/dev/null 2>&1 || useradd --system --no-create-home --shell /usr/sbin/nologin sshd
    mkdir -p /run/sshd /var/empty
  fi
  local venv=$target/mcp-sdk
  [ -x "$venv/bin/mcp" ] || { python3 -m venv "$venv" && "$venv/bin/pip" install --quiet 'mcp==1.28.*'; }
  export MCP_PYTHON=$venv/bin/python
}

run_tests() {
  setup
  get_counterparts
  guests test --locked --workspace --exclude 'test-guests-*' "$@"
  # On the release build, which starts and compiles components ten times as fast, and which `./x build` shares.
  native test --release --locked --workspace "$@"
}

lint() {
  setup
  need python python3 -c 'import ensurepip'
  need shellcheck shellcheck --version
  local python=$target/python-linters
  [ -x "$python/bin/mypy" ] || { python3 -m venv "$python" && "$python/bin/pip" install --quiet ruff mypy; }
  native fmt --all --check
  guests fmt --all --check
  guests clippy --locked --workspace --all-targets -- -D warnings
  # As a release build, so that the plugins that it embeds are built only once.
  native clippy --release --locked --workspace --all-targets -- -D warnings
  cd "$root"
  shellcheck x .ci/run
  "$python/bin/ruff" check --no-cache examples tests/servers
  "$python/bin/mypy" --strict --cache-dir "$python/cache" --exclude '/test_' examples
}

command=${1:-}
shift || true
case $command in
  setup | build | demo | lint) $command ;;
  run) run "$@" ;;
  test) run_tests "$@" ;;
  format) native fmt --all && guests fmt --all ;;
  -h | --help | help) usage ;;
  *) usage >&2 && exit 2 ;;
esac
