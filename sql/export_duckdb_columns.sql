-- A table's columns. No rows if there is no such table.
SELECT column_name, data_type
FROM duckdb_columns()
WHERE database_name = current_database()
    AND lower(schema_name) = lower($schema)
    AND lower(table_name) = lower($table)
ORDER BY column_index
