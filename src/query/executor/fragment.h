/*
 * fragment.h
 *	  Running a fragment on this node's leaves, for its own session or a link's.
 */
#ifndef COLOCATE_FRAGMENT_H
#define COLOCATE_FRAGMENT_H

#include "executor/execdesc.h"

#include "query/executor/pruner.h"
#include "query/executor/shuffle.h"

typedef struct FragmentCall
{
	PlannedStmt *fragment;
	ParamListInfo arguments; /* the first is left for the call itself */
	Bitmapset *partitions;
	CommandId command_id; /* to write with */
	Snapshot crosscheck;  /* if set, a row that it does not show must not be changed */
	uint32 sample_seed;	  /* for TABLESAMPLE */
	bool defers_errors;	  /* an error is returned after the rows before it */
	int instrument_options;
	TableKeyValue *hinted; /* run only if the one partition has rows with this value */
	ShuffleSpec *shuffle;  /* if set, the rows are kept for other nodes and none is returned */
	List *inputs;		   /* ShuffleInputs */
} FragmentCall;

extern ParamListInfo fragment_arguments_create(int count);

/* An argument that could not be evaluated has an error in the form of error_write(), or NULL. */
extern void fragment_argument_fail(ParamListInfo arguments, int place, StringInfo error);
extern StringInfo fragment_argument_error(ParamListInfo arguments, int place);

extern bool fragment_writes(const PlannedStmt *fragment);

/* Returns NULL if the hint was wrong. */
extern QueryDesc *fragment_start(const FragmentCall *call, Snapshot snapshot);

/* For the nodes of a running fragment. */
extern FragmentCall *fragment_call(EState *estate);

/* NULL after the last row. */
extern TupleTableSlot *fragment_next(QueryDesc *run);

/* What a run did. */
typedef struct FragmentReport
{
	uint64 rows_written;
	int nnodes;				/* 0 unless instrumented */
	Instrumentation *nodes; /* by plan_node_id */
	ShuffleOutput *output;
	List *inputs; /* those of the call, with what was received */
} FragmentReport;

/* A shuffle does its work here. */
extern FragmentReport fragment_end(QueryDesc *run);

#endif
