"""Why a rating was or was not changed, from a stored run."""
