-- What src/admin/usage runs, on policy.db with state.db attached. It gathers sums in a temporary table, a slice at a time.
-- The queries `read_*` give that table's columns, and take a team or NULL as ?1. What is not known is '', 0 or NULL.

-- name: knows_user
-- Naming each day lets the primary key find the user.
WITH RECURSIVE days(day) AS (
  SELECT min(day) FROM state.user_days
  UNION ALL SELECT (SELECT min(day) FROM state.user_days WHERE day > days.day) FROM days WHERE day NOT NULL)
SELECT ?1 = 'ip:*' OR EXISTS (SELECT 1 FROM users WHERE name = ?1)
    OR EXISTS (SELECT 1 FROM state.user_days WHERE day IN days AND user = ?1);

-- name: has_team
SELECT count(*) FROM teams WHERE name = ?1;

-- name: make_sums
CREATE TEMP TABLE sums (
  day, team, user, end_user, model, upstream, token, tag, session,
  requests, input, cached, output, cost, cache_write, unpriced,
  PRIMARY KEY (day, team, user, end_user, model, upstream, token, tag, session)
) WITHOUT ROWID;

-- name: add_sums
INSERT OR FAIL INTO sums VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16)
ON CONFLICT DO UPDATE SET (requests, input, cached, output, cost, cache_write, unpriced) = (
  requests + ?10, input + ?11, cached + ?12, output + ?13, cost + ?14, cache_write + ?15, unpriced + ?16);

-- name: latest_summed_day
-- The last up to ?1. Every day of pruned_days is one of user_days too.
SELECT ifnull(max(day), -(1 << 62)) FROM state.user_days WHERE day <= ?1;

-- name: end_of_user_days
-- The user ?4 rows on from the user ?2, unless that comes after ?3. So is the next query. A blob sorts after every name.
SELECT user FROM state.user_days WHERE day = ?1 AND user BETWEEN ?2 AND ifnull(?3, x'') ORDER BY user LIMIT 1 OFFSET ?4;

-- name: end_of_pruned_days
SELECT user FROM state.pruned_days WHERE day = ?1 AND user BETWEEN ?2 AND ifnull(?3, x'') ORDER BY user LIMIT 1 OFFSET ?4;

-- name: read_user_days
-- Of the day ?2, the users from ?3 to ?4, and the end user ?5 if that is set.
SELECT day, team, user, end_user, model, upstream, NULL, NULL, NULL,
       requests, input, cached, output, cost, cache_write, unpriced
FROM state.user_days WHERE day = ?2 AND user BETWEEN ?3 AND ifnull(?4, x'') AND (?1 IS NULL OR team = ?1) AND requests > 0
  AND (?5 IS NULL OR end_user = ?5);

-- name: read_pruned_days
SELECT day, team, user, NULL, model, upstream, token_id, tag, NULL,
       requests, input, cached, output, cost, cache_write, unpriced
FROM state.pruned_days WHERE day = ?2 AND user BETWEEN ?3 AND ifnull(?4, x'') AND (?1 IS NULL OR team = ?1) AND ?5 IS NULL;

-- name: read_calls
-- With ids from ?2 to ?3, of the days from ?4 to ?5, and of the user ?6 and the end user ?7 if those are set.
SELECT day, team, payer, end_user, model, upstream, token_id, tag, session,
       1, input, cached, output, cost, cache_write, unpriced
FROM (SELECT *, iif(token_id IS NULL, 'ip:*', user) AS payer FROM state.calls)
WHERE id BETWEEN ?2 AND ?3 AND day BETWEEN ?4 AND ?5 AND (?6 IS NULL OR payer = ?6)
  AND (?1 IS NULL OR ifnull(team, '') = ?1) AND (?7 IS NULL OR end_user = ?7) AND metering BETWEEN 1 AND 3;

-- name: oldest_call
SELECT min(id) FROM state.calls;

-- name: first_day_of_ledger
SELECT ifnull((SELECT day FROM state.calls ORDER BY id LIMIT 1), (SELECT max(day) FROM state.pruned_days));

-- name: first_day_with_tokens
-- Earlier days may have been pruned without their sums by token and tag.
SELECT coalesce((SELECT min(day) FROM state.pruned_days), (SELECT day FROM state.calls ORDER BY id LIMIT 1), 1 << 62);

-- name: count_sums
SELECT count(*) FROM sums;
