-- The steps of a time-aware mode from $first_step on: one for each sequence that has ratings.
-- A step covers the sequences from `covers_from` to its own: the last $last, or all if that is null.
-- `placed` has each rating's sequence. A late rating has $waiting, and brings no step of its own.
SELECT DISTINCT
    sequence AS step,
    coalesce(sequence - $last::BIGINT + 1, -$waiting::BIGINT) AS covers_from,
    sequence <= $last_closed AS is_closed
FROM placed
WHERE sequence >= $first_step AND sequence <> $waiting
ORDER BY step
