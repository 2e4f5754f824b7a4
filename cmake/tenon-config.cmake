include("${CMAKE_CURRENT_LIST_DIR}/tenon-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/dropin_targets.cmake")
tenon_name_sycl_targets(tenon::dropin)
