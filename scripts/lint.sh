# Formats the code and checks it, in every language.

rust_projects=("$root/sdk/templates/rust/src/lib.rs" "$root/tests/conformance/rust/src/lib.rs")

lint_guests() {
  guests fmt --all --check
  guests clippy --locked --workspace --all-targets -- -D warnings
}

lint_rust() {
  native fmt --all --check
  rustfmt --check --edition 2024 "${rust_projects[@]}"
  native clippy "${debug[@]}" --workspace --all-targets -- -D warnings
  "$debug_dsh" plugin new "$scratch/rust" --lang rust >/dev/null
  # `dsh plugin build` would raise the versions in the project's WIT like this.
  sed "s/@1\.0\.0/@$(sed -n 's/^package dsh:plugin@\(.*\);/\1/p' wit/plugin.wit)/" tests/conformance/common/wit/probe.wit \
    >"$scratch/rust/.dsh/wit/deps/probe.wit"
  for source in "${rust_projects[@]}"; do
    cp "$source" "$scratch/rust/src/lib.rs"
    (cd "$scratch/rust" && CARGO_PROFILE_DEV_DEBUG=false CARGO_TARGET_DIR=$target/guests cargo clippy -- -D warnings)
  done
}

lint_python() {
  need python python3 -c 'import ensurepip'
  local linters=$tools/python-linters
  [ -x "$linters/bin/mypy" ] || { python3 -m venv "$linters" && "$linters/bin/pip" install --quiet 'ruff==0.17.8' 'mypy==2.5.0'; }
  "$linters/bin/ruff" check --no-cache clients examples sdk tests
  for source in clients/python sdk/python sdk/templates/python examples/plugins/python-loop examples/demo examples/batch; do
    MYPYPATH=sdk/python "$linters/bin/mypy" --strict --cache-dir "$linters/cache" --exclude '/test_' "$source"
  done
}

lint_js() {
  need nodejs npm --version
  local linters=$tools/js-linters
  [ -x "$linters/node_modules/.bin/tsc" ] ||
    npm install --no-audit --no-fund --prefix "$linters" eslint@9.39 @eslint/js@9.39 typescript-eslint@8.46 typescript@5.9 @types/node@20
  # The config must lie beside the packages that it imports.
  cp sdk/js/eslint.config.mjs "$linters"
  "$linters/node_modules/.bin/eslint" --config "$linters/eslint.config.mjs" --max-warnings 0 clients examples guest-plugins sdk tests
  "$linters/node_modules/.bin/tsc" --strict --noEmit --checkJs --module nodenext --typeRoots "$linters/node_modules/@types" sdk/js/src/build.mjs
  "$linters/node_modules/.bin/tsc" --strict --noEmit --module nodenext --typeRoots "$linters/node_modules/@types" clients/typescript/*.ts
  "$linters/node_modules/.bin/tsc" --strict --noEmit --target esnext --module preserve --allowImportingTsExtensions sdk/js/src/web/*.ts
  # The runner's build generates the types of its bridge.
  local runner=guest-plugins/npm/npm-runner/js
  cp "$(printf '%s\0' "$target"/guests/"$guest_target"/quick/build/dsh-npm-runner-*/out/wit.d.ts | xargs -0 ls -t | head -1)" $runner/src
  npm_install $runner
  "$linters/node_modules/.bin/tsc" --project $runner --typeRoots "$linters/node_modules/@types"
  npm_install webapp
  (cd webapp && npm run --silent lint)
  # The SDK's types follow from each project's world, so it is checked as a part of these.
  for source in sdk/templates/js examples/plugins/github-issues examples/plugins/ollama; do
    local project=$scratch/${source##*/}
    cp -R "$source" "$project"
    cp sdk/templates/js/tsconfig.json.template "$project/tsconfig.json"
    "$debug_dsh" plugin build "$project"
    "$linters/node_modules/.bin/tsc" --project "$project"
  done
}

lint_c() {
  need clang-tools clang-tidy --version
  clang-tidy --quiet --config-file .clang-tidy sdk/c/*.c sdk/templates/c/*.c examples/plugins/*/*.c tests/conformance/c/*.c -- \
    -Isdk/c -idirafter "$(cc -print-file-name=include)" -Wall -Wextra -Wno-unknown-attributes
}

lint_go() {
  need go-nocgo go version
  local unformatted
  unformatted=$(gofmt -l examples)
  [ -z "$unformatted" ] || fail "run gofmt -w on $unformatted"
  (cd examples/plugins/go-hello && GOOS=wasip1 GOARCH=wasm go vet)
}

lint() {
  setup
  need shellcheck shellcheck --version
  need nodejs npm --version
  # This is the build that the tests use. The linters that don't need it run meanwhile.
  native_tests --no-run &
  local building=$!
  make_scratch
  cd "$root"
  shellcheck --check-sourced --external-sources x .ci/run scripts/chromium scripts/wasm-cc
  shellcheck --shell sh --exclude SC2016 guest-plugins/frontends/batch/src/snapshot.sh
  lint_python
  lint_c
  lint_go
  lint_guests
  # Projects get their SDK from the binary.
  wait $building
  lint_js
  lint_rust
}

format() {
  native fmt --all
  guests fmt --all
  rustfmt --edition 2024 "${rust_projects[@]}"
  npm_install "$root/webapp"
  (cd "$root/webapp" && npm run --silent format)
}
