# What `cmake --install` copies, and the package that `find_package(FP8Gemm)` finds.

include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/FP8Gemm)

# Installs `target` as FP8Gemm::<name>, if this build has it.
function(fp8gemm_export part target name)
  if(TARGET ${target})
    set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
    install(TARGETS ${target} EXPORT FP8Gemm${part}Targets COMPONENT ${part}
            LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT ${part}
            INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  endif()
endfunction()

# Each part is a component both of the installation and of the package.
set(parts Runtime)
fp8gemm_export(Runtime fp8gemm-runtime Runtime)
install(DIRECTORY include/fp8gemm-c TYPE INCLUDE COMPONENT Runtime)

if(FP8GEMM_BUILD_COMPILER)
  list(APPEND parts CAPI Tools MLIR)
  fp8gemm_export(CAPI fp8gemm CAPI)
  foreach(tool fp8-opt fp8-run)
    fp8gemm_export(Tools ${tool} ${tool})
  endforeach()
  install(TARGETS fp8gemm LIBRARY COMPONENT Tools)
  # The plugin needs this machine's libMLIR.so, so a wheel leaves it and its exports out.
  if(TARGET fp8gemm-plugin)
    set_target_properties(fp8gemm-plugin PROPERTIES EXPORT_NAME Plugin)
    install(TARGETS fp8gemm-plugin EXPORT FP8GemmPluginTargets
            LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT Tools OPTIONAL)
    install(EXPORT FP8GemmPluginTargets NAMESPACE FP8Gemm:: DESTINATION ${package_dir}
            COMPONENT Tools)
  endif()

  get_property(libraries GLOBAL PROPERTY FP8GEMM_LIBRARIES)
  foreach(library IN LISTS libraries ITEMS FP8GemmCompilerOnSharedMLIR)
    string(REGEX REPLACE "^FP8Gemm" "" name ${library})
    fp8gemm_export(MLIR ${library} ${name})
  endforeach()
  install(DIRECTORY include/fp8gemm ${PROJECT_BINARY_DIR}/include/fp8gemm TYPE INCLUDE
          COMPONENT MLIR FILES_MATCHING PATTERN *.h PATTERN *.h.inc PATTERN *.td
          PATTERN CMakeFiles EXCLUDE PATTERN Runtime EXCLUDE)
endif()

foreach(part IN LISTS parts)
  install(EXPORT FP8Gemm${part}Targets NAMESPACE FP8Gemm:: DESTINATION ${package_dir}
          COMPONENT ${part})
endforeach()

configure_file(cmake/FP8GemmConfig.cmake.in package/FP8GemmConfig.cmake @ONLY)
write_basic_package_version_file(package/FP8GemmConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_dir} COMPONENT Runtime)
