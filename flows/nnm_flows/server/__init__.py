"""The Prefect server that commands talk to, and the jobs that it schedules."""
