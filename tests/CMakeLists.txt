# The test suite. `make test` builds needlegen, configures this and runs ctest.
cmake_minimum_required(VERSION 3.18)
project(needlegen_tests C)
enable_testing()
find_package(Python3 3.10 REQUIRED)

set(CMAKE_C_STANDARD 11)
set(SANITIZE "" CACHE STRING "sanitizer flags, for these programs and for the generated ones")
string(APPEND CMAKE_C_FLAGS " -O2 -Wall -Wextra -Werror -pthread ${SANITIZE}")
link_libraries(m)

# A program from c/NAME.c and some of the product's sources. One named test_* is a test.
function(program name)
  list(TRANSFORM ARGN PREPEND ../)
  add_executable(${name} c/${name}.c ${ARGN})
  if(name MATCHES "^test_")
    add_test(NAME ${name} COMMAND ${name})
  endif()
endfunction()

program(test_json runtime/json.c runtime/utf8.c)
program(test_pool runtime/pool.c runtime/system.c)
program(cores runtime/pool.c runtime/system.c)
target_link_options(cores PRIVATE -Wl,--wrap=fopen,--wrap=sched_getaffinity)
program(test_format runtime/format.c)
set_source_files_properties(../runtime/format.c PROPERTIES COMPILE_DEFINITIONS "NG_BARE;NG_NO_HEADERS")
program(test_sample runtime/sample.c)
set(grammar arena automaton buffer containers derive dialect forms json json_hash json_write matcher names
  overlap pattern range references scalars schema tool_forms tools utf8)
list(TRANSFORM grammar REPLACE ".+" "runtime/\\0.c")
program(match ${grammar})
program(keys generator/spec/keys.c generator/support/file.c generator/support/base.c runtime/buffer.c runtime/names.c runtime/utf8.c)
target_compile_definitions(keys PRIVATE _GNU_SOURCE)
target_link_libraries(keys crypto)
program(divergence runtime/npy.c)
program(expand generator/template/template.c generator/template/expression.c generator/support/base.c runtime/buffer.c)

# Each Python class is a test, unless its name ends in Case.
file(GLOB modules CONFIGURE_DEPENDS test_*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${modules})
foreach(path ${modules})
  get_filename_component(module ${path} NAME_WE)
  file(STRINGS ${path} classes REGEX "^class [A-Za-z0-9]+\\([A-Za-z0-9]*Case\\)")
  list(TRANSFORM classes REPLACE "^class ([A-Za-z0-9]+).*" "${module}.\\1")
  list(FILTER classes EXCLUDE REGEX "Case$")
  foreach(class ${classes})
    add_test(NAME ${class} COMMAND Python3::Interpreter support.py ${class}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(${class} PROPERTIES LABELS ${module} SKIP_RETURN_CODE 77 TIMEOUT 1800
      ENVIRONMENT "TEST_BUILD=${CMAKE_BINARY_DIR}/..;TEST_SANITIZE=${SANITIZE}")
  endforeach()
endforeach()
