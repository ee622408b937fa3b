-- What src/store/ledger/ledger_sums.c runs to add up the ledger, and one that a restore has set aside. Each is attached in turn as `other`.

-- name: make_skipped
CREATE TEMP TABLE skipped (request BLOB PRIMARY KEY);

-- name: skip_call
INSERT OR IGNORE INTO skipped VALUES (?1);

-- name: make_charges
-- A call may be in both files. The sums take its first row, by sorting: a key would be written in random order.
CREATE TEMP TABLE charges (request, day, user, end_user, team, visitor, token, generation,
                           on_user_credit, on_end_user_credit, on_token_total, tokens, cost);

-- name: make_counters
CREATE TEMP TABLE counters (request, kind, owner, name, counter, period, is_money, span, step, period_id, amount);

-- name: make_old_credit
CREATE TEMP TABLE old_credit (ledger, user, end_user, generation, cost, PRIMARY KEY (ledger, user, end_user, generation));

-- name: make_old_token_spend
CREATE TEMP TABLE old_token_spend (ledger, token, cost, PRIMARY KEY (ledger, token));

-- name: detach
DETACH other;

-- name: call_ids
SELECT (SELECT min(id) FROM other.calls WHERE id > ?1), (SELECT max(id) FROM other.calls);

-- name: gather_charges
-- Of the ids ?1 to ?2. ?3 is today. Running calls count only if ?4.
INSERT INTO charges
SELECT request, day, user, end_user, team, token_id IS NULL, token_account, generation,
       on_user_credit, on_end_user_credit, on_token_total,
       iif(refunded, 0, budget_tokens(input, cached, output)), iif(refunded, 0, cost)
FROM other.calls
WHERE id BETWEEN ?1 AND ?2 AND (metering <> 0 OR ?4) AND request NOT IN skipped
  AND (on_user_credit OR on_end_user_credit OR on_token_total
       OR day >= unixepoch(?3 * 86400, 'unixepoch', 'start of month') / 86400);

-- name: gather_counters
-- The same for the rows of `budgets`. ?3 is now. A window has the calls that ended in it, and no other period is
-- longer than 32 days.
INSERT INTO counters
SELECT request, holder, iif(holder = unicode('e'), user, ''),
       CASE char(holder) WHEN 'e' THEN end_user WHEN 't' THEN team WHEN 'p' THEN upstream WHEN '*' THEN '' ELSE user END,
       counter, period, is_money, span, step, iif(span > 0, 0, period_id),
       iif(is_money, cost, budget_tokens(input, cached, output))
FROM other.call_counters
WHERE id BETWEEN ?1 AND ?2 AND (metering <> 0 OR ?4) AND request NOT IN skipped AND NOT refunded
  AND at + ifnull(duration, 0) > ?3 - iif(span > 0, span + step, 32 * 86400000000);

-- name: sum_counters
SELECT kind, owner, name, counter, period, is_money, span, step, period_id, sum(amount) AS amount
FROM (SELECT *, min(rowid) FROM counters GROUP BY request, kind, counter) GROUP BY kind, owner, name, counter, period_id;

-- name: gather_old_credit
INSERT INTO old_credit SELECT iif(pruned.ledger = x'', home.ledger, pruned.ledger), user, end_user, generation, cost
FROM other.home, other.pruned_credit AS pruned WHERE true
ON CONFLICT DO UPDATE SET cost = max(cost, excluded.cost);

-- name: gather_old_token_spend
INSERT INTO old_token_spend SELECT iif(pruned.ledger = x'', home.ledger, pruned.ledger), token_account, cost
FROM other.home, other.pruned_token_spend AS pruned WHERE true
ON CONFLICT DO UPDATE SET cost = max(cost, excluded.cost);

-- name: sum_charges
-- For each account: its kind, owner and name, what it has spent of each budget on the day ?1, and its latest generation,
-- whose credit alone counts.
WITH payers AS (
  SELECT user, end_user, team, visitor, token, generation, on_user_credit, on_end_user_credit, on_token_total,
         sum(tokens * (day = ?1)) AS tokens, sum(cost * (day = ?1)) AS daily,
         sum(cost * (day >= unixepoch(?1 * 86400, 'unixepoch', 'start of month') / 86400)) AS monthly,
         sum(cost) AS ever
  FROM (SELECT *, min(rowid) FROM charges GROUP BY request) GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9
), shares(kind, owner, name, tokens, daily, monthly, credit, generation) AS (
  SELECT 'e', user, end_user, tokens * counts, daily * counts, monthly * counts, iif(on_end_user_credit, ever, 0), generation
  FROM (SELECT *, on_end_user_credit <> 2 AS counts FROM payers) WHERE end_user NOT NULL
  UNION ALL
  SELECT iif(visitor, 'v', 'u'), '', user, tokens * counts, daily * counts, monthly * counts, iif(on_user_credit, ever, 0),
         generation
  FROM (SELECT *, on_user_credit <> 2 AS counts FROM payers)
  UNION ALL SELECT 'e', user, end_user, 0, 0, 0, cost, generation FROM old_credit WHERE end_user <> ''
  UNION ALL SELECT 'u', '', user, 0, 0, 0, cost, generation FROM old_credit WHERE end_user = ''
  UNION ALL SELECT 'k', '', token, tokens, daily, monthly, ever * on_token_total, 0 FROM payers WHERE token NOT NULL
  UNION ALL SELECT 'k', '', token, 0, 0, 0, cost, 0 FROM old_token_spend
  UNION ALL SELECT 't', '', team, tokens, daily, monthly, 0, 0 FROM payers WHERE team NOT NULL
  UNION ALL SELECT '*', '', '', tokens, daily, monthly, 0, 0 FROM payers
)
SELECT unicode(kind) AS kind, owner, name, sum(tokens) AS daily_tokens, sum(daily) AS daily_usd, sum(monthly) AS monthly_usd,
       sum(credit * (generation = latest)) AS credit_usd, latest AS generation
FROM (SELECT *, max(generation) OVER (PARTITION BY kind, owner, name) AS latest FROM shares) GROUP BY 1, 2, 3;

-- name: lost_bans
SELECT key, expires - ?1 AS time_left, CAST(value AS TEXT) ->> 'score' AS score FROM main.lost_bans WHERE expires > ?1;
