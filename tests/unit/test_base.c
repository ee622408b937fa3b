/* Text, buffers, quotas, calendars and addresses. */
#include "unit.h"

#include "base/arena.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/digest.h"
#include "base/log.h"
#include "limits/account.h"
#include "policy/caller.h"

#include <unistd.h>

TEST(utf8_is_checked_wherever_the_fault_lies)
{
    static const char *const faults[] = {"\xC0\xAF",         "\xED\xA0\x80", "\xF4\x90\x80\x80",
                                         "\xE2\x82",         "\x80",         "\xE0\x9F\xBF",
                                         "\xF0\x8F\xBF\xBF", "\xF0\x9F\x99", "\xF5\x80\x80\x80"};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        for (int before = 0; before < 70; before++) {
            struct buffer text = {0};
            buffer_format(&text, "%*s\xE2\x82\xAC", before, "");
            assert_true(text_is_utf8(buffer_text(&text)));
            buffer_format(&text, "%s%*s", faults[i], before % 2 * 40, "");
            assert_false(text_is_utf8(buffer_text(&text)));
            buffer_free(&text);
        }
    }
}

TEST(a_part_is_found_wherever_it_lies)
{
    for (int before = 0; before < 150; before++) {
        struct buffer text = {0};
        buffer_format(&text, "ab-c-ef%*sab-d-ef%*s", before, "", before % 3 * 40, "");
        const char *place = text.data + 7 + before;
        assert_ptr_equal(text_search(buffer_text(&text), TEXT("ab-d-ef")), place);
        assert_ptr_equal(text_search(buffer_text(&text), TEXT("d")), place + 3);
        assert_ptr_equal(text_search(buffer_text(&text), text_from(buffer_text(&text), 6)), text.data + 6);
        assert_null(text_search(buffer_text(&text), TEXT("a?-d-?f")));
        assert_null(text_search(text_from(buffer_text(&text), 8 + (size_t)before), TEXT("ab-d-ef")));
        buffer_free(&text);
    }
}

TEST(numbers_and_money_are_written_exactly)
{
    struct buffer out = {0};
    static const int64_t numbers[] = {0, -7, INT64_MAX, INT64_MIN};
    static const int64_t nanos[] = {0, 1, -1500000000, 12 * NANOS_PER_USD + 345000000};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        buffer_add_number(&out, numbers[i]);
        buffer_add_string(&out, " $");
        buffer_add_usd(&out, nanos[i]);
        buffer_add_string(&out, " ");
    }
    assert_text_equal(buffer_text(&out),
                      "0 $0.00 -7 $0.000000001 9223372036854775807 $-1.50 -9223372036854775808 $12.345 ");
    buffer_free(&out);
    int64_t number = 0;
    assert_false(text_to_number(TEXT("9223372036854775808"), &number) || text_to_number(TEXT("-1"), &number) ||
                 text_to_number(TEXT(""), &number));
}

TEST(any_bytes_make_a_valid_json_string)
{
    struct buffer out = {0};
    buffer_add_json(&out, TEXT("\"\n\0\xE9t\xC3\xA9"));
    buffer_add_json(&out, (struct text){0});
    assert_text_equal(buffer_text(&out), "\"\\\"\\n\\u0000\xEF\xBF\xBDt\xC3\xA9\"null");
    buffer_free(&out);
}

TEST(a_log_line_is_one_line_of_plain_text)
{
    int ends[2];
    int saved = dup(STDERR_FILENO);
    assert_int_equal(pipe(ends), 0);
    dup2(ends[1], STDERR_FILENO);
    log_line("%s", "a\nb\x1B[\xC2\x85\xE2\x80\xA8\xFF \xC3\xA9");
    dup2(saved, STDERR_FILENO);
    char line[64] = "";
    assert_true(read(ends[0], line, sizeof line - 1) > 0);
    assert_string_equal(line, "tollgate: a?b?[??? \xC3\xA9\n");
}

TEST(a_quota_spares_small_calls_and_gets_everything_back)
{
    atomic_size_t user = 0;
    atomic_size_t process = 0;
    struct quota large = {0};
    quota_join(&large, QUOTA_USER, &user, 1 << 20);
    quota_join(&large, QUOTA_PROCESS, &process, 4 << 20);
    struct quota small = large;
    struct buffer body = {.quota = &large};
    struct arena scratch = {.quota = &large};
    assert_non_null(buffer_reserve(&body, (1 << 20) + QUOTA_FREE_BYTES - 1));
    assert_null(arena_bytes(&scratch, 1));
    assert_true(scratch.failed && large.refused[QUOTA_USER] && !large.refused[QUOTA_PROCESS]);
    assert_true(quota_take(&small, QUOTA_FREE_BYTES));
    buffer_free(&body);
    arena_free(&scratch);
    assert_int_equal(user + process + large.taken, 0);
}

TEST(an_arena_gives_out_no_more_than_it_has_allocated)
{
    for (size_t first = 1; first < 3000; first++) {
        struct arena arena = {0};
        size_t given = 0;
        for (size_t size = first; size > 0; size = size * 2 / 3) {
            assert_non_null(arena_bytes(&arena, size));
            given += size;
            assert_true(arena.left <= arena.size && given <= arena.size - arena.left);
        }
        arena_free(&arena);
    }
}

TEST(a_level_that_is_joined_late_counts_what_is_held_already)
{
    atomic_size_t end_user = 0;
    struct quota quota = {0};
    assert_true(quota_take(&quota, QUOTA_FREE_BYTES + 100));
    quota_join(&quota, QUOTA_END_USER, &end_user, 101);
    quota_join(&quota, QUOTA_END_USER, &end_user, 1000);
    assert_int_equal(end_user, 100);
    assert_false(quota_take(&quota, 2));
    quota_give(&quota, QUOTA_FREE_BYTES + 100);
    assert_int_equal(end_user, 0);
}

TEST(a_token_is_hashed_as_the_shell_does)
{
    struct digest digest;
    char digits[65] = "";
    assert_true(digest_token(TEXT("abc"), &digest));
    text_write_hex(digits, digest.bytes, sizeof digest.bytes);
    assert_string_equal(digits, "3a985da74fe225b2045c172d6bd390bd855f086e3e9d525b46bfe24511431532");
}

/* state.db's summaries of calls hold these hashes. */
TEST(a_seeded_hash_is_xxh3)
{
    assert_int_equal(text_hash_seeded((struct text){0}, 0), 0x2D06800538D394C2);
    assert_int_not_equal(text_hash_seeded(TEXT("c"), text_hash_seeded(TEXT("ab"), 0)),
                         text_hash_seeded(TEXT("bc"), text_hash_seeded(TEXT("a"), 0)));
}

TEST(days_follow_the_zone_through_changes_of_time)
{
    static const struct {
        const char *zone;
        int64_t seconds;
        const char *start, *end, *month_end;
    } cases[] = {
        {"UTC", 1798761599, "2026-12-31T00:00:00Z", "2027-01-01T00:00:00Z", "2027-01-01T00:00:00Z"},
        {"Europe/Paris", 1711886400, "2024-03-30T23:00:00Z", "2024-03-31T22:00:00Z", "2024-03-31T22:00:00Z"},
        {"America/New_York", 1730635200, "2024-11-03T04:00:00Z", "2024-11-04T05:00:00Z", "2024-12-01T05:00:00Z"},
        /* This day had no midnight. */
        {"America/Sao_Paulo", 1541332800, "2018-11-04T03:00:00Z", "2018-11-05T02:00:00Z", "2018-12-01T02:00:00Z"},
        {"Pacific/Kiritimati", 1709208000, "2024-02-29T10:00:00Z", "2024-03-01T10:00:00Z", "2024-03-31T10:00:00Z"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct calendar calendar = {0};
        assert_true(clock_set_zone(cases[i].zone));
        clock_update_calendar(&calendar, cases[i].seconds * SECOND);
        assert_string_equal(clock_format(calendar.day_start).string, cases[i].start);
        assert_string_equal(clock_format(calendar.day_end).string, cases[i].end);
        assert_string_equal(clock_format(calendar.month_end).string, cases[i].month_end);
    }
    assert_false(clock_set_zone("Europe/Pariss") || clock_set_zone("Europe") || clock_set_zone(""));
}

TEST(addresses_count_by_host_or_by_network)
{
    static const char *const cases[][2] = {
        {"203.0.113.9", "203.0.113.9"},
        {"::ffff:203.0.113.9", "203.0.113.9"},
        {"2001:DB8:0:0:1:2:3:4", "2001:db8::/64"},
        {"2001:db8::/64", "2001:db8::/64"},
        {"fe80::1%eth0", "fe80::/64"},
        {"unix:", "unknown"},
        {NULL, "unknown"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(caller_address_key(cases[i][0]).string, cases[i][1]);
    }
}

TEST(records_read_back_what_was_packed_and_survive_anything_else)
{
    static const int64_t numbers[] = {0, 63, 64, -64, -65, INT64_MAX, INT64_MIN};
    char bytes[128];
    struct pack pack = PACK_INTO(bytes);
    pack_numbers(&pack, numbers, COUNT_OF(numbers));
    pack_text(&pack, TEXT("name"));
    struct text value = packed(&pack);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        assert_int_equal(unpack_number(&value), numbers[i]);
    }
    value.size--;
    assert_text_equal(unpack_text(&value, 256), "nam");
    assert_int_equal(unpack_number(&value), 0);
    assert_int_equal(account_unpack_id(&value).name.size, 0);
    value = TEXT("\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF");
    assert_int_equal(unpack_count(&value, 5), 0);
    assert_int_equal(value.size, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(utf8_is_checked_wherever_the_fault_lies),
        cmocka_unit_test(a_part_is_found_wherever_it_lies),
        cmocka_unit_test(numbers_and_money_are_written_exactly),
        cmocka_unit_test(any_bytes_make_a_valid_json_string),
        cmocka_unit_test(a_log_line_is_one_line_of_plain_text),
        cmocka_unit_test(a_quota_spares_small_calls_and_gets_everything_back),
        cmocka_unit_test(an_arena_gives_out_no_more_than_it_has_allocated),
        cmocka_unit_test(a_level_that_is_joined_late_counts_what_is_held_already),
        cmocka_unit_test(a_token_is_hashed_as_the_shell_does),
        cmocka_unit_test(a_seeded_hash_is_xxh3),
        cmocka_unit_test(days_follow_the_zone_through_changes_of_time),
        cmocka_unit_test(addresses_count_by_host_or_by_network),
        cmocka_unit_test(records_read_back_what_was_packed_and_survive_anything_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
