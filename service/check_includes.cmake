# Fails if a file in FOLDER includes a header of a folder that is neither its own nor in ALLOWED.
# A folder within another that has its own list, in NESTED, is left to its own check.
cmake_minimum_required(VERSION 3.25)
string(REPLACE "," ";" allowed "${FOLDER},${ALLOWED}")
string(REPLACE "," ";" nested "${NESTED}")
file(GLOB_RECURSE files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${FOLDER}/*.h ${FOLDER}/*.cc)

# The library that a path below service/ belongs to.
function(owner_of path result)
  cmake_path(GET path PARENT_PATH folder)
  if(NOT folder IN_LIST nested)
    string(REGEX REPLACE "/.*" "" folder "${folder}")
  endif()
  set(${result} "${folder}" PARENT_SCOPE)
endfunction()

foreach(file IN LISTS files)
  owner_of(${file} owner)
  if(NOT owner STREQUAL FOLDER)
    continue()
  endif()
  file(STRINGS ${file} includes REGEX "^#include \"service/")
  list(TRANSFORM includes REPLACE "^#include \"service/([^\"]*)\".*" "\\1")
  foreach(header IN LISTS includes)
    owner_of(${header} owner)
    if(NOT owner IN_LIST allowed)
      message(FATAL_ERROR "service/${file} includes service/${header}, but service/CMakeLists.txt "
                          "does not let ${FOLDER} use ${owner}")
    endif()
  endforeach()
endforeach()
