# The test suite. `make test` builds needlegen, configures this and runs ctest.
cmake_minimum_required(VERSION 3.19)
project(needlegen_tests C)
enable_testing()
find_package(Python3 3.10 REQUIRED)

set(CMAKE_C_STANDARD 11)
set(SANITIZE "" CACHE STRING "sanitizer flags, for these programs and for the generated ones")
string(APPEND CMAKE_C_FLAGS " -O2 -Wall -Wextra -Werror -pthread ${SANITIZE}")
link_libraries(${CMAKE_BINARY_DIR}/../product.a yaml utf8proc crypto edit zip m) # tests.mk makes the first

# unit/ holds tests. drivers/ holds programs through which the suite reaches a module.
file(GLOB programs CONFIGURE_DEPENDS unit/*.c drivers/*.c)
foreach(path ${programs})
  get_filename_component(name ${path} NAME_WE)
  add_executable(${name} ${path})
  if(path MATCHES "/unit/[^/]*$")
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES LABELS quick)
  endif()
endforeach()
target_link_options(cores PRIVATE -Wl,--wrap=fopen,--wrap=sched_getaffinity)
target_sources(test_format PRIVATE ../runtime/support/format.c)
set_source_files_properties(../runtime/support/format.c PROPERTIES COMPILE_DEFINITIONS "NG_BARE;NG_NO_HEADERS")

# Each class of suite/ is a test, with the labels that run.py gives it.
file(GLOB modules CONFIGURE_DEPENDS suite/test_*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${modules})
execute_process(COMMAND ${Python3_EXECUTABLE} ${CMAKE_SOURCE_DIR}/run.py --list
                OUTPUT_VARIABLE classes OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "\n" ";" classes ${classes})
foreach(line ${classes})
  string(REPLACE " " ";" labels ${line})
  list(POP_FRONT labels class)
  add_test(NAME ${class} COMMAND Python3::Interpreter ${CMAKE_SOURCE_DIR}/run.py ${class})
  set_tests_properties(${class} PROPERTIES LABELS "${labels}" SKIP_RETURN_CODE 77 TIMEOUT 1800
    ENVIRONMENT "TEST_BUILD=${CMAKE_BINARY_DIR}/..;TEST_SANITIZE=${SANITIZE}")
  if(NOT "quick" IN_LIST labels)
    set_tests_properties(${class} PROPERTIES COST 100)
  endif()
endforeach()

# The longest start first, so that no core idles at the end. These are the very longest of each goal.
set_tests_properties(
  test_cross.EveryTarget test_cross.FullSize test_released.Frameworks test_released_four_bits.SmolLM2
  PROPERTIES COST 300)
set_tests_properties(
  test_cross.OtherArithmetic test_cross.LargeWasm test_cross_large.Slices test_smollm2.SmolLM2
  test_released.Qwen2 test_released.Qwen3 test_released.Gemma3 test_released_needle.Released
  test_released_needle.ReleasedThird test_released_weights.Converted test_upstream.Reference
  test_targets.Arm64 test_targets.Wasm test_serve.BatchingUnderLoad test_needle.SameBits
  test_llama.SameBits
  PROPERTIES COST 200)
set_tests_properties(test_llama.LlamaMatches test_llama.Families test_run.Chat PROPERTIES COST 100)
