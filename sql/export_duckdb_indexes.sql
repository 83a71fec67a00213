-- The statements that made a table's indexes.
SELECT sql
FROM duckdb_indexes()
WHERE database_name = current_database()
    AND lower(schema_name) = lower($schema)
    AND lower(table_name) = lower($table)
