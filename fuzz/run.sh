#!/bin/bash
# Fuzzes every target for SECONDS (default: 10). Needs `cargo install cargo-fuzz` and a C++ compiler.
# With no sanitizer it builds on stable Rust; the parsers have no unsafe code for one to watch.
set -euo pipefail
cd "$(dirname "$(realpath "$0")")/.."

# The same versions as the product.
cp Cargo.lock fuzz/
for target in $(cargo fuzz list); do
    mkdir -p "fuzz/corpus/$target"
    cargo fuzz run --sanitizer none --dev "$target" "fuzz/corpus/$target" fuzz/seeds tests/fixtures/reports \
        -- -max_total_time="${1:-10}" -timeout=20 -verbosity=0 -print_final_stats=1
done
