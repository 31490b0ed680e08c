# One link at a time, or the second warns that the first has locked Emscripten's cache.
set_property(GLOBAL APPEND PROPERTY JOB_POOLS link=1)
set(CMAKE_JOB_POOL_LINK link)

# Several modules from one core, so that a program with only a limiter ships no more than that.
function(add_wasm_module name)
  cmake_parse_arguments(PARSE_ARGV 1 module "" "" "SOURCES;LIBRARIES")
  add_executable(${name}_module common.cpp snapshot.cpp ${module_SOURCES})
  set_target_properties(${name}_module PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/embind-numbers-only.js)
  # After embind, as it replaces parts of that.
  target_link_libraries(${name}_module ${module_LIBRARIES} embind
    --js-library=${CMAKE_CURRENT_SOURCE_DIR}/embind-numbers-only.js)
  # As in the top folder, since link-time optimisation would vectorise and unroll loops again.
  foreach(flag vectorize-loops=false unroll-runtime=false unroll-threshold=0 unroll-partial-threshold=0)
    target_link_options(${name}_module PRIVATE -Wl,-mllvm,-${flag})
  endforeach()
  # MODULARIZE would make start-up asynchronous, so the plain glue is wrapped in a function.
  target_link_options(${name}_module PRIVATE
    -flto -msimd128 -fno-rtti -Wno-version-check --closure=1 --no-entry
    -sENVIRONMENT=web -sINCOMING_MODULE_JS_API=instantiateWasm -sFILESYSTEM=0
    -sDYNAMIC_EXECUTION=0 -sEMBIND_AOT=1 -sTEXTDECODER=2
    -sEXPORT_KEEPALIVE=0 -sEXPORTED_FUNCTIONS=_free
    -sALLOW_MEMORY_GROWTH -sMEMORY_GROWTH_GEOMETRIC_STEP=0.1 -sINITIAL_HEAP=131072
    -sSTACK_SIZE=131072 -sSTACK_OVERFLOW_CHECK=0
    --extern-pre-js=${CMAKE_CURRENT_SOURCE_DIR}/glue-head.txt
    --extern-post-js=${CMAKE_CURRENT_SOURCE_DIR}/glue-tail.txt)
endfunction()

# As in the top folder, for size.
set_source_files_properties(common.cpp known_keys.cpp snapshot.cpp top_keys.cpp PROPERTIES COMPILE_OPTIONS -Oz)
set_source_files_properties(limiter.cpp journal.cpp net.cpp replay.cpp PROPERTIES COMPILE_OPTIONS -Os)

add_wasm_module(limiter SOURCES limiter.cpp shortcut.cpp journal.cpp known_keys.cpp top_keys.cpp net.cpp
  LIBRARIES limiter net)
add_wasm_module(keyspace SOURCES keyspace.cpp server.cpp LIBRARIES server)
target_link_options(keyspace_module PRIVATE -sPRINTF_LONG_DOUBLE)

add_wasm_module(replay SOURCES replay.cpp LIBRARIES replay)

add_executable(constants constants.cpp)
set_target_properties(constants PROPERTIES SUFFIX .cjs RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
target_compile_options(constants PRIVATE -fno-lto)
target_link_options(constants PRIVATE -O0 -Wno-version-check -sENVIRONMENT=node)
