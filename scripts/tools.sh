# Gets the programs that builds and tests need. They go under the target folder, and nothing is installed system-wide.

tools=$target/tools
guest_target=wasm32-unknown-unknown
# Where `setup` puts a second Rust toolchain if rustup can't add the target. A plain `cargo build` looks there too.
fallback_rust=${XDG_CACHE_HOME:-$HOME/.cache}/dsh-toolchain/rust-1.96.0

# Keeps the caches of dsh, pip and npm out of the user's home.
use_local_caches() {
  export XDG_CACHE_HOME=$tools/cache npm_config_cache=$tools/cache/npm
}

# conda_install PREFIX PACKAGES...
# micromamba always writes to the home folder, so it gets one of its own, with the user's settings.
conda_install() {
  local home=$tools/cache/mamba
  mkdir -p "$home"
  ln -sf "$HOME"/.{condarc,mambarc} "$home"
  HOME=$home MAMBA_ROOT_PREFIX=$home micromamba create --yes --quiet --channel conda-forge --prefix "$@" >&2
}

# Plugins need the standard library of the guest target.
setup() {
  has cargo || fail "Rust is not installed; get it from https://rustup.rs"
  [ -d "$(cd "$root" && rustc --print target-libdir --target $guest_target)" ] && return
  if [ ! -d "$fallback_rust/lib/rustlib/$guest_target" ]; then
    has rustup && (cd "$root" && rustup target add $guest_target) && return
    has micromamba || fail "can't get the $guest_target target: neither rustup nor micromamba could supply it"
    conda_install "$fallback_rust" rust=1.96.0 rust-std-$guest_target=1.96.0
  fi
  mkdir -p "$XDG_CACHE_HOME/dsh-toolchain"
  ln -sfn "$fallback_rust" "$XDG_CACHE_HOME/dsh-toolchain/${fallback_rust##*/}"
}

# need PACKAGE CHECK...: puts a package from conda-forge on PATH, unless the check passes without it.
need() {
  local package=$1 prefix=$tools/$1
  shift
  "$@" >/dev/null 2>&1 && return
  if [ ! -d "$prefix/bin" ]; then
    has micromamba || fail "\`$*\` fails: install $package, or install micromamba so that ./x can"
    conda_install "$prefix" "$package"
  fi
  PATH=$PATH:$prefix/bin
  "$@" >/dev/null 2>&1 || PATH=$prefix/bin:$PATH
}

# unpack_debian PACKAGE: unpacks it into $tools/PACKAGE, with the dependencies that the system lacks. This needs no root.
unpack_debian() {
  local prefix=$tools/$1 apt=$tools/cache/apt archive
  [ -d "$prefix" ] && return
  rm -rf "$apt/archives" "$prefix.partial"
  mkdir -p "$apt"/{lists,archives}/partial "$prefix.partial"
  local options=(--quiet --quiet -o Dir::State::lists="$apt/lists" -o Dir::Cache="$apt" -o Debug::NoLocking=true
    -o APT::Sandbox::User="$(id -un)")
  # A source that can't be reached is no reason to stop, as another may have the package.
  apt-get "${options[@]}" update >&2 || true
  apt-get "${options[@]}" install --yes --download-only --reinstall --no-install-recommends "$1" >&2
  for archive in "$apt"/archives/*.deb; do dpkg --extract "$archive" "$prefix.partial"; done
  mv "$prefix.partial" "$prefix"
}

# npm_install FOLDER: installs what its lock file lists, unless that has been done.
npm_install() {
  need nodejs npm --version
  [ "$1/node_modules/.package-lock.json" -nt "$1/package-lock.json" ] ||
    (cd "$1" && npm ci --ignore-scripts --no-audit --no-fund >&2)
}

get_registry() {
  has docker-registry && return
  has apt-get || fail "the tests need the CNCF Distribution registry on PATH, as docker-registry"
  unpack_debian docker-registry
  PATH=$PATH:$tools/docker-registry/usr/bin
}

# Playwright's own download is the last resort, since a distribution's build gets its security fixes.
get_browser() {
  export CHROMIUM=${CHROMIUM:-$(command -v chromium || true)}
  [ -n "$CHROMIUM" ] && return
  if has apt-get && grep -qx ID=debian /etc/os-release; then
    unpack_debian chromium
    CHROMIUM=$tools/chromium/chromium
    cp "$root/scripts/chromium" "$CHROMIUM"
  else
    (cd "$root/tests/clients" && npx playwright install chromium)
  fi
}

get_firefox() {
  export FIREFOX=${FIREFOX:-$(command -v firefox || true)}
  [ -n "$FIREFOX" ] && return
  has micromamba || fail "the tests need Firefox: install it, or install micromamba so that ./x can"
  [ -x "$tools/firefox/bin/firefox" ] || conda_install "$tools/firefox" firefox gtk3 alsa-lib
  export FIREFOX=$tools/firefox/bin/firefox FIREFOX_LIBRARIES=$tools/firefox/lib
}

# The programs and servers that the tests work with.
get_test_tools() {
  setup
  need git git --version
  need python python3 -c 'import ensurepip'
  need nodejs npm --version
  need powershell command -v pwsh
  need clang-tools clangd --version
  need pyright command -v pyright-langserver
  need openssh sshd -V
  need postgresql initdb --version
  need curl curl --version
  need go-nocgo go version
  get_registry
  local venv=$tools/mcp-sdk
  [ -x "$venv/bin/mcp" ] || { python3 -m venv "$venv" && "$venv/bin/pip" install --quiet 'mcp==1.28.*'; }
  export MCP_PYTHON=$venv/bin/python
}
