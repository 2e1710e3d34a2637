find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# Each folder is one executable, FOLDER_test, so that `build/grok_test
# --gtest_filter='Captures*'` runs a few tests. They are compiled without
# optimisation, which takes half the time; the code under test is not.
function(grokd_test folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*_test.cc)
  add_executable(${folder}_test ${sources})
  target_compile_options(${folder}_test PRIVATE -O0)
  target_link_libraries(${folder}_test PRIVATE grokd_${folder} GTest::gmock_main ${ARGN})
  gtest_discover_tests(${folder}_test TEST_PREFIX ${folder}. NO_PRETTY_VALUES
                       DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 120)
endfunction()

grokd_test(base)
grokd_test(async)

add_library(test_databases STATIC store/databases.cc)
target_compile_definitions(test_databases PRIVATE GROKD_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(test_databases PUBLIC grokd_store_tables GTest::gmock absl::synchronization)
add_library(test_world STATIC support/fake_supervisor.cc support/world.cc)
target_link_libraries(test_world PUBLIC grokd_schedules GTest::gmock)
foreach(library test_databases test_world)
  target_compile_options(${library} PRIVATE -O0)
endforeach()

grokd_test(terms)
grokd_test(gateway)
grokd_test(store test_databases)
grokd_test(events)
foreach(folder turns sessions jobs goals schedules)
  grokd_test(${folder} test_world)
endforeach()
grokd_test(cluster test_databases test_world)
grokd_test(webhooks)

grokd_test(process)
target_sources(process_test PRIVATE ${PROJECT_SOURCE_DIR}/service/process/keeper/masker.cc)
add_executable(stand_in process/stand_in.cc)
add_dependencies(process_test stand_in grokd-keeper)
target_compile_definitions(process_test PRIVATE GROKD_STAND_IN="$<TARGET_FILE:stand_in>"
                                                GROKD_KEEPER="$<TARGET_FILE:grokd-keeper>")

grokd_test(grok)
target_sources(grok_test PRIVATE grok/translation.cc)
target_compile_definitions(grok_test PRIVATE GROKD_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")

grokd_test(rpc)
grokd_test(http)

add_subdirectory(fuzz)
add_subdirectory(robustness)
