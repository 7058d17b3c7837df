# Distributions make MLIR's static libraries depend on libLLVM.so. This points
# them at LLVM's static libraries, so that our binaries run where LLVM is not
# installed.

llvm_map_components_to_libnames(FP8GEMM_LLVM_LIBRARIES
  NVPTXCodeGen NVPTXDesc NVPTXInfo Passes IRReader Linker BitWriter FrontendOpenMP)

foreach(library IN LISTS MLIR_EXPORTED_TARGETS)
  get_target_property(type ${library} TYPE)
  get_target_property(needs ${library} INTERFACE_LINK_LIBRARIES)
  if(needs AND type STREQUAL "STATIC_LIBRARY")
    list(REMOVE_ITEM needs LLVM "$<LINK_ONLY:LLVM>")
    set_property(TARGET ${library} PROPERTY INTERFACE_LINK_LIBRARIES
                 ${needs} ${FP8GEMM_LLVM_LIBRARIES})
  endif()
endforeach()

# We call nothing in Z3, and take the compressors' archives where there are any.
get_target_property(needs LLVMSupport INTERFACE_LINK_LIBRARIES)
list(FILTER needs EXCLUDE REGEX "libz3")
find_library(FP8GEMM_STATIC_ZLIB libz.a)
if(FP8GEMM_STATIC_ZLIB)
  list(TRANSFORM needs REPLACE "^ZLIB::ZLIB$" ${FP8GEMM_STATIC_ZLIB})
endif()
find_library(FP8GEMM_STATIC_ZSTD libzstd.a)
if(FP8GEMM_STATIC_ZSTD)
  list(TRANSFORM needs REPLACE "^zstd::libzstd_shared$" ${FP8GEMM_STATIC_ZSTD})
endif()
set_property(TARGET LLVMSupport PROPERTY INTERFACE_LINK_LIBRARIES ${needs})
