# What `cmake --install` installs of the service, and the Debian package of all that it installs.
include(GNUInstallDirs)

# grokd looks for its other programs beside itself.
install(TARGETS grokd grokd-gateway grokd-keeper grokd-landlock COMPONENT service)
install(FILES grokd.service DESTINATION lib/systemd/system COMPONENT service)
# The pinned CLI, if setup.sh has fetched it. It stays off PATH, where users have their own.
set(tools ${PROJECT_SOURCE_DIR}/build/tools)
install(PROGRAMS ${tools}/bin/grok DESTINATION libexec/grokd COMPONENT grok OPTIONAL)
file(GLOB notices CONFIGURE_DEPENDS ${tools}/grok/node_modules/@xai-official/*/*NOTICES.md)
install(FILES ${notices} DESTINATION ${CMAKE_INSTALL_DOCDIR}/grok COMPONENT grok)

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_CONTACT "The grokd maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "gRPC service that runs the Grok CLI for other programs")
set(CPACK_PACKAGE_DESCRIPTION
    "The service, its systemd unit, the grokctl command and the C++ client library.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "bubblewrap, ca-certificates, passwd, tzdata")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS git)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libgrpc++-dev, protobuf-compiler-grpc")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/debian/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
# Whatever the builder's umask is.
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
    GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
include(CPack)
