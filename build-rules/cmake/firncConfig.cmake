# find_package(firnc) gives the imported executable firnc::firnc, and firnc_add_library().

if(CMAKE_VERSION VERSION_LESS 3.21)
  set(firnc_FOUND FALSE)
  set(firnc_NOT_FOUND_MESSAGE "firnc needs CMake 3.21 or later")
  return()
endif()

cmake_policy(PUSH)
cmake_policy(VERSION 3.21)

if(DEFINED ENV{FIRNC})
  set(FIRNC_EXECUTABLE "$ENV{FIRNC}" CACHE FILEPATH "The firnc compiler")
endif()
# The compiler runs on this machine, whatever root a toolchain file sets.
find_program(FIRNC_EXECUTABLE firnc DOC "The firnc compiler" NO_CMAKE_FIND_ROOT_PATH
  PATHS "${CMAKE_CURRENT_LIST_DIR}/../../../bin" NO_DEFAULT_PATH)
find_program(FIRNC_EXECUTABLE firnc DOC "The firnc compiler" NO_CMAKE_FIND_ROOT_PATH)

if(NOT EXISTS "${FIRNC_EXECUTABLE}")
  set(firnc_FOUND FALSE)
  set(firnc_NOT_FOUND_MESSAGE "there is no firnc binary; set FIRNC_EXECUTABLE, or put it on the PATH")
elseif(NOT TARGET firnc::firnc)
  add_executable(firnc::firnc IMPORTED GLOBAL)
  set_target_properties(firnc::firnc PROPERTIES IMPORTED_LOCATION "${FIRNC_EXECUTABLE}")
endif()

option(FIRNC_DUMP "Write every stage of each model into NAME.dump in its build folder" OFF)
include("${CMAKE_CURRENT_LIST_DIR}/FirncTriple.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/FirncAddLibrary.cmake")

cmake_policy(POP)
