SELECT r.nspname, r.relname, key.kind,
    ARRAY(SELECT attname::text FROM unnest(key.own) WITH ORDINALITY AS k (number, place)
        JOIN attribute ON attrelid = r.oid AND attnum = number ORDER BY place),
    target.nspname, target.relname,
    ARRAY(SELECT attname::text FROM unnest(key.theirs) WITH ORDINALITY AS k (number, place)
        JOIN attribute ON attrelid = target.oid AND attnum = number ORDER BY place)
FROM (
    SELECT oid, conrelid AS owner, 'f' AS kind, conkey AS own, confrelid AS target, confkey AS theirs
    FROM pg_constraint WHERE contype = 'f'
    UNION ALL
    SELECT indexrelid, indrelid, CASE WHEN indisprimary THEN 'p' ELSE 'u' END,
        (indkey::int2[])[0:indnkeyatts - 1], NULL, NULL
    FROM pg_index WHERE indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
) key
JOIN relation r ON r.oid = key.owner LEFT JOIN relation target ON target.oid = key.target
ORDER BY r.oid, key.own, key.oid
