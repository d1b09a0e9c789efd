# Prints the work tree's diff against the commit $1, as `git diff-index --raw -z $3` does, cut at $2 bytes. It runs at
# the top of the work tree. The untracked files go into a copy of the index, so that git also finds a file that
# was moved with `mv`, and the repository is not changed.
set -e
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
index=$(git rev-parse --git-path index)
# Git compares a file's time with that of the index, so the copy must keep it.
[ ! -f "$index" ] || cp -p "$index" "$scratch/index"
export GIT_INDEX_FILE="$scratch/index"
# Prints the paths that git would fail on, such as those that the sandbox hides, or with `readable` the others.
select='wanted=$1; shift; for path; do
    kind=readable
    [ -L "$path" ] || [ -d "$path" ] || [ ! -e "$path" ] || { [ -f "$path" ] && [ -r "$path" ]; } || kind=unreadable
    [ $kind = readable ] || printf "Cannot read %s\\n" "$path" >&2
    [ $kind != "$wanted" ] || printf "%s\\0" "$path"
done'
git update-index -q --ignore-submodules --unmerged --refresh >/dev/null || true
git diff-files -z --name-only --ignore-submodules >"$scratch/changed"
xargs -0 sh -c "$select" sh unreadable <"$scratch/changed" | git update-index -z --assume-unchanged --stdin
git ls-files -z --others --exclude-standard >"$scratch/others"
xargs -0 sh -c "$select" sh readable <"$scratch/others" >"$scratch/untracked"
# An entry with no time counts as changed, so git reads its file.
empty=$(git hash-object -t blob /dev/null)
xargs -0 -r printf "100644 $empty\\t%s\\0" <"$scratch/untracked" | git update-index -z --index-info
base=${1:-$(git hash-object -t tree /dev/null)}
{
    git diff-index --raw -z "$3" -M --no-ext-diff --no-textconv --ignore-submodules=dirty "$base" -- ||
        echo $? >"$scratch/status"
} | head -c "$2"
# 141 is the signal that git gets once `head` has enough.
[ ! -f "$scratch/status" ] || [ "$(cat "$scratch/status")" = 141 ]
