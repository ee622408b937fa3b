#include "admin/roster/roster.h"

#include "admin/operation.h"
#include "base/encoding.h"
#include "limits/account_chain.h"

#include <sqlite3.h>
#include <stdlib.h>
#include <utf8proc.h>

enum { LONGEST_CELL = 4 * ACCOUNT_NAME_BYTES }; /* a longer one is no name, however it composes */

static utf8proc_int32_t plain_space(utf8proc_int32_t point, void *context)
{
    (void)context;
    return point == 0xA0 || point == 0x202F ? ' ' : point;
}

/* Accents are composed, since some systems save them apart, and no-break spaces become the ones that people type. */
static struct text copy_cell(struct arena *arena, struct text cell)
{
    if (cell.size > LONGEST_CELL || text_is_within(cell, 0, 0x7F)) {
        return arena_copy(arena, text_cut(cell, LONGEST_CELL));
    }
    utf8proc_uint8_t *composed = NULL;
    utf8proc_map_custom((const uint8_t *)cell.data, (utf8proc_ssize_t)cell.size, &composed,
                        UTF8PROC_STABLE | UTF8PROC_COMPOSE, plain_space, NULL);
    struct text copy = arena_copy(arena, text_of((const char *)composed));
    arena->failed |= !composed;
    free(composed);
    return copy;
}

/* Our own CSV files have an apostrophe before what a spreadsheet would take for a formula, such as +4930123. */
static struct text without_apostrophe(struct text cell)
{
    return cell.size > 1 && cell.data[0] == '\'' && text_is_among(cell.data[1], "=+-@") ? text_from(cell, 1) : cell;
}

static const char *problem_of_name(struct text name)
{
    if (!name.data) {
        return "the name is missing";
    }
    if (name.size > ACCOUNT_NAME_BYTES) {
        return "the name has more than 256 bytes";
    }
    for (struct text rest = name; rest.size > 0;) {
        int32_t point;
        text_take_character(&rest, &point);
        if (point == 0xFFFD || text_is_control(point)) {
            return "the name has a line break, or a character that is invisible or was lost in saving";
        }
    }
    if (text_starts(name, "ip:")) {
        return "names that start with ip: are kept for callers without a token";
    }
    if (sqlite3_strglob("[0-9]*E+[0-9]*", name.data) == 0 && strspn(name.data, "0123456789.,E+") == name.size) {
        return "the name is a number that the spreadsheet has rounded; format the column as text";
    }
    bool is_total =
        text_is_caseless(name, "total") || text_is_caseless(name, "subtotal") || text_is_caseless(name, "grand total");
    return is_total || text_is_among(name.data[0], "#=`")
               ? "this is a comment, a formula, an error or a total, and no name"
               : NULL;
}

struct roster_gathering {
    const struct layout_headings *headings;
    const struct roster_layout *layout;
    struct roster *roster;
    bool too_long;
};

static bool is_asked_for(const struct roster_gathering *gathering, size_t place)
{
    for (size_t i = 0; i < gathering->headings->count; i++) {
        if (gathering->layout->places[i] == place) {
            return true;
        }
    }
    return false;
}

static struct text join_other_cells(const struct roster_gathering *gathering, const struct csv_row *row)
{
    struct arena *arena = &gathering->roster->arena;
    struct buffer joined = {0};
    for (size_t place = 0, width = cells_width(row); place < width; place++) {
        if (cells_at(row, place).data && !is_asked_for(gathering, place)) {
            buffer_format(&joined, "%zu:%.*s\n", place, TEXT_ARGS(cells_at(row, place)));
        }
    }
    struct text copy = arena_copy(arena, buffer_text(&joined));
    arena->failed |= joined.failed;
    buffer_free(&joined);
    return copy;
}

static void read_person(const struct roster_gathering *gathering, const struct csv_row *row, struct roster_entry *entry)
{
    const struct roster_layout *layout = gathering->layout;
    struct arena *arena = &gathering->roster->arena;
    entry->cells = arena_alloc(arena, gathering->headings->count, sizeof *entry->cells);
    if (!entry->cells) {
        return;
    }
    struct text name = without_apostrophe(exports_name(&layout->export, cells_at(row, layout->places[0])));
    for (size_t i = 0; i < gathering->headings->count; i++) {
        struct text cell = i == 0 ? name : without_apostrophe(cells_at(row, layout->places[i]));
        if (text_is_utf8(cell)) {
            entry->cells[i] = copy_cell(arena, cell);
        } else {
            entry->problem = "it is not UTF-8; save the sheet as CSV UTF-8";
        }
    }
    entry->written_name = arena_copy(arena, text_cut(name, LONGEST_CELL));
    entry->other_cells = join_other_cells(gathering, row);
    entry->is_blocked = exports_is_blocked(&layout->export, row);
    if (!entry->problem) {
        entry->problem = cells_width(row) > layout->width
                             ? "it has more cells than there are headings; quote a cell that holds a separator"
                             : problem_of_name(entry->cells[0]);
    }
}

/* Joined exports repeat the headings. */
static bool repeats_headings(const struct roster_gathering *gathering, const struct csv_row *row)
{
    for (size_t i = 0; i < gathering->headings->count; i++) {
        size_t place = gathering->layout->places[i];
        struct text heading = i == 0 ? gathering->roster->name_column : gathering->headings->names[i];
        if (place != CELLS_NOWHERE && !cells_is_heading(cells_at(row, place), heading)) {
            return false;
        }
    }
    return true;
}

/* A row that gives a tier or a team was meant for somebody. One that only has figures may be their sum. */
static bool assigns_words(const struct roster_gathering *gathering, const struct csv_row *row)
{
    for (size_t i = 1; i < gathering->headings->count; i++) {
        struct text cell = cells_at(row, gathering->layout->places[i]);
        bool is_label = cell.data == cells_first(row).data && !cells_at(row, gathering->layout->places[0]).data;
        if (cell.data && !is_label && !text_is_among(cell.data[0], "0123456789$=")) {
            return true;
        }
    }
    return false;
}

static void gather_row(void *context, const struct csv_row *row)
{
    struct roster_gathering *gathering = context;
    const struct roster_layout *layout = gathering->layout;
    struct roster *roster = gathering->roster;
    if (row->number == layout->heading_row) {
        roster->name_column = arena_copy(&roster->arena, cells_at(row, layout->places[0]));
    }
    if (row->number <= layout->heading_row || cells_width(row) == 0 || gathering->too_long ||
        repeats_headings(gathering, row)) {
        return;
    }
    gathering->too_long = roster->count + roster->skipped_count == ROSTER_MOST_USERS;
    const char *why = exports_why_no_person(&layout->export, row, layout->places[0], roster->count == 0);
    if (why && !assigns_words(gathering, row)) {
        struct text label = arena_copy(&roster->arena, text_cut(cells_first(row), ACCOUNT_NAME_BYTES));
        ARENA_APPEND(&roster->arena, roster->skipped, roster->skipped_count, {row->number, label, why});
        return;
    }
    struct roster_entry entry = {.row = row->number};
    read_person(gathering, row, &entry);
    ARENA_APPEND(&roster->arena, roster->entries, roster->count, entry);
}

static bool gather(struct text csv, const struct layout_headings *headings, struct roster *roster,
                   struct refusal *refusal)
{
    struct roster_gathering gathering = {.headings = headings, .layout = &roster->layout, .roster = roster};
    int64_t rows = 0;
    if (!layout_find(csv, headings, &roster->layout, refusal)) {
        return false;
    }
    if (csv_read(csv, roster->layout.separator, gather_row, &gathering, &rows) != CSV_WHOLE || roster->arena.failed) {
        return operation_fail_for_memory(refusal);
    }
    if (gathering.too_long) {
        return refuse(refusal, REFUSAL_INVALID_REQUEST, "roster", "the roster has more than %d rows; split it",
                      ROSTER_MOST_USERS);
    }
    return roster->count > 0 || refuse(refusal, REFUSAL_INVALID_REQUEST, "roster",
                                       "the roster has no row below its headings that is a person");
}

bool roster_read(struct text bytes, const struct layout_headings *headings, struct roster *roster,
                 struct refusal *refusal)
{
    *roster = (struct roster){0};
    struct text name_column = headings->names[0];
    if (bytes.size > ROSTER_MOST_BYTES) {
        return refuse(refusal, REFUSAL_INVALID_REQUEST, "roster", "the roster is larger than %d MiB",
                      ROSTER_MOST_BYTES >> 20);
    }
    if (name_column.data && (!cells_trim(name_column).data || !text_is_utf8(name_column))) {
        return refuse(refusal, REFUSAL_INVALID_REQUEST, "name_column",
                      "the heading of the names is empty, or not UTF-8");
    }
    /* Bytes that are not UTF-8 matter only in the cells that are used, whose rows are then named. */
    struct buffer decoded = {0};
    struct text csv = encoding_to_utf8(bytes, &decoded) ? buffer_text(&decoded) : text_skip_bom(bytes);
    bool done = (!decoded.failed || operation_fail_for_memory(refusal)) &&
                (!text_contains(csv, TEXT("\0")) ||
                 refuse(refusal, REFUSAL_INVALID_REQUEST, "roster",
                        "the roster is a workbook, or not text at all; save the sheet as CSV UTF-8")) &&
                gather(csv, headings, roster, refusal);
    buffer_free(&decoded);
    return done;
}
