-- Each table and view: its full name, its kind, and the columns that take values.
SELECT nspname, relname, name, kind,
    ARRAY(SELECT attname::text FROM attribute WHERE attrelid = oid AND attgenerated = '' ORDER BY attnum)
FROM relation
