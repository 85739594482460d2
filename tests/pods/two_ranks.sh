#!/usr/bin/env bash
# Runs pods under MPICH's launcher. From the root: ./bazelw --exec tests/pods/two_ranks.sh
set -euo pipefail
systola=bazel-bin/cli/systola
step=(run examples/data_parallel.hlo --devices 5)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
fail() {
  echo "FAIL: $1" >&2
  exit 1
}
# The job must end with an error by itself, before timeout ends it.
expect_failure() {
  local status=0 start=$SECONDS
  timeout -k 5 60 mpirun "${@:2}" >/dev/null 2>"$scratch/err" || status=$?
  ((status != 0 && SECONDS - start < 60)) || fail "the job outlived $1"
}

if ldd $systola | grep -q libmpi; then fail "a plain start needs MPI"; fi

$systola "${step[@]}" --output "$scratch/alone.safetensors" >/dev/null
mpirun -np 2 $systola "${step[@]}" --output "$scratch/ranks.safetensors" \
  --profile "$scratch/ranks.json" >"$scratch/out"
grep -q '"pod":{"devices":5,' "$scratch/ranks.json" || fail "the profile is not of the whole pod"
cmp "$scratch"/{alone,ranks}.safetensors || fail "two ranks give other bits"
[[ $(grep -c '^device time' "$scratch/out") == 1 ]] || fail "not exactly one rank printed"

mpirun -np 2 $systola bench --workload matmul --topology 2x3 --size 200,300,100 >/dev/null

# The second rank alone lacks its inputs, while the first waits for it.
expect_failure "a failure" -np 1 $systola "${step[@]}" --output "$scratch/never.npz" : \
  -np 1 $systola "${step[@]}" --inputs "$scratch/absent.npz"
grep -q '^rank 1: .*absent.npz: error' "$scratch/err" || fail "the failure was not reported"

# The second rank is killed in the middle of a long run.
long=("${step[@]}" --repeat 1000000 --output "$scratch/never.npz")
# Its wrapper leaves a mark only if the rank was still running when the kill came.
# shellcheck disable=SC2016
killer='timeout --foreground -s KILL 3 "$@"; [[ $? == 137 ]] && touch "$0"; exit 137'
expect_failure "a rank" -np 1 $systola "${long[@]}" : \
  -np 1 bash -c "$killer" "$scratch/killed" $systola "${long[@]}"
[[ -e $scratch/killed ]] || fail "the run ended before its rank was killed"
[[ ! -e $scratch/never.npz ]] || fail "a failed job wrote its output"
echo "two ranks: passed"
