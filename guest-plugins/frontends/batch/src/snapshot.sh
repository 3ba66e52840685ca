# Functions for the scripts of workspace.rs. $0 is the task's folder, which holds the workspace and our repository.
set -eu

# Runs git on our repository, so that no setting of the user or the workspace can change a diff or run a program.
base() { GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 git --git-dir="$0/base" "$@"; }
snap() { base --work-tree="$0/workspace" "$@"; }

# Adds the files of the current folder: those that its own repository tracks, and those that it doesn't ignore. Git
# would record only the commit of a repository inside it, so those folders are left out, and get their own turn.
add_files() {
  {
    git --git-dir=.git -c core.fsmonitor=false ls-files -z 2>/dev/null || true
    (export GIT_INDEX_FILE="$0/base/no-index" && base --work-tree=. ls-files -z --others --exclude-standard)
  } | xargs -0 sh -c 'for file; do if [ -L "$file" ] || [ -f "$file" ]; then printf "%s\0" "$file"; fi; done' sh |
    snap update-index --add --replace -z --stdin
}
