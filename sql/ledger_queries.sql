-- What `tollgate explain` and `refund` read, from policy.db with state.db attached. Its tables are named in full,
-- since an admin's table in policy.db may have the same name.

-- name: knows_upstream
SELECT EXISTS (SELECT 1 FROM upstreams WHERE name = ?1) OR EXISTS (SELECT 1 FROM state.model_days WHERE upstream = ?1);

-- name: running_calls
SELECT 'req_' || lower(hex(request)) AS request_id,
       strftime('%Y-%m-%dT%H:%M:%SZ', at / 1000000, 'unixepoch') AS at, end_user, model, upstream
FROM state.calls WHERE metering < 2 AND metering = 0 AND user = ?1 AND (?2 IS NULL OR end_user = ?2) ORDER BY 2 LIMIT 20;

-- name: waiting_calls
SELECT reason, end_user, upstream, calls, longest_ms FROM state.waiting
WHERE user = ?1 AND (?2 IS NULL OR end_user = ?2) ORDER BY longest_ms DESC LIMIT 20;

-- name: strikes
SELECT strftime('%Y-%m-%dT%H:%M:%SZ', at / 1000000, 'unixepoch') AS at, end_user, address, reason, points, sanction,
       enforced, iif(request NOT NULL, 'req_' || lower(hex(request)), NULL) AS request_id
FROM state.strike_log WHERE id IN (
  SELECT * FROM (SELECT id FROM state.strike_log WHERE ?2 IS NULL AND ?3 IS NULL AND user = ?1 ORDER BY id DESC LIMIT 10)
  UNION ALL
  SELECT id FROM state.strike_log WHERE coalesce(?2, ?3) NOT NULL AND user = ?1 AND end_user IS ?2 AND (?3 IS NULL OR address = ?3))
ORDER BY id DESC LIMIT 10;

-- name: limited_tokens
-- Those that work, for the end user ?2 if that is set, and have limits; and how many work in all.
WITH working(id) AS (
  SELECT id FROM tokens WHERE ?2 IS NULL AND user = ?1 AND NOT revoked AND ifnull(julianday(expires_at), 9e9) > julianday()
  UNION ALL
  SELECT id FROM tokens INDEXED BY app_tokens_by_expiry
  WHERE ?2 NOT NULL AND user = ?1 AND end_user_tier NOT NULL AND pinned_end_user IS NULL
    AND NOT revoked AND ifnull(julianday(expires_at), 9e9) > julianday()
  UNION ALL
  SELECT id FROM tokens INDEXED BY pinned_tokens
  WHERE user = ?1 AND pinned_end_user = ?2 AND NOT revoked AND ifnull(julianday(expires_at), 9e9) > julianday())
SELECT ifnull((SELECT account FROM token_accounts WHERE token_id = id), id) AS account, max_daily_usd, max_total_usd,
       only_models, pinned_end_user, (SELECT count(*) FROM working) AS working
FROM tokens WHERE id IN working AND coalesce(max_daily_usd, max_total_usd, only_models) NOT NULL ORDER BY id DESC LIMIT ?3;

-- name: latest_refusals
SELECT strftime('%Y-%m-%dT%H:%M:%SZ', at / 1000000, 'unixepoch') AS at, iif(user = 'ip:*', NULL, nullif(caller, '')) AS end_user,
       nullif(address, '') AS address, token_id, code, requests, message
FROM state.latest_refusals WHERE user = ?1 AND (?2 IS NULL OR caller = ?2) ORDER BY latest_refusals.at DESC LIMIT 10;

-- name: refundable_calls
SELECT id FROM state.calls
WHERE id > ?1 AND id <= ?6 AND metering IN (1, 3) AND at >= ?2 AND at < ?3 AND (?4 IS NULL OR upstream = ?4)
ORDER BY id LIMIT ?5;

-- name: refundable_call
SELECT * FROM state.calls WHERE id = ?1 AND metering IN (1, 3) AND length(request) = 12;
