-- A table's stored columns. No rows if there is no such table.
SELECT name, type FROM pragma_table_info(?) ORDER BY cid
