cmake_minimum_required(VERSION 3.22)
project(tollgate VERSION 0.3.0 LANGUAGES C)

set(TOLLGATE_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")
set(TOLLGATE_DEBUG_INFO -g CACHE STRING "The compiler's option for debug information")
option(TOLLGATE_TESTS "Build the test programs too" OFF)
option(TOLLGATE_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 ${TOLLGATE_DEBUG_INFO}") # assertions stay on
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes
    -Wmissing-prototypes -Wcast-qual -Wwrite-strings -Wvla -Wundef -Wswitch-enum -Wimplicit-fallthrough
    -fstack-protector-strong $<$<BOOL:${TOLLGATE_WERROR}>:-Werror>)
if(TOLLGATE_SANITIZE)
    add_compile_options(-fsanitize=${TOLLGATE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -O1 -g1)
    add_link_options(-fsanitize=${TOLLGATE_SANITIZE})
    if(CMAKE_C_COMPILER_ID STREQUAL GNU)
        # Tests start thousands of processes, and this saves each a fifth of its start. With -rdynamic the calls of
        # every shared library still reach the sanitizers.
        add_compile_options(-fno-pie)
        add_link_options(-no-pie -static-libasan -static-libubsan -rdynamic)
    endif()
else()
    add_compile_definitions($<$<NOT:$<CONFIG:Debug>>:_FORTIFY_SOURCE=2>)
endif()

# Optimizing at link time saves a call 4% of its CPU, and would cost each test program ten seconds to link.
if(NOT TOLLGATE_TESTS AND CMAKE_C_COMPILER_ID STREQUAL GNU)
    set(CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELWITHDEBINFO ON)
    add_compile_options(-fno-plt)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET
    fcgi sqlite3 yajl libcurl openssl libhs libutf8proc hiredis yaml-0.1 libxxhash)
find_library(CSV_LIBRARY csv REQUIRED) # libcsv has no pkg-config file

# Each NAME.sql or NAME.lua under sql/ becomes the C string sql_NAME.
file(GLOB_RECURSE SQL_FILES CONFIGURE_DEPENDS sql/*.sql sql/*.lua)
set(GENERATED ${CMAKE_BINARY_DIR}/generated)
add_custom_command(OUTPUT ${GENERATED}/sql.c ${GENERATED}/sql.h
    COMMAND ${CMAKE_COMMAND} -DFROM=${CMAKE_SOURCE_DIR}/sql -DTO=${GENERATED} -P ${CMAKE_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS ${SQL_FILES} cmake/embed.cmake VERBATIM)

file(GLOB_RECURSE SOURCES CONFIGURE_DEPENDS src/*.c)
list(FILTER SOURCES EXCLUDE REGEX "/src/(main\\.c|screen/generate/)")
add_library(core STATIC ${SOURCES} ${GENERATED}/sql.c)
target_include_directories(core PUBLIC src ${GENERATED})
target_compile_definitions(core PUBLIC TOLLGATE_VERSION="${PROJECT_VERSION}")
target_link_libraries(core PUBLIC PkgConfig::LIBRARIES ${CSV_LIBRARY} Threads::Threads m)
include(cmake/characters.cmake)
include(cmake/page_style.cmake)

add_executable(tollgate src/main.c)
target_link_libraries(tollgate PRIVATE core)
include(cmake/install.cmake)

if(TOLLGATE_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
