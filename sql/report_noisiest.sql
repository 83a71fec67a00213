-- The users or the items ($role) with the largest share of changed ratings. They are ranked by the
-- lower end of that share's Wilson interval (z = 3), so that two changes in two do not lead.
WITH counts AS (
    SELECT id, count(*) AS changed
    FROM (SELECT COLUMNS(lambda name: name = $role) FROM changes) AS changed_ids (id)
    GROUP BY id
)

SELECT id, ratings, changed, noise, coalesce(class, 'none') AS class
FROM counts
JOIN query_table($role || 's') AS profiles (id) USING (id)
ORDER BY
    (changed + 4.5 - 3 * sqrt(changed * (1 - changed / ratings) + 2.25)) / (ratings + 9) DESC,
    id
LIMIT $most
