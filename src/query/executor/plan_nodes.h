/*
 * plan_nodes.h
 *	  Our plan nodes, as the planner leaves them for the executor.
 *
 * Each is a CustomScan whose input is its lefttree.  The enums below index
 * custom_private.
 *
 * Plans travel between nodes, so the Makefile takes a checksum of the enums and constants here,
 * which nodes compare in their handshake.  After even a renaming, a build refuses older ones.
 */
#ifndef COLOCATE_PLAN_NODES_H
#define COLOCATE_PLAN_NODES_H

#include "nodes/extensible.h"
#include "nodes/plannodes.h"

#include "base/catalog/catalog.h"

/*
 * Exchange: runs a fragment on the nodes and returns its rows.  custom_exprs
 * holds the restrictions that choose the partitions.  The lefttree repeats the
 * fragment for EXPLAIN and EvalPlanQual.  The righttree, if any, gives the
 * same rows without a round trip per rescan.  A copied zone is one that is on
 * every node, and that the fragment reads whole wherever it runs.
 */
typedef enum ExchangeField
{
	EXCHANGE_FRAGMENT,				/* PlannedStmt */
	EXCHANGE_FRAGMENT_ID,			/* int8 Const, unique in this backend */
	EXCHANGE_ARGUMENTS,				/* expressions for the fragment's parameters */
	EXCHANGE_ZONE,					/* Integer; NO_ZONE if any one node can run it */
	EXCHANGE_COPIED_ZONES,			/* IntList: zones that it expects on every node */
	EXCHANGE_FLAGS,					/* Integer */
	EXCHANGE_ORDER,					/* Sort with the keys to merge by, or NULL */
	EXCHANGE_FALLBACK_AFTER,		/* Integer: rescans before the righttree takes over */
	EXCHANGE_PLACED_BY,				/* String, for EXPLAIN */
	EXCHANGE_TARGET_ZONE,			/* Integer: of a shuffle by hash; NO_ZONE for a broadcast */
	EXCHANGE_HASHED_COLUMNS,		/* IntList */
	EXCHANGE_SUBPLANS_WITH_EFFECTS, /* IntList: those of the statement that write or lock */
	EXCHANGE_PROBES,				/* List of ProbeFields, or NIL */
	EXCHANGE_READ_AHEAD,			/* List of ReadAheadFields for its own subqueries, or NIL */
	EXCHANGE_FIELD_COUNT
} ExchangeField;

/* How an Exchange runs its fragment for many outer rows in one request. */
typedef enum ProbeField
{
	PROBE_FRAGMENT,	   /* PlannedStmt with the same arguments, in which these stay PARAM_EXEC */
	PROBE_FRAGMENT_ID, /* int8 Const */
	PROBE_PARAMS,	   /* IntList: the PARAM_EXECs that an outer row sets */
	PROBE_COLUMNS,	   /* IntList: the row's columns that they are set to */
	PROBE_IRRELEVANT_PARAMS, /* IntList: others of the Exchange, which the nodes do not need */
	PROBE_READ_AHEAD_PARAM	 /* Integer: the READ_AHEAD_PARAM of the outer rows */
} ProbeField;

/* Read Ahead: passes its input's rows on, and keeps the next ones at hand for probes. */
typedef enum ReadAheadField
{
	READ_AHEAD_PARAM,	   /* Integer: the PARAM_EXEC that it points at those rows */
	READ_AHEAD_ONLY_TO_END /* Boolean: not if the statement's rows are fetched in parts */
} ReadAheadField;

#define NO_ZONE (-1)

#define EXCHANGE_CONFINED 0x01		/* the restrictions give exactly one partition */
#define EXCHANGE_PROJECTS 0x02		/* has a qual or target list of its own to evaluate */
#define EXCHANGE_NEEDS_PRIMARY 0x04 /* uses TIDs, which mean nothing on a backup */
#define EXCHANGE_SOLE 0x08			/* the statement reads nothing else from the nodes */
#define EXCHANGE_LONG_RUNNING 0x10	/* a round trip more is nothing beside it */
#define EXCHANGE_IS_SHUFFLE 0x20	/* the rows go to the nodes of the fragment around it */
#define EXCHANGE_HAS_SHUFFLES 0x40	/* Exchanges in the lefttree, which run first */
#define EXCHANGE_DEFERS_ERRORS 0x80 /* a row can fail that its reader may never ask for */
#define EXCHANGE_FIXED_ORDER 0x100	/* the rows come in the same order on every coordinator */
#define EXCHANGE_FEW_WANTED 0x8000	/* its reader will stop soon, though it is not known where */

/* A fragment's first parameter points at its FragmentCall; the arguments follow. */
#define FIRST_ARGUMENT_PARAM 2

/*
 * Partition loop: runs its input once per partition, with the scans pointed at
 * that partition's leaves.  It exists only inside fragments.
 */
typedef enum LoopField
{
	LOOP_KIND,		  /* Integer: a LoopKind */
	LOOP_ZONE,		  /* Integer */
	LOOP_ORDER,		  /* Sort with the keys to merge the partitions by, or NULL */
	LOOP_PARAM,		  /* Integer: the PARAM_EXEC that it sets to its partition */
	LOOP_LEADER_PARAM /* Integer: that of the fragment's LOOP_ASSIGNED */
} LoopField;

typedef enum LoopKind
{
	LOOP_ASSIGNED,	/* the partitions that the Exchange gave this node */
	LOOP_FOLLOWING, /* in a subquery: the partition of the outer row */
	LOOP_ALL		/* a table that is on every node: what custom_exprs leaves of it */
} LoopKind;

/* Receive: takes the place of a shuffle's Exchange in the fragment that reads it. */
typedef enum ReceiveField
{
	RECEIVE_ZONE, /* Integer; NO_ZONE for a broadcast */
	RECEIVE_PARAM /* Integer: the PARAM_EXEC that holds the current partition */
} ReceiveField;

/*
 * Dispatch: stands under a ModifyTable that runs on the coordinator, where
 * rows leave for their partitions.  EXPLAIN calls it an Exchange.
 */
typedef enum DispatchField
{
	DISPATCH_TARGET,  /* Integer: range table index */
	DISPATCH_LOCKS,	  /* List of WriteLocksFields, or NIL if no row is locked ahead */
	DISPATCH_TO_ONE,  /* Boolean: all rows go to one partition */
	DISPATCH_PROJECTS /* Boolean: it computes the new values, for each row in its turn */
} DispatchField;

typedef enum WriteLocksField
{
	WRITE_LOCKS_OPERATION,		 /* Integer: a CmdType */
	WRITE_LOCKS_AMID_CALLS,		 /* Boolean: triggers or volatile functions run between the rows */
	WRITE_LOCKS_CALLS_FIRST,	 /* Boolean: a user's function may run before its row is locked */
	WRITE_LOCKS_TEST_CONDITIONS, /* Boolean: those of MERGE may be evaluated early, and twice */
	WRITE_LOCKS_RESULT_RELATIONS /* IntList: range table indexes */
} WriteLocksField;

/*
 * Lock Ahead: stands under a LockRows, and locks its rows in batches of at least this many.
 * custom_private has the range table indexes of the tables, as Integers.  custom_exprs may have
 * the count of a LIMIT.
 */
#define MIN_ORDERED_BATCH 16

extern const CustomScanMethods exchange_methods;
extern const CustomScanMethods partition_loop_methods;
extern const CustomScanMethods receive_methods;
extern const CustomScanMethods dispatch_methods;
extern const CustomScanMethods read_ahead_methods;
extern const CustomScanMethods lock_ahead_methods;

/* Lookup: keeps its input, and at each rescan returns the rows that pass its qual. */
extern const CustomScanMethods lookup_methods;

static inline bool
plan_is(const Plan *plan, const CustomScanMethods *methods)
{
	return IsA(plan, CustomScan) && ((const CustomScan *) plan)->methods == methods;
}

#define plan_field(plan, field) list_nth(((CustomScan *) (plan))->custom_private, field)
#define plan_int(plan, field) intVal(plan_field(plan, field))

typedef enum OutputDistribution
{
	DISTRIBUTION_SINGLE,
	DISTRIBUTION_HASH,
	DISTRIBUTION_BROADCAST
} OutputDistribution;

static inline OutputDistribution
exchange_distribution(const Plan *plan)
{
	if ((plan_int(plan, EXCHANGE_FLAGS) & EXCHANGE_IS_SHUFFLE) == 0)
		return DISTRIBUTION_SINGLE;
	return plan_int(plan, EXCHANGE_TARGET_ZONE) == NO_ZONE ? DISTRIBUTION_BROADCAST
														   : DISTRIBUTION_HASH;
}

static inline OutputDistribution
dispatch_distribution(const Zone *target)
{
	return target->npartitions == 1 && target->everywhere ? DISTRIBUTION_BROADCAST
														  : DISTRIBUTION_HASH;
}

#endif
