// Included in the place of sycl-tla's headers that Tenon has nothing for.
#pragma once

#error \
    "Tenon's drop-in for sycl-tla does not cover this header. It has only the GEMM that CollectiveBuilder, GemmUniversal and GemmUniversalAdapter make: see Tenon's docs/migration.md."
