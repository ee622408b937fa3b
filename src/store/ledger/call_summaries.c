/* The hash and the size are part of state.db's format. */
#include "store/ledger/call_summaries.h"

enum {
    /* A block has some 4,000 different values, and at most 10,240. It is then read in vain once in 2,000 searches, or
     * once in 13. */
    SUMMARY_BYTES = 8000,
    BITS_A_VALUE = 8,
    BLOCKS_AT_ONCE = 4,
};

/* In the order of the query values_of_block. */
static const char *const columns[] = {"token_id", "request_id", "user",    "end_user", "team",
                                      "model",    "tag",        "session", "address",  "client"};

static size_t next_bit(uint64_t *hash)
{
    *hash = (*hash ^ *hash >> 32) * 0x9E3779B97F4A7C15U;
    return (size_t)((*hash >> 32) * SUMMARY_BYTES * 8 >> 32);
}

static void write_summary(struct database *ledger, int64_t last_id)
{
    uint8_t bits[SUMMARY_BYTES] = {0};
    sqlite3_stmt *row = database_query(ledger, "values_of_block", SQL_WITH(SQL_NUMBER(last_id)));
    while (database_next(ledger, row)) {
        for (size_t column = 0; column < COUNT_OF(columns); column++) {
            struct text value = database_text(row, (int)column);
            uint64_t hash = text_hash_seeded(value, column);
            for (int i = 0; value.data && i < BITS_A_VALUE; i++) {
                size_t bit = next_bit(&hash);
                bits[bit / 8] |= (uint8_t)(1U << bit % 8);
            }
        }
    }
    struct text summary = {(const char *)bits, sizeof bits};
    database_run(ledger, "save_summary", SQL_WITH(SQL_NUMBER(last_id), SQL_BLOB(summary)));
}

bool call_summaries_write(struct database *ledger)
{
    database_run(ledger, "prune_summaries", SQL_ALONE);
    for (int i = 0; i < BLOCKS_AT_ONCE; i++) {
        int64_t last_id = database_number(ledger, "block_without_summary", SQL_ALONE);
        if (last_id == 0) {
            return false;
        }
        write_summary(ledger, last_id);
    }
    return true;
}

void call_summaries_want(struct buffer *wanted, const char *column, struct text value)
{
    /* SQLite also finds the token 7 by "07" and "7.0". */
    bool is_plain_number = value.size > 0 && value.data[0] != '0' && text_is_within(value, '0', '9');
    for (size_t i = is_plain_number ? 0 : 1; value.data && i < COUNT_OF(columns); i++) {
        if (strcmp(column, columns[i]) == 0) {
            uint64_t hash = text_hash_seeded(value, i);
            buffer_add(wanted, (struct text){(const char *)&hash, sizeof hash});
        }
    }
}

bool call_summaries_exclude(struct text summary, struct text wanted)
{
    uint64_t hash;
    for (size_t at = 0; summary.size == SUMMARY_BYTES && at + sizeof hash <= wanted.size; at += sizeof hash) {
        memcpy(&hash, wanted.data + at, sizeof hash);
        for (int i = 0; i < BITS_A_VALUE; i++) {
            size_t bit = next_bit(&hash);
            if (!((uint8_t)summary.data[bit / 8] >> bit % 8 & 1)) {
                return true;
            }
        }
    }
    return false;
}
