-- The changes of a user, of an item or of one pair: the largest first, and removals last.
SELECT "user", item, original, corrected, reason, sequence
FROM changes
WHERE ($user IS NULL OR "user" = $user) AND ($item IS NULL OR item = $item)
ORDER BY abs(corrected - original) DESC NULLS LAST, "row"
