# grokd_library(FOLDER [USES FOLDER...] [LINKS LIBRARY...])
#
# Makes a folder into the library grokd_FOLDER. Its files may include headers only from base, async
# and the folders that it USES, which must come before it here. The build fails otherwise.
set(nested store/sql store/log store/tables)
function(grokd_library folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LINKS")
  foreach(common base async)
    if(TARGET grokd_${common})
      list(APPEND arg_USES ${common})
    endif()
  endforeach()
  string(REPLACE / _ name grokd_${folder})
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/*.cc ${folder}/*.h)
  list(FILTER files EXCLUDE REGEX "/process/keeper/|/sandbox/landlock/|/gateway/main.cc")
  if(folder STREQUAL store)
    list(FILTER files EXCLUDE REGEX "/store/[a-z]+/[^/]+$")
  endif()

  set(checked ${CMAKE_CURRENT_BINARY_DIR}/${name}.checked)
  list(JOIN arg_USES , allowed)
  list(JOIN nested , nested)
  add_custom_command(
    OUTPUT ${checked}
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${folder} -DALLOWED=${allowed} -DNESTED=${nested} -P
            check_includes.cmake
    COMMAND ${CMAKE_COMMAND} -E touch ${checked}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    DEPENDS ${files} check_includes.cmake
    COMMENT "Checking the includes of ${folder}")
  add_custom_target(${name}_includes DEPENDS ${checked})
  add_library(${name} STATIC ${files})
  add_dependencies(${name} ${name}_includes)
  foreach(used IN LISTS arg_USES)
    string(REPLACE / _ library grokd_${used})
    if(NOT TARGET ${library})
      message(FATAL_ERROR "${folder} uses ${used}, which does not come before it")
    endif()
    target_link_libraries(${name} PUBLIC ${library})
  endforeach()
  target_link_libraries(${name} PUBLIC ${arg_LINKS})
endfunction()

# Lets TARGET's sources #include "NAME.inc", which is the bytes of the files.
function(grokd_embed target name)
  set(output ${PROJECT_BINARY_DIR}/gen/${name}.inc)
  list(JOIN ARGN "," inputs)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DINPUTS=${inputs} -DOUTPUT=${output} -P embed.cmake
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    DEPENDS ${ARGN} embed.cmake)
  target_sources(${target} PRIVATE ${output})
endfunction()

grokd_proto_library(grokd_standard_proto ${CMAKE_CURRENT_SOURCE_DIR}/rpc/standard
                    error_details.proto health.proto reflection.proto)
grokd_proto_library(grokd_terms_proto ${CMAKE_CURRENT_SOURCE_DIR}/terms turn_spec.proto)
target_link_libraries(grokd_terms_proto PUBLIC grokd_proto)

grokd_proto_library(grokd_turns_proto ${CMAKE_CURRENT_SOURCE_DIR}/turns keeper_note.proto)
target_link_libraries(grokd_turns_proto PUBLIC grokd_proto)

set(stored store store/log store/tables)
grokd_library(base LINKS absl::cleanup absl::cord absl::statusor absl::str_format absl::strings
              absl::time Boost::headers OpenSSL::Crypto protobuf::libprotobuf simdjson::simdjson)
grokd_library(async LINKS Threads::Threads)
grokd_library(metrics LINKS grokd_proto absl::flat_hash_map prometheus-cpp::core)
grokd_library(terms LINKS grokd_terms_proto)
grokd_library(workspace)
grokd_library(process)
grokd_library(gateway USES process terms LINKS CURL::libcurl)
grokd_library(sandbox USES gateway process terms workspace LINKS grokd_proto)
grokd_library(store/sql LINKS absl::flat_hash_map PostgreSQL::PostgreSQL SQLite::SQLite3)
grokd_library(store/log USES store/sql LINKS PkgConfig::xxhash zstd::libzstd_shared)
grokd_library(store USES metrics store/sql store/log)
grokd_library(store/tables USES store store/sql store/log terms)
grokd_library(events USES metrics ${stored})
grokd_library(grok USES events gateway process sandbox terms workspace
              LINKS absl::hash PkgConfig::libre2 SQLite::SQLite3 tomlplusplus::tomlplusplus)
grokd_library(turns USES events gateway grok metrics process sandbox ${stored} terms workspace
              LINKS grokd_turns_proto)
grokd_library(sessions USES events grok sandbox ${stored} terms turns workspace)
grokd_library(webhooks USES events metrics sessions ${stored} LINKS absl::random_random CURL::libcurl)
grokd_library(jobs USES events grok metrics process sandbox sessions ${stored} terms turns)
grokd_library(goals USES events jobs sessions ${stored} terms turns)
grokd_library(schedules USES events goals jobs metrics sessions ${stored} terms turns)
grokd_library(cluster USES events process sessions store/sql ${stored})
grokd_library(rpc USES cluster events goals jobs metrics schedules sessions ${stored} terms
              LINKS grokd_standard_proto gRPC::grpc++)
grokd_library(http USES metrics rpc ${stored} LINKS OpenSSL::SSL)

set(gen ${PROJECT_BINARY_DIR}/gen)
grokd_embed(grokd_rpc descriptors ${gen}/grokd_proto.binpb ${gen}/grokd_standard_proto.binpb)
add_dependencies(grokd_rpc grokd_proto grokd_standard_proto)
grokd_embed(grokd_grok runtime_context grok/runtime_context.txt)
grokd_embed(grokd_grok grokctl_context grok/grokctl_context.txt)
grokd_embed(grokd_grok sandbox_context grok/sandbox_context.txt)
file(GLOB prompts CONFIGURE_DEPENDS goals/prompts/*)
foreach(prompt IN LISTS prompts)
  cmake_path(GET prompt STEM name)
  grokd_embed(grokd_goals goal_${name} ${prompt})
endforeach()
include(${PROJECT_SOURCE_DIR}/console/console.cmake)
grokd_embed_console(grokd_http)

# These run for each turn, so they load no library but libc.
file(GLOB keeper CONFIGURE_DEPENDS process/keeper/*.cc)
add_executable(grokd-keeper ${keeper} process/frames.cc process/keeper_options.cc
                            process/sockets.cc process/tree.cc)
file(GLOB landlock CONFIGURE_DEPENDS sandbox/landlock/*.cc)
add_executable(grokd-landlock ${landlock} process/tree.cc)
if(NOT GROKD_SANITIZE)
  target_link_options(grokd-keeper PRIVATE -static-libstdc++ -static-libgcc)
  target_link_options(grokd-landlock PRIVATE -static-libstdc++ -static-libgcc)
endif()

add_executable(grokd-gateway gateway/main.cc)
target_link_libraries(grokd-gateway PRIVATE grokd_gateway)

add_executable(grokd main.cc flags.cc)
target_compile_definitions(grokd PRIVATE GROKD_VERSION="${PROJECT_VERSION}")
target_link_libraries(grokd PRIVATE grokd_http grokd_webhooks absl::flags absl::flags_parse)
add_dependencies(grokd grokd-gateway grokd-keeper grokd-landlock)
