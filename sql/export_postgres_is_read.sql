-- A row if this transaction has read the export. Its comment tells it from another database's table.
SELECT 1
FROM pg_locks
WHERE pid = pg_backend_pid()
    AND relation = %(oid)s
    AND obj_description(relation, 'pg_class') = %(comment)s
