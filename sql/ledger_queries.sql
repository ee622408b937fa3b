-- What `tollgate usage`, `explain` and `refund` read, from policy.db with state.db attached.

-- name: knows_user
SELECT ?1 = 'ip:*' OR EXISTS (SELECT 1 FROM users WHERE name = ?1) OR EXISTS (SELECT 1 FROM user_days WHERE user = ?1);

-- name: knows_upstream
SELECT EXISTS (SELECT 1 FROM upstreams WHERE name = ?1) OR EXISTS (SELECT 1 FROM model_days WHERE upstream = ?1);

-- name: usage
-- ?4 has a bit for each of the first five columns that is grouped by. The daily sums outlive the ledger and have no
-- team, so a user counts in the one that it is in now.
SELECT iif(?4 & 1, date(day * 86400, 'unixepoch'), NULL),
       iif(?4 & 2, iif(user = 'ip:*', 'anonymous', (SELECT team FROM users WHERE name = user)), NULL),
       iif(?4 & 4, user, NULL), iif(?4 & 8, nullif(end_user, ''), NULL), iif(?4 & 16, model, NULL),
       sum(requests), sum(input), sum(cached), sum(output), sum(cost)
FROM user_days WHERE day BETWEEN ?1 AND ?2 AND (?3 IS NULL OR user = ?3) AND requests > 0
GROUP BY 1, 2, 3, 4, 5 ORDER BY 1, 10 DESC, sum(input + output) DESC, 2, 3, 4, 5;

-- name: running_calls
SELECT 'req_' || lower(hex(request)) AS request_id,
       strftime('%Y-%m-%dT%H:%M:%SZ', at / 1000000, 'unixepoch') AS at, end_user, model, upstream
FROM calls WHERE metering < 2 AND metering = 0 AND user = ?1 AND (?2 IS NULL OR end_user = ?2) ORDER BY 2 LIMIT 20;

-- name: strikes
SELECT strftime('%Y-%m-%dT%H:%M:%SZ', at / 1000000, 'unixepoch') AS at, end_user, address, reason, points, sanction,
       enforced
FROM strike_log WHERE user = ?1 AND (?2 IS NULL OR end_user = ?2) AND (?3 IS NULL OR address = ?3)
ORDER BY id DESC LIMIT 10;

-- name: refundable_calls
SELECT id FROM calls
WHERE id > ?1 AND metering IN (1, 3) AND at >= ?2 AND at < ?3 AND (?4 IS NULL OR upstream = ?4) ORDER BY id LIMIT ?5;

-- name: refundable_call
SELECT request, day, user, end_user, team, token_id IS NULL, prepaid, input, cached, output, cost
FROM calls WHERE id = ?1 AND metering IN (1, 3) AND length(request) = 12;
