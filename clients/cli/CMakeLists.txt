find_package(CLI11 CONFIG REQUIRED)
include(GNUInstallDirs)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_executable(grokctl ${sources})
set_source_files_properties(parse.cc PROPERTIES
                            COMPILE_DEFINITIONS GROKD_VERSION="${PROJECT_VERSION}")

# Loading gRPC's 70 shared libraries takes longer than most commands do. Where
# there are archives they are linked first, and --as-needed drops the rest.
option(GROKD_STATIC_GROKCTL "Link gRPC, Protobuf and Abseil into grokctl, if possible" ON)
get_target_property(grpc gRPC::grpc++ LOCATION)
cmake_path(GET grpc PARENT_PATH libraries)
if(GROKD_STATIC_GROKCTL AND NOT GROKD_SANITIZE AND EXISTS ${libraries}/libgrpc++.a
   AND EXISTS ${libraries}/libprotobuf.a AND EXISTS ${libraries}/libabsl_base.a)
  set(archives grpc++ grpc gpr address_sorting upb* protobuf absl_*)
  list(TRANSFORM archives REPLACE "(.+)" "${libraries}/lib\\1.a")
  file(GLOB archives ${archives})
  set(ours client proto standard_proto sandbox process base)
  list(TRANSFORM ours REPLACE "(.+)" "$<TARGET_FILE:grokd_\\1>")
  target_link_libraries(grokctl PRIVATE "$<LINK_GROUP:RESCAN,${ours};${archives}>")
endif()
target_link_libraries(grokctl PRIVATE grokd::client grokd_sandbox grokd_standard_proto CLI11::CLI11)

install(TARGETS grokctl)
install(FILES grokctl.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME grokctl)
