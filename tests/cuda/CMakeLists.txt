# The library's own objects, on a mock in the place of CUDA's runtime. Each test needs a process of
# its own, since contexts and pools last as long as one.
find_package(Threads REQUIRED)
add_executable(cuda_mock_test mock.cpp mock_test.cpp ${TENON_OBJECTS})
tenon_configure(cuda_mock_test)
tenon_optimise(cuda_mock_test 0)
add_dependencies(cuda_mock_test tenon)
set(isolated ${TENON_OBJECTS})
list(FILTER isolated INCLUDE REGEX "\\.o$")
set_source_files_properties(${isolated} PROPERTIES GENERATED ON)
target_include_directories(cuda_mock_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(cuda_mock_test PRIVATE tenon_headers CUDA::toolkit GTest::gtest_main OpenMP::OpenMP_CXX
                      Threads::Threads ${CMAKE_DL_LIBS})
# CUB refuses a version that it was not compiled for.
get_target_property(gpus tenon_common CUDA_ARCHITECTURES)
string(REGEX MATCH "[0-9]+" gpu "${gpus}")
target_compile_definitions(cuda_mock_test PRIVATE TENON_TEST_PTX_VERSION=${gpu})
include(GoogleTest)
gtest_add_tests(TARGET cuda_mock_test SOURCES mock_test.cpp)

add_library(plugin MODULE plugin.cu)
tenon_configure(plugin)
tenon_hurry(plugin 0)
target_compile_options(plugin PRIVATE --default-stream=per-thread)
target_link_libraries(plugin PRIVATE tenon)
add_custom_command(TARGET plugin POST_BUILD COMMAND ${CMAKE_COMMAND} -E copy libplugin.so libplugin_again.so)
add_test_program(plugins_test plugins_test.cpp)
add_dependencies(plugins_test plugin)
add_run(plugins.cuda plugins_test --device=cuda)
