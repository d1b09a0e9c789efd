# Prints the work tree's diff against the commit $1, as `git diff-index --raw -z -p` does, cut at $2 bytes. It runs at
# the top of the work tree. The untracked files go into a copy of the index, so that git also finds a file that
# was moved with `mv`, and the repository is not changed.
set -e
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
index=$(git rev-parse --git-path index)
# Git compares a file's time with that of the index, so the copy must keep it.
[ ! -f "$index" ] || cp -p "$index" "$scratch/index"
export GIT_INDEX_FILE="$scratch/index"
git update-index -q --ignore-submodules --unmerged --refresh >/dev/null || true
git ls-files -z --others --exclude-standard >"$scratch/untracked"
# An entry with no time counts as changed, so git reads its file.
empty=$(git hash-object -t blob /dev/null)
xargs -0 -r printf "100644 $empty\\t%s\\0" <"$scratch/untracked" | git update-index -z --index-info
base=${1:-$(git hash-object -t tree /dev/null)}
{
    git diff-index --raw -z -p -M --no-ext-diff --no-textconv --ignore-submodules=dirty "$base" -- ||
        echo $? >"$scratch/status"
} | head -c "$2"
# 141 is the signal that git gets once `head` has enough.
[ ! -f "$scratch/status" ] || [ "$(cat "$scratch/status")" = 141 ]
