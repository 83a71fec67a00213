-- Held until the transaction ends. Readers never wait for it.
SELECT pg_advisory_xact_lock(hashtext('nnm export'), hashtext(%(name)s))
