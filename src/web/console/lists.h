/* web/console/lists.h: a page of a table's rows as a section, with the columns that are worth showing. */
#pragma once

#include "admin/rows/row_list.h"
#include "web/console/page.h"

struct list {
    struct row_key key;
    struct row_query query;
    const char *title;   /* NULL for the usual one */
    const char *omitted; /* a column that says nothing new on this page; may be NULL */
    const char *more;    /* where a section leads if there are more rows. NULL for a whole page, which is paged */
    bool is_optional;    /* without rows it is left out */
};

/* False with the call's refusal. */
bool lists_add(struct page *page, const struct list *list);

/* Narrows it to the rows whose column has this value, unless that is absent. */
void lists_filter(struct page *page, struct list *list, const char *column, struct text value);
