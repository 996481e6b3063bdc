# firnc_add_library(NAME GRAPH file [CONFIG file] [CPP_CLASS a::B] [ENTRY_POINT name]
#                   [CUSTOM_KERNELS target=file...] [REPLACE_KERNELS name=file...] [SCHEDULE file]
#                   [BATCH_SIZES n...] [TARGET_CPUS cpu...] [FLAGS flag...] [DEPENDS file...]
#                   [DUMP] [TEST] [BENCHMARK])
#
# Compiles a model into the static library NAME, whose header is NAME.h.
function(firnc_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "DUMP;TEST;BENCHMARK"
    "GRAPH;CONFIG;CPP_CLASS;ENTRY_POINT;SCHEDULE"
    "CUSTOM_KERNELS;REPLACE_KERNELS;BATCH_SIZES;TARGET_CPUS;FLAGS;DEPENDS")
  _firnc_check_arguments()

  # The header has a folder of its own, so that only the library's users can include it.
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.firnc")
  set(stem "${folder}/${name}")
  set(object "${stem}${CMAKE_CXX_OUTPUT_EXTENSION}")
  if(NOT CMAKE_CXX_COMPILER_LOADED)
    set(object "${stem}${CMAKE_C_OUTPUT_EXTENSION}")
  endif()
  file(MAKE_DIRECTORY "${folder}")

  _firnc_triple(triple)
  set(flags "--target_triple=${triple}" "--dump_name=${name}" "--out_depfile=${stem}.d"
    "--out_header=${stem}.h" "--out_function_object=${object}")
  set(inputs ${arg_DEPENDS})
  set(outputs "${stem}.h" "${object}")
  _firnc_add_model_flags()

  set(comment "Compiling ${name} with firnc")
  if(arg_DUMP OR FIRNC_DUMP)
    list(APPEND flags "--xla_dump_to=${CMAKE_CURRENT_BINARY_DIR}/${name}.dump")
    string(APPEND comment "; the dumps are in ${CMAKE_CURRENT_BINARY_DIR}/${name}.dump")
  endif()
  set(programs "")
  foreach(program IN ITEMS test benchmark)
    string(TOUPPER ${program} keyword)
    if(arg_${keyword})
      list(APPEND programs ${program})
      list(APPEND flags "--out_${program}_program=${stem}_${program}.cc")
      list(APPEND outputs "${stem}_${program}.cc")
    endif()
  endforeach()

  _firnc_watch_xla_flags(record)
  add_custom_command(OUTPUT ${outputs} COMMAND firnc::firnc compile ${flags} ${arg_FLAGS}
    DEPENDS ${inputs} "${record}" DEPFILE "${stem}.d" COMMENT "${comment}" VERBATIM)

  add_library(${name} STATIC "${stem}.h" "${object}")
  add_dependencies(${name} firnc_xla_flags)
  target_include_directories(${name} INTERFACE "$<BUILD_INTERFACE:${folder}>")
  if(DEFINED arg_CPP_CLASS)
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
    target_compile_features(${name} INTERFACE cxx_std_17)
    find_package(Threads QUIET)
    target_link_libraries(${name} INTERFACE ${CMAKE_THREAD_LIBS_INIT})
  elseif(CMAKE_C_COMPILER_LOADED)
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
  else()
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  endif()

  foreach(program IN LISTS programs)
    add_executable(${name}_${program} "${stem}_${program}.cc")
    target_link_libraries(${name}_${program} PRIVATE ${name})
  endforeach()
  if(arg_TEST)
    add_test(NAME ${name}_test COMMAND ${name}_test)
  endif()
endfunction()

function(_firnc_check_arguments)
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    set(fault "does not take ${arg_UNPARSED_ARGUMENTS}")
  elseif(NOT DEFINED arg_GRAPH)
    set(fault "needs a GRAPH")
  elseif(NOT DEFINED arg_CPP_CLASS AND NOT DEFINED arg_ENTRY_POINT)
    set(fault "needs a CPP_CLASS, or an ENTRY_POINT for a header that is only C")
  elseif(NOT DEFINED arg_CPP_CLASS AND (arg_TEST OR arg_BENCHMARK))
    set(fault "needs a CPP_CLASS for TEST and BENCHMARK")
  elseif(DEFINED arg_CPP_CLASS AND NOT CMAKE_CXX_COMPILER_LOADED)
    set(fault "needs CXX among the project's languages for CPP_CLASS")
  else()
    return()
  endif()
  message(FATAL_ERROR "firnc_add_library(${name}) ${fault}")
endfunction()

# Adds to the caller's `flags` and `inputs`. The depfile finds every file that firnc reads, but one
# that the build generates must also be known before the first run.
function(_firnc_add_model_flags)
  foreach(flag IN ITEMS cpp_class entry_point batch_sizes target_cpu)
    string(TOUPPER ${flag} keyword)
    string(REPLACE CPU CPUS keyword ${keyword})
    if(DEFINED arg_${keyword})
      list(JOIN arg_${keyword} "," value)
      list(APPEND flags "--${flag}=${value}")
    endif()
  endforeach()

  foreach(flag IN ITEMS graph config schedule custom_kernel replace_kernel)
    string(TOUPPER ${flag} keyword)
    string(REPLACE KERNEL KERNELS keyword ${keyword})
    foreach(file IN LISTS arg_${keyword})
      set(target "")
      if(keyword MATCHES KERNELS AND file MATCHES "^([^=]*=)(.*)")
        set(target "${CMAKE_MATCH_1}")
        set(file "${CMAKE_MATCH_2}")
      endif()
      cmake_path(ABSOLUTE_PATH file NORMALIZE)
      list(APPEND flags "--${flag}=${target}${file}")
      if(NOT IS_DIRECTORY "${file}")
        list(APPEND inputs "${file}")
      endif()
    endforeach()
  endforeach()

  set(flags "${flags}" PARENT_SCOPE)
  set(inputs "${inputs}" PARENT_SCOPE)
endfunction()

# Sets `out` to a file that changes when XLA_FLAGS does.
function(_firnc_watch_xla_flags out)
  set(record "${CMAKE_BINARY_DIR}/firnc_xla_flags.txt")
  if(NOT TARGET firnc_xla_flags)
    add_custom_target(firnc_xla_flags
      COMMAND "${CMAKE_COMMAND}" "-DRECORD=${record}"
        -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/FirncRecordXlaFlags.cmake"
      BYPRODUCTS "${record}" COMMENT "Checking XLA_FLAGS" VERBATIM)
  endif()
  set(${out} "${record}" PARENT_SCOPE)
endfunction()
