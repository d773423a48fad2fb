/*
 * statement.h
 *	  The way of a utility statement, on its own node and on the others.
 *
 * utility.c runs a session's statement and has it propagated, calling the other folders of ddl/ in
 * order.  On the other nodes, replay.c repeats a statement that arrives as text, and build.c
 * creates the objects that arrive as definitions.
 */
#ifndef COLOCATE_STATEMENT_H
#define COLOCATE_STATEMENT_H

#include "nodes/plannodes.h"

#include "ddl/share/share.h"

/* --- build.c: Creates on this node the objects that another node shares. */

/* The definitions that a node runs together. */
typedef struct Build
{
	bool by_superuser;
	List *adopted;	  /* references of the wholes that were here already */
	List *late_steps; /* to run at the end */
} Build;

/* On the node, in definition mode. */
extern void build_one(Build *build, BuildAction action, const Definition *definition);
extern void build_steps(Build *build, const Definition *definition, int first_stage);
extern void build_sort_late_steps(Build *build);

/* Sorts and runs them. */
extern void build_late_steps(Build *build);

/* Runs SQL, or a tree made from it, as a step of a definition, which may be NULL. */
extern void build_sql(const char *sql, const Definition *definition);
extern void build_tree(Node *tree, const char *sql, const Definition *definition);

/* Whether a local object that has a definition's name can become the shared one as it is. */
extern bool can_be_adopted(const ObjectAddress *object, const Definition *definition);

/* Whether PostgreSQL made the object by itself, and gives its name to one that is created. */
extern bool gives_up_its_name(const ObjectAddress *object);

/* --- replay.c: Repeats a statement that another node has propagated as text. */

/* Parses one statement from another node. */
extern PlannedStmt *replay_parse(const char *sql);

#endif
