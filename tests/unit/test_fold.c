/* Folding, and the way back from folded offsets. */
#include "unit.h"

#include "screen/fold.h"

#include <stdlib.h>
#include <utf8proc.h>

static void assert_folds(const char *text, const char *expected)
{
    struct folded folded = {0};
    assert_true(fold_text(&folded, text_of(text)));
    assert_text_equal(buffer_text(&folded.text), expected);
    fold_free(&folded);
}

TEST(each_step_of_folding)
{
    assert_folds("", "");
    assert_folds("\U000E0001\U000E0048\U000E0069\U000E0020\U000E0020\U000E007F", "hi ");
    assert_folds("ＡＢ ﬁ ① ㎏ Straße ΟΔΟΣ İ", "ab fi 1 kg strasse οδοσ i");
    assert_folds("a\u200B\u00AD\uFEFF\u202E\x7F\001b", "ab");
    assert_folds(" a \t\r\n\u00A0\u200B\u3000\u2028b\u2800", " a b ");
    assert_folds("E\u0301 a\u0302\u0323 a\u0323\u0302 x\u0336", "é ậ ậ x");
    assert_folds("“it’s” co‑op", "\"it's\" co-op");
    assert_folds("pаypаl ΝΕW ѕо", "paypal new ѕо");
}

TEST(other_scripts_keep_their_letters)
{
    const char *const texts[] = {"это просто текст",   "ένα απλό κείμενο",      "یک متن ساده",
                                 "क्या यह ठीक है",       "这是文本。ガス 한국어", "😀 🇫🇷 👍🏽",
                                 "ılık çay, łódź, ɛɔ", "wi-fi-роутер"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        assert_folds(texts[i], texts[i]);
    }
}

TEST(a_pile_of_marks_is_one_cluster)
{
    struct buffer text = {0};
    buffer_add(&text, TEXT("x"));
    for (int i = 0; i < 50000; i++) {
        buffer_add(&text, TEXT("\u0336\u0316"));
    }
    buffer_add(&text, TEXT("y"));
    assert_folds(buffer_string(&text), "xy");
    assert_int_equal(fold_locate(&(struct fold_cursor){.text = buffer_text(&text)}, 0).end, text.size - 1);
    buffer_free(&text);
}

static void add_random_text(struct buffer *text, uint64_t *seed, const char *const *pieces, int64_t count)
{
    for (int64_t left = random_below(seed, 40); left >= 0; left--) {
        buffer_add_string(text, pieces[random_below(seed, count)]);
    }
}

/* utf8proc is the oracle, on pieces that have no white space, look-alikes or leftover marks on ASCII. */
TEST(folding_is_nfkc_with_case_folding)
{
    static const char *const pieces[] = {"ABCDEFGHIJKLMNOPQ",
                                         "z",
                                         "@[`{",
                                         "É",
                                         "E\u0301",
                                         "ß",
                                         "ﬃ",
                                         "㌀",
                                         "ｶ",
                                         "ｶﾞ",
                                         "中",
                                         "Ａ",
                                         "\u200D",
                                         "中\u0301\u0316",
                                         "\u1100\u1161",
                                         "가\u11A8"};
    uint64_t seed = 1;
    for (int round = 0; round < 3000; round++) {
        struct buffer text = {0};
        add_random_text(&text, &seed, pieces, sizeof pieces / sizeof *pieces);
        char *expected = (char *)utf8proc_NFKC_Casefold((const uint8_t *)buffer_string(&text));
        assert_folds(buffer_string(&text), expected);
        free(expected);
        buffer_free(&text);
    }
}

/* A walk that is asked for every byte never takes the fast paths, so this also compares those with the slow one. */
TEST(every_folded_byte_leads_back_to_its_source)
{
    static const char *const pieces[] = {"Some Plain Words", "x",      " ",      "\n\n    ", "\t",     "\001", "\x7F",
                                         "\u0301",           "\u200B", "\u00A0", "ﷺ",        "о",      "Н",    "中",
                                         "\U000E0061",       "´",      "\u1161", "\u20DD",   "\u0902", "™"};
    uint64_t seed = 2;
    for (int round = 0; round < 1500; round++) {
        struct buffer text = {0};
        struct folded folded = {0};
        add_random_text(&text, &seed, pieces, sizeof pieces / sizeof *pieces);
        assert_true(fold_text(&folded, buffer_text(&text)));
        assert_null(strstr(buffer_string(&folded.text), "  "));
        struct fold_cursor walk = {.text = buffer_text(&text)};
        for (size_t offset = 0; offset < folded.text.size; offset++) {
            struct screen_span stepped = fold_locate(&walk, offset);
            struct screen_span jumped = fold_locate(&(struct fold_cursor){.text = walk.text}, offset);
            assert_memory_equal(&stepped, &jumped, sizeof stepped);
            assert_true(stepped.start < stepped.end && stepped.end <= text.size);
        }
        assert_int_equal(walk.folded_at, folded.text.size);
        fold_free(&folded);
        buffer_free(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_step_of_folding),
        cmocka_unit_test(other_scripts_keep_their_letters),
        cmocka_unit_test(a_pile_of_marks_is_one_cluster),
        cmocka_unit_test(folding_is_nfkc_with_case_folding),
        cmocka_unit_test(every_folded_byte_leads_back_to_its_source),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
