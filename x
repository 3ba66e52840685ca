#!/usr/bin/env bash
# Builds, runs and tests dsh, getting what it needs first.
set -euo pipefail

root=$(cd "$(dirname "$0")" && pwd)
target=${CARGO_TARGET_DIR:-$root/target}
cache=${XDG_CACHE_HOME:-$HOME/.cache}
guest_target=wasm32-unknown-unknown
dsh=$target/release/dsh
rust_projects=("$root/sdk/templates/rust/src/lib.rs" "$root/tests/conformance/rust/src/lib.rs")

usage() {
  cat <<'USAGE'
Usage: ./x COMMAND [ARGUMENTS]

  demo         watch a replayed model fix a failing test; needs no key
  run TASK...  build, then run the headless profile in the current folder
  build        write target/release/dsh
  dist         pack that, with its manual and completions, into an archive
  bench [NAME] run a benchmark
  test         run every test
  surfaces     run only the tests of the web app, ACP, the SDK and external agents
  lint         check formatting, and run the linters and the type checkers
  format       format the code
  setup        only get the guest toolchain
USAGE
}

fail() {
  echo "x: $1" >&2
  exit 1
}

has() { command -v "$1" >/dev/null; }
native() { (cd "$root" && cargo "$@"); }
# A quick build is optimised less, and leaves compiling the plugins to the first run, which saves building the compiler twice.
release=(--release --locked ${DSH_QUICK_BUILD:+--no-default-features --config profile.release.opt-level=1})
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
  (need nodejs npm --version) || echo "x: without Node.js, dsh is built without its web app" >&2
  PATH=$PATH:$cache/dsh-toolchain/nodejs/bin
  native build "${release[@]}" --package dsh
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

# Unpacked rather than installed, which needs no root and starts no service.
get_registry() {
  local prefix=$cache/dsh-toolchain/docker-registry
  PATH=$PATH:$prefix/usr/bin
  has docker-registry && return
  has apt-get || fail "the tests need the CNCF Distribution registry on PATH, as docker-registry"
  mkdir -p "$prefix"
  (cd "$prefix" && { apt-get download docker-registry || { apt-get update && apt-get download docker-registry; }; } &&
    dpkg --extract docker-registry_*.deb .) >&2
}

# packages FOLDER: installs what its lock file lists, unless that has been done.
packages() {
  need nodejs npm --version
  [ "$1/node_modules/.package-lock.json" -nt "$1/package-lock.json" ] ||
    (cd "$1" && npm ci --ignore-scripts --no-audit --no-fund >&2)
}

# Playwright's own download is the last resort, since a distribution's build gets its security fixes.
get_browser() {
  if ! has chromium && has apt-get && [ "$(id -u)" = 0 ]; then
    { apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends chromium; } >&2
  fi
  CHROMIUM=${CHROMIUM:-$(command -v chromium || true)}
  export CHROMIUM
  [ -n "$CHROMIUM" ] || (cd "$root/tests/surfaces" && npx playwright install chromium)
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
  get_registry
  local venv=$target/mcp-sdk
  [ -x "$venv/bin/mcp" ] || { python3 -m venv "$venv" && "$venv/bin/pip" install --quiet 'mcp==1.28.*'; }
  export MCP_PYTHON=$venv/bin/python
}

run_tests() {
  setup
  get_counterparts
  guests test --locked --workspace --exclude 'test-guests-*' "$@"
  # On the release build, which starts and compiles components ten times as fast, and which `./x build` shares.
  native test "${release[@]}" --workspace "$@"
  # Arguments are for cargo, so a run that has a filter leaves these out.
  if [ $# = 0 ] || [ "$*" = --no-fail-fast ]; then test_surfaces; fi
}

test_surfaces() {
  packages "$root/tests/surfaces"
  get_browser
  (cd "$root/tests/surfaces" && DSH=$dsh npx playwright test "$@")
}

lint_guests() {
  guests fmt --all --check
  guests clippy --locked --workspace --all-targets -- -D warnings
}

lint_rust() {
  native fmt --all --check
  rustfmt --check --edition 2024 "${rust_projects[@]}"
  # As a release build, so that the plugins that it embeds are built only once.
  native clippy "${release[@]}" --workspace --all-targets -- -D warnings
  "$dsh" plugin new "$scratch/rust" --lang rust >/dev/null
  cp tests/conformance/common/wit/* "$scratch/rust/.dsh/wit/deps"
  for source in "${rust_projects[@]}"; do
    cp "$source" "$scratch/rust/src/lib.rs"
    (cd "$scratch/rust" && CARGO_PROFILE_DEV_DEBUG=false CARGO_TARGET_DIR=$target/guests cargo clippy -- -D warnings)
  done
}

lint_python() {
  need python python3 -c 'import ensurepip'
  local tools=$target/python-linters
  [ -x "$tools/bin/mypy" ] || { python3 -m venv "$tools" && "$tools/bin/pip" install --quiet 'ruff==0.17.8' 'mypy==2.5.0'; }
  "$tools/bin/ruff" check --no-cache clients examples sdk tests
  for source in clients/python sdk/python sdk/templates/python examples/plugins/python-loop examples/demo examples/batch; do
    MYPYPATH=sdk/python "$tools/bin/mypy" --strict --cache-dir "$tools/cache" --exclude '/test_' "$source"
  done
}

lint_js() {
  need nodejs npm --version
  local tools=$target/js-linters
  [ -x "$tools/node_modules/.bin/tsc" ] ||
    npm install --no-audit --no-fund --prefix "$tools" eslint@9.39 @eslint/js@9.39 typescript-eslint@8.46 typescript@5.9 @types/node@20
  # Beside the packages that it imports.
  cp sdk/js/eslint.config.mjs "$tools"
  "$tools/node_modules/.bin/eslint" --config "$tools/eslint.config.mjs" --max-warnings 0 clients examples guest-plugins sdk tests
  "$tools/node_modules/.bin/tsc" --strict --noEmit --checkJs --module nodenext --typeRoots "$tools/node_modules/@types" sdk/js/src/build.mjs
  "$tools/node_modules/.bin/tsc" --strict --noEmit --module nodenext --typeRoots "$tools/node_modules/@types" clients/typescript/*.ts
  packages webapp
  (cd webapp && npm run --silent lint)
  # The SDK's types follow from each project's world, so it is checked as a part of these.
  for source in sdk/templates/js examples/plugins/github-issues examples/plugins/ollama; do
    local project=$scratch/${source##*/}
    cp -R "$source" "$project"
    cp sdk/templates/js/tsconfig.json.template "$project/tsconfig.json"
    "$dsh" plugin build "$project"
    "$tools/node_modules/.bin/tsc" --project "$project"
  done
}

lint_c() {
  need clang-tools clang-tidy --version
  clang-tidy --quiet --config-file .clang-tidy sdk/c/*.c sdk/templates/c/*.c examples/plugins/*/*.c tests/conformance/c/*.c -- \
    -Isdk/c -idirafter "$(cc -print-file-name=include)" -Wall -Wextra -Wno-unknown-attributes
}

lint() {
  setup
  need shellcheck shellcheck --version
  need nodejs npm --version
  # The build that the tests use. The linters that don't need it fill the time that it leaves a core idle.
  native test "${release[@]}" --workspace --no-run &
  local building=$!
  scratch=$(mktemp -d)
  trap 'wait; rm -rf "$scratch"' EXIT
  cd "$root"
  shellcheck x .ci/run
  lint_python
  lint_c
  lint_guests
  # Projects get their SDK from the binary.
  wait $building
  lint_js
  lint_rust
}

dist() {
  build
  local name
  name=dsh-$("$dsh" --version | cut -d' ' -f2)-$(uname -m)-$(uname -s | tr '[:upper:]' '[:lower:]')
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  mkdir -p "$scratch/$name"/{bin,share/{doc/dsh,man/man1,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}}
  cd "$scratch/$name"
  cp "$dsh" bin
  cp -R "$root"/{README.md,docs,examples/demo} share/doc/dsh
  bin/dsh man >share/man/man1/dsh.1
  bin/dsh completions bash >share/bash-completion/completions/dsh
  bin/dsh completions zsh >share/zsh/site-functions/_dsh
  bin/dsh completions fish >share/fish/vendor_completions.d/dsh.fish
  tar -C "$scratch" -cJf "$target/$name.tar.xz" "$name"
  echo "$target/$name.tar.xz"
}

bench() {
  setup
  native bench --locked --package dsh --bench "${1:-overhead}"
}

format() {
  native fmt --all
  guests fmt --all
  rustfmt --edition 2024 "${rust_projects[@]}"
  packages "$root/webapp"
  (cd "$root/webapp" && npm run --silent format)
}

command=${1:-}
shift || true
case $command in
  setup | build | demo | dist | lint | format) $command ;;
  run | bench) $command "$@" ;;
  test) run_tests "$@" ;;
  surfaces) build && get_counterparts && test_surfaces "$@" ;;
  -h | --help | help) usage ;;
  *) usage >&2 && exit 2 ;;
esac
