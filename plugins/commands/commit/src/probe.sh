# Runs at the top of the work tree, and prints fields that each end with a NUL: git's path, the index's path, what
# stands in the way of a commit, and for each hook that a commit may run its path, its real path and its checksum.
obstacle=
git var GIT_AUTHOR_IDENT >/dev/null 2>&1 && git var GIT_COMMITTER_IDENT >/dev/null 2>&1 || obstacle=identity
own=$(git rev-parse --absolute-git-dir) || exit
for mark in REVERT_HEAD CHERRY_PICK_HEAD MERGE_HEAD rebase-apply rebase-merge; do
    [ ! -e "$own/$mark" ] || obstacle=$mark
done
printf '%s\0' "$(command -v git)" "$own/index" "$obstacle"
hooks=$(git rev-parse --git-path hooks) || exit
for name in pre-commit prepare-commit-msg commit-msg post-commit post-index-change reference-transaction; do
    hook=$hooks/$name
    [ -x "$hook" ] || continue
    printf '%s\0' "$hook" "$(readlink -f -- "$hook")" "$([ ! -f "$hook" ] || sha256sum <"$hook")"
done
