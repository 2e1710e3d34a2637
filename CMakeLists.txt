cmake_minimum_required(VERSION 3.25)
project(grokd VERSION 0.1.0 LANGUAGES C CXX)

option(GROKD_CONSOLE "Build the web console, if there is an npm" ON)
option(GROKD_TESTS "Build the tests" OFF)
option(GROKD_BENCHMARKS "Build the benchmarks" OFF)
set(GROKD_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # The base directory lets checkouts in different places share the cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
add_link_options(LINKER:--as-needed)
if(GROKD_SANITIZE)
  add_compile_options(-fsanitize=${GROKD_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -g1 -O1 -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${GROKD_SANITIZE})
endif()
if(GROKD_SANITIZE OR CMAKE_BUILD_TYPE STREQUAL Debug)
  add_compile_definitions(GROKD_CHECK_THREADS)
endif()
if(GROKD_SANITIZE MATCHES thread)
  # Or Protobuf's headers add fields to maps that the installed library does not have.
  # The standard library must still be told.
  add_compile_options(-U__SANITIZE_THREAD__ -D_GLIBCXX_TSAN=1)
  add_compile_options(-Wno-tsan) # It warns of each of the fences in Asio.
endif()

# Current Protobuf installs a package file; Debian 12's needs CMake's module.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED)
endif()
find_package(absl CONFIG REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED)
find_package(CURL 7.87 REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)
find_package(PostgreSQL 14 REQUIRED)
find_package(simdjson CONFIG REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
find_package(tomlplusplus CONFIG REQUIRED)
find_package(zstd CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
# The prefix "re2" would leave a re2_FOUND in the cache, which breaks gRPC's own search for it.
pkg_check_modules(libre2 REQUIRED IMPORTED_TARGET re2)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

include_directories(${PROJECT_SOURCE_DIR})

add_subdirectory(proto)
add_subdirectory(service)
add_subdirectory(clients)
add_subdirectory(deploy)
if(GROKD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(GROKD_BENCHMARKS)
  add_subdirectory(bench)
endif()
