-- What `tollgate prices import` and `tollgate provider` run against policy.db. admin/prices/price_queries.c adds those
-- that name every price, which it writes from its table of columns.

-- name: upstream
SELECT trim(base_url) AS base_url, upstreams.provider, price_lists.provider AS list_provider, price_lists.url
FROM upstreams LEFT JOIN price_lists ON price_lists.upstream = name WHERE name = ?1;

-- name: upstream_rows
SELECT *, rowid AS models_rowid, ifnull(upstream_model, name) AS sent_name, upstream_model IS NULL AND name GLOB '*[*?[]*' AS is_glob,
       coalesce(input_usd_per_mtok, output_usd_per_mtok, image_usd, usd_per_mchar, usd_per_minute, call_usd) NOT NULL
       AS has_prices
FROM models WHERE upstream = ?1 ORDER BY name, rowid;

-- name: last_row
SELECT max(rowid) FROM models;

-- name: has_model
SELECT count(*) FROM models WHERE name = ?1 AND upstream = ?2;

-- name: add_model
-- Where other upstreams have the name, this one becomes their last failover and takes none of their calls.
INSERT INTO models(name, upstream, priority)
SELECT ?1, ?2, ifnull(min(max(priority), 9223372036854775806) + 1, 0) FROM models WHERE name = ?1;

-- name: opens_models
SELECT count(*) FROM listed_prices WHERE upstream = ?1 AND name GLOB ?2;

-- name: listed_rows
SELECT * FROM listed_prices WHERE upstream = ?1 ORDER BY name;

-- name: forget_list
DELETE FROM listed_prices WHERE upstream = ?1;

-- name: note_list
INSERT OR REPLACE INTO price_lists(upstream, provider, url, imported_at) VALUES (?1, ?2, ?3, datetime(?4, 'unixepoch'));

-- name: lists
SELECT upstream, url FROM price_lists ORDER BY url, upstream;

-- name: change_upstream
-- A key of one kind replaces that of the other.
UPDATE upstreams SET provider = ?2, base_url = ifnull(?3, base_url),
  key_env = iif(?5 IS NULL, ifnull(?4, key_env), NULL), key_file = iif(?4 IS NULL, ifnull(?5, key_file), NULL)
WHERE name = ?1 AND (provider, base_url, key_env, key_file) IS NOT (?2, ifnull(?3, base_url), ifnull(?4, key_env), ifnull(?5, key_file));

-- name: add_upstream
INSERT INTO upstreams(name, provider, base_url, key_env, key_file, wait_seconds)
SELECT ?1, ?2, ifnull(?3, ?6), iif(?5 IS NULL, ifnull(?4, ?7), NULL), ?5, 30 WHERE ?1 NOT IN (SELECT name FROM upstreams);

-- name: count_rows
SELECT count(*) FROM models WHERE upstream = ?1;

-- name: make_free
UPDATE models SET input_usd_per_mtok = 0, output_usd_per_mtok = 0 WHERE name = ?1 AND upstream = ?2;

-- name: set_context
UPDATE models SET context_tokens = ?3
WHERE upstream = ?2 AND ifnull(upstream_model, name) = ?1 AND ?3 NOT NULL AND context_tokens IS NOT ?3;

-- name: providers
WITH priced AS (
  SELECT upstream, name FROM models
  WHERE coalesce(input_usd_per_mtok, output_usd_per_mtok, image_usd, usd_per_mchar, usd_per_minute, call_usd) NOT NULL
  UNION SELECT upstream, iif(upstream_model IS NULL, listed.name, models.name)
  FROM models JOIN listed_prices AS listed USING (upstream)
  WHERE coalesce(models.input_usd_per_mtok, models.output_usd_per_mtok, models.image_usd, models.usd_per_mchar,
                 models.usd_per_minute, models.call_usd) IS NULL
    AND (ifnull(upstream_model, models.name) IN (listed.name, listed.listed_as)
         OR upstream_model IS NULL AND listed.name GLOB models.name))
SELECT name, trim(base_url) AS base_url, upstreams.provider, (?2 - unixepoch(price_lists.imported_at)) / 86400 AS days_old,
       (SELECT count(*) FROM priced WHERE upstream = upstreams.name) AS priced,
       (SELECT group_concat(name, ', ') FROM (SELECT name FROM models WHERE upstream = upstreams.name
                                              GROUP BY name ORDER BY min(rowid))) AS models
FROM upstreams LEFT JOIN price_lists ON price_lists.upstream = name WHERE ifnull(name = ?1, true) ORDER BY name;
