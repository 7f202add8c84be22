# Shared by the package checks, which start at the top of the checkout and then work in a scratch folder outside it.
set -euo pipefail
root=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
    echo "$*" >&2
    exit 1
}

# expect TEXT COMMAND...: the command succeeds and prints the text.
expect() {
    local output
    output=$("${@:2}") || fail "'${*:2}' ended with status $?: $output"
    [[ $output == *"$1"* ]] || fail "'${*:2}' did not print '$1', but: $output"
}

# main_job PROGRAM leaves the checkpoints saved and copy, which are equal, and on-3 and weights.
main_job() {
    local status=0
    "$1" demo saved
    "$1" reshard saved on-3 --ranks 3
    [[ $(find on-3 -name 'rank-*' | wc -l) -eq 3 ]] || fail "on-3 does not have 3 rank files: $(ls on-3)"
    "$1" verify on-3
    "$1" diff saved on-3 model optimizer
    "$1" restore saved copy
    "$1" diff saved copy
    "$1" restore saved weights --skip optimizer
    "$1" diff saved weights >/dev/null || status=$?
    [[ $status -eq 1 ]] || fail "diff of different checkpoints ended with status $status, not 1"
}

# outside_project PREFIX builds a program against the library installed there, and runs it on main_job's results.
outside_project() {
    mkdir outside
    cp "$root/tests/packages/outside/CMakeLists.txt" "$root/tests/examples/compare.cpp" outside
    cmake -S outside -B outside/build -G Ninja -DCMAKE_PREFIX_PATH="$1"
    expect "=$1/lib" grep ^shardscope_DIR outside/build/CMakeCache.txt
    cmake --build outside/build
    expect same outside/build/outside saved copy
    expect different outside/build/outside saved weights
}
