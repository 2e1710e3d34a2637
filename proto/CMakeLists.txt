# Builds the messages of FILES, which are relative to ROOT, as the library NAME.
function(grokd_proto_library name root)
  set(out ${PROJECT_BINARY_DIR}/gen)
  file(MAKE_DIRECTORY ${out})
  list(TRANSFORM ARGN PREPEND ${root}/ OUTPUT_VARIABLE inputs)
  list(TRANSFORM ARGN REPLACE "(.*)\\.proto" "${out}/\\1.pb.cc" OUTPUT_VARIABLE sources)
  list(TRANSFORM ARGN REPLACE "(.*)\\.proto" "${out}/\\1.pb.h" OUTPUT_VARIABLE headers)
  # Generated code has no comments, so reflection is served from this set.
  set(descriptors ${out}/${name}.binpb)
  add_custom_command(
    OUTPUT ${sources} ${headers} ${descriptors}
    COMMAND protobuf::protoc -I${root} -I${PROJECT_SOURCE_DIR}/proto --cpp_out=${out} --include_source_info
            --descriptor_set_out=${descriptors} ${inputs}
    DEPENDS ${inputs})
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} SYSTEM PUBLIC ${out})
  target_link_libraries(${name} PUBLIC protobuf::libprotobuf)
endfunction()

file(GLOB files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS grokd/v1/*.proto)
grokd_proto_library(grokd_proto ${CMAKE_CURRENT_SOURCE_DIR} ${files})
