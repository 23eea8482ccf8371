#!/bin/bash
# run.sh FOLDER TARGET SECONDS [FLAG]...: fuzzes one target for that many seconds of processor time.
# It starts again after each finding, so that one run gives many, and fails if there was a fault.
set -u
folder=$1 target=$2 wanted=$3
shift 3
case $target in
    dimensions) longest=256 ;;
    npy | safetensors) longest=1024 ;;
    tvm) longest=20000 ;;
    *) longest=4096 ;;
esac

mkdir -p "$folder/findings"
log=$folder/$target.log
: > "$log"
TIMEFORMAT='processor seconds: %0U %0S'
sum() { awk "/^$1/ { total += $2 } END { print total + 0 }" "$log"; }

# The entropic schedule spends half of the time on its own counts, with this many features.
spent=0
for ((starts = 0; spent < wanted && starts < 50; starts++)); do
    { time FUZZ_TARGET=$target "$folder/fuzzer" "$folder/corpora/$target" -entropic=0 \
        -artifact_prefix="$folder/findings/$target-" -max_total_time=$((wanted - spent + 5)) \
        -max_len=$longest -timeout=10 -print_final_stats=1 "$@"; } >> "$log" 2>&1
    spent=$(sum "processor seconds" '$3 + $4')
done

edges=$(grep -o 'cov: [0-9]*' "$log" | tail -1)
echo "$target: $spent seconds, $(sum stat::number_of_executed_units '$2') executions, ${edges#cov: } edges"

# Above, an input meets one other kind of request, so a rare form may never reach a given printer.
FUZZ_EVERY_VARIATION=1 FUZZ_TARGET=$target "$folder/fuzzer" "$folder/corpora/$target" -runs=0 \
    -artifact_prefix="$folder/findings/$target-" -max_len=$longest >> "$log" 2>&1

# One kernel may outlast its deadline, which the daemon meets by ending the worker. So a slow input
# is kept to be looked at, but is no fault.
[ -n "$edges" ] && ! grep -E "Test unit written to .*-(crash|leak|oom)-" "$log"
