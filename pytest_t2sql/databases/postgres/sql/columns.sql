SELECT nspname, relname, attname, type, NOT attnotnull, col_description(oid, attnum)
FROM relation JOIN attribute ON attrelid = oid ORDER BY oid, attnum
