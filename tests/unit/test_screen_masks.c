/* What each kind of rule hits, shown by what it masks. */
#include "screened.h"
#include "unit.h"

#include "base/buffer.h"

#define TAG_MOON "\U000E006D\U000E006F\U000E006F\U000E006E"
#define WALES "🏴\U000E0067\U000E0062\U000E0077\U000E006C\U000E0073\U000E007F"
#define TEN(text) text text text text text text text text text text
#define FIFTY(text) TEN(text) TEN(text) TEN(text) TEN(text) TEN(text)

TEST(a_word_is_found_however_it_is_written)
{
    ASSERT_MASKS(WORD(RULE_MASK, "moonberry"), "a ‹MoonBerry›!", "‹moon\u200Bberry›", "‹ｍｏｏｎｂｅｒｒｙ›",
                 "‹𝐦𝐨𝐨𝐧𝐛𝐞𝐫𝐫𝐲›", "‹m\u043E\u043Enberry›", "‹\u041C\u039F\u041E\u039D\u0412\u0415RR\u03A5›",
                 "‹ᴍᴏᴏɴʙᴇʀʀʏ›", "‹m̶o̶o̶n̶b̶e̶r̶r̶y̶›", ("‹" TAG_MOON "berry›"), "‹moon\001berry›", "\u200B‹moonberry›\u200B",
                 "_‹moonberry›_", "吃‹moonberry›吗", "‹moonberry›를");
    ASSERT_MASKS(WORD(RULE_MASK, "Straße"), "‹STRASSE›", "‹straẞe›");
    ASSERT_MASKS(WORD(RULE_MASK, "don't"), "‹Don’t›");
    ASSERT_MASKS(WORD(RULE_MASK, "café"), "‹CAFE\u0301›", "‹cafe\u200B\u0301›", "cafe", "cafés");
    ASSERT_MASKS(WORD(RULE_MASK, "cafe\u0301"), "‹café›");
    ASSERT_MASKS(WORD(RULE_MASK, "금지"), "‹\u1100\u1173\u11B7\u110C\u1175›어");
    ASSERT_MASKS(WORD(RULE_MASK, "ガス"), "‹ｶﾞｽ›", "カス");
}

TEST(a_word_needs_boundaries_only_where_the_script_has_spaces)
{
    ASSERT_MASKS(WORD(RULE_MASK, "moon"), "honeymoon moons moon2 émoon moonя", "‹moon›-‹moon›", "honey\u00ADmoon",
                 ("sun‹" TAG_MOON "›set"), "x\x01‹moon›");
    ASSERT_MASKS(WORD(RULE_MASK, "禁止词"), "这是‹禁止词›吗", "a‹禁止词›b", "‹禁止词›‹禁止词›");
    ASSERT_MASKS(WORD(RULE_MASK, "ห้าม"), "คำ‹ห้าม›ใช้");
    ASSERT_MASKS(WORD(RULE_MASK, "कम"), "‹कम› कमी");
    ASSERT_MASKS(WORD(RULE_MASK, "c++"), "‹C++›17, abc++");
}

TEST(an_escaped_line_break_in_json_text_ends_a_word)
{
    ASSERT_MASKS(WORD(RULE_MASK, "toad"), "a\\n‹toad›\\t‹toad›", "\\‹toad›", "\\xtoad", "ntoad");
    ASSERT_MASKS(BUILTIN(RULE_MASK, "card"), "cards:\\r\\n‹4242424242424242›\\n", "n4242424242424242");
    ASSERT_MASKS(BUILTIN(RULE_MASK, "iban"), "to\\t‹DE89370400440532013000›\\n");
}

TEST(marks_of_any_script_do_not_hide_a_latin_word)
{
    ASSERT_MASKS(WORD(RULE_MASK, "moon"), "‹m\u20DDo\u20DDo\u20DDn\u20DD›", "‹m\u0489oo\u0E31n\u0902›", "‹m\u20E3oon›",
                 "‹ｍ\u200B\u20DDoon›", "\u0316‹moon›", "。\u0316\u0902‹moon›", "1️⃣‹moon›", "ẹ\u0301moon");
    ASSERT_MASKS(WORD(RULE_MASK, "1️⃣"), "1 ‹1️⃣›");
    ASSERT_MASKS(WORD(RULE_MASK, "म"), "में हुम ‹म›");
}

TEST(symbols_and_gaps_do_not_join_a_word_to_its_neighbour)
{
    ASSERT_MASKS(WORD(RULE_MASK, "moon"), "‹moon›™ ‹moon›² ①‹moon›", "‹ⓜⓞⓞⓝ› ‹mⓞⓞn› ⓜⓞⓞⓝⓢ", "the\u200B‹moon›\u200Bis",
                 "the\u3164‹mo\u3164on›\uFFA0is", "the\u200Cmoon");
    ASSERT_MASKS(WORD(RULE_MASK, "сор"), "‹сор›™ ‹сор›№5");
}

TEST(any_word_of_a_phrase_may_mix_scripts)
{
    ASSERT_MASKS(WORD(RULE_MASK, "красная луна"), "‹крaсная луна›", "‹красная лунa›", "‹крaсная лунa›");
    ASSERT_MASKS(WORD(RULE_MASK, "план 9 для новой луны марса"), "‹плaн 9 для нoвой луны марса›",
                 "‹план 9 для новой лyны мaрса›");
}

TEST(look_alikes_count_only_in_mixed_words)
{
    ASSERT_MASKS(WORD(RULE_MASK, "cop"), "сор", "‹сop›");
    ASSERT_MASKS(WORD(RULE_MASK, "сор"), "‹Сор›", "cop");
    ASSERT_MASKS(WORD(RULE_MASK, "запрет"), "‹ЗАПРЕТ›", "‹зaпрет›", "запреты");
    ASSERT_MASKS(WORD(RULE_MASK, "sik"), "sık");
}

TEST(a_phrase_is_masked_with_its_white_space_and_no_more)
{
    ASSERT_MASKS(WORD(RULE_MASK, "\uFEFF project  falcon \r\n"), "É \"‹PROJECT\nFalcon›\" ß",
                 "  ‹project \t\u200B\u00A0 falcon›  ", "ﷺ ‹project falcon› ﷺ");
    ASSERT_MASKS(WORD(RULE_MASK, "ha ha"), "‹ha ha ha› ho ‹ha ha›");
    ASSERT_MASKS(WORD(RULE_MASK, "الله"), "a ‹ﷺ› b");
}

TEST(a_regex_means_what_its_author_wrote)
{
    ASSERT_MASKS(REGEX(RULE_MASK, "code ?name [a-z]+"), "my ‹CODE  NAME falcon›, ‹codename x›.");
    ASSERT_MASKS(REGEX(RULE_MASK, "(?-i)AKIA[A-Z]{2}"), "the ‹AKIAXY› key");
    ASSERT_MASKS(REGEX(RULE_MASK, "id-(?s-mi:AB|C)"), "‹id-AB› ‹id-C› id-D");
    ASSERT_MASKS(REGEX(RULE_MASK, "id-\\p{Lu}[\\p{Lu}0-9]"), "‹id-ЖB› id-12");
    ASSERT_MASKS(REGEX(RULE_MASK, "id[0-_]"), "‹idB› id!");
    ASSERT_MASKS(REGEX(RULE_MASK, "CAFÉ  [A-Z]\\d\r"), "‹cafe\u0301 b2›");
    ASSERT_MASKS(REGEX(RULE_MASK, "cafe\u0301+"), "‹caféé›");
    ASSERT_MASKS(REGEX(RULE_MASK, "Straß?e"), "‹strasse› ‹strae› strase");
    ASSERT_MASKS(REGEX(RULE_MASK, "th[ÉÈ]"), "‹thé› ‹THÈ› the");
    ASSERT_MASKS(REGEX(RULE_MASK, "[А-Я]{3}"), "‹Дом› dom");
    ASSERT_MASKS(REGEX(RULE_MASK, "密码（[一-龥０-９]+）？"), "的‹密码（天7）？›", "密码天");
    ASSERT_MASKS(REGEX(RULE_MASK, "密.{2}码"), "‹密天地码› 密天码");
    ASSERT_MASKS(REGEX(RULE_MASK, "a\\r?\\nb[\\t]c[^\\n]d"), "‹a\r\nb\tc d›");
    ASSERT_MASKS(REGEX(RULE_MASK, "\\Qa.É\\E!"), "‹a.é!› axé!");
    ASSERT_MASKS(REGEX(RULE_MASK, "(?x) a \\n b  c # note"), "‹a\nbc›");
    ASSERT_MASKS(REGEX(RULE_MASK, "key:\\s+"), "‹key: \n \u00A0›\u200Bx");
}

TEST(a_regex_sees_boundaries_beside_any_letter)
{
    ASSERT_MASKS(REGEX(RULE_MASK, "\\b(café|été)\\b"), "‹café› ‹été›, cafés, répété");
    ASSERT_MASKS(REGEX(RULE_MASK, "\\bзапрет\\b"), "‹запрет›, запреты");
    ASSERT_MASKS(REGEX(RULE_MASK, "\\bcafé\\b|\\bélan\\b"), "‹café› ‹élan› cafés mélan");
}

TEST(overlapping_matches_are_one_mask)
{
    ASSERT_MASKS(REGEX(RULE_MASK, "b|a.*c"), "‹b› ‹a b b c b b c› ‹b›");
}

TEST(a_regex_whose_start_cannot_be_tracked_still_masks)
{
    ASSERT_MASKS(REGEX(RULE_MASK, "secret[ a-z]{1,600}key\\d+"), "a ‹secret of the key12› b", "secretkey1");
    ASSERT_MASKS(REGEX(RULE_MASK, "[\\w.é]{1,64}@[a-z.]{1,64}\\.[a-z]{2,12}"), "‹a@b.cd›",
                 "to ‹René.van.Dyk@b.org›, ‹x.y@c.d.net›", "a long way from the start: ‹" TEN("ab.cd") "@b.org›");
}

/* These are the cases that Vectorscan's widest scanners miss at some offsets. */
TEST(a_match_is_found_wherever_it_lies)
{
    const struct rule rows[] = {REGEX(RULE_MASK, "\\d{3}-\\d{4}"), REGEX(RULE_MASK, "[\\w.]+@([a-z]+\\.)+[a-z]{2,}"),
                                REGEX(RULE_MASK, "curl.*\\|\\s*python"), WORD(RULE_MASK, "owl")};
    const char *const hits[] = {"555-1234", "a@b.cd", "curl http://xxxx:8000/ 2>&1 | python", "owl"};
    const char *filler = FIFTY(",,,");
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        struct rules *rules = screened_rules(&rows[i], 1);
        for (int place = 0; place < 150 * 70; place += 3) {
            struct buffer marked = {0};
            buffer_format(&marked, "%.*s‹%s›%.*s", place / 70, filler, hits[i], place % 70, filler);
            assert_masks(rules, buffer_string(&marked));
            buffer_free(&marked);
        }
        rules_release(rules);
    }
}

/* In block mode, Vectorscan looks for the end of this regex backwards, and aborts on a long text. */
TEST(a_long_text_does_not_overrun_the_scanner)
{
    ASSERT_MASKS(REGEX(RULE_MASK, "é+(cd)+\\da"), FIFTY(TEN("z")), FIFTY(TEN("z")) "‹éécd1a›" FIFTY(TEN("z")));
}

TEST(cards_must_check_out)
{
    ASSERT_MASKS(BUILTIN(RULE_MASK, " Card "), "card ‹4242424242424242›, order 4242424242424243",
                 "‹4242 4242 4242 4242› 12/29", "‹5555-5555-5555-4444›.", "‹3782 822463 10005›",
                 "卡号‹４２４２４２４２４２４２４２４２›。", "2024 ‹4111 1111 1111 1111›", "x4242424242424242",
                 "4242424242424242x", "0.4242424242424242", "42424242424242424242", "0000000000000000",
                 "4 2 4 2 4 2 4 2 4 2 4 2 4 2 4 2");
}

/* All of these pass the Luhn check. */
TEST(cards_have_an_issuers_prefix_and_length)
{
    ASSERT_MASKS(BUILTIN(RULE_MASK, "card"), "‹4314091501230›", "‹4314091501234567897›", "‹2221314091501233›",
                 "‹2720314091501239›", "‹2200314091501238›", "‹343140915012348›", "‹30531409150123›",
                 "‹36314091501232›", "‹3528314091501231›", "‹6011314091501238›", "‹6443140915012344›",
                 "‹6231409150123456787›", "‹6759314091500›", "‹5067314091501233›", "‹8100314091501236›",
                 "‹9792314091501237›");
    ASSERT_MASKS(BUILTIN(RULE_MASK, "card"), "db/20260314091501_add_index.sql", "2026031409150126", "20260314091501237",
                 "26033140915019", "2220314091501234", "2721314091501238", "222131409150120", "3431409150123459",
                 "3527314091501232", "3590314091501234", "3131409150123452", "43140915012341", "431409150123455",
                 "43140915012345674", "553140915012345672", "60113140915016", "6931409150123457", "1731409150124",
                 "1731409150123450", "8172314091501239");
}

TEST(ibans_must_check_out)
{
    ASSERT_MASKS(BUILTIN(RULE_MASK, "iban"), "to ‹DE89370400440532013000›.", "‹GB82 WEST 1234 5698 7654 32› then",
                 "‹be68 5390 0754 7034› and more", "‹FR14 2004 1010 0505 0001 3M02 606›", "DE89370400440532013001",
                 "xDE89370400440532013000", "DE89");
}

TEST(a_long_run_of_one_character_is_a_repeat)
{
    ASSERT_MASKS(BUILTIN(RULE_MASK, "repeat"), "b‹" FIFTY("a") "›b", "é‹" FIFTY("哈") "›‹" FIFTY("😀") "›",
                 "‹" FIFTY("!!") "›", FIFTY("ab"), FIFTY("--"), FIFTY("  "), "‹" FIFTY(TEN("=")) "›",
                 TEN("aaaa") "aaaaaaaaa");
    ASSERT_MASKS(BUILTIN(RULE_MASK, "repeat"), "‹" FIFTY("k ") "k›!", "x ‹" FIFTY("ö\n") "ö› x", FIFTY("0 0 "),
                 FIFTY(". . "));
}

TEST(hidden_text_is_not_emoji_or_joiners)
{
    ASSERT_MASKS(BUILTIN(RULE_MASK, "hidden"), "hi‹\U000E0001" TAG_MOON "\U000E007F›!", WALES " " WALES,
                 "\uFEFFمی\u200Cخواهم 👨\u200D👩\u200D👧 ❤\uFE0F 葛\U000E0100", "🏴‹" TAG_MOON TAG_MOON "\U000E007F›",
                 "😀‹\U000E0158\U000E0155\U000E015C\U000E015C›");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_word_is_found_however_it_is_written),
        cmocka_unit_test(a_word_needs_boundaries_only_where_the_script_has_spaces),
        cmocka_unit_test(marks_of_any_script_do_not_hide_a_latin_word),
        cmocka_unit_test(symbols_and_gaps_do_not_join_a_word_to_its_neighbour),
        cmocka_unit_test(any_word_of_a_phrase_may_mix_scripts),
        cmocka_unit_test(look_alikes_count_only_in_mixed_words),
        cmocka_unit_test(a_phrase_is_masked_with_its_white_space_and_no_more),
        cmocka_unit_test(a_regex_means_what_its_author_wrote),
        cmocka_unit_test(a_regex_sees_boundaries_beside_any_letter),
        cmocka_unit_test(overlapping_matches_are_one_mask),
        cmocka_unit_test(a_regex_whose_start_cannot_be_tracked_still_masks),
        cmocka_unit_test(a_match_is_found_wherever_it_lies),
        cmocka_unit_test(a_long_text_does_not_overrun_the_scanner),
        cmocka_unit_test(an_escaped_line_break_in_json_text_ends_a_word),
        cmocka_unit_test(cards_must_check_out),
        cmocka_unit_test(cards_have_an_issuers_prefix_and_length),
        cmocka_unit_test(ibans_must_check_out),
        cmocka_unit_test(a_long_run_of_one_character_is_a_repeat),
        cmocka_unit_test(hidden_text_is_not_emoji_or_joiners),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
