-- Takes state.db from format 2 to format 3. The policy beside it is attached as `policy`.

DROP TRIGGER IF EXISTS keep_credit;
DROP TRIGGER IF EXISTS keep_sums;
DROP TRIGGER IF EXISTS count_call;
DROP TRIGGER IF EXISTS uncount_call;
DROP VIEW IF EXISTS ledger;
DROP VIEW IF EXISTS usage_daily;

ALTER TABLE pruning ADD COLUMN trusted_time INTEGER NOT NULL DEFAULT 0;
ALTER TABLE pruning ADD COLUMN uptime INTEGER NOT NULL DEFAULT 0;
ALTER TABLE pruning ADD COLUMN doubted_step INTEGER NOT NULL DEFAULT 0;
ALTER TABLE pruning ADD COLUMN doubted_for INTEGER NOT NULL DEFAULT 0;
ALTER TABLE pruning ADD COLUMN cleared_to INTEGER NOT NULL DEFAULT 0;

-- `prepaid` had four facts in its lowest bits, and the generation above them.

ALTER TABLE calls ADD COLUMN on_user_credit INTEGER NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN on_end_user_credit INTEGER NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN on_token_total INTEGER NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN token_account TEXT;
ALTER TABLE calls ADD COLUMN unpriced INTEGER NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN output_cost INTEGER;
ALTER TABLE calls ADD COLUMN choices INTEGER;
ALTER TABLE calls ADD COLUMN session TEXT;
ALTER TABLE calls ADD COLUMN asked_model TEXT;
ALTER TABLE calls ADD COLUMN counters TEXT;
ALTER TABLE calls ADD COLUMN queued INTEGER NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN address TEXT;
ALTER TABLE calls ADD COLUMN client TEXT;
ALTER TABLE calls ADD COLUMN machine INTEGER;
ALTER TABLE calls ADD COLUMN machine_row INTEGER;
UPDATE calls SET on_user_credit = prepaid & 1, on_end_user_credit = prepaid >> 1 & 1, on_token_total = prepaid >> 3 & 1,
                 token_account = iif(prepaid & 4, token_id, NULL), prepaid = prepaid >> 4
WHERE prepaid <> 0;
ALTER TABLE calls RENAME COLUMN prepaid TO generation;

CREATE TEMP TABLE old AS SELECT * FROM pruned_credit;
DROP TABLE pruned_credit;
CREATE TABLE pruned_credit (
  user TEXT NOT NULL,
  end_user TEXT NOT NULL,
  generation INTEGER NOT NULL,
  cost INTEGER NOT NULL,
  ledger BLOB NOT NULL DEFAULT x'',
  PRIMARY KEY (user, end_user, generation, ledger)
);
INSERT INTO pruned_credit(user, end_user, generation, cost)
SELECT user, iif(bit = 2, end_user, ''), prepaid >> 4, sum(cost)
FROM old, (SELECT 1 AS bit UNION ALL SELECT 2) WHERE prepaid & bit GROUP BY 1, 2, 3;
DROP TABLE old;

CREATE TEMP TABLE old AS SELECT * FROM pruned_token_spend;
DROP TABLE pruned_token_spend;
CREATE TABLE pruned_token_spend (
  token_account TEXT NOT NULL,
  token_id INTEGER NOT NULL,
  cost INTEGER NOT NULL,
  ledger BLOB NOT NULL DEFAULT x'',
  PRIMARY KEY (token_account, ledger)
);
INSERT INTO pruned_token_spend SELECT token_id, token_id, cost, x'' FROM old;
DROP TABLE old;

-- A call that used tokens and cost nothing had no price, unless its model's price is 0.

UPDATE calls SET unpriced = 1
WHERE cost = 0 AND metering <> 4 AND input + output > 0 AND ifnull(units, 0) = 0
  AND (listed_model, upstream) NOT IN (SELECT name, upstream FROM policy.models WHERE input_usd_per_mtok = 0);

ALTER TABLE model_days ADD COLUMN unpriced INTEGER DEFAULT 0;
UPDATE model_days SET unpriced = iif(cost = 0 AND metering <> 4 AND input + output > 0, requests, 0)
WHERE (listed_model, upstream) IN (SELECT name, upstream FROM policy.models WHERE input_usd_per_mtok IS NULL);
UPDATE model_days SET unpriced = max(unpriced, counted.calls)
FROM (SELECT day, listed_model, upstream, metering, count(*) AS calls FROM calls WHERE unpriced GROUP BY 1, 2, 3, 4) AS counted
WHERE (counted.day, counted.listed_model, counted.upstream, counted.metering) =
      (model_days.day, model_days.listed_model, model_days.upstream, model_days.metering);

-- The sums gain the team, the upstream and cache writes. For calls that have left the ledger, the team is the one that
-- the user is in now, and the upstream is known if the model had only one that day.

CREATE TEMP TABLE sole_upstreams (day, model, upstream, all_unpriced, PRIMARY KEY (day, model));
INSERT INTO sole_upstreams
SELECT day, listed_model, iif(min(upstream) = max(upstream), min(upstream), ''), sum(unpriced) = sum(requests)
FROM model_days WHERE metering <> 4 AND requests > 0 GROUP BY day, listed_model;

CREATE TEMP VIEW guessed AS
SELECT old.*, ifnull(iif(user = 'ip:*', 'anonymous', (SELECT team FROM policy.users WHERE name = old.user)), '') AS team,
       ifnull(upstream, '') AS upstream, iif(all_unpriced, requests, 0) AS unpriced
FROM old LEFT JOIN sole_upstreams AS sole ON sole.day = old.day AND sole.model = (
  SELECT model FROM sole_upstreams WHERE day = old.day AND (model = old.model OR old.model GLOB model)
  ORDER BY model GLOB '*[*?[]*', length(model) DESC LIMIT 1)
WHERE requests > 0;

CREATE TEMP TABLE old AS SELECT * FROM pruned_days;
DROP TABLE pruned_days;
CREATE TABLE pruned_days (
  day INTEGER NOT NULL,
  user TEXT NOT NULL,
  tag TEXT NOT NULL,
  token_id INTEGER NOT NULL,
  model TEXT NOT NULL,
  team TEXT NOT NULL,
  upstream TEXT NOT NULL,
  requests INTEGER,
  input INTEGER,
  cached INTEGER,
  cache_write INTEGER,
  output INTEGER,
  cost INTEGER,
  unpriced INTEGER,
  PRIMARY KEY (day, user, tag, token_id, model, team, upstream)
) WITHOUT ROWID;
INSERT INTO pruned_days
SELECT day, user, tag, token_id, model, team, upstream, requests, input, cached, 0, output, cost, unpriced FROM guessed;
DROP TABLE old;

CREATE TEMP TABLE old AS SELECT * FROM user_days;
CREATE UNIQUE INDEX temp.old_by_key ON old(day, user, end_user, model);
DROP TABLE user_days;
CREATE TABLE user_days (
  day INTEGER NOT NULL,
  user TEXT NOT NULL,
  end_user TEXT NOT NULL,
  model TEXT NOT NULL,
  team TEXT NOT NULL,
  upstream TEXT NOT NULL,
  requests INTEGER,
  input INTEGER,
  cached INTEGER,
  cache_write INTEGER,
  output INTEGER,
  cost INTEGER,
  unpriced INTEGER,
  PRIMARY KEY (day, user, end_user, model, team, upstream)
) WITHOUT ROWID;
INSERT INTO user_days
SELECT day, iif(token_id IS NULL, 'ip:*', user), ifnull(end_user, ''), model, ifnull(team, ''), upstream,
       count(*), sum(input), sum(cached), sum(cache_write), sum(output), sum(cost), sum(unpriced)
FROM calls WHERE metering IN (1, 2, 3) GROUP BY 1, 2, 3, 4, 5, 6;
-- An end user's sums may have been merged into its owner's already.
DELETE FROM user_days WHERE NOT EXISTS (
  SELECT 1 FROM old WHERE (day, user, end_user, model) = (user_days.day, user_days.user, user_days.end_user, user_days.model));
UPDATE old SET (requests, input, cached, output, cost) = (
  SELECT old.requests - ifnull(sum(requests), 0), old.input - ifnull(sum(input), 0), old.cached - ifnull(sum(cached), 0),
         old.output - ifnull(sum(output), 0), old.cost - ifnull(sum(cost), 0)
  FROM user_days WHERE (day, user, end_user, model) = (old.day, old.user, old.end_user, old.model));
INSERT INTO user_days
SELECT day, user, end_user, model, team, upstream, requests, input, cached, 0, output, cost, unpriced FROM guessed WHERE true
ON CONFLICT DO UPDATE SET requests = requests + excluded.requests, input = input + excluded.input,
  cached = cached + excluded.cached, output = output + excluded.output, cost = cost + excluded.cost,
  unpriced = unpriced + excluded.unpriced;
CREATE INDEX end_user_days ON user_days(day) WHERE end_user <> '';

DROP VIEW guessed;
DROP TABLE old;
DROP TABLE sole_upstreams;

-- The sums tell this machine's calls from those of others.

CREATE TEMP TABLE old AS SELECT * FROM model_days;
DROP TABLE model_days;
CREATE TABLE model_days (
  day INTEGER NOT NULL,
  listed_model TEXT NOT NULL,
  upstream TEXT NOT NULL,
  metering INTEGER NOT NULL,
  requests INTEGER,
  input INTEGER,
  cached INTEGER,
  output INTEGER,
  cost INTEGER,
  unpriced INTEGER DEFAULT 0,
  is_own INTEGER NOT NULL DEFAULT 1,
  PRIMARY KEY (day, listed_model, upstream, metering, is_own)
) WITHOUT ROWID;
INSERT INTO model_days SELECT *, 1 FROM old;
DROP TABLE old;

CREATE TEMP TABLE old AS SELECT * FROM refusal_days;
DROP TABLE refusal_days;
CREATE TABLE refusal_days (
  day INTEGER NOT NULL,
  code TEXT NOT NULL,
  requests INTEGER,
  ledger BLOB NOT NULL DEFAULT x'',
  PRIMARY KEY (day, code, ledger)
) WITHOUT ROWID;
INSERT INTO refusal_days SELECT *, x'' FROM old;
DROP TABLE old;

CREATE TRIGGER keep_credit AFTER DELETE ON calls WHEN OLD.metering <> 0 AND NOT OLD.refunded
BEGIN
  INSERT INTO pruned_credit
    SELECT OLD.user, payer, OLD.generation, OLD.cost, ifnull((SELECT ledger FROM machine_list WHERE number = OLD.machine), x'')
    FROM (SELECT '' AS payer WHERE OLD.on_user_credit UNION ALL SELECT OLD.end_user WHERE OLD.on_end_user_credit) WHERE true
    ON CONFLICT DO UPDATE SET cost = cost + OLD.cost;
  INSERT INTO pruned_token_spend
    SELECT OLD.token_account, OLD.token_id, OLD.cost, ifnull((SELECT ledger FROM machine_list WHERE number = OLD.machine), x'')
    WHERE OLD.on_token_total
    ON CONFLICT DO UPDATE SET cost = cost + OLD.cost;
END;

CREATE TRIGGER keep_sums AFTER DELETE ON calls WHEN OLD.metering IN (1, 2, 3)
BEGIN
  INSERT INTO pruned_tags SELECT OLD.day, payer, OLD.tag FROM (SELECT iif(OLD.token_id IS NULL, 'ip:*', OLD.user) AS payer)
    WHERE OLD.tag NOT NULL AND (SELECT count(*) FROM pruned_tags WHERE day = OLD.day AND user = payer) < 100
    ON CONFLICT DO NOTHING;
  INSERT INTO pruned_days
    SELECT OLD.day, payer,
           iif(OLD.tag IS NULL, '',
               ifnull((SELECT tag FROM pruned_tags WHERE day = OLD.day AND user = payer AND tag = OLD.tag), '(other)')),
           ifnull(OLD.token_id, 0), OLD.model, ifnull(OLD.team, ''), OLD.upstream,
           1, OLD.input, OLD.cached, OLD.cache_write, OLD.output, OLD.cost, OLD.unpriced
    FROM (SELECT iif(OLD.token_id IS NULL, 'ip:*', OLD.user) AS payer) WHERE true
    ON CONFLICT DO UPDATE SET requests = requests + 1, input = input + OLD.input, cached = cached + OLD.cached,
                              cache_write = cache_write + OLD.cache_write, output = output + OLD.output,
                              cost = cost + OLD.cost, unpriced = unpriced + OLD.unpriced;
END;

CREATE VIEW ledger AS SELECT
  'req_' || lower(hex(request)) AS request_id,
  strftime('%Y-%m-%d %H:%M:%f', at / 1e6, 'unixepoch') AS at,
  user, end_user, team, token_id, model, upstream, status,
  iif(metering = 0, 0, input) AS input_tokens,
  cached AS cached_tokens,
  cache_write AS cache_write_tokens,
  iif(metering = 0, 0, output) AS output_tokens,
  iif(metering = 0, 0, cost) / 1e9 AS cost_usd,
  CASE metering WHEN 0 THEN 'running' WHEN 1 THEN 'lost' WHEN 2 THEN 'reported' WHEN 3 THEN 'estimated' ELSE 'none' END
    AS metering,
  route,
  duration / 1000 AS duration_ms,
  refunded,
  tag,
  id,
  first_output / 1000 AS first_byte_ms,
  provider_request_id,
  provider_error_code,
  unpriced,
  session,
  asked_model,
  2 IN (on_user_credit, on_end_user_credit) AS topped_up,
  queued / 1000 AS waited_ms,
  address, client,
  iif(machine IS NULL, (SELECT name FROM membership), (SELECT name FROM machine_list WHERE number = machine)) AS machine
FROM calls;

CREATE VIEW call_counters AS SELECT
  calls.*, value ->> 0 AS holder, value ->> 1 AS counter, value ->> 2 AS period, value ->> 3 AS is_money,
  value ->> 4 AS span, value ->> 5 AS step, value ->> 6 AS period_id
FROM calls, json_each(counters);

CREATE VIEW usage_daily AS SELECT
  date(day * 86400, 'unixepoch') AS day,
  user, nullif(end_user, '') AS end_user, model, sum(requests) AS requests, sum(input) AS input_tokens,
  sum(cached) AS cached_tokens, sum(output) AS output_tokens, sum(cost) / 1e9 AS cost_usd,
  sum(cache_write) AS cache_write_tokens, sum(unpriced) AS unpriced_requests
FROM user_days AS sums WHERE sums.requests > 0 GROUP BY sums.day, user, sums.end_user, model;

CREATE INDEX strikes_by_end_user ON strike_log(user, end_user, address);

CREATE TABLE time_blocks (
  view TEXT NOT NULL,
  last_id INTEGER NOT NULL,
  earliest INTEGER NOT NULL,
  latest INTEGER NOT NULL,
  PRIMARY KEY (view, last_id)
) WITHOUT ROWID;

CREATE TABLE call_summaries (
  id INTEGER PRIMARY KEY,
  bits BLOB
);
CREATE INDEX missing_summaries ON call_summaries(id) WHERE bits IS NULL;

CREATE TRIGGER renew_summary
AFTER UPDATE OF request, user, end_user, team, token_id, model, tag, session, address, client ON calls
BEGIN
  UPDATE call_summaries SET bits = NULL WHERE id = (NEW.id + 1023) / 1024 * 1024;
END;

CREATE TRIGGER end_block_of_calls AFTER INSERT ON calls WHEN NEW.id % 1024 = 0
BEGIN
  DELETE FROM time_blocks WHERE view = 'ledger' AND last_id < (SELECT min(id) FROM calls);
  INSERT INTO time_blocks SELECT 'ledger', NEW.id, min(at), max(at) FROM calls WHERE id BETWEEN NEW.id - 1023 AND NEW.id
    ON CONFLICT DO UPDATE SET earliest = excluded.earliest, latest = excluded.latest;
  INSERT INTO call_summaries(id) VALUES (NEW.id) ON CONFLICT DO UPDATE SET bits = NULL;
END;

CREATE TRIGGER end_block_of_changes AFTER INSERT ON change_log WHEN NEW.id % 1024 = 0
BEGIN
  INSERT INTO time_blocks SELECT 'changes', NEW.id, min(at), max(at) FROM change_log WHERE id BETWEEN NEW.id - 1023 AND NEW.id
    ON CONFLICT DO UPDATE SET earliest = excluded.earliest, latest = excluded.latest;
END;

INSERT INTO time_blocks
SELECT 'ledger', (id + 1023) / 1024 * 1024, min(at), max(at) FROM calls GROUP BY 2
UNION ALL SELECT 'changes', (id + 1023) / 1024 * 1024, min(at), max(at) FROM change_log GROUP BY 2;
INSERT INTO call_summaries(id) SELECT last_id FROM time_blocks WHERE view = 'ledger';

CREATE TABLE hidden_visitors (
  proxy TEXT NOT NULL,
  visitor TEXT NOT NULL,
  at INTEGER NOT NULL,
  PRIMARY KEY (proxy, visitor)
) WITHOUT ROWID;

CREATE TABLE proxy_warnings (
  is_public INTEGER PRIMARY KEY,
  proxy TEXT NOT NULL,
  header TEXT NOT NULL,
  at INTEGER NOT NULL,
  alerted_at INTEGER NOT NULL DEFAULT 0
);

-- The queue.

CREATE TABLE waiting_calls (
  worker INTEGER NOT NULL,
  user TEXT NOT NULL,
  end_user TEXT,
  reason TEXT NOT NULL,
  upstream TEXT,
  calls INTEGER NOT NULL,
  since INTEGER NOT NULL,
  until INTEGER NOT NULL
);

CREATE VIEW waiting AS SELECT
  user, end_user, reason, upstream, sum(calls) AS calls,
  max(0, CAST((julianday('now') - 2440587.5) * 86400000 - min(since) / 1000 AS INTEGER)) AS longest_ms
FROM waiting_calls WHERE until / 1e6 > (julianday('now') - 2440587.5) * 86400 GROUP BY user, end_user, reason, upstream;

-- Tokens' use, and single sign-on without a token.

CREATE TABLE form_secret (
  secret BLOB NOT NULL
);
INSERT INTO form_secret VALUES (randomblob(32));

CREATE TABLE early_token_uses (
  token_id INTEGER PRIMARY KEY,
  at INTEGER NOT NULL
);

INSERT INTO early_token_uses
SELECT token_id, max(at) FROM (
  SELECT token_id, at FROM calls WHERE token_id > 0
  UNION ALL SELECT token_id, day * 86400000000 FROM pruned_days WHERE token_id > 0
  UNION ALL SELECT 0, unixepoch() * 1000000)
GROUP BY token_id;

ALTER TABLE strike_log ADD COLUMN request BLOB;
DROP VIEW IF EXISTS strikes;
CREATE VIEW strikes AS SELECT
  strftime('%Y-%m-%d %H:%M:%f', at / 1e6, 'unixepoch') AS at,
  user, end_user, reason, points, sanction, enforced, address,
  iif(request NOT NULL, 'req_' || lower(hex(request)), NULL) AS request_id
FROM strike_log;

-- The verdicts of guards.

CREATE TABLE verdicts (
  id INTEGER PRIMARY KEY,
  key BLOB NOT NULL UNIQUE,
  flagged INTEGER NOT NULL,
  at INTEGER NOT NULL
);

CREATE TABLE verdict_secret (
  secret BLOB NOT NULL
);
INSERT INTO verdict_secret VALUES (randomblob(32));

CREATE TABLE sent_forms (
  id BLOB PRIMARY KEY,
  at INTEGER NOT NULL,
  outcome BLOB
);
CREATE INDEX sent_forms_by_time ON sent_forms(at);
CREATE INDEX sent_forms_with_outcome ON sent_forms(at) WHERE length(outcome) > 0;

-- Several machines.

ALTER TABLE strike_log ADD COLUMN machine INTEGER;
ALTER TABLE strike_log ADD COLUMN machine_row INTEGER;
ALTER TABLE change_log ADD COLUMN machine INTEGER;
ALTER TABLE change_log ADD COLUMN machine_row INTEGER;
ALTER TABLE latest_refusals ADD COLUMN machine INTEGER;
CREATE UNIQUE INDEX calls_of_others ON calls(at, request) WHERE machine NOT NULL;
CREATE UNIQUE INDEX strikes_of_others ON strike_log(at, machine_row, user) WHERE machine NOT NULL;
CREATE UNIQUE INDEX changes_of_others ON change_log(at, machine_row) WHERE machine NOT NULL;

CREATE TABLE membership (
  role INTEGER NOT NULL,
  name TEXT NOT NULL,
  public_key BLOB NOT NULL,
  head BLOB NOT NULL,
  epoch INTEGER NOT NULL,
  version INTEGER NOT NULL,
  attempt INTEGER NOT NULL,
  last_change INTEGER NOT NULL,
  schema_version INTEGER NOT NULL,
  repaired INTEGER NOT NULL,
  outbox_pruned_to INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE machine_list (
  number INTEGER PRIMARY KEY,
  id INTEGER NOT NULL UNIQUE,
  ledger BLOB NOT NULL DEFAULT x'',
  name TEXT NOT NULL DEFAULT '',
  release TEXT NOT NULL DEFAULT '',
  is_primary INTEGER NOT NULL DEFAULT 0,
  is_self INTEGER NOT NULL DEFAULT 0,
  has_stopped INTEGER NOT NULL DEFAULT 0,
  is_forgotten INTEGER NOT NULL DEFAULT 0,
  seen INTEGER NOT NULL DEFAULT 0,
  policy_lag INTEGER NOT NULL DEFAULT 0,
  taken INTEGER NOT NULL DEFAULT 0,
  complete_at INTEGER
);

CREATE TABLE outbox (
  position INTEGER PRIMARY KEY,
  kind INTEGER NOT NULL,
  row INTEGER NOT NULL
);
CREATE INDEX refusals_in_outbox ON outbox(kind, row) WHERE kind IN (3, 4);

CREATE VIEW outgoing AS SELECT
  kind, row FROM outbox;

CREATE TRIGGER add_to_outbox INSTEAD OF INSERT ON outgoing WHEN EXISTS (SELECT 1 FROM membership)
BEGIN
  INSERT INTO outbox
  VALUES (max(ifnull((SELECT max(position) FROM outbox), 0) + 1, unixepoch() * 1000000), NEW.kind, NEW.row);
END;

CREATE TRIGGER send_latest_only AFTER INSERT ON outbox WHEN NEW.kind IN (3, 4)
BEGIN
  DELETE FROM outbox WHERE kind IN (3, 4) AND kind = NEW.kind AND row = NEW.row AND position < NEW.position;
END;

CREATE TRIGGER send_strike AFTER INSERT ON strike_log WHEN NEW.machine IS NULL
BEGIN
  INSERT INTO outgoing VALUES (2, NEW.id);
END;

CREATE TRIGGER send_change AFTER INSERT ON change_log WHEN NEW.machine IS NULL
BEGIN
  INSERT INTO outgoing VALUES (5, NEW.id);
END;

CREATE TRIGGER send_pruned_credit AFTER INSERT ON pruned_credit
BEGIN
  INSERT INTO outgoing VALUES (6, NEW.rowid);
END;

CREATE TRIGGER send_pruned_token_spend AFTER INSERT ON pruned_token_spend
BEGIN
  INSERT INTO outgoing VALUES (7, NEW.rowid);
END;

CREATE VIEW machines AS SELECT
  name, iif(is_primary, 'primary', 'joined') AS role, release,
  CASE WHEN has_stopped THEN 'stopped' WHEN seen / 1000000 > unixepoch() - 15 THEN 'running' ELSE 'silent' END AS state,
  datetime(seen / 1000000, 'unixepoch') AS seen_at,
  iif(is_self OR (has_stopped AND complete_at >= seen), 0, max(0, unixepoch() - complete_at / 1000000)) AS ledger_lag_seconds,
  policy_lag / 1000000 AS policy_lag_seconds, is_self
FROM machine_list WHERE NOT is_forgotten AND EXISTS (SELECT 1 FROM membership WHERE role <> 0);
