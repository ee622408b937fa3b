#include "web/console/form.h"

#include "admin/rows/row_list.h"
#include "web/console/results.h"

/* Starts the name of a hidden field that holds what a column was when the form was made. */
#define WAS "was."

/* With more teams than this, the name is typed. */
enum { MOST_CHOICES = 200 };

static bool is_shown_again(const struct form *form)
{
    const struct page *page = form->page;
    return !form->url && (page->mistake.code != REFUSAL_NONE || page->is_preview) &&
           text_is(fields_text(&page->form, "action"), form->action);
}

struct text form_value(const struct form *form, const char *name, struct text otherwise)
{
    return is_shown_again(form) ? fields_text(&form->page->form, name) : otherwise;
}

void form_begin(const struct form *form)
{
    struct page *page = form->page;
    if (!page->once[0]) {
        uint8_t random[sizeof page->once / 2];
        digest_random(random, sizeof random);
        text_write_hex(page->once, random, sizeof random);
    }
    if (form->title) {
        html_add(page->out, "<details class='%s'%s><summary>%s</summary>", form->action,
                 is_shown_again(form) ? " open" : "", form->title);
    }
    html_add(page->out,
             "<form class='fields' method='post' action='%s' enctype='%s' autocomplete='off'>"
             "<input type='hidden' name='key' value='%s'><input type='hidden' name='action' value='%s'>"
             "<input type='hidden' name='once' value='%s'>",
             form->url ? form->url : page_own_url(page, (struct parameter){.name = "done"}),
             form->has_file ? "multipart/form-data" : "application/x-www-form-urlencoded", page->session.form_key,
             form->action, page->once);
}

void form_end(const struct form *form)
{
    html_add(form->page->out, "<p><button class='%s'>%s</button></form>", form->is_dangerous ? "danger" : "",
             form->button);
    if (form->title) {
        html_add(form->page->out, "</details>");
    }
}

/* Whether it is the chosen one. */
static bool add_option(struct buffer *out, struct text name, struct text chosen)
{
    bool is_chosen = text_equal(name, chosen);
    html_add(out, "<option value='%.*s'%s>%.*s", TEXT_ARGS(name), is_chosen ? " selected" : "", TEXT_ARGS(name));
    return is_chosen;
}

static void begin_select(struct buffer *out, const struct input *input, bool is_wrong)
{
    html_add(out, "<select name='%s' aria-invalid='%s'>", input->name, is_wrong ? "true" : "false");
    if (input->is_nullable || input->value.size == 0) {
        html_add(out, "<option value=''>%s", input->is_nullable ? "(none)" : "(default)");
    }
}

/* A row may hold what no option spells, such as 'OBSERVE'. A browser would send the first option in its place. */
static void end_select(struct buffer *out, const struct input *input, bool has_value)
{
    if (!has_value && input->value.size > 0) {
        add_option(out, input->value, input->value);
    }
    html_add(out, "</select>");
}

/* False if it is to be typed. */
static bool add_select(struct page *page, const struct input *input, bool is_wrong)
{
    bool has_value = false;
    if (input->choices) {
        begin_select(page->out, input, is_wrong);
        for (struct text rest = text_of(input->choices); rest.size > 0;) {
            has_value |= add_option(page->out, text_split(&rest, ' '), input->value);
        }
        end_select(page->out, input, has_value);
        return true;
    }
    const struct snapshot *snapshot = page->call->caller.snapshot;
    struct row_page teams = {0};
    struct refusal unused;
    bool is_tier = tables_is_listed("tier end_user_tier", text_of(input->name));
    bool is_team = text_is(text_of(input->name), "team") &&
                   rows_list(page->call->service->directory, (struct row_key){.table = catalog_get("teams")},
                             &(struct row_query){.limit = MOST_CHOICES}, &teams, &unused) &&
                   !teams.next.data;
    if (is_tier || is_team) {
        begin_select(page->out, input, is_wrong);
        for (size_t i = 0; i < (is_tier ? snapshot->tier_count : result_table_rows(&teams.rows)); i++) {
            has_value |= add_option(
                page->out, is_tier ? snapshot->tiers[i].name : result_table_text(&teams.rows, i, "name"), input->value);
        }
        end_select(page->out, input, has_value);
    }
    result_table_free(&teams.rows);
    return is_tier || is_team;
}

void form_add_input(const struct form *form, struct input input)
{
    struct page *page = form->page;
    const char *label = input.label ? input.label : page_label(page, text_of(input.name));
    bool is_wrong = is_shown_again(form) && text_is(text_of(input.name), page->mistake.param);
    input.value = form_value(form, input.name, input.value);
    if (input.type == COLUMN_FLAG) {
        html_add(page->out, "<label class='flag'><span><input type='checkbox' name='%s' value='1'%s> %s</span>",
                 input.name, text_is(input.value, "1") ? " checked" : "", label);
    } else {
        html_add(page->out, "<label><span>%s</span>", label);
    }
    if (input.type != COLUMN_FLAG && !add_select(page, &input, is_wrong)) {
        html_add(page->out, "<input name='%s' value='%.*s' aria-invalid='%s' autocapitalize='none'%s>", input.name,
                 TEXT_ARGS(input.value), is_wrong ? "true" : "false", input.is_required ? " required" : "");
    }
    html_add(page->out, "<small>%s</small></label>", input.hint ? input.hint : "");
}

/* The schema's comments speak SQL. */
static const char *hint_of(struct page *page, const struct column *column)
{
    struct buffer hint = {0};
    for (struct text rest = text_of(column->comment); rest.size > 0;) {
        struct text word = text_split(&rest, ' ');
        bool is_null = text_starts(word, "NULL");
        buffer_add_string(&hint, !is_null ? "" : hint.size == 0 ? "Empty" : "empty");
        buffer_add(&hint, text_is(word, "1:") ? TEXT("If set,") : text_from(word, is_null ? strlen("NULL") : 0));
        buffer_add_string(&hint, " ");
    }
    return page_keep(page, &hint);
}

static const char *former_name(struct page *page, const struct column *column)
{
    return arena_format(&page->call->arena, WAS "%s", column->name);
}

void form_add_columns(const struct form *form, const struct table *table, const char *omitted,
                      const struct result_table *row)
{
    struct page *page = form->page;
    bool overrides = false; /* the schema says so once for all that follow */
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        if (!(row ? tables_can_change(table, column) : column->is_writable) ||
            tables_is_listed(omitted, text_of(column->name))) {
            continue;
        }
        struct text value = row ? result_table_text(row, 0, column->name) : (struct text){0};
        overrides = column->comment[0] ? text_starts(text_of(column->comment), "Overrides.") : overrides;
        struct input input = {column->name,
                              .hint = overrides ? "Empty: as the tier." : hint_of(page, column),
                              value,
                              column->type,
                              column->is_required,
                              column->is_nullable,
                              column->choices};
        if (strcmp(column->name, "expires_at") == 0) {
            instant at = results_time(value);
            input.value = value =
                at == NEVER ? value : arena_copy(&page->call->arena, text_of(clock_format_local(at).string));
            input.hint = FORM_EXPIRY_HINT;
        }
        form_add_input(form, input);
        if (row) {
            const char *name = former_name(page, column);
            html_add(page->out, "<input type='hidden' name='%s' value='%.*s'>", name,
                     TEXT_ARGS(form_value(form, name, value)));
        }
    }
}

void form_add_row(const struct form *form, const struct table *table, const char *omitted,
                  const struct result_table *row)
{
    form_begin(form);
    form_add_columns(form, table, omitted, row);
    form_end(form);
}

void form_add_question(const struct form *form, const char *question)
{
    form_begin(form);
    html_add(form->page->out, "<p>%s</p>", question);
    form_end(form);
}

void form_add_confirmation(struct page *page)
{
    struct form form = {page, fields_text(&page->form, "action").data, .button = "Do it all the same",
                        .is_dangerous = true};
    html_add(page->out,
             "<section id='confirm'><p class='notice warn' role='alert'>%s Nothing has been changed yet.</p>",
             page->question);
    form_begin(&form);
    for (const struct named_value *field = page->form.items; field < page->form.items + page->form.count; field++) {
        if (!tables_is_listed("key action once", field->name)) {
            html_add(page->out, "<input type='hidden' name='%.*s' value='%.*s'>", TEXT_ARGS(field->name),
                     TEXT_ARGS(field->value));
        }
    }
    html_add(page->out, "<input type='hidden' name='confirmed' value='1'>");
    form_end(&form);
    html_add(page->out, "</section>");
}

static const char *action_name(struct page *page, const char *verb, const struct table *table)
{
    return arena_format(&page->call->arena, "%s-%s", verb, page_noun(page, table, '-'));
}

void form_add_create(struct page *page, const struct table *table, const char *omitted)
{
    const char *title = arena_format(&page->call->arena, "Add %s %s", table->article, table->noun);
    if (table->verbs & ROW_CREATE) {
        form_add_row(&(struct form){page, action_name(page, "create", table), title, .button = "Add"}, table, omitted,
                     NULL);
    }
}

void form_add_update(struct page *page, const struct table *table, const struct result_table *row)
{
    if (table->verbs & ROW_UPDATE) {
        form_add_row(&(struct form){page, action_name(page, "update", table), "Edit", .button = "Save"}, table,
                     table->key, row);
    }
}

void form_add_delete(struct page *page, const struct table *table)
{
    const char *button = arena_format(&page->call->arena, "Delete the %s", table->noun);
    if (table->verbs & ROW_DELETE) {
        form_add_question(
            &(struct form){page, action_name(page, "delete", table), "Delete", button, .is_dangerous = true},
            table->deleting ? table->deleting : "This cannot be undone.");
    }
}

bool form_read_columns(struct page *page, const struct table *table, struct fields *fields, struct refusal *refusal)
{
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        struct text was = fields_text(&page->form, former_name(page, column));
        struct text value = fields_text(&page->form, column->name);
        /* A browser does not send a box that is not ticked. */
        value = !value.data && was.data && column->type == COLUMN_FLAG ? TEXT("0") : value;
        if (value.data && (was.data ? !text_equal(value, was) : text_trim(value).size > 0)) {
            fields_add(fields, &page->call->arena, (struct named_value){text_of(column->name), FIELD_TYPED, value});
        }
    }
    return !page->call->arena.failed || operation_fail_for_memory(refusal);
}

struct text form_typed(const struct page *page, const char *name)
{
    struct text value = text_trim(fields_text(&page->form, name));
    return value.size > 0 ? value : (struct text){0};
}
