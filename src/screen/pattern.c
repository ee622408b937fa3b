#include "screen/pattern.h"

#include "screen/characters.h"
#include "screen/fold.h"

#include <ctype.h>

struct pattern_rewrite {
    struct text rest;
    struct buffer *out;
    struct folded folded;
    int depth;
    bool alternatives; /* a | outside all brackets */
    bool free_spacing; /* (?x) */
    bool after_space;
    bool after_letter; /* the last item was a literal letter outside ASCII */
};

static struct text take(struct pattern_rewrite *translation, size_t size)
{
    struct text taken = {translation->rest.data, size < translation->rest.size ? size : translation->rest.size};
    translation->rest = text_from(translation->rest, taken.size);
    return taken;
}

static bool starts_with_any(struct text text, const char *bytes)
{
    return text.size > 0 && text_is_among(text.data[0], bytes);
}

/* The size of the first character with the marks on it. */
static size_t cluster_size(struct text text)
{
    size_t size = 0;
    do {
        character_next(text, &size);
    } while (size < text.size && (character_at(text, size)->flags & CHARACTER_COMBINING));
    return size;
}

static bool is_one_character(struct text text)
{
    size_t size = 0;
    if (text.size > 0) {
        character_next(text, &size);
    }
    return size > 0 && size == text.size;
}

static bool starts_with_foreign_letter(struct text text)
{
    return text.size > 0 && (text.data[0] & 0x80) && (character_at(text, 0)->flags & CHARACTER_WORD);
}

/* The result lasts until the next call. */
static struct text fold(struct pattern_rewrite *translation, struct text text)
{
    translation->out->failed |= !fold_text(&translation->folded, text);
    return buffer_text(&translation->folded.text);
}

static void add_escaped(struct buffer *out, struct text literal)
{
    for (size_t i = 0; i < literal.size; i++) {
        if (ispunct((unsigned char)literal.data[i])) {
            buffer_add(out, TEXT("\\"));
        }
        buffer_add(out, (struct text){literal.data + i, 1});
    }
}

static void add_literal(struct pattern_rewrite *translation, struct text literal)
{
    struct text folded = fold(translation, literal);
    bool repeated = starts_with_any(translation->rest, "*+?{");
    bool space = text_is(folded, " ");
    if (space && translation->after_space && !repeated) {
        return;
    }
    if (space && translation->after_space) { /* the text has no second space to repeat */
        folded.size = 0;
    }
    bool bracket = (repeated && !is_one_character(folded)) || (space && translation->free_spacing);
    buffer_add_string(translation->out, bracket ? "(?:" : "");
    buffer_add_string(translation->out, folded.size > 0 && space && translation->free_spacing ? "\\" : "");
    add_escaped(translation->out, folded);
    buffer_add_string(translation->out, bracket ? ")" : "");
    translation->after_space = space && !repeated;
    translation->after_letter =
        folded.size > 0 && starts_with_foreign_letter(text_from(folded, character_before(folded, folded.size)));
}

static void add_syntax(struct pattern_rewrite *translation, struct text syntax)
{
    buffer_add(translation->out, syntax);
    translation->after_space = false;
    translation->after_letter = false;
}

/* The size of the escape that starts `text`, with its argument in braces if it has one. */
static size_t escape_size(struct text text)
{
    if (text.size < 2) {
        return text.size;
    }
    size_t size = 1;
    character_next(text, &size);
    const char *close = memchr(text.data, '}', text.size);
    bool braces = starts_with_any(text_from(text, 1), "xopP") && text_starts(text_from(text, size), "{") && close;
    return braces ? (size_t)(close - text.data) + 1 : size;
}

/* Folded text has no capitals, so a class of them becomes that of all letters that have a case. */
static struct text without_case(struct text escape)
{
    return text_is(escape, "\\p{Lu}") || text_is(escape, "\\p{Lt}") ? TEXT("\\p{L&}") : escape;
}

static bool is_space_escape(struct text escape)
{
    return escape.size == 2 && starts_with_any(text_from(escape, 1), "nrtf");
}

static void translate_quotation(struct pattern_rewrite *translation)
{
    const char *end = text_search(translation->rest, TEXT("\\E"));
    struct text quoted = take(translation, end ? (size_t)(end - translation->rest.data) : SIZE_MAX);
    take(translation, 2);
    add_literal(translation, quoted);
}

static void translate_escape(struct pattern_rewrite *translation)
{
    struct text escape = take(translation, escape_size(translation->rest));
    if (text_is(escape, "\\Q")) {
        translate_quotation(translation);
    } else if (is_space_escape(escape)) {
        add_literal(translation, TEXT(" "));
    } else if (escape.size > 1 && (escape.data[1] & 0x80)) {
        add_literal(translation, text_from(escape, 1));
    } else if (text_is(escape, "\\b") && (translation->after_letter || starts_with_foreign_letter(translation->rest))) {
        /* To Vectorscan such a letter is no part of a word, so the word ends where it sees no boundary. */
        add_syntax(translation, TEXT("\\B"));
    } else {
        add_syntax(translation, without_case(escape));
    }
}

/* The one character that `text` folds to, or 0. */
static uint32_t folded_point(struct pattern_rewrite *translation, struct text text)
{
    struct text folded = fold(translation, text);
    return is_one_character(folded) ? character_decode(folded, &(size_t){0}) : 0;
}

/* Translates a character of a class, or a range that it begins. */
static void translate_member(struct pattern_rewrite *translation)
{
    struct text first = take(translation, cluster_size(translation->rest));
    struct text last = first;
    struct text rest = translation->rest;
    if (text_starts(rest, "-") && rest.size > 1 && !starts_with_any(text_from(rest, 1), "]\\")) {
        take(translation, 1);
        last = take(translation, cluster_size(translation->rest));
    }
    struct text whole = {first.data, (size_t)(last.data - first.data) + last.size};
    uint32_t low = folded_point(translation, first);
    uint32_t high = folded_point(translation, last);
    uint32_t width = character_decode(last, &(size_t){0}) - character_decode(first, &(size_t){0});
    bool foreign = first.size > 1 && !text_starts(translation->rest, "-\\");
    bool changes = (character_at(first, 0)->flags & CHARACTER_CHANGES) || !is_one_character(first);
    if (foreign && changes && low != 0 && high >= low && (high - low == width || first.data == last.data)) {
        buffer_format(translation->out, "\\x{%x}-\\x{%x}", low, high);
    } else {
        buffer_add(translation->out, whole);
    }
}

static void translate_class(struct pattern_rewrite *translation)
{
    bool negated = text_starts(translation->rest, "[^");
    add_syntax(translation, take(translation, negated ? 2 : 1));
    for (bool first = true; translation->rest.size > 0 && (first || translation->rest.data[0] != ']'); first = false) {
        struct text rest = translation->rest;
        const char *name_end = text_starts(rest, "[:") ? text_search(rest, TEXT(":]")) : NULL;
        if (name_end) {
            buffer_add(translation->out, take(translation, (size_t)(name_end - rest.data) + 2));
        } else if (rest.data[0] == '\\') {
            struct text escape = take(translation, escape_size(rest));
            bool in_range = text_starts(translation->rest, "-") || rest.data[-1] == '-';
            buffer_add(translation->out,
                       is_space_escape(escape) && !negated && !in_range ? TEXT(" ") : without_case(escape));
        } else {
            translate_member(translation);
        }
    }
    add_syntax(translation, take(translation, 1));
}

/* Translates the letters after a "(?". Left as it is, -i would keep the pattern's capitals from ever matching. */
static void translate_options(struct pattern_rewrite *translation)
{
    size_t size = 0;
    while (starts_with_any(text_from(translation->rest, size), "imsx-")) {
        size++;
    }
    struct text unset = take(translation, size);
    const struct text all = unset;
    struct text set = text_split(&unset, '-');
    if (!text_contains(unset, TEXT("i"))) {
        add_syntax(translation, all);
        return;
    }
    buffer_format(translation->out, "i%.*s%s", TEXT_ARGS(set), unset.size > 1 ? "-" : "");
    add_syntax(translation, text_split(&unset, 'i'));
    add_syntax(translation, unset);
}

static void translate_item(struct pattern_rewrite *translation)
{
    char byte = translation->rest.data[0];
    size_t size = cluster_size(translation->rest);
    if (byte == '\\') {
        translate_escape(translation);
    } else if (byte == '[') {
        translate_class(translation);
    } else if (byte == '#' && translation->free_spacing) {
        text_split(&translation->rest, '\n');
    } else if ((size > 1 && !ispunct((unsigned char)byte)) || byte == '\0' ||
               (isspace((unsigned char)byte) && !translation->free_spacing)) {
        add_literal(translation, take(translation, size));
    } else {
        bool has_options = text_starts(translation->rest, "(?");
        translation->depth += (byte == '(') - (byte == ')');
        translation->alternatives |= byte == '|' && translation->depth == 0;
        add_syntax(translation, take(translation, has_options ? 2 : 1));
        if (has_options) {
            translate_options(translation);
        }
    }
}

struct pattern_edges pattern_translate(struct text pattern, struct buffer *out)
{
    pattern = text_skip_bom(pattern);
    while (pattern.size > 0 && starts_with_any(text_from(pattern, pattern.size - 1), "\r\n")) {
        pattern.size--;
    }
    struct pattern_rewrite translation = {.rest = pattern, .out = out, .free_spacing = text_starts(pattern, "(?x")};
    bool foreign = !text_is_within(pattern, 0, 0x7F) || text_contains(pattern, TEXT("\\p"));
    struct pattern_edges edges = {.start = foreign && text_starts(pattern, "\\b")};
    size_t start = out->size;
    while (translation.rest.size > 0) {
        edges.end = foreign && text_is(translation.rest, "\\b");
        translate_item(&translation);
    }
    fold_free(&translation.folded);
    if (translation.alternatives || out->failed) {
        return (struct pattern_edges){0};
    }
    out->size -= edges.end ? 2 : 0;
    if (edges.start) {
        out->size -= 2;
        memmove(out->data + start, out->data + start + 2, out->size - start);
    }
    return edges;
}

bool pattern_may_match_space(struct text expression)
{
    bool in_class = false;
    for (size_t at = 0; at < expression.size; at++) {
        struct text rest = text_from(expression, at);
        char byte = rest.data[0];
        if (byte == '\\' && rest.size > 1) {
            char letter = expression.data[++at];
            if (letter == ' ' || (isalnum((unsigned char)letter) && !text_is_among(letter, "bBdwSAzZ"))) {
                return true;
            }
        } else if ((unsigned char)byte <= ' ' || (byte == '.' && !in_class) || text_starts(rest, "[^") ||
                   text_starts(rest, "[:")) {
            return true;
        } else {
            in_class = byte == '[' || (in_class && byte != ']');
        }
    }
    return false;
}
