-- The users or the items ($role), gathered where their shares round to the same of $steps steps.
SELECT
    round(high * $steps) / $steps AS high,
    least(round(medium * $steps), $steps - round(high * $steps)) / $steps AS medium,
    coalesce(class, 'none') AS class,
    count(*) AS profiles
FROM query_table($role || 's')
GROUP BY 1, 2, 3
ORDER BY profiles DESC, 1, 2, 3
