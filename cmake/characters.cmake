# Makes GENERATED/characters.c, the table that folding reads, from Unicode's data in ICU. Only the build needs ICU.
pkg_check_modules(ICU REQUIRED IMPORTED_TARGET icu-uc icu-i18n)
add_executable(make_characters src/screen/generate/make_characters.c)
target_include_directories(make_characters PRIVATE src)
target_link_libraries(make_characters PRIVATE PkgConfig::ICU)
add_custom_command(OUTPUT ${GENERATED}/characters.c
    COMMAND ${CMAKE_COMMAND} -E make_directory ${GENERATED}
    COMMAND make_characters ${GENERATED}/characters.c
    DEPENDS make_characters VERBATIM)
target_sources(core PRIVATE ${GENERATED}/characters.c)
