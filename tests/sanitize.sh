#!/bin/sh
# Build a copy of the package with bounds checks and AddressSanitizer, and test each instruction set.
set -eu
python="$PWD/.venv/bin/python"
build_directory=$(mktemp -d)
trap 'rm -rf "$build_directory"' EXIT
cp -R ext oilkernel paper tests setup.py pyproject.toml README.md LICENSE "$build_directory"
cd "$build_directory"
find oilkernel -name '*.so' -delete
OILKERNEL_SANITIZE=1 "$python" setup.py --quiet build_ext --inplace

export ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc
export LD_PRELOAD="$(${CC:-cc} -print-file-name=libasan.so) $(${CC:-cc} -print-file-name=libstdc++.so)"
for instruction_set in $("$python" -c 'from oilkernel._ext import cpu; print(*cpu.get_instruction_sets())'); do
    echo "Testing the $instruction_set build"
    OILKERNEL_SIMD=$instruction_set "$python" -m pytest --quiet --capture=sys -W error::pytest.PytestUnraisableExceptionWarning \
        tests/surface tests/density tests/regression tests/forecasting tests/mechanisms tests/market/filters \
        tests/market/early_exercise tests/core --ignore tests/regression/test_moment_regressions.py \
        -k 'not workflow and not saved_run'  # these build a results directory, and LaTeX fails under ASan
done
