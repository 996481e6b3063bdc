# Run in each build. Rewrites the file RECORD if XLA_FLAGS has changed, so that models are compiled
# again and their dumps appear even though no file has changed.
set(record "XLA_FLAGS=$ENV{XLA_FLAGS}")
if(EXISTS "${RECORD}")
  file(READ "${RECORD}" previous)
endif()
if(NOT record STREQUAL "${previous}")
  file(WRITE "${RECORD}" "${record}")
endif()
