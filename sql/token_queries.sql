-- What `tollgate token` runs against policy.db.

-- name: has_tier
SELECT count(*) FROM tiers WHERE name = ?1;

-- name: is_date
SELECT julianday(?1) IS NOT NULL AND date(substr(?1, 1, 10), '+0 days') IS substr(?1, 1, 10);

-- name: add_user
INSERT INTO users(name, tier) SELECT ?1, ifnull(?2, 'free') WHERE NOT EXISTS (SELECT 1 FROM users WHERE name = ?1);

-- name: user_has_other_tier
SELECT count(*) FROM users WHERE name = ?1 AND tier <> ?2;

-- name: add_token
INSERT INTO tokens(hash, user, label, expires_at, admin, end_user_tier) VALUES (?1, ?2, ?3, ?4, ?5, ?6);
