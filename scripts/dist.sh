# Makes the release archive and tests it.

dist() {
  need python python3 --version
  build
  make_scratch
  local name
  name=dsh-$("$release_dsh" --version | cut -d' ' -f2)-$(uname -m)-$(uname -s | tr '[:upper:]' '[:lower:]')
  lay_out "$scratch/staged/$name"
  tar -C "$scratch/staged" -cJf "$scratch/$name.tar.xz" "$name"
  tar -C "$scratch" -xf "$scratch/$name.tar.xz"
  smoke_test "$scratch/$name/bin/dsh" >&2
  mv "$scratch/$name.tar.xz" "$target"
  echo "$target/$name.tar.xz"
}

# lay_out FOLDER: fills it with what the archive holds.
lay_out() (
  mkdir -p "$1"/{bin,share/{doc/dsh,man/man1,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}}
  cd "$1" || exit
  cp "$release_dsh" bin
  cp -R "$root"/{README.md,CHANGELOG.md,docs,examples/demo} share/doc/dsh
  bin/dsh man >share/man/man1/dsh.1
  bin/dsh completions bash >share/bash-completion/completions/dsh
  bin/dsh completions zsh >share/zsh/site-functions/_dsh
  bin/dsh completions fish >share/fish/vendor_completions.d/dsh.fish
)

# smoke_test DSH: the tests run a debug build, so this checks what only a release has, its precompiled plugins.
smoke_test() {
  local log=$scratch/smoke-test.log
  XDG_CACHE_HOME=$scratch/empty-cache DSH_LOG=debug run_demo "$1" 2>"$log" ||
    fail "the demo failed with the packed binary: $(tail -n 20 "$log")"
  (cd "$scratch/project" && python3 -B -m unittest) || fail "the demo did not fix its project with the packed binary"
  ! grep "compiling the component" "$log" || fail "the packed binary compiled plugins that should be precompiled"
}
