-- What `tollgate token` runs against policy.db.

-- name: has_tier
SELECT count(*) FROM tiers WHERE name = ?1;

-- name: has_user
SELECT count(*) FROM users WHERE name = ?1;

-- name: add_user
INSERT INTO users(name, tier) SELECT ?1, ifnull(?2, 'free') WHERE NOT EXISTS (SELECT 1 FROM users WHERE name = ?1);

-- name: user_has_other_tier
SELECT count(*) FROM users WHERE name = ?1 AND tier <> ?2;

-- name: list_tokens
-- Those of the user ?1, or all. A blob sorts after every name.
SELECT id, user, (SELECT tier FROM users WHERE name = tokens.user) AS tier, label,
       CASE WHEN revoked THEN 'revoked' WHEN unixepoch(expires_at) <= unixepoch() THEN 'expired'
            WHEN (SELECT users.disabled OR teams.disabled FROM users LEFT JOIN teams ON teams.name = users.team
                  WHERE users.name = tokens.user) THEN 'disabled' ELSE 'active' END AS status,
       strftime('%Y-%m-%dT%H:%M:%SZ', expires_at) AS expires_at, admin OR manage AS admin, end_user_tier,
       nullif(manage, 0) AS manage, CAST(round(min(max_daily_usd, 1e9) * 1e9) AS INTEGER) AS max_daily_usd,
       CAST(round(min(max_total_usd, 1e9) * 1e9) AS INTEGER) AS max_total_usd, only_models, pinned_end_user,
       only_addresses
FROM tokens WHERE user BETWEEN ifnull(?1, '') AND ifnull(?1, x'') ORDER BY user, id;

-- name: chosen_tokens
-- At most ?3 of the user ?1's tokens, or of those that can call for its end user ?2: first those that work, and then the
-- newest. The columns are those above.
WITH candidates(id) AS (
  SELECT * FROM (SELECT id FROM tokens WHERE ?2 IS NULL AND user = ?1 ORDER BY id DESC LIMIT ?3)
  UNION ALL SELECT id FROM tokens
  WHERE ?2 IS NULL AND user = ?1 AND NOT revoked AND ifnull(julianday(expires_at), 9e9) > julianday()
  UNION ALL SELECT id FROM tokens WHERE user = ?1 AND pinned_end_user = ?2
  UNION ALL SELECT id FROM tokens WHERE ?2 NOT NULL AND user = ?1 AND end_user_tier NOT NULL AND pinned_end_user IS NULL)
SELECT id, user, (SELECT tier FROM users WHERE name = tokens.user) AS tier, label,
       CASE WHEN revoked THEN 'revoked' WHEN unixepoch(expires_at) <= unixepoch() THEN 'expired'
            WHEN (SELECT users.disabled OR teams.disabled FROM users LEFT JOIN teams ON teams.name = users.team
                  WHERE users.name = tokens.user) THEN 'disabled' ELSE 'active' END AS status,
       strftime('%Y-%m-%dT%H:%M:%SZ', expires_at) AS expires_at, admin OR manage AS admin, end_user_tier,
       nullif(manage, 0) AS manage, CAST(round(min(max_daily_usd, 1e9) * 1e9) AS INTEGER) AS max_daily_usd,
       CAST(round(min(max_total_usd, 1e9) * 1e9) AS INTEGER) AS max_total_usd, only_models, pinned_end_user,
       only_addresses
FROM tokens
WHERE id IN (SELECT id FROM tokens WHERE id IN candidates
             ORDER BY NOT revoked AND ifnull(julianday(expires_at), 9e9) > julianday() DESC, id DESC LIMIT ?3)
ORDER BY id;

-- name: count_tokens
-- Of those that the last query chooses from.
SELECT iif(?2 IS NULL, (SELECT count(*) FROM tokens WHERE user = ?1),
           (SELECT count(*) FROM tokens WHERE user = ?1 AND pinned_end_user = ?2) +
           (SELECT count(*) FROM tokens WHERE user = ?1 AND end_user_tier NOT NULL AND pinned_end_user IS NULL));

-- name: revoke_tokens
UPDATE tokens SET revoked = 1
WHERE id = ?1 OR user = ?2 OR hash IN (?3, ?4) OR (user IN (SELECT name FROM users WHERE team = ?5) AND NOT revoked)
RETURNING id, user, label, 'revoked' AS status;

-- name: has_team
SELECT count(*) FROM teams WHERE name = ?1;

-- name: standing
-- What an operator who has just made or revoked a token of the user ?1 may not expect.
SELECT CASE WHEN users.disabled THEN 'this user is disabled, so no token of its works; see `tollgate user enable`'
            WHEN teams.disabled THEN 'this user''s team is disabled, so no token of its works; see `tollgate user enable --team`'
            WHEN (SELECT signup_tier FROM settings) NOT NULL AND NOT users.self_service
            THEN 'this user can no longer make tokens on /me; to allow that again, set its users.self_service to 1' END AS words
FROM users LEFT JOIN teams ON teams.name = users.team WHERE users.name = ?1;

-- name: has_token
-- One that works. The test of its time is written as in the index tokens_by_expiry.
SELECT EXISTS (SELECT 1 FROM tokens WHERE user = ?1 AND NOT revoked AND ifnull(julianday(expires_at), 9e9) > julianday());

-- name: end_self_service
UPDATE users SET self_service = 0 WHERE name = ?1 OR team = ?2;

-- name: token_in_store
-- It needs state.db attached.
SELECT ifnull((SELECT account FROM token_accounts WHERE token_id = id), id) AS account, unixepoch(expires_at) AS expires,
       (SELECT tiers.on_spike = 'block' FROM users JOIN tiers ON tiers.name = users.tier WHERE users.name = tokens.user) AS blocks,
       (SELECT at FROM state.early_token_uses WHERE token_id = id) AS used_early,
       ifnull(unixepoch(created_at) * 1000000, (SELECT at FROM state.early_token_uses WHERE token_id = 0)) AS made_by
FROM tokens WHERE id = ?1;

-- name: working_tokens
-- The next ?3 after the id ?2, at the time ?1.
SELECT id FROM tokens
WHERE id > ?2 AND NOT revoked AND ifnull(unixepoch(expires_at) > ?1 / 1000000, true)
  AND NOT (SELECT users.disabled OR ifnull(teams.disabled, 0) FROM users LEFT JOIN teams ON teams.name = users.team
           WHERE users.name = tokens.user)
ORDER BY id LIMIT ?3;

-- name: tokens_that_block
-- The next ?3 of the user ?1 after the id ?2, if its tier can shut networks out.
SELECT id FROM tokens
WHERE user = ?1 AND id > ?2 AND NOT revoked
  AND (SELECT tiers.on_spike = 'block' FROM users JOIN tiers ON tiers.name = users.tier WHERE users.name = ?1)
ORDER BY id LIMIT ?3;
