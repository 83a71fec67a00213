-- Every change, the largest first. Users and items are given by their rows in users and items.
SELECT
    users."row" AS "user",
    items."row" AS item,
    printf('%.6g', original)::DOUBLE AS original,
    printf('%.4g', corrected)::DOUBLE AS corrected,
    reason
FROM changes
JOIN users USING ("user")
JOIN items USING (item)
ORDER BY abs(changes.corrected - changes.original) DESC NULLS LAST, changes."row"
