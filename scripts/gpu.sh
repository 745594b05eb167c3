#!/usr/bin/env bash
# All that CI cannot do, for a machine with a GPU: scripts/gpu.sh [verify|sanitize|accuracy|benchmark]...
# With no arguments it does all four, in some ten minutes. It needs MNIST and CIFAR-10 (see `epochal
# fetch`), and PyTorch for the benchmark. BACKENDS="cudnn" narrows it. Results go to build/gpu/.
set -euo pipefail
[[ -z ${EPOCHAL_DATA:-} ]] || EPOCHAL_DATA=$(realpath -m "$EPOCHAL_DATA")
cd "$(dirname "$0")/.."
source scripts/common.sh
read -ra backends <<<"${BACKENDS:-cudnn fused}"
backend_list=$(IFS=, && echo "${backends[*]}")
epochal=build/epochal

verify() {
    $epochal verify --backend "$backend_list" --json build/gpu/verify.json
}

# verify_under TOOL BACKENDS PRECISIONS FLAG...
verify_under() {
    compute-sanitizer --tool "$1" --error-exitcode 1 \
        $epochal verify --backend "$2" --precision "$3" "${@:4}"
}

# racecheck slows a kernel a hundredfold, so it takes only a few cases.
sanitize() {
    verify_under memcheck "$backend_list" fp32,bf16 --quick
    verify_under racecheck "$backend_list" fp32,bf16 --only pool
    if [[ $backend_list == *fused* ]]; then
        verify_under racecheck fused fp32,bf16 --only random-2
        # Its layers are wide enough for wgmma, whose kernels also make batchnorm's sums.
        EPOCHAL_FUSED_PATH=wide verify_under racecheck fused bf16 --only residual-wide
        EPOCHAL_FUSED_PATH=wide verify_under synccheck fused bf16 --quick
    fi
    if [[ $backend_list == *cudnn* ]]; then
        verify_under racecheck cudnn fp32,bf16 --only batchnorm
        # In bf16 these cases reach cuBLAS kernels within which racecheck reports hazards.
        verify_under racecheck cudnn fp32 --only random-2
    fi
}

accuracy() {
    local recipe
    for recipe in mnist-2016 mnist-mlp cifar10-keras; do
        $epochal reproduce $recipe --backend "$backend_list" --budget 600 --json build/gpu/$recipe.json
    done
}

benchmark() {
    python3 scripts/benchmark.py mnist-2016 cifar10-keras mnist-mlp --backend "$backend_list" \
        --precision fp32,bf16 --json build/gpu/benchmark.json
}

(($#)) || set -- verify sanitize accuracy benchmark
for stage; do
    [[ $stage =~ ^(verify|sanitize|accuracy|benchmark)$ ]] || {
        echo "usage: scripts/gpu.sh [verify|sanitize|accuracy|benchmark]..." >&2
        exit 2
    }
done
if [[ -z $(card_architectures) ]]; then
    echo "nvidia-smi shows no card here." >&2
    exit 3
fi
need_build_tools
install_missing
build build
mkdir -p build/gpu
for stage; do
    "$stage"
done
