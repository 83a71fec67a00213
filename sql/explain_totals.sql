-- How many ratings of a user, of an item or of the whole run were changed, and which way.
SELECT
    count(*) AS changed,
    count(*) FILTER (corrected > original) AS raised,
    count(*) FILTER (corrected < original) AS lowered,
    count(*) FILTER (corrected IS NULL) AS removed
FROM changes
WHERE ($user IS NULL OR "user" = $user) AND ($item IS NULL OR item = $item)
