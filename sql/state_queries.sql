-- What src/store runs against state.db. "metering < 2" lets SQLite use the index of unsettled calls.

-- name: get_record
SELECT value FROM records WHERE key = ?1;

-- name: put_record
INSERT OR REPLACE INTO records VALUES (?1, ?2, ?3);

-- name: delete_record
DELETE FROM records WHERE key = ?1;

-- name: list_records
SELECT key, value, expires FROM records WHERE key >= ?1 AND key < ?2;

-- name: open_call
-- Any error rolls back the whole transaction. OR FAIL spares SQLite copying pages so as to undo this statement alone.
INSERT OR FAIL INTO calls(
  request, worker, at, day, user, end_user, team, token_id, generation, route, model, listed_model, upstream, input, output,
  cost, tag, waited, on_user_credit, on_end_user_credit, on_token_total, token_account, output_cost, choices, unpriced,
  session, asked_model, counters, queued, address, client)
VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19, ?20, ?21, ?22, ?23, ?24, ?25,
        ?26, ?27, ?28, ?29, ?30, ?31);

-- name: rebook_call
-- ?7 has the new upstream's counters.
UPDATE calls SET listed_model = ?2, upstream = ?3, input = ?8, output = ?9, cost = ?4, output_cost = ?5, unpriced = ?6,
  counters = (SELECT nullif(json_group_array(json(value)), '[]') FROM (
    SELECT value FROM json_each(counters) WHERE value ->> 0 <> unicode('p') UNION ALL SELECT value FROM json_each(?7)))
WHERE metering < 2 AND metering = 0 AND request = ?1;

-- name: suspend_call
-- While it waits to be tried again, it is charged nothing should its process die.
UPDATE calls SET input = 0, output = 0, cost = 0, output_cost = NULL WHERE metering < 2 AND metering = 0 AND request = ?1;

-- name: withdraw_call
DELETE FROM calls WHERE metering < 2 AND metering = 0 AND request = ?1;

-- name: unsettled_call
SELECT id FROM calls WHERE metering < 2 AND metering = ?1 AND request = ?2;

-- name: settle_call
UPDATE OR FAIL calls SET upstream = ?2, status = ?3, duration = ?4, input = ?5, cached = ?6, cache_write = ?7, output = ?8,
                 cost = ?9, metering = ?10, units = ?11, first_output = ?12, provider_request_id = ?13,
                 provider_error_code = ?14, unpriced = ?15, queued = ?16
WHERE id = ?1;

-- name: running_workers
SELECT DISTINCT worker FROM calls WHERE metering < 2 AND metering = 0;

-- name: calls_of_dead_worker
-- Under Redis a worker's first row is written just before its first sign of life, hence the five seconds.
SELECT id, at, iif(output_cost IS NULL, 0, output), output_cost, choices FROM calls
WHERE metering < 2 AND metering = 0 AND worker = ?1 AND abs(?2 - at) > 5000000;

-- name: lose_call
UPDATE calls SET metering = 1, output = output - ?2, cost = cost - ?3 WHERE id = ?1;

-- name: add_strike
INSERT INTO strike_log(at, user, end_user, address, reason, points, sanction, enforced, request)
VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9);

-- name: add_alert
INSERT INTO alerts(at, due, text) VALUES (?1, 0, ?2);

-- name: add_first_overrun
INSERT INTO overrun_days VALUES (?1, ?2, 1) ON CONFLICT DO NOTHING;

-- name: add_later_overrun
UPDATE overrun_days SET calls = calls + 1 WHERE day = ?1 AND listed_model = ?2;

-- name: mark_upstream_alert
INSERT INTO upstream_alerts VALUES (?1, ?2) ON CONFLICT DO UPDATE SET at = ?2 WHERE abs(?2 - at) >= ?3;

-- name: clear_waiting
DELETE FROM waiting_calls WHERE worker = ?1 OR until < ?2;

-- name: add_waiting
INSERT INTO waiting_calls VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8);

-- name: add_visitor
-- The queries about proxies compare times both ways, since the clock may step back.
INSERT OR REPLACE INTO hidden_visitors VALUES (?1, ?2, ?3);

-- name: drop_old_visitors
-- Those older than ?2, and the oldest if there are more than ?3.
DELETE FROM hidden_visitors
WHERE abs(?1 - at) > ?2 OR at = (SELECT min(at) FROM hidden_visitors HAVING count(*) > ?3);

-- name: count_visitors
SELECT count(*) FROM hidden_visitors WHERE proxy = ?1;

-- name: note_proxy
INSERT INTO proxy_warnings(is_public, proxy, header, at) VALUES (?1, ?2, ?3, ?4)
ON CONFLICT DO UPDATE SET proxy = ?2, header = ?3, at = ?4;

-- name: mark_proxy_alert
UPDATE proxy_warnings SET alerted_at = ?2 WHERE is_public = ?1 AND abs(?2 - alerted_at) >= ?3;

-- name: add_proxy_alert
INSERT INTO alerts(at, due, text) VALUES (?1, 0, 'Tollgate: ' || ?2 || '.');

-- name: count_refusals
INSERT INTO refusal_days(day, code, requests) VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET requests = requests + ?3;

-- name: send_refusal_day
INSERT INTO outgoing VALUES (4, ?1);

-- name: send_refusal
INSERT INTO outgoing SELECT 3, rowid FROM latest_refusals WHERE user = ?1 AND caller = ?2 AND code = ?3;

-- name: count_for_upstream
INSERT INTO upstream_counts VALUES (?1, ?2, ?3, ?4, ?3)
ON CONFLICT DO UPDATE SET total = total + ?3, day = ?4, on_day = iif(day = ?4, on_day, 0) + ?3;

-- name: note_upstream_failure
INSERT INTO upstream_failures VALUES (?1, ?2, ?3, ?4)
ON CONFLICT DO UPDATE SET at = ?2, failure = ?3, paused_until = max(paused_until, ?4);

-- name: note_refusal
INSERT INTO latest_refusals(user, caller, code, at, requests, token_id, address, message)
VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
ON CONFLICT DO UPDATE SET at = ?4, requests = iif(?4 - at < 86400000000, requests, 0) + ?5, token_id = ?6, address = ?7,
                          message = ?8, machine = NULL;

-- name: trim_refusals
DELETE FROM latest_refusals
WHERE rowid IN (SELECT rowid FROM latest_refusals WHERE user = ?1 ORDER BY at DESC LIMIT -1 OFFSET ?2);

-- name: prune_refusals
DELETE FROM latest_refusals WHERE rowid IN (SELECT rowid FROM latest_refusals WHERE at < ?1 LIMIT ?2);

-- name: trusted_clock
SELECT trusted_time, uptime, doubted_step, doubted_for FROM pruning;

-- name: save_trusted_clock
UPDATE pruning SET trusted_time = ?1, uptime = ?2, doubted_step = ?3, doubted_for = ?4;

-- name: sweep_records
-- Leases and workers are left to the reaper, which has more to do than delete them.
DELETE FROM records
WHERE key >= (SELECT next_key FROM pruning)
  AND key < ifnull((SELECT key FROM records, pruning WHERE key >= next_key ORDER BY key LIMIT 1 OFFSET ?2), x'ff')
  AND expires < ?1 AND substr(key, 1, 1) NOT IN (CAST('@' AS BLOB), CAST('W' AS BLOB));

-- name: advance_sweep
UPDATE pruning SET next_key =
  ifnull((SELECT key FROM records WHERE key >= pruning.next_key ORDER BY key LIMIT 1 OFFSET ?1), x'');

-- name: prune_calls
-- Rows that a wrong clock dated after ?3 must not keep the later ones from going.
DELETE FROM calls WHERE id IN (SELECT id FROM calls WHERE at < ?3 ORDER BY id LIMIT ?2) AND at < ?1 AND metering <> 0;

-- name: prune_summaries
-- A summary goes with its block's first call, so that it keeps no trace of a pruned one.
DELETE FROM call_summaries WHERE id < ifnull((SELECT min(id) FROM calls), 1 << 62) + 1023;

-- name: block_without_summary
SELECT max(id) FROM call_summaries INDEXED BY missing_summaries WHERE bits IS NULL;

-- name: values_of_block
SELECT token_id, 'req_' || lower(hex(request)), user, end_user, team, model, tag, session, address, client
FROM calls WHERE id BETWEEN ?1 - 1023 AND ?1;

-- name: save_summary
UPDATE call_summaries SET bits = ?2 WHERE id = ?1;

-- name: clear_addresses
UPDATE calls SET address = NULL, client = NULL
WHERE id IN (SELECT id FROM calls WHERE id > (SELECT cleared_to FROM pruning) ORDER BY id LIMIT ?1)
  AND coalesce(address, client) NOT NULL;

-- name: advance_clearing
UPDATE pruning SET cleared_to = next FROM (
  SELECT coalesce((SELECT id FROM calls, pruning WHERE id > cleared_to ORDER BY id LIMIT 1 OFFSET ?1 - 1),
                  (SELECT max(id) FROM calls), 0) AS next)
WHERE cleared_to <> next;

-- name: clear_refusals_addresses
UPDATE latest_refusals SET address = '' WHERE (SELECT cleared_to FROM pruning) = 0 AND address <> '';

-- name: end_clearing
UPDATE pruning SET cleared_to = 0 WHERE cleared_to <> 0;

-- name: prune_strikes
DELETE FROM strike_log WHERE id IN (SELECT id FROM strike_log WHERE at < ?3 ORDER BY id LIMIT ?2) AND at < ?1;

-- name: old_outbox_end
SELECT max(position) FROM (
  SELECT position FROM outbox WHERE position > (SELECT outbox_pruned_to FROM membership) AND position < ?1 LIMIT ?2);

-- name: prune_outbox
-- The other kinds are of rows that stay for ever.
DELETE FROM outbox WHERE position > (SELECT outbox_pruned_to FROM membership) AND position <= ?1 AND kind <= 3;

-- name: advance_outbox_pruning
UPDATE membership SET outbox_pruned_to = ?1;

-- name: prune_alerts
DELETE FROM alerts WHERE id IN (SELECT id FROM alerts ORDER BY id LIMIT ?2) AND at < ?1;

-- name: verdict_secret
SELECT secret FROM verdict_secret;

-- name: find_verdict
SELECT flagged FROM verdicts WHERE key = ?1;

-- name: add_verdict
INSERT INTO verdicts(key, flagged, at) VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET flagged = max(flagged, ?2);

-- name: cap_verdicts
DELETE FROM verdicts WHERE id <= (SELECT max(id) FROM verdicts) - ?1;

-- name: prune_verdicts
DELETE FROM verdicts WHERE id IN (SELECT id FROM verdicts ORDER BY id LIMIT ?2) AND at < ?1;

-- name: merge_end_users
INSERT INTO user_days
SELECT day, user, '', model, team, upstream, requests, input, cached, cache_write, output, cost, unpriced
FROM (SELECT * FROM user_days INDEXED BY end_user_days WHERE end_user <> '' AND day < ?1
      ORDER BY day, user, end_user, model, team, upstream LIMIT ?2) WHERE true
ON CONFLICT DO UPDATE SET requests = requests + excluded.requests, input = input + excluded.input,
  cached = cached + excluded.cached, cache_write = cache_write + excluded.cache_write, output = output + excluded.output,
  cost = cost + excluded.cost, unpriced = unpriced + excluded.unpriced;

-- name: drop_merged_end_users
DELETE FROM user_days WHERE (day, user, end_user, model, team, upstream) IN (
  SELECT day, user, end_user, model, team, upstream FROM user_days INDEXED BY end_user_days
  WHERE end_user <> '' AND day < ?1 ORDER BY day, user, end_user, model, team, upstream LIMIT ?2);

-- name: read_home
SELECT redis, born, era,
       EXISTS (SELECT 1 FROM records WHERE key >= CAST('A' AS BLOB) AND key < CAST('B' AS BLOB) AND expires > ?1)
FROM home;

-- name: note_redis
UPDATE home SET redis = ?1, born = ?2;

-- name: keep_lost_bans
INSERT OR REPLACE INTO lost_bans SELECT * FROM records WHERE key >= CAST('B' AS BLOB) AND key < CAST('C' AS BLOB);

-- name: clear_bans
DELETE FROM records WHERE key >= CAST('B' AS BLOB) AND key < CAST('C' AS BLOB);

-- name: call_is_unsettled
SELECT count(*) FROM calls WHERE metering < 2 AND request = ?1;

-- name: clear_carried
DELETE FROM records WHERE substr(key, 1, 1) <> CAST('B' AS BLOB);

-- name: begin_era
UPDATE home SET era = randomblob(8);

-- name: clear_lost_bans
DELETE FROM lost_bans;
