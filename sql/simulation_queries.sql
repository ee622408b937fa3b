-- What `tollgate simulate` runs against state.db, which it opens read-only. It first copies what it needs into temporary
-- tables, a slice of the ledger (the ids ?1 to ?2) at a time. In the queries of a slice, ?3 is the start.

-- name: call_ids
SELECT (SELECT min(id) FROM calls WHERE id > ?1), (SELECT max(id) FROM calls);

-- name: last_pruned_day
SELECT ifnull(max(day), -1 << 32) FROM pruned_days;

-- name: oldest_call_at
SELECT at FROM calls ORDER BY id LIMIT 1;

-- name: make_replayed
CREATE TEMP TABLE replayed (token_id, user, end_user, input, cached, output, cost, cache_write, at, ended, route, model,
                            upstream, units, session, topped_up, address);

-- name: gather_replayed
-- It begins earlier, at ?3, if rows of `budgets` count calls before the start, which is ?4. Those stand under the model
-- that served them, and the others under the one that was asked for.
-- Ids are in the order in which calls were let through, whatever the clock did.
-- A running call has used nothing yet, and a lost one is taken to have ended at once.
INSERT INTO replayed
SELECT token_id, user, end_user, iif(metering = 0, 0, input), cached, iif(metering = 0, 0, output),
       iif(metering = 0, 0, cost), cache_write,
       at, iif(metering = 0, NULL, at + max(0, ifnull(duration, 0) - ifnull(waited, 0))), route,
       iif(at < ?4, model, ifnull(asked_model, model)), upstream, units, session, 2 IN (on_user_credit, on_end_user_credit),
       iif(at < ?4, NULL, address)
FROM calls WHERE id BETWEEN ?1 AND ?2 AND at >= ?3 ORDER BY id;

-- name: count_replayed
SELECT count(*) FROM replayed WHERE at >= ?1;

-- name: calls
SELECT * FROM replayed;

-- name: make_earlier
-- It begins with the calls that have been pruned, so that none counts twice if it is pruned meanwhile. ?1 is the
-- start's day.
CREATE TEMP TABLE earlier AS
SELECT NULL AS token_id, user, end_user, generation, -1 AS day, 0 AS input, 0 AS cached, 0 AS output, cost,
       end_user = '' AS on_user_credit, end_user <> '' AS on_end_user_credit, 0 AS on_token_total FROM pruned_credit
UNION ALL SELECT token_id, '', '', 0, -1, 0, 0, 0, cost, 0, 0, 1 FROM pruned_token_spend
UNION ALL SELECT nullif(token_id, 0), user, NULL, 0, day, input, cached, output, cost, 0, 0, 0 FROM pruned_days WHERE day = ?1;

-- name: gather_earlier
-- ?4 is the start's day.
INSERT INTO earlier
SELECT token_id, user, end_user, generation, day, input, cached, output, cost, on_user_credit, on_end_user_credit,
       on_token_total
FROM calls WHERE id BETWEEN ?1 AND ?2 AND at < ?3 AND metering <> 0
  AND (day = ?4 OR on_user_credit OR on_end_user_credit OR on_token_total);

-- name: gather_month
-- The days from ?1 until before ?2.
CREATE TEMP TABLE month AS SELECT user, end_user, cost FROM user_days WHERE day >= ?1 AND day < ?2 AND cost > 0;

-- name: sum_earlier_spend
-- What callers had spent on the start's day (?1) and in its month, which begins on ?2. Then rows for one kind of
-- account only: the credit of users and of end users, with the part that it topped up on that day and in that month; and
-- tokens' own spend.
CREATE TEMP TABLE earlier_spend AS
WITH periods AS (
  SELECT token_id NOT NULL AS has_token, user, end_user, input, cached, output, cost, cost AS in_month FROM earlier
  WHERE day = ?1
  UNION ALL SELECT user <> 'ip:*', user, nullif(end_user, ''), 0, 0, 0, 0, cost FROM month
), credit AS (
  SELECT *, '' AS holder, on_user_credit = 2 AS is_top_up FROM earlier WHERE on_user_credit
  UNION ALL SELECT *, end_user, on_end_user_credit = 2 FROM earlier WHERE on_end_user_credit
), by_token AS (
  SELECT token_id, cost * (day = ?1) AS in_day, iif(on_token_total, cost, 0) AS ever FROM earlier WHERE token_id NOT NULL
)
SELECT has_token, user, end_user, sum(input), sum(cached), sum(output), sum(cost), sum(in_month), 0, 0, 0
FROM periods GROUP BY user, end_user
UNION ALL
SELECT true, user, nullif(holder, ''), sum(input * on_day), sum(cached * on_day), sum(output * on_day), sum(cost * on_day),
       sum(cost * (is_top_up AND day >= ?2)), sum(cost), unicode(iif(holder = '', 'u', 'e')), generation
FROM (SELECT *, is_top_up AND day = ?1 AS on_day FROM credit) GROUP BY user, holder, generation
UNION ALL
SELECT token_id, '', NULL, 0, 0, 0, sum(in_day), 0, sum(ever), unicode('k'), 0 FROM by_token GROUP BY token_id;

-- name: earlier_spend
SELECT * FROM earlier_spend;

-- name: enlarge_cache
PRAGMA temp.cache_size = -16000;

-- name: make_differences
-- For each caller and code: the calls that only the changed policy refuses, less those that only today's does.
CREATE TEMP TABLE differences (user, end_user, code, refused, first_at, PRIMARY KEY (user, end_user, code)) WITHOUT ROWID;

-- name: add_difference
INSERT INTO differences VALUES (?1, ifnull(?2, ''), ?3, ?4, ?5)
ON CONFLICT DO UPDATE SET refused = refused + ?4, first_at = ifnull(first_at, ?5);

-- name: count_refused
SELECT count(*) FROM differences WHERE refused > 0;

-- name: refused
SELECT user, nullif(end_user, '') AS end_user, code, refused,
       strftime('%Y-%m-%dT%H:%M:%SZ', first_at / 1000000, 'unixepoch') AS first_at
FROM differences WHERE refused > 0 ORDER BY refused DESC, user, end_user, code LIMIT ?1;
