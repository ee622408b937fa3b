-- What src/admin/config runs against policy.db, and against the scratch database in which a file is run.

-- name: definition
SELECT sql FROM sqlite_schema WHERE type = 'table' AND name = ?1;

-- name: columns
-- SQLite takes a default that is a bare word as text.
SELECT name, iif(dflt_value GLOB '[A-Za-z_]*' AND dflt_value NOT GLOB '*[^A-Za-z0-9_]*' AND dflt_value NOT LIKE 'current%'
                 AND lower(dflt_value) NOT IN ('null', 'true', 'false'), quote(dflt_value), ifnull(dflt_value, 'NULL')) AS initial
FROM pragma_table_info(?1) ORDER BY cid;

-- name: make_stock_rules
-- It has the columns that an INSERT into `rules` takes, which a generated one is not among.
SELECT format('CREATE TABLE stock_rules AS SELECT %s FROM rules', group_concat(format('"%w"', name))) AS script
FROM pragma_table_info('rules');

-- name: settings
-- A redis_url in a variable is left out, since the service has another environment.
SELECT trim(timezone) AS timezone, anonymous_tier NOT NULL AS has_visitors, default_model,
       iif(trim(redis_url) LIKE 'env:%', NULL, nullif(trim(redis_url), '')) AS redis_url
FROM settings;

-- name: count_teams
SELECT count(*) FROM teams WHERE name = ?1;

-- name: count_models
-- The rows that serve the name ?1.
SELECT count(*) FROM models WHERE name = ?1 OR ?1 GLOB name;

-- name: listed_entry
-- What an import copies into the row ?1 of `models`, unless the row's main prices have been changed since.
SELECT listed.* FROM models JOIN listed_prices AS listed
  ON listed.upstream = models.upstream AND ifnull(models.upstream_model, models.name) IN (listed.name, listed.listed_as)
  AND listed.name IN (ifnull(models.upstream_model, models.name),
                      substr(ifnull(models.upstream_model, models.name),
                             instr(ifnull(models.upstream_model, models.name), '/') + 1))
WHERE models.rowid = ?1 AND listed.input_usd_per_mtok IS models.input_usd_per_mtok
  AND listed.output_usd_per_mtok IS models.output_usd_per_mtok;

-- name: public_headers
SELECT iif(max(is_secret_header(key, value)),
           nullif(json_group_object(key, value) FILTER (WHERE NOT is_secret_header(key, value)), '{}'), ?1) AS headers
FROM json_each(?1);

-- name: join_headers
-- The headers ?1, and the secret ones of ?2 that those do not replace.
SELECT json_group_object(key, value) AS headers FROM (
  SELECT key, value FROM json_each(?1)
  UNION ALL SELECT key, value FROM json_each(?2)
  WHERE is_secret_header(key, value) AND lower(key) NOT IN (SELECT lower(key) FROM json_each(?1)));
