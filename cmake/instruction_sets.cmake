# The CPU instruction sets, plainest first, and the flags of each.
#   TENON_INSTRUCTION_SETS  all that tiles are written for, on this processor family
#   TENON_LIBRARY_TARGETS   those that the library's kernels are compiled for
#   TENON_CONV_TARGETS      those that its convolutions are compiled for
#   TENON_DECODING_TARGETS  those that its micro-kernels for quantized weights are compiled for
#   TENON_HOST_SETS         those that the building machine can run
#   TENON_RUN_SETS          those on which the library's tests can run, here or on an emulator

set(TENON_FLAGS_portable -DTENON_PORTABLE)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(TENON_INSTRUCTION_SETS portable avx2 avx2_vnni avx512 avx512_vnni avx512_bf16 amx)
  set(TENON_LIBRARY_TARGETS ${TENON_INSTRUCTION_SETS})
  set(TENON_FLAGS_avx2 -mavx2 -mfma -mf16c)
  set(TENON_FLAGS_avx2_vnni ${TENON_FLAGS_avx2} -mavxvnni)
  set(TENON_FLAGS_avx512 ${TENON_FLAGS_avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  set(TENON_FLAGS_avx512_vnni ${TENON_FLAGS_avx512} -mavx512vnni)
  set(TENON_FLAGS_avx512_bf16 ${TENON_FLAGS_avx512_vnni} -mavx512bf16)
  set(TENON_FLAGS_amx ${TENON_FLAGS_avx512_bf16} -mamx-tile -mamx-int8 -mamx-bf16)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(TENON_INSTRUCTION_SETS portable neon neon_dot neon_matrix)
  set(TENON_LIBRARY_TARGETS portable neon neon_dot)
  set(TENON_FLAGS_neon "")
  set(TENON_FLAGS_neon_dot -march=armv8.2-a+dotprod)
  set(TENON_FLAGS_neon_matrix -march=armv8.2-a+dotprod+i8mm+bf16)
else()
  set(TENON_INSTRUCTION_SETS portable)
  set(TENON_LIBRARY_TARGETS portable)
endif()

# The word in /proc/cpuinfo that shows each.
set(host_features "")
if(EXISTS /proc/cpuinfo AND NOT CMAKE_CROSSCOMPILING)
  file(STRINGS /proc/cpuinfo host_features REGEX "^(flags|Features)" LIMIT_COUNT 1)
endif()
set(sets avx2 avx2_vnni avx512 avx512_vnni avx512_bf16 amx neon neon_dot neon_matrix)
set(words avx2 avx_vnni avx512bw avx512_vnni avx512_bf16 amx_bf16 asimd asimddp i8mm)
set(TENON_HOST_SETS portable)
foreach(isa word IN ZIP_LISTS sets words)
  if(isa IN_LIST TENON_INSTRUCTION_SETS AND "${host_features} " MATCHES " ${word} ")
    list(APPEND TENON_HOST_SETS ${isa})
  endif()
endforeach()

list(GET TENON_HOST_SETS -1 TENON_BEST_HOST_SET)

set(TENON_RUN_SETS ${TENON_HOST_SETS})
if(CMAKE_CROSSCOMPILING)
  # An emulator is slow, and the portable code is the same as on the building machine.
  set(TENON_RUN_SETS ${TENON_LIBRARY_TARGETS})
  list(REMOVE_ITEM TENON_RUN_SETS portable)
endif()

if(TENON_NATIVE)
  list(JOIN TENON_HOST_SETS "|" runnable)
  list(FILTER TENON_LIBRARY_TARGETS INCLUDE REGEX "^(${runnable})$")
  if(avx512 IN_LIST TENON_LIBRARY_TARGETS)
    list(FILTER TENON_LIBRARY_TARGETS EXCLUDE REGEX "^avx2")
  endif()
endif()

# Convolutions have no integer types.
set(TENON_CONV_TARGETS ${TENON_LIBRARY_TARGETS})
list(FILTER TENON_CONV_TARGETS INCLUDE REGEX "^(portable|avx2|avx512|avx512_bf16|amx|neon)$")

# Quantized weights are multiplied in f32, or by dot products of bytes.
set(TENON_DECODING_TARGETS ${TENON_LIBRARY_TARGETS})
list(REMOVE_ITEM TENON_DECODING_TARGETS avx512_bf16 amx)

# Merges a target's objects into one in which only the symbols that match the patterns are global. The
# linker keeps just one copy of an inline function, such as the standard library's, and it could
# otherwise be a copy that needs the newest instructions.
function(tenon_isolate result target)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${target}.o)
  # AddressSanitizer registers a library's globals once, by a flag that all its objects share.
  list(APPEND ARGN ___asan_globals_registered)
  list(TRANSFORM ARGN PREPEND --keep-global-symbol=)
  target_compile_options(${target} PRIVATE -fno-lto $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
  add_custom_command(OUTPUT ${object} DEPENDS ${target} $<TARGET_OBJECTS:${target}>
    COMMAND ${CMAKE_LINKER} -r --force-group-allocation $<TARGET_OBJECTS:${target}> -o ${object}
    COMMAND ${CMAKE_OBJCOPY} --wildcard ${ARGN} ${object}
    COMMAND_EXPAND_LISTS VERBATIM)
  set(${result} ${object} PARENT_SCOPE)
endfunction()
