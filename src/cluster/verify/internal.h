/*
 * internal.h
 *	  colocate.verify(), which no other folder calls.
 *
 * verify.c runs the checks in turn: of the nodes' catalogs, of each table's leaves, and of its
 * directories.
 */
#ifndef COLOCATE_VERIFY_INTERNAL_H
#define COLOCATE_VERIFY_INTERNAL_H

#include "lib/stringinfo.h"
#include "utils/tuplestore.h"

#include "base/catalog/catalog.h"
#include "transaction/snapshot/snapshot.h"

/* --- verify.c: colocate.verify(), which looks for what must never be true of a cluster. */

extern void verify_init(void);

/* --- verify_report.c: The faults that the checks find, and their way to the user. */

/* Faults of single rows beyond this many are counted, and not listed. */
#define MAX_LISTED_FAULTS 100

#define NO_NODE (-1)
#define NO_PARTITION (-1)

typedef enum FaultKind
{
	FAULT_UNREACHABLE_NODE,
	FAULT_CATALOGS_DIFFER,
	FAULT_DEFINITIONS_DIFFER,
	FAULT_MISSING_LEAF,
	FAULT_EXTRA_LEAF,
	FAULT_MISSHAPEN_LEAF,
	FAULT_REPLICAS_DIFFER,
	FAULT_MISPLACED_ROW,
	FAULT_MISSING_ENTRY,
	FAULT_WRONG_ENTRY,
	FAULT_DUPLICATE_KEY,
	FAULT_KIND_COUNT
} FaultKind;

typedef struct Fault
{
	FaultKind kind;
	int node;
	const char *object; /* may be NULL */
	int partition;
	const char *detail;
} Fault;

typedef struct Verification
{
	NodeSet nodes; /* those that answer */
	Tuplestorestate *rows;
	TupleDesc desc;
} Verification;

extern void report_fault(Verification *verification, Fault fault);

/* A handler lists the faults that it finds on its node, and then ends the list. */
extern void fault_write(StringInfo reply, FaultKind kind, const char *object, int partition,
						const char *detail);
extern void faults_end(StringInfo reply);
extern void faults_read(Verification *verification, int node, StringInfo reply);

/* The schema-qualified name; for a directory, whose directory it is. */
extern char *describe_table(const DistTable *table);

/* "(a, b)=(1, x)" */
extern char *describe_key(const DistTable *table, const Key *key, const Datum *values,
						  const bool *nulls);

/* --- verify_catalog.c, verify_leaves.c and verify_directories.c: The checks. */

extern void verify_catalogs(Verification *verification);

/* Returns whether every partition can be read, on the node given by node_to_read(). */
extern bool verify_leaves(Verification *verification, const DistTable *table, Cut *cut);

/* The primary if it answers, or else a backup, or else NO_NODE. */
extern int node_to_read(const Verification *verification, const Zone *zone, int partition);

extern void verify_chain(Verification *verification, const DistTable *directory, Cut *cut);

/* Reads under the active snapshot's cut. */
extern void verify_global_index(Verification *verification, const DistTable *directory);

extern void serve_describe_catalog(StringInfo body, StringInfo reply);
extern void serve_check_leaves(StringInfo body, StringInfo reply);
extern void serve_read_keys(StringInfo body, StringInfo reply);

#endif
