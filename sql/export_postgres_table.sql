-- What an export must know about an existing table. No row if there is none.
SELECT
    c.oid,
    obj_description(c.oid, 'pg_class') AS comment,
    c.relkind IN ('r', 'p') AS is_table,
    pg_has_role(c.relowner, 'USAGE') AS is_owned,
    (
        SELECT min(k.conrelid::regclass::text)
        FROM pg_constraint AS k
        WHERE k.confrelid = c.oid AND k.confdeltype IN ('c', 'n', 'd')
    ) AS cascades_to
FROM pg_class AS c
WHERE c.oid = to_regclass(%(name)s)
