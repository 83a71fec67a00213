-- The table or view of this name with its indexes and triggers, and the statements that made them.
SELECT name, sql FROM sqlite_master WHERE tbl_name = ? COLLATE NOCASE AND sql IS NOT NULL
