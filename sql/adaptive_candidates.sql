-- As candidates.sql, but a rating is classed by its user's own cuts if $by_user, or else its item's.
-- `users` and `items` are the rows of adaptive_profiles.sql, each numbered in `profile`.
SELECT
    ratings."row"::BIGINT AS "row",
    ratings.rating,
    CASE
        WHEN round(ratings.rating, 9) < if($by_user, users.medium_from, items.medium_from) THEN 0
        WHEN round(ratings.rating, 9) < if($by_user, users.high_from, items.high_from) THEN 1
        ELSE 2
    END::TINYINT AS rating_class,
    users.class AS shared_class,
    users.profile AS user_profile,
    items.profile AS item_profile
FROM ratings
JOIN users ON ratings."user" = users."user"
JOIN items ON ratings.item = items.item
WHERE users.class - items.class = 0 AND rating_class <> users.class
ORDER BY ratings."row"
