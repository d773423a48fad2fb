"""A small Django application with several tenants."""
