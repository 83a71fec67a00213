-- One published rating's score. ratings.parquet has the rating in the same row.
SELECT expected, score, "row"
FROM scores
WHERE "user" = $user AND item = $item
