-- What src/admin/self_service.c runs against policy.db.

-- name: standing
-- No row if there is no such user.
SELECT self_service AND NOT disabled AND (SELECT single_sign_on AND signup_tier NOT NULL FROM settings)
       AND NOT EXISTS (SELECT 1 FROM teams WHERE teams.name = users.team AND teams.disabled) AS is_allowed
FROM users WHERE name = ?1;

-- name: sign_up
INSERT INTO users(name, tier) SELECT ?1, signup_tier FROM settings
WHERE signup_tier NOT NULL AND NOT EXISTS (SELECT 1 FROM users WHERE name = ?1);

-- name: count_own_tokens
SELECT count(*) FILTER (WHERE NOT revoked AND ifnull(julianday(expires_at), 9e9) > julianday()) AS working,
       count(*) FILTER (WHERE julianday(created_at) > julianday() - 1) AS recent
FROM tokens WHERE user = ?1 AND self_made;

-- name: own_tokens
-- At most ?2 of those that work.
SELECT id, label, created_at, expires_at FROM tokens
WHERE user = ?1 AND NOT revoked AND ifnull(julianday(expires_at), 9e9) > julianday() AND NOT (admin OR manage)
ORDER BY id DESC LIMIT ?2;

-- name: rename_token
UPDATE tokens SET label = ?3 WHERE id = ?2 AND user = ?1 AND NOT (admin OR manage);

-- name: revoke_token
UPDATE tokens SET revoked = 1 WHERE id = ?2 AND user = ?1 AND NOT (admin OR manage);

-- name: unrevoked_token
SELECT user, self_made FROM tokens WHERE id = ?1 AND NOT revoked;

-- name: get_self_service
SELECT self_service FROM users WHERE name = ?1;

-- name: set_self_service
UPDATE users SET self_service = ?2 WHERE name = ?1;
