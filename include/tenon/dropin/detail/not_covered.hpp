// Included in the place of sycl-tla's headers that Tenon has nothing for.
#pragma once

#error \
    "Tenon's drop-in for sycl-tla does not cover this header. It has only the GEMM that GemmUniversal and GemmUniversalAdapter make, and the helpers of its examples: see Tenon's docs/migration.md."
