-- The changes of a user, an item, a pair or the whole run: the largest first, and removals last.
SELECT "user", item, original, corrected, reason, sequence
FROM changes
WHERE ($user IS NULL OR "user" = $user) AND ($item IS NULL OR item = $item)
ORDER BY abs(corrected - original) DESC NULLS LAST, "row"
LIMIT $most
