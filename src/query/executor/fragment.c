/*
 * fragment.c
 *	  Running a fragment on this node's leaves, for its own session or a link's.
 *
 * The coordinator has checked the user's rights on the whole statement, and
 * the plan contains the conditions of row security.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"

#include "base/util/upcalls.h"
#include "query/executor/internal.h"
#include "storage/shell/shell.h"

ParamListInfo
fragment_arguments_create(int count)
{
	ParamListInfo arguments = makeParamList(count + 1);

	for (int i = 0; i < arguments->numParams; i++)
		arguments->params[i] = (ParamExternData){.isnull = true, .pflags = PARAM_FLAG_CONST};
	return arguments;
}

StringInfo
fragment_argument_error(ParamListInfo arguments, int index)
{
	return arguments->paramFetch != NULL ? ((StringInfo *) arguments->paramFetchArg)[index] : NULL;
}

/* The executor calls this each time it evaluates a parameter, which is when its error is due. */
static ParamExternData *
fetch_argument(ParamListInfo arguments, int id, bool speculative, ParamExternData *workspace)
{
	if (fragment_argument_error(arguments, id - 1) != NULL && !speculative)
	{
		StringInfoData error = *fragment_argument_error(arguments, id - 1);

		error_raise(&error);
	}
	return &arguments->params[id - 1];
}

void
fragment_argument_fail(ParamListInfo arguments, int index, StringInfo error)
{
	if (arguments->paramFetch == NULL)
		arguments->paramFetchArg = palloc0(sizeof(StringInfo) * arguments->numParams);
	arguments->paramFetch = fetch_argument;
	((StringInfo *) arguments->paramFetchArg)[index] = error;
}

bool
fragment_writes(const PlannedStmt *fragment)
{
	return fragment->commandType != CMD_SELECT;
}

/*
 * The executor expects the parser or the plan cache to have locked a plan's tables, and a plan from
 * another node has passed neither.
 */
static void
lock_shells(const PlannedStmt *fragment)
{
	ListCell *cell;

	foreach (cell, fragment->rtable)
	{
		RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION)
			LockRelationOid(entry->relid, entry->rellockmode);
	}
}

static bool
hint_is_confirmed(const FragmentCall *call, Snapshot snapshot)
{
	const TableKeyValue *hinted = call->hinted;

	return hinted == NULL || leaf_has_key(hinted->table, bms_singleton_member(call->partitions),
										  hinted->key, &hinted->value, snapshot);
}

/* The run counts what it receives in its inputs, so it must not share them with other streams. */
static FragmentCall *
copy_call(const FragmentCall *call)
{
	FragmentCall *copy = palloc(sizeof(FragmentCall));
	ListCell *cell;

	*copy = *call;
	copy->inputs = list_copy(call->inputs);
	foreach (cell, copy->inputs)
		lfirst(cell) = memcpy(palloc(sizeof(ShuffleInput)), lfirst(cell), sizeof(ShuffleInput));
	return copy;
}

/* As in nodeModifyTable.c. */
typedef struct ResultEntry
{
	Oid relid;
	int position;
} ResultEntry;

static Oid
coordinators_oid(const QueryDesc *run, Index relation)
{
	return list_nth_oid(run->plannedstmt->relationOids, (int) relation - 1);
}

/*
 * The executor tells which subtable to write or lock a row in by its tableoid.  That is a constant
 * of the plan, and so the coordinator's OID.
 */
static void
expect_coordinators_oids(QueryDesc *run)
{
	ModifyTableState *write = (ModifyTableState *) run->planstate;
	HASHCTL control = {.keysize = sizeof(Oid),
					   .entrysize = sizeof(ResultEntry),
					   .hcxt = run->estate->es_query_cxt};
	ListCell *cell;

	foreach (cell, run->plannedstmt->rowMarks)
	{
		const PlanRowMark *mark = lfirst(cell);

		if (mark->rti != mark->prti && !mark->isParent)
			ExecFindRowMark(run->estate, mark->rti, false)->relid =
				coordinators_oid(run, mark->rti);
	}
	if (!IsA(write, ModifyTableState) || !AttributeNumberIsValid(write->mt_resultOidAttno))
		return;
	write->mt_resultOidHash = hash_create("colocate subtables", write->mt_nrels, &control,
										  HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	for (int i = 0; i < write->mt_nrels; i++)
	{
		Oid relid = coordinators_oid(run, write->resultRelInfo[i].ri_RangeTableIndex);

		((ResultEntry *) hash_search(write->mt_resultOidHash, &relid, HASH_ENTER, NULL))->position =
			i;
	}
}

QueryDesc *
fragment_start(const FragmentCall *call, Snapshot snapshot)
{
	QueryDesc *run = NULL;

	Assert(call->shuffle == NULL || !fragment_writes(call->fragment));
	lock_shells(call->fragment);
	PushActiveSnapshot(snapshot);
	if (hint_is_confirmed(call, GetActiveSnapshot()))
	{
		call->arguments->params[0].value = PointerGetDatum(copy_call(call));
		run = CreateQueryDesc(call->fragment, "", GetActiveSnapshot(), call->crosscheck,
							  None_Receiver, call->arguments, NULL, call->instrument_options);
		upcalls.start_fragment(run, EXEC_FLAG_SKIP_TRIGGERS);

		/*
		 * ExecutorStart() has put this backend's command id there.  Rows must carry the
		 * coordinator's, by which its snapshots tell this statement's writes from earlier ones.
		 */
		run->estate->es_output_cid = call->command_id;
		expect_coordinators_oids(run);

		/* The planner sends a write only if none of the table's triggers concerns it. */
		if (IsA(run->planstate, ModifyTableState))
		{
			ModifyTableState *write = (ModifyTableState *) run->planstate;

			for (int i = 0; i < write->mt_nrels; i++)
				write->resultRelInfo[i].ri_TrigDesc = NULL;
			write->rootResultRelInfo->ri_TrigDesc = NULL;
			command_set_on_nodes(call->command_id);
		}
	}
	PopActiveSnapshot();
	return run;
}

static TupleTableSlot *
next_row(QueryDesc *run)
{
	MemoryContext caller = MemoryContextSwitchTo(run->estate->es_query_cxt);
	TupleTableSlot *row;

	ResetPerTupleExprContext(run->estate);
	row = ExecProcNode(run->planstate);
	MemoryContextSwitchTo(caller);
	return TupIsNull(row) ? NULL : row;
}

TupleTableSlot *
fragment_next(QueryDesc *run)
{
	return fragment_call(run->estate)->shuffle == NULL ? next_row(run) : NULL;
}

static ShuffleOutput *
shuffle_rows(QueryDesc *run, const ShuffleSpec *spec)
{
	ShuffleWriter *writer = shuffle_writer_create(spec, ExecGetResultType(run->planstate));
	TupleTableSlot *row;

	PushActiveSnapshot(run->snapshot);
	while ((row = next_row(run)) != NULL)
		shuffle_write(writer, row);
	PopActiveSnapshot();
	return shuffle_writer_finish(writer);
}

static bool
add_to_report(PlanState *state, FragmentReport *report)
{
	int id = state->plan->plan_node_id;

	if (id >= report->nnodes)
	{
		Instrumentation *nodes = palloc0(sizeof(Instrumentation) * (id + 1));

		if (report->nnodes > 0)
			memcpy(nodes, report->nodes, sizeof(Instrumentation) * report->nnodes);
		report->nodes = nodes;
		report->nnodes = id + 1;
	}

	/* A subplan that several expressions share is met more than once. */
	if (state->instrument != NULL)
	{
		InstrEndLoop(state->instrument);
		InstrAggNode(&report->nodes[id], state->instrument);
		state->instrument = NULL;
	}
	return planstate_tree_walker(state, add_to_report, report);
}

FragmentReport
fragment_end(QueryDesc *run)
{
	const FragmentCall *call = fragment_call(run->estate);
	FragmentReport report = {.inputs = call->inputs};

	if (call->shuffle != NULL)
		report.output = shuffle_rows(run, call->shuffle);
	upcalls.finish_fragment(run);
	report.rows_written = run->estate->es_processed;
	if (run->instrument_options != 0)
		(void) add_to_report(run->planstate, &report);
	upcalls.end_fragment(run);
	FreeQueryDesc(run);
	return report;
}
