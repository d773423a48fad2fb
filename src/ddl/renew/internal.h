/*
 * internal.h
 *	  What the files of renew/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_RENEW_INTERNAL_H
#define COLOCATE_RENEW_INTERNAL_H

#include "catalog/objectaddress.h"
#include "catalog/pg_attribute.h"
#include "lib/stringinfo.h"
#include "nodes/bitmapset.h"

#include "base/catalog/catalog.h"
#include "ddl/renew/renew.h"
#include "ddl/statement/statement.h"

/* --- kept_rows.c
 * Takes the rows that only this node has through a change of their table's definition.
 */

typedef struct KeptRows KeptRows;

/* Copies the rows of a table's leaves, until the transaction ends.  NULL if there are none. */
extern KeptRows *kept_rows_take(List *leaves);

/*
 * Puts those that belong in the partitions into the table's leaves, which are empty.
 * "same_layout" says that its zone, key and chain are as they were.
 */
extern void kept_rows_restore(KeptRows *rows, const DistTable *table, const Bitmapset *partitions,
							  bool same_layout);

/* The enum's labels are not those of when the rows were taken, so restoring them is to fail. */
extern void kept_rows_relabeled(KeptRows *rows, Oid type);

/*
 * Fails if a row of the leaves breaks a NOT NULL or CHECK constraint of their table or of a
 * domain, or has no value for a new column that has a default.
 */
extern void kept_rows_check(Oid relid, List *leaves, int old_columns, bool domains_changed);

extern Datum column_value_from_text(Form_pg_attribute column, const char *text);

/* --- renew_alter.c: Changes an object in place to what a definition says. */

/* Whether the object and the definition's are one, as far as their ids tell. */
typedef enum Kinship
{
	KIN_SAME,
	KIN_UNKNOWN,
	KIN_OTHER
} Kinship;

/* Gives the columns of a table or composite type their new names, and ignores other objects. */
extern void alter_column_names(const ObjectAddress *whole, const Definition *definition);

/* For what the creating statements say.  If it returns false, it has changed nothing. */
extern bool alter_to_match(const ObjectAddress *whole, const Definition *definition,
						   Kinship kinship, List *labels_by_age);

/* Creates a constraint of a domain that may be in use. */
extern void alter_domain_add_constraint(const Definition *definition);

/* For the rest but the parts: owner, comments, privileges, settings and memberships. */
extern void alter_attributes(Build *build, const ObjectAddress *whole,
							 const Definition *definition);

/* --- renew_drop.c
 * Takes outdated shared objects out of a node, and spares its local ones.
 *
 * All of it runs in definition mode, in a memory context that lasts from
 * renew_drop_begin() to restore_local_objects().
 */

extern void renew_drop_begin(void);

/*
 * Drops a whole or a part with all that depends on it.  Local objects among those are
 * noted for restore_local_objects(), and it fails for one that has rows.
 */
extern void drop_outdated(const ObjectAddress *object);
extern void restore_local_objects(void);

/* Drops a whole that the cluster no longer has, unless a local object or a table needs it. */
extern bool drop_if_unused(const ObjectAddress *whole);

/* The same, but one that is needed becomes local. */
extern void drop_or_make_local(const ObjectAddress *whole);

/* Moves a local whole to another schema, since a shared one is to have its name. */
extern void displace(const ObjectAddress *whole);

/* Works for parts too. */
extern bool object_is_there(const ObjectAddress *object);

/* Runs a function in a subtransaction, which is undone if it returns false or fails. */
extern bool attempt(bool (*work)(void *), void *arg);

/* --- renew_tables.c
 * Looks after a node's leaves while it renews its schema.
 *
 * A *last copy* is a partition that the node's new placement has it write.  No other
 * node can give it those rows.
 */

/* On the coordinator: what the node needs to know of the distributed tables. */
extern void renew_tables_write(StringInfo out, int node);

/* Reads that, and empties this node's lists of tables and routes. */
extern void renew_tables_begin(StringInfo in);

/* The id that a shell had in that list, or zero. */
extern int renew_tables_old_id(Oid relid);

/* Called before an object is dropped, with any leaves and directories that go with it. */
extern void renew_tables_dropping(const ObjectAddress *object);

/* Called when a table has got a column or a part. */
extern void renew_tables_changed(Oid relid);

/* PostgreSQL does not see the leaves when it checks a domain's new constraint. */
extern void renew_tables_domain_changed(void);

/* Rows that have been taken out by now no longer name the enum's labels rightly. */
extern void renew_tables_relabeled(Oid type);

/* Once the shells are as they should be. */
extern void renew_tables_prepare_leaves(void);

/* Runs a function, and reports its failure as one to keep something. */
extern void run_or_explain(void (*work)(void *), void *arg, const char *kept, const char *way_out);

/* Once the tables are listed again, and have their leaves. */
extern void renew_tables_finish(void);

/* --- renew.c */

extern void renew_init(void);

#endif
