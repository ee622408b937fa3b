/* store/redis/backend_redis.c: the store that several machines share. A batch loads its records, is decided here, and
 * is committed by one compare-and-set. sql/redis_store.lua is Redis's side.
 *
 * Nearly every batch changes the service's account, so comparing one head for the whole store loses nothing against
 * comparing each record. Machines that get in each other's way take turns, which spares them failed compares; it is
 * only ever the compare that makes a commit safe. */
#include "store/backend.h"

#include "base/digest.h"
#include "base/log.h"
#include "sql.h"
#include "store/binding.h"
#include "store/overlay.h"
#include "store/redis/data_check.h"

#include <stdlib.h>

#define REDIS_PREFIX "tollgate:" /* of every key of ours */

/* How long a machine that stalls in its turn holds up the others. One that overruns it asks for more next time. */
#define SHORTEST_TURN (250 * MILLISECOND)
#define LONGEST_TURN (2 * SECOND)
/* How long after it last met another a machine goes on asking for turns. */
#define CROWD_MEMORY SECOND
/* What the ledger may take beyond a deadline, to record how the batch ended. */
#define LEDGER_GRACE (100 * MILLISECOND)

/* Calls wait out a quick repair. In a longer one they fail at once, and fill no pool. */
#define SHORT_CLOSURE (5 * SECOND)
#define CLOSURE_PAUSE (50 * MILLISECOND)

enum { HEAD_BYTES = 48, NUMBER_BYTES = 10 };

struct redis_backend {
    struct backend backend;
    struct database *ledger;
    int64_t worker;
    struct arena arena; /* holds the URL */
    struct redis_link link;
    struct overlay overlay;

    char session[16];
    int64_t commits;
    instant opened; /* on the steady clock, like the next. A repair may have been waiting for this pool */
    instant crowded_until;
    bool wrote; /* the last batch did, so the next is likely to */
    struct data_check data;
};

struct redis_txn {
    struct redis_backend *self;
    struct transaction *transaction;
    duration turn; /* to ask for, or 0 */
    bool has_turn;
    bool loaded; /* the records that are not missing are those of `head` */
    char head[HEAD_BYTES];
    size_t head_size;
    instant now;
    instant gives_up; /* the deadline on Redis's clock, or a little earlier */
    bool written_ahead;
    bool is_closed; /* that is why the last load failed */
};

static void call_script(struct redis_backend *self, const char *operation)
{
    redis_link_add_script(&self->link);
    redis_link_add(&self->link, text_of(operation));
    redis_link_add(&self->link, (struct text){self->session, sizeof self->session});
}

static void add_mark_key(struct redis_backend *self)
{
    redis_link_add_joined(&self->link, TEXT(REDIS_PREFIX "mark:"), (struct text){self->session, sizeof self->session});
}

static bool accept_data(struct redis_backend *self, const redisReply *reply, instant deadline)
{
    bool is_accepted = data_check_accept(&self->data, reply, deadline);
    self->backend.fault = is_accepted ? self->backend.fault : self->data.fault;
    return is_accepted;
}

static void note_missing(void *context, struct overlay *overlay, struct overlay_entry *entry)
{
    (void)context;
    (void)overlay;
    entry->missing = true;
}

static void forget_loaded(struct redis_txn *txn)
{
    for (struct overlay_entry *entry = txn->self->overlay.first; entry; entry = entry->next) {
        entry->missing = entry->read;
    }
    txn->loaded = false;
}

static redisReply *request_missing(struct redis_txn *txn, bool waits)
{
    struct redis_link *link = &txn->self->link;
    if (waits) {
        /* Sent with the load, so that the turn passes on without a round trip. It times out if the holder has died. */
        redis_link_add(link, TEXT("BLPOP"));
        redis_link_add(link, TEXT(REDIS_PREFIX "bell"));
        redis_link_add(link, TEXT("0.5"));
        redis_link_end_command(link);
    }
    call_script(txn->self, "load");
    redis_link_add_number(link, txn->turn / MILLISECOND);
    redis_link_add_number(link, waits);
    for (const struct overlay_entry *entry = txn->self->overlay.first; entry; entry = entry->next) {
        if (entry->missing) {
            redis_link_add_joined(link, TEXT(REDIS_PREFIX), entry->key);
        }
    }
    if (txn->self->data.mark.number != 0) {
        add_mark_key(txn->self);
    }
    return redis_link_ask(&txn->self->link, txn->transaction->deadline);
}

/* In Redis a value has its expiry before it. */
static void take_values(struct overlay *overlay, const redisReply *reply)
{
    struct overlay_entry *entry = overlay->first;
    for (size_t part = REPLY_RECORDS; part < reply->elements; part++) {
        for (size_t i = 0; i < reply->element[part]->elements; i++) {
            while (entry && !entry->missing) {
                entry = entry->next;
            }
            if (entry) {
                struct text value = redis_link_text(reply->element[part]->element[i]);
                unpack_number(&value);
                entry->stored = arena_copy(&overlay->arena, value);
                entry->missing = false;
            }
        }
    }
}

static bool load_missing(struct redis_txn *txn)
{
    instant deadline = txn->transaction->deadline;
    txn->is_closed = false;
    redisReply *reply = request_missing(txn, false);
    while (reply && reply->elements < REPLY_RECORDS) {
        freeReplyObject(reply);
        txn->has_turn = false;
        txn->self->crowded_until = clock_steady() + CROWD_MEMORY;
        reply = request_missing(txn, true);
    }
    if (!reply) {
        txn->has_turn = false;
        return false;
    }
    struct text head = redis_link_text(reply->element[REPLY_HEAD]);
    head.size = head.size > HEAD_BYTES ? 0 : head.size;
    txn->has_turn = txn->turn > 0;
    txn->now = reply->element[REPLY_NOW]->integer;
    txn->gives_up = txn->now + (deadline - clock_steady());
    if (txn->loaded && !text_equal(head, (struct text){txn->head, txn->head_size})) {
        /* The decisions must see one state. The turn keeps it still while they ask for more. */
        forget_loaded(txn);
        txn->turn = number_max(txn->turn, SHORTEST_TURN);
    } else {
        take_values(&txn->self->overlay, reply);
        struct pack kept = PACK_INTO(txn->head);
        pack_bytes(&kept, head);
        txn->head_size = kept.size;
        txn->loaded = true;
    }
    bool accepted = accept_data(txn->self, reply, deadline);
    txn->is_closed = !accepted && txn->self->data.closed_since != 0;
    freeReplyObject(reply);
    return accepted;
}

static bool lacks_records(const struct overlay *overlay)
{
    const struct overlay_entry *entry = overlay->first;
    while (entry && !entry->missing) {
        entry = entry->next;
    }
    return entry != NULL;
}

/* Runs the decisions until they have met no record that was not loaded. */
static bool decide(struct redis_txn *txn)
{
    struct overlay *overlay = &txn->self->overlay;
    do {
        if (!load_missing(txn)) {
            return false;
        }
        overlay_rewind(overlay);
        if (txn->loaded) {
            txn->transaction->decide(txn->transaction, &overlay->records, txn->now);
        }
        if (overlay->arena.failed) {
            txn->self->backend.fault = "out of memory";
            return false;
        }
    } while (!txn->loaded || lacks_records(overlay));
    return true;
}

/* Deleting what is known not to be there is no change. */
static bool is_change(const struct overlay_entry *entry)
{
    return entry->changed && (entry->value.data || entry->stored.data || !entry->read);
}

static bool has_changes(const struct overlay *overlay)
{
    const struct overlay_entry *entry = overlay->first;
    while (entry && !is_change(entry)) {
        entry = entry->next;
    }
    return entry != NULL;
}

static void add_change(struct redis_link *link, const struct overlay_entry *entry, instant now)
{
    char bytes[NUMBER_BYTES];
    struct pack expiry = PACK_INTO(bytes);
    if (entry->value.data) {
        pack_number(&expiry, entry->expires);
    }
    redis_link_add_joined(link, TEXT(REDIS_PREFIX), entry->key);
    redis_link_add_joined(link, packed(&expiry), entry->value);
    if (entry->expires == NEVER && entry->key.data[0] == SPACE_ACCOUNT) {
        redis_link_add(link, TEXT(""));
    } else {
        duration life = number_min(number_max(entry->expires, now) - now, CLOCK_LONGEST);
        redis_link_add_number(link, life / MILLISECOND + 1);
    }
}

static void add_heads(const struct redis_txn *txn)
{
    struct redis_backend *self = txn->self;
    char bytes[HEAD_BYTES];
    struct pack next = PACK_INTO(bytes);
    pack_number(&next, self->data.progress.born ? self->data.progress.born : txn->now);
    pack_number(&next, self->commits);
    pack_bytes(&next, (struct text){self->session, SESSION_IN_HEAD});
    pack_number(&next, self->data.progress.commits + 1);
    redis_link_add(&self->link, (struct text){txn->head, txn->head_size});
    redis_link_add(&self->link, packed(&next));
}

static void add_mark(struct redis_backend *self)
{
    char bytes[NUMBER_BYTES];
    struct pack number = PACK_INTO(bytes);
    pack_number(&number, self->commits);
    add_mark_key(self);
    redis_link_add(&self->link, packed(&number));
    redis_link_add_number(&self->link, MARK_LIFE / MILLISECOND);
}

/* STORE_BUSY if another batch came first. */
static enum store_result commit(struct redis_txn *txn)
{
    struct redis_backend *self = txn->self;
    char bytes[8];
    struct pack listed = PACK_INTO(bytes);
    for (int space = '@'; space <= 'Z'; space++) {
        if (records_listed((char)space)) {
            pack_byte(&listed, (char)space);
        }
    }
    call_script(self, "commit");
    redis_link_add_number(&self->link, ++self->commits);
    redis_link_add_number(&self->link, txn->gives_up);
    add_heads(txn);
    redis_link_add(&self->link, packed(&listed));
    for (const struct overlay_entry *entry = self->overlay.first; entry; entry = entry->next) {
        if (is_change(entry)) {
            add_change(&self->link, entry, txn->now);
        }
    }
    if (self->link.long_lived) {
        add_mark(self);
    }
    redisReply *reply = redis_link_exchange(&self->link, txn->transaction->deadline, true);
    if (!reply) {
        txn->has_turn = false;
        return self->link.in_doubt ? STORE_UNKNOWN : STORE_FAILED;
    }
    bool applied = reply->integer == 1;
    freeReplyObject(reply);
    self->data.progress.commits += applied;
    if (applied && self->link.long_lived) {
        self->data.mark = (struct mark){self->commits, txn->now};
    }
    return applied ? STORE_DONE : STORE_BUSY;
}

static void release(struct redis_txn *txn)
{
    if (txn->has_turn) {
        txn->has_turn = false;
        call_script(txn->self, "release");
        instant deadline = number_max(txn->transaction->deadline, clock_steady() + LEDGER_GRACE / 2);
        freeReplyObject(redis_link_exchange(&txn->self->link, deadline, false));
    }
}

enum ledger_part { LEDGER_AHEAD = 1, LEDGER_AFTER = 2, LEDGER_ANYWAY = 4 };

static void write_parts(const struct redis_txn *txn, unsigned parts)
{
    struct transaction *transaction = txn->transaction;
    struct database *ledger = txn->self->ledger;
    if (parts & LEDGER_AHEAD) {
        transaction->write_ahead(transaction, ledger, txn->written_ahead);
    }
    if (parts & LEDGER_AFTER) {
        transaction->write_after(transaction, ledger);
        for (const struct overlay_entry *entry = txn->self->overlay.first; entry; entry = entry->next) {
            if (entry->changed && entry->key.data[0] == SPACE_BAN) {
                binding_mirror_ban(ledger, entry->key, entry->value, entry->expires);
            }
        }
    }
    if (parts & LEDGER_ANYWAY && transaction->write_anyway) {
        transaction->write_anyway(transaction, ledger);
    }
}

/* The first try takes no lock until something is written. It can lose the race for it if it has read by then. */
static bool write_ledger(const struct redis_txn *txn, unsigned parts)
{
    struct database *ledger = txn->self->ledger;
    instant graced = clock_steady() + LEDGER_GRACE;
    ledger->busy_until = parts & LEDGER_ANYWAY ? graced : number_max(txn->transaction->deadline, graced);
    for (int locks = 0; locks < 2; locks++) {
        if (database_begin(ledger, locks)) {
            write_parts(txn, parts);
        }
        if (database_commit(ledger) || ledger->error != SQLITE_BUSY) {
            break;
        }
    }
    return ledger->error == SQLITE_OK;
}

static enum store_result fail_for_ledger(struct redis_backend *self)
{
    self->backend.fault = self->ledger->message;
    return self->ledger->error == SQLITE_BUSY ? STORE_BUSY : STORE_FAILED;
}

/* The repair takes every running row for a call that was made, so those that were only written ahead go first. */
static bool await_repair(struct redis_txn *txn)
{
    const struct redis_backend *self = txn->self;
    bool may_have_just_begun = txn->now - self->data.closed_since <= SHORT_CLOSURE ||
                               (self->link.long_lived && clock_steady() - self->opened <= SHORT_CLOSURE);
    if (!txn->is_closed || !may_have_just_begun || clock_steady() + CLOSURE_PAUSE >= txn->transaction->deadline) {
        return false;
    }
    release(txn);
    if (txn->written_ahead) {
        write_ledger(txn, LEDGER_ANYWAY);
    }
    clock_sleep(CLOSURE_PAUSE);
    forget_loaded(txn);
    txn->turn = 0;
    return true;
}

static bool decide_when_open(struct redis_txn *txn)
{
    while (!decide(txn)) {
        if (!await_repair(txn)) {
            return false;
        }
    }
    return true;
}

static enum store_result run_until_committed(struct redis_txn *txn)
{
    struct redis_backend *self = txn->self;
    while (decide_when_open(txn)) {
        self->wrote = has_changes(&self->overlay);
        if (!self->wrote) {
            release(txn);
            return write_ledger(txn, LEDGER_AHEAD | LEDGER_AFTER) ? STORE_DONE : fail_for_ledger(self);
        }
        if (!write_ledger(txn, LEDGER_AHEAD)) {
            return fail_for_ledger(self);
        }
        txn->written_ahead = true;
        enum store_result result = commit(txn);
        if (result == STORE_DONE && !write_ledger(txn, LEDGER_AFTER)) {
            log_line("Redis has a change whose strikes or alerts could not be recorded: %s", self->ledger->message);
        }
        if (result != STORE_BUSY) {
            return result;
        }
        if (clock_steady() >= txn->transaction->deadline) {
            redis_link_fail(&self->link, "did not take a change in time");
            return STORE_BUSY;
        }
        forget_loaded(txn);
        self->crowded_until = clock_steady() + CROWD_MEMORY;
        txn->turn = txn->turn ? number_min(2 * txn->turn, LONGEST_TURN) : SHORTEST_TURN;
    }
    return clock_steady() >= txn->transaction->deadline ? STORE_BUSY : STORE_FAILED;
}

/* A run over no records shows which are needed first. Any that writes a lease will want its worker's too. */
static void find_needed_keys(struct redis_backend *self, struct transaction *transaction)
{
    struct records *records = &self->overlay.records;
    char bytes[1 + NUMBER_BYTES];
    struct pack worker = PACK_INTO(bytes);
    pack_byte(&worker, SPACE_WORKER);
    pack_number(&worker, self->worker);
    overlay_begin(&self->overlay, note_missing, NULL);
    records->get(records, packed(&worker));
    transaction->decide(transaction, records, clock_now());
}

static enum store_result transact(struct backend *backend, struct transaction *transaction)
{
    struct redis_backend *self = (struct redis_backend *)backend;
    bool queues = self->wrote && clock_steady() < self->crowded_until;
    struct redis_txn txn = {.self = self, .transaction = transaction, .turn = queues ? SHORTEST_TURN : 0};
    self->backend.fault = self->link.fault;
    find_needed_keys(self, transaction);
    enum store_result result = run_until_committed(&txn);
    if (result == STORE_DONE) {
        return result;
    }
    release(&txn);
    /* A caller that is left in doubt settles later, which takes its row back too. */
    bool tidy = write_ledger(&txn, LEDGER_ANYWAY) || !txn.written_ahead;
    return tidy ? result : STORE_UNKNOWN;
}

/* Visits the record that a key and its value in Redis stand for, unless it is gone. */
static void visit_record(const redisReply *key, const redisReply *stored, store_visitor *visit, void *context)
{
    struct text value = redis_link_text(stored);
    if (value.data && text_starts(redis_link_text(key), REDIS_PREFIX)) {
        instant expires = unpack_number(&value);
        visit(context, text_from(redis_link_text(key), strlen(REDIS_PREFIX)), value, expires);
    }
}

static bool visit_keys(struct redis_link *link, const redisReply *keys, instant deadline, store_visitor *visit,
                       void *context)
{
    if (keys->elements == 0) {
        return true;
    }
    redis_link_add(link, TEXT("MGET"));
    for (size_t i = 0; i < keys->elements; i++) {
        redis_link_add(link, redis_link_text(keys->element[i]));
    }
    redisReply *values = redis_link_ask(link, deadline);
    bool whole = values && values->elements == keys->elements;
    for (size_t i = 0; whole && i < keys->elements; i++) {
        visit_record(keys->element[i], values->element[i], visit, context);
    }
    freeReplyObject(values);
    return whole;
}

/* A page at a time, and some records perhaps twice. A repair must get through however many keys there are, so its
 * deadline is for each page. */
static bool scan_space(struct redis_backend *self, char space, instant deadline, store_visitor *visit, void *context)
{
    struct redis_link *link = &self->link;
    duration patience = deadline - clock_steady();
    const char pattern[] = {space, '*'};
    redisReply *page = NULL;
    bool going = true;
    do {
        redis_link_add(link, TEXT("SCAN"));
        redis_link_add(link, page ? redis_link_text(page->element[0]) : TEXT("0"));
        redis_link_add(link, TEXT("MATCH"));
        redis_link_add_joined(link, TEXT(REDIS_PREFIX), (struct text){pattern, sizeof pattern});
        redis_link_add(link, TEXT("COUNT"));
        redis_link_add(link, TEXT("1000"));
        freeReplyObject(page);
        deadline = self->data.use == STORE_REPAIRS ? clock_steady() + patience : deadline;
        page = redis_link_ask(link, deadline);
        going = page && page->elements == 2 && visit_keys(link, page->element[1], deadline, visit, context);
    } while (going && !text_is(redis_link_text(page->element[0]), "0"));
    freeReplyObject(page);
    return going;
}

static bool list(struct backend *backend, enum record_space space, instant deadline, store_visitor *visit,
                 void *context)
{
    struct redis_backend *self = (struct redis_backend *)backend;
    const char letter = (char)space;
    self->backend.fault = self->link.fault;
    if (!records_listed(letter)) {
        return scan_space(self, letter, deadline, visit, context);
    }
    call_script(self, "list");
    redis_link_add(&self->link, (struct text){&letter, 1});
    redisReply *reply = redis_link_ask(&self->link, deadline);
    bool done = reply && reply->elements >= REPLY_RECORDS && accept_data(self, reply, deadline);
    for (size_t i = REPLY_RECORDS + 1; done && i < reply->elements; i += 2) {
        visit_record(reply->element[i - 1], reply->element[i], visit, context);
    }
    freeReplyObject(reply);
    return done;
}

static uint64_t peek(struct backend *backend, struct text key, instant deadline)
{
    struct redis_link *link = &((struct redis_backend *)backend)->link;
    redis_link_add(link, TEXT("MGET"));
    redis_link_add_joined(link, TEXT(REDIS_PREFIX), key);
    redisReply *reply = redis_link_ask(link, deadline);
    struct text value = reply && reply->elements == 1 ? redis_link_text(reply->element[0]) : (struct text){0};
    uint64_t hash = value.data ? text_hash(value) : 0;
    freeReplyObject(reply);
    return hash;
}

static void close_backend(struct backend *backend)
{
    struct redis_backend *self = (struct redis_backend *)backend;
    redis_link_close(&self->link);
    overlay_free(&self->overlay);
    arena_free(&self->arena);
    free(self);
}

struct backend *backend_open_redis(struct database *ledger, const char *url, int64_t worker, bool long_lived,
                                   enum store_use use)
{
    struct redis_backend *self = calloc(1, sizeof *self);
    if (!self) {
        log_line("out of memory");
        return NULL;
    }
    self->backend = (struct backend){transact, list, peek, close_backend, self->link.fault};
    self->ledger = ledger;
    self->worker = worker;
    self->data = (struct data_check){&self->link, ledger, use, .progress.born = -2};
    self->opened = clock_steady();
    self->link.script = sql_redis_store;
    self->link.long_lived = long_lived;
    uint8_t session[sizeof self->session / 2];
    digest_random(session, sizeof session);
    text_write_hex(self->session, session, sizeof session);
    if (data_check_ignores_closure(&self->data)) {
        self->session[0] = '!';
    }
    const char *mistake = redis_url_read(&self->link.url, url, &self->arena);
    if (mistake) {
        log_line("cannot use redis_url: %s", mistake);
        close_backend(&self->backend);
        return NULL;
    }
    return &self->backend;
}
