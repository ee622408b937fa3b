/* cli/simulate.c: `tollgate simulate` says whom a change of the policy would have refused, and changes nothing. */
#include "cli/commands.h"

#include "admin/simulate/simulation.h"
#include "base/log.h"
#include "base/progress.h"
#include "cli/output.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum { MOST_SQL_BYTES = 32 << 20, MOST_ROWS_SHOWN = 100 };

#define DEFAULT_SPAN (7 * DAY)

static bool read_sql(const char *operand, struct buffer *sql)
{
    progress_hide();
    if (strcmp(operand, "-") != 0) {
        buffer_add_string(sql, operand);
    } else if (!buffer_read_descriptor(sql, STDIN_FILENO, MOST_SQL_BYTES)) {
        log_line("cannot read the SQL from standard input: %s", log_reason(errno));
        return false;
    }
    size_t length = strlen(buffer_string(sql));
    if (sql->failed) {
        log_line("out of memory");
    } else if (length != sql->size || !text_is_utf8(buffer_text(sql))) {
        log_line("the SQL is not UTF-8 text; save it in that encoding");
    } else if (text_trim(text_skip_bom(buffer_text(sql))).size == 0) {
        log_line("the SQL is empty; see tollgate simulate --help");
    } else {
        return true;
    }
    return false;
}

static void write_totals(struct json_writer *json, const char *key, const struct simulation_totals *totals)
{
    json_open_object(json, key);
    json_write_integer(json, "refused", totals->refused);
    json_write_usd(json, "cost_usd", totals->nanos);
    json_write_integer(json, "fell_back", totals->fell_back);
    json_write_integer(json, "waited", totals->waited);
    json_close_object(json);
}

static void write_json(const struct simulation *result, struct buffer *out)
{
    struct json_writer json = {.out = out};
    json_open_object(&json, NULL);
    json_write_string(&json, "since", clock_format(result->since).string);
    json_write_integer(&json, "changed_rows", result->changed_rows);
    json_write_integer(&json, "calls", result->calls);
    json_write_usd(&json, "cost_usd", result->ledger_nanos);
    write_totals(&json, "before", &result->before);
    write_totals(&json, "after", &result->after);
    json_write_integer(&json, "shortened", result->shortened);
    output_write_json(&result->refused, "refused", &json);
    output_break_line(&json);
    json_open_array(&json, "caveats");
    for (size_t i = 0; i < result->caveat_count; i++) {
        json_write_string(&json, NULL, result->caveats[i]);
    }
    json_close_array(&json);
    json_close_object(&json);
    buffer_add_string(out, "\n");
}

static void write_totals_table(const struct simulation *result, struct buffer *out)
{
    static const char *const names[] = {"as it happened", "today's policy", "with the change"};
    const struct simulation_totals totals[] = {{.nanos = result->ledger_nanos}, result->before, result->after};
    struct result_table table = {0};
    result_table_add_columns(&table, "policy served refused cost_usd");
    for (size_t i = 0; i < COUNT_OF(totals); i++) {
        result_table_add_text(&table, text_of(names[i]));
        result_table_add_number(&table, result->calls - totals[i].refused);
        result_table_add_number(&table, totals[i].refused);
        result_table_add_usd(&table, totals[i].nanos);
    }
    output_write_text(&table, out);
    result_table_free(&table);
}

static void write_text(const struct simulation_query *query, const struct simulation *result, struct buffer *out)
{
    output_line(out,
                "The SQL changes %" PRId64 " row%s of a scratch copy%s. Since %s the ledger has %" PRId64 " call%s.",
                result->changed_rows, result->changed_rows == 1 ? "" : "s",
                result->changed_rows == 0 ? ", so check its WHERE" : "", clock_format(result->since).string,
                result->calls, result->calls == 1 ? "" : "s");
    if (result->calls == 0) {
        return;
    }
    buffer_add_string(out, "\n");
    write_totals_table(result, out);
    if (result->refused_rows == 0) {
        buffer_add_string(out, "\nThe change adds no refusal.\n");
    } else {
        buffer_add_string(out, "\nThe change adds these refusals:\n");
        output_write_text(&result->refused, out);
    }
    if (result->refused_rows > query->most_rows) {
        output_line(out, "And %" PRId64 " more rows, which --json lists.", result->refused_rows - query->most_rows);
    }
    if (result->after.fell_back != result->before.fell_back) {
        output_line(out, "Calls that a budget_fallback would have served: %" PRId64 ", instead of %" PRId64 ".",
                    result->after.fell_back, result->before.fell_back);
    }
    if (result->after.waited != result->before.waited) {
        output_line(out, "Calls that would have been served after a longer wait: %" PRId64 ", instead of %" PRId64 ".",
                    result->after.waited, result->before.waited);
    }
    if (result->shortened > 0) {
        output_line(out, "It would have shortened %" PRId64 " answer%s.", result->shortened,
                    result->shortened == 1 ? "" : "s");
    }
    buffer_add_string(out, "\nWhat the ledger cannot show:\n");
    for (size_t i = 0; i < result->caveat_count; i++) {
        output_line(out, "- %s", result->caveats[i]);
    }
}

static bool simulate_and_print(const struct invocation *invocation, const char *sql, instant since)
{
    bool json = command_option(invocation, "json");
    struct simulation_query query = {.sql = sql, .since = since, .most_rows = json ? NO_LIMIT : MOST_ROWS_SHOWN};
    progress_step("copying the policy", 0, 0);
    struct simulation result = {0};
    struct refusal refusal;
    bool done = simulation_run(invocation->directory, &query, &result, &refusal);
    struct buffer out = {0};
    if (done && json) {
        write_json(&result, &out);
    } else if (done) {
        write_text(&query, &result, &out);
    }
    result_table_free(&result.refused);
    return done ? output_print(&out) : command_log_refusal(invocation, &refusal);
}

static int simulate(const struct invocation *invocation)
{
    instant since = clock_now() - DEFAULT_SPAN;
    if (!command_time(invocation, "since", TENSE_PAST, &since)) {
        return EXIT_USAGE;
    }
    if (since > clock_now()) {
        log_line("--since '%s' is %s, which is still to come", command_option(invocation, "since"),
                 clock_format(since).string);
        return EXIT_USAGE;
    }
    struct buffer sql = {0};
    bool done = read_sql(invocation->operands[0], &sql) && simulate_and_print(invocation, buffer_string(&sql), since);
    buffer_free(&sql);
    command_tell_of_gap(invocation);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command command_simulate = {
    .name = "simulate",
    .operands = "SQL",
    .summary = "say whom a change of the policy would have refused; - is standard input",
    .options = {{"since", "TIME", "replay calls from then on: '2h ago', or a date in settings.timezone (default: 7d)"},
                COMMAND_JSON_OPTION},
    .run = simulate,
};
