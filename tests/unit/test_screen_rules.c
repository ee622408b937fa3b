/* Compiling rule sets: rules that are skipped, long word lists and the cache. */
#include "screened.h"
#include "unit.h"

#include "base/buffer.h"
#include "screen/cache.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static char directory[] = "/tmp/tollgate-rules-XXXXXX";

static glob_t list_matches(const char *name)
{
    char pattern[sizeof directory + 16];
    glob_t files = {0};
    assert_true(snprintf(pattern, sizeof pattern, "%s/%s", directory, name) > 0);
    glob(pattern, 0, NULL, &files); // NOLINT(concurrency-mt-unsafe)
    return files;
}

static int empty_directory(__attribute__((unused)) void **fixture)
{
    glob_t files = list_matches("*");
    for (size_t i = 0; i < files.gl_pathc; i++) {
        unlink(files.gl_pathv[i]);
    }
    globfree(&files);
    return 0;
}

/* Counts the files written since the last call, which leaves all of them dated 1970. */
static size_t count_written(size_t *total)
{
    glob_t files = list_matches("*.cache");
    size_t written = 0;
    for (size_t i = 0; i < files.gl_pathc; i++) {
        struct stat status;
        assert_int_equal(stat(files.gl_pathv[i], &status), 0);
        assert_int_equal(status.st_mode & 0777, 0660);
        written += status.st_mtime != 0;
        assert_int_equal(utimensat(AT_FDCWD, files.gl_pathv[i], (struct timespec[2]){{0}}, 0), 0);
    }
    *total = files.gl_pathc;
    globfree(&files);
    return written;
}

static void note_skipped(void *notes, const struct rule *rule, const char *why)
{
    buffer_format(notes, "%.*s: %s\n", TEXT_ARGS(rule->name), why);
}

static void compile_and_check(const struct rule *rows, size_t count, const char *marked, struct buffer *notes)
{
    struct rules *rules = rules_compile(
        rows, count, &(struct rules_options){.cache_directory = directory, .skipped = note_skipped, .context = notes});
    assert_non_null(rules);
    assert_masks(rules, marked);
    rules_release(rules);
}

TEST(faulty_rules_are_named_with_or_without_the_cache)
{
    const struct rule rows[] = {
        REGEX(RULE_MASK, "(unclosed"), REGEX(RULE_MASK, "good\\d"), REGEX(RULE_MASK, "x*"),
        REGEX(RULE_MASK, "(?<=a)b"),   REGEX(RULE_MASK, "[z"),      REGEX(RULE_MASK, "y\\"),
        REGEX(RULE_MASK, "\\b"),       REGEX(RULE_MASK, ""),        WORD(RULE_MASK, "\uFEFF \r"),
        WORD(RULE_MASK, "caf\xE9"),    WORD(RULE_MASK, "fine"),     BUILTIN(RULE_MASK, "ssn"),
    };
    const char *const expected[] = {"(unclosed: Missing close",
                                    "x*: It matches the empty",
                                    "(?<=a)b: ",
                                    "[z: ",
                                    "y\\: ",
                                    "\\b: It matches the empty",
                                    "\n: It matches the empty",
                                    "\r: It has only white",
                                    "\xE9: It is not UTF-8",
                                    "ssn: There is no such"};
    for (int cached = 0; cached < 2; cached++) {
        struct buffer notes = {0};
        compile_and_check(rows, sizeof rows / sizeof *rows, "x ab ‹good1› ‹fine› y", &notes);
        for (size_t i = 0; i < sizeof expected / sizeof *expected; i++) {
            if (!strstr(buffer_string(&notes), expected[i])) {
                fail_msg("no \"%s\" in\n%s", expected[i], buffer_string(&notes));
            }
        }
        size_t total;
        assert_int_equal(count_written(&total) == 0, cached);
        buffer_free(&notes);
    }
}

TEST(no_rules_and_no_usable_cache_are_no_fault)
{
    compile_and_check(NULL, 0, "anything", NULL);
    struct rules *rules =
        rules_compile(&WORD(RULE_MASK, "owl"), 1, &(struct rules_options){.cache_directory = "/dev/null/x"});
    assert_masks(rules, "an ‹owl›");
    rules_release(rules);
}

TEST(compiling_leaves_the_lock_on_the_directory_to_the_state_store)
{
    struct cache cache = {.directory = directory};
    struct buffer file = {0};
    assert_null(cache_load(&cache, &(struct digest){0}, &file).data);
    int home = open(directory, O_RDONLY | O_CLOEXEC);
    assert_int_equal(flock(home, LOCK_SH | LOCK_NB), 0);
    close(home);
    cache_close(&cache);
    buffer_free(&file);
}

TEST(a_damaged_cache_file_is_replaced)
{
    compile_and_check(&WORD(RULE_MASK, "owl"), 1, "an ‹owl›", NULL);
    glob_t files = list_matches("*.cache");
    assert_int_equal(files.gl_pathc, 1);
    const off_t offsets[] = {0, 20, 32, 33, 40, 500};
    for (size_t i = 0; i < 2 * (sizeof offsets / sizeof *offsets); i++) {
        int file = open(files.gl_pathv[0], O_WRONLY | O_CLOEXEC);
        assert_true(i % 2 == 0 ? ftruncate(file, offsets[i / 2]) == 0 : pwrite(file, "damage", 6, offsets[i / 2]) == 6);
        close(file);
        size_t total;
        count_written(&total);
        compile_and_check(&WORD(RULE_MASK, "owl"), 1, "an ‹owl›", NULL);
        assert_int_equal(count_written(&total), 1);
    }
    globfree(&files);
}

TEST(an_edit_to_a_long_word_list_recompiles_little_and_leaves_nothing_stale)
{
    enum { WORDS = 50000 };
    struct arena arena = {0};
    struct rule *rows = arena_alloc(&arena, WORDS, sizeof *rows);
    for (int i = 0; i < WORDS; i++) {
        char word[32];
        assert_true(snprintf(word, sizeof word, "word%x", (unsigned)i * 2654435761U) > 0);
        rows[i] = (struct rule){.pattern = arena_copy(&arena, text_of(word)), .action = RULE_MASK};
    }
    rows[WORDS - 1].pattern = TEXT("last");
    size_t groups;
    size_t total;
    compile_and_check(rows, WORDS, "‹word0› ‹word9e3779b1› word1 ‹last›", NULL);
    count_written(&groups);
    assert_in_range(groups, 4, 10);
    compile_and_check(rows + 1, WORDS - 1, "word0 ‹word9e3779b1› ‹last›", NULL);
    assert_int_equal(count_written(&total), 1);
    assert_int_equal(total, groups);
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(faulty_rules_are_named_with_or_without_the_cache, empty_directory),
        cmocka_unit_test_teardown(no_rules_and_no_usable_cache_are_no_fault, empty_directory),
        cmocka_unit_test_teardown(compiling_leaves_the_lock_on_the_directory_to_the_state_store, empty_directory),
        cmocka_unit_test_teardown(a_damaged_cache_file_is_replaced, empty_directory),
        cmocka_unit_test_teardown(an_edit_to_a_long_word_list_recompiles_little_and_leaves_nothing_stale,
                                  empty_directory),
    };
    int failed = mkdtemp(directory) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
    rmdir(directory);
    return failed;
}
