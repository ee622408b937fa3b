#include "screen/placeholder.h"

#include <ctype.h>

enum { LONGEST_KIND = 24, FEWEST_DIGITS = 8 };

struct digest placeholder_key(struct text installation_key, struct text user, struct text end_user)
{
    struct digest caller = digest_pair(user, end_user);
    return digest_pair(installation_key, digest_text(&caller));
}

/* The letters of the rule's name, with a hyphen for whatever parts them. A word's rule is often named after the word,
 * so its name is not used. */
static struct text kind_of(const struct rule *rule, char room[static LONGEST_KIND])
{
    size_t size = 0;
    for (size_t i = 0; rule->kind != RULE_WORD && i < rule->name.size && size < LONGEST_KIND; i++) {
        bool is_letter = isalpha((uint8_t)rule->name.data[i]);
        room[size] = (char)(is_letter ? tolower((uint8_t)rule->name.data[i]) : '-');
        size += is_letter || (size > 0 && room[size - 1] != '-');
    }
    size -= size > 0 && room[size - 1] == '-';
    return size > 0 ? (struct text){room, size} : rule->kind == RULE_WORD ? TEXT("word") : TEXT("text");
}

struct text placeholder_make(const struct digest *key, const struct rule *rule, struct text value, struct arena *arena)
{
    char room[LONGEST_KIND];
    struct text kind = kind_of(rule, room);
    char id[PLACEHOLDER_ID_DIGITS + 1] = "";
    text_write_hex(id, digest_pair(digest_text(key), value).bytes, PLACEHOLDER_ID_DIGITS / 2);
    id[0] = (char)('0' + (uint8_t)id[0] % 10); /* which tells it from the words of a kind */
    const char *placeholder = arena_format(arena, PLACEHOLDER_START "%.*s-%s", TEXT_ARGS(kind), id);
    return text_of(arena->failed ? NULL : placeholder);
}

/* Reads the words after PLACEHOLDER_START, which ends at `at`, until one is an id. A model may have changed the kind.
 */
static void read_words(struct text text, size_t at, bool goes_on, struct placeholder_match *match)
{
    bool has_capitals = false; /* as in other people's constants */
    for (size_t kind_start = at; at <= kind_start + LONGEST_KIND + 1;) {
        size_t digits = 0;
        while (digits < PLACEHOLDER_ID_DIGITS && at < text.size && isxdigit((uint8_t)text.data[at])) {
            match->id[digits++] = (char)tolower((uint8_t)text.data[at++]);
        }
        bool is_open = at == text.size && goes_on && digits < PLACEHOLDER_ID_DIGITS;
        bool is_id = digits == PLACEHOLDER_ID_DIGITS || (digits >= FEWEST_DIGITS && !has_capitals);
        if (is_id && !is_open && !text_is_within((struct text){match->id, digits}, 'a', 'f')) {
            match->kind = digits == PLACEHOLDER_ID_DIGITS ? PLACEHOLDER_WHOLE : PLACEHOLDER_DAMAGED;
            match->end = at;
            return;
        }
        while (at < text.size && at <= kind_start + LONGEST_KIND && isalpha((uint8_t)text.data[at])) {
            has_capitals |= isupper((uint8_t)text.data[at++]) != 0;
        }
        if (at == text.size || text.data[at] != '-') {
            match->kind = at == text.size && goes_on ? PLACEHOLDER_UNFINISHED : PLACEHOLDER_NONE;
            return;
        }
        at++;
    }
}

struct placeholder_match placeholder_find(struct text text, size_t from, bool goes_on)
{
    const struct text start = TEXT(PLACEHOLDER_START);
    for (size_t at = from; at < text.size; at++) {
        const char *found = text_search(text_from(text, at), start);
        if (!found) {
            break;
        }
        at = (size_t)(found - text.data);
        struct placeholder_match match = {.start = at, .end = text.size};
        read_words(text, at + start.size, goes_on, &match);
        if (match.kind != PLACEHOLDER_NONE) {
            return match;
        }
    }
    for (size_t left = start.size - 1; goes_on && left > 0; left--) {
        const char *last = from + left <= text.size ? text.data + text.size - left : NULL;
        if (last && last[0] == start.data[0] && memcmp(last, start.data, left) == 0) {
            return (struct placeholder_match){PLACEHOLDER_UNFINISHED, text.size - left, .end = text.size};
        }
    }
    return (struct placeholder_match){PLACEHOLDER_NONE, text.size, .end = text.size};
}
