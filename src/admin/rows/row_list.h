/* admin/rows/row_list.h: lists, filters and searches the rows of any table of the catalog, a page at a time. */
#pragma once

#include "admin/rows/fields.h"
#include "admin/rows/row_statement.h"

#define ROWS_MOST_ON_PAGE 1000

/* A page ends early once its filters and its search have looked at so many values. */
#define ROWS_MOST_COMPARED 500000

enum row_order {
    ROWS_BY_KEY,       /* but newest first for a table in state.db */
    ROWS_NEWEST_FIRST, /* where the key is an id */
    ROWS_LIVE_FIRST,   /* and then the same; no `after` can follow */
};

struct row_query {
    enum row_order order;
    struct fields filters; /* columns, and the values that they must have */
    struct text search;    /* words, as for has_words in db/spelling_functions.h; may be absent */
    instant since, until;  /* for a table in state.db; 0 for no bound. `until` is not included */
    struct text after;     /* the last page's `next`, or absent */
    int64_t limit;         /* from 1 to ROWS_MOST_ON_PAGE */
};

struct row_page {
    struct result_table rows;
    struct text next; /* absent on the last page. It lives as long as `rows` */
    bool is_cut;      /* it ends because of ROWS_MOST_COMPARED, and has all matches up to `next` */
};

/* `page` starts zeroed, and its rows are to be freed whatever the result. */
bool rows_list(const char *directory, struct row_key key, const struct row_query *query, struct row_page *page,
               struct refusal *refusal);
