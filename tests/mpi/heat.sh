#!/usr/bin/env bash
# Usage: heat.sh EXAMPLE LAUNCHER...
#
# The heat example must match the exact solution, and give the same bits as one process on 1 to 4
# ranks. A cube of 2 leaves a rank empty.
set -euo pipefail

folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT

# run SIZE NAME [LAUNCHER...]
run() {
    "${@:3}" "$example" "$1" 12 "$folder/$2.npy" | tee "$folder/report"
    awk '/^largest error/ { small = $3 + 0 < 1e-14 && $3 ~ /^[0-9]/ } END { exit !small }' \
        "$folder/report"
}

example=$1
run 37 alone "${@:2}" 1
for ranks in 2 3 4; do
    run 37 shared "${@:2}" "$ranks"
    cmp "$folder/alone.npy" "$folder/shared.npy"
done
run 2 alone "${@:2}" 1
run 2 shared "${@:2}" 3
cmp "$folder/alone.npy" "$folder/shared.npy"
