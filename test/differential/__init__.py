"""Random schemas and statements, run on a cluster and on a plain PostgreSQL, and compared.

Every statement has one right answer, whatever the plan and the order in which rows are stored.
The generators say how, wherever SQL would otherwise leave a choice.
"""
