# Fails if LIBRARY exports anything but the C API.
execute_process(COMMAND ${NM} --dynamic --defined-only ${LIBRARY}
                OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE "[0-9a-f]+ T fp8gemm[A-Za-z0-9]+\n" "" others "${symbols}")
if(NOT symbols MATCHES "fp8gemmLaunch" OR NOT others STREQUAL "")
  message(FATAL_ERROR "${LIBRARY} must export the C API alone, but has:\n${symbols}")
endif()
