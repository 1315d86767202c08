# The test suite. `make test` builds needlegen, configures this and runs ctest.
cmake_minimum_required(VERSION 3.18)
project(needlegen_tests C)
enable_testing()
find_package(Python3 3.10 REQUIRED)

set(CMAKE_C_STANDARD 11)
set(SANITIZE "" CACHE STRING "sanitizer flags, for these programs and for the generated ones")
string(APPEND CMAKE_C_FLAGS " -O2 -Wall -Wextra -Werror -pthread ${SANITIZE}")
link_libraries(m)

# The product's code that stands without a generated model. A program links only what it calls.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ../runtime/support/*.c ../runtime/json/*.c ../runtime/grammar/*.c
     ../runtime/prompt/tool*.c ../runtime/sample.c ../runtime/npy.c
     ../generator/support/*.c ../generator/spec/*.c ../generator/template/*.c)
list(FILTER sources EXCLUDE REGEX "/(pool_single|memory|format)\\.c$") # for targets with no C library
add_library(product STATIC ${sources})
target_compile_definitions(product PRIVATE _GNU_SOURCE)
target_link_libraries(product crypto)

# unit/ holds tests. drivers/ holds programs through which the suite reaches a module.
file(GLOB programs CONFIGURE_DEPENDS unit/*.c drivers/*.c)
foreach(path ${programs})
  get_filename_component(name ${path} NAME_WE)
  add_executable(${name} ${path})
  target_link_libraries(${name} product)
  if(path MATCHES "/unit/[^/]*$")
    add_test(NAME ${name} COMMAND ${name})
  endif()
endforeach()
target_link_options(cores PRIVATE -Wl,--wrap=fopen,--wrap=sched_getaffinity)
target_sources(test_format PRIVATE ../runtime/support/format.c)
set_source_files_properties(../runtime/support/format.c PROPERTIES COMPILE_DEFINITIONS "NG_BARE;NG_NO_HEADERS")

# Each Python class is a test, unless its name ends in Case.
file(GLOB modules CONFIGURE_DEPENDS suite/test_*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${modules})
foreach(path ${modules})
  get_filename_component(module ${path} NAME_WE)
  file(STRINGS ${path} classes REGEX "^class [A-Za-z0-9]+\\([A-Za-z0-9]*Case\\)")
  list(TRANSFORM classes REPLACE "^class ([A-Za-z0-9]+).*" "${module}.\\1")
  list(FILTER classes EXCLUDE REGEX "Case$")
  foreach(class ${classes})
    add_test(NAME ${class} COMMAND Python3::Interpreter run.py ${class}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(${class} PROPERTIES LABELS ${module} SKIP_RETURN_CODE 77 TIMEOUT 1800
      ENVIRONMENT "TEST_BUILD=${CMAKE_BINARY_DIR}/..;TEST_SANITIZE=${SANITIZE}")
  endforeach()
endforeach()
