"""The benchmark: the same work on one PostgreSQL, on a cluster, and optionally on Citus."""
