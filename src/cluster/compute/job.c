/*
 * job.c
 *	  Runs a job in this backend, be it the session's own or a link's.
 *
 * A job has the same limits in either, so that what it may do does not depend
 * on where its key lives.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "parser/analyze.h"
#include "parser/parse_coerce.h"
#include "parser/parser.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/plancache.h"

#include "cluster/compute/internal.h"
#include "network/codec/codec.h"
#include "network/link/link.h"
#include "storage/foreign_key/foreign_key.h"
#include "storage/leaf/leaf.h"
#include "storage/shell/shell.h"
#include "transaction/snapshot/snapshot.h"

typedef struct Output
{
	DestReceiver receiver;
	const Job *job;
	RowSink sink;
	void *arg;
	Datum *values;
	bool *nulls;
	MemoryContext row_context;
} Output;

static const Job *running;
static NodeSet known_reachable; /* for a concurrent job */

/* The wire form */

void
job_write(StringInfo out, const Job *job)
{
	ListCell *cell;

	string_write(out, job->sql);
	if (job->call != NULL)
	{
		object_write(out, ProcedureRelationId, job->call->funcid);
		object_write(out, TypeRelationId, job->call->funcresulttype);
		object_write(out, CollationRelationId, job->call->inputcollid);
		pq_sendbyte(out, job->call->funcretset);
		pq_sendbyte(out, job->call->funcvariadic);
	}
	pq_sendint32(out, list_length(job->arguments));
	foreach (cell, job->arguments)
	{
		Const *argument = lfirst(cell);

		object_write(out, TypeRelationId, argument->consttype);
		value_write(out, argument->consttype, argument->constvalue, argument->constisnull);
	}
	pq_sendint32(out, list_length(job->columns));
	foreach (cell, job->columns)
		object_write(out, TypeRelationId, lfirst_oid(cell));
	pq_sendint32(out, list_length(job->partitions));
	foreach (cell, job->partitions)
		pq_sendint32(out, lfirst_int(cell));
	pq_sendint32(out, job->zone);
	pq_sendbyte(out, job->concurrent);
	pq_sendint64(out, job->reachable);
	pq_sendint32(out, list_length(job->pending_tables));
	foreach (cell, job->pending_tables)
		pq_sendint32(out, lfirst_int(cell));
}

Job *
job_read(StringInfo in)
{
	Job *job = palloc0(sizeof(Job));

	job->sql = string_read(in);
	if (job->sql == NULL)
	{
		job->call = makeNode(FuncExpr);
		job->call->funcid = object_read(in, ProcedureRelationId);
		job->call->funcresulttype = object_read(in, TypeRelationId);
		job->call->inputcollid = object_read(in, CollationRelationId);
		job->call->funcretset = pq_getmsgbyte(in);
		job->call->funcvariadic = pq_getmsgbyte(in);
	}
	for (int count = pq_getmsgint(in, 4); count > 0; count--)
	{
		Oid type = object_read(in, TypeRelationId);
		bool isnull;
		Datum value = value_read(in, type, &isnull);

		job->arguments = lappend(job->arguments, typed_constant(type, value, isnull));
	}
	for (int count = pq_getmsgint(in, 4); count > 0; count--)
		job->columns = lappend_oid(job->columns, object_read(in, TypeRelationId));
	for (int count = pq_getmsgint(in, 4); count > 0; count--)
		job->partitions = lappend_int(job->partitions, pq_getmsgint(in, 4));
	job->zone = pq_getmsgint(in, 4);
	job->concurrent = pq_getmsgbyte(in);
	job->reachable = pq_getmsgint64(in);
	for (int count = pq_getmsgint(in, 4); count > 0; count--)
		job->pending_tables = lappend_int(job->pending_tables, pq_getmsgint(in, 4));
	return job;
}

bool
job_shares_snapshot(const Job *job)
{
	return job->call != NULL && func_volatile(job->call->funcid) != PROVOLATILE_VOLATILE;
}

/* Results */

static void
output_start(DestReceiver *receiver, int operation, TupleDesc desc)
{
	List *columns = ((Output *) receiver)->job->columns;
	int count = 0;

	for (int i = 0; i < desc->natts && columns != NIL; i++)
	{
		Oid type = TupleDescAttr(desc, i)->atttypid;

		if (!TupleDescAttr(desc, i)->attisdropped && count++ < list_length(columns) &&
			!IsBinaryCoercible(type, list_nth_oid(columns, count - 1)))
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("the statement's rows do not match the column definition list"),
					errdetail("Column %d is of type %s, but is declared as %s.", count,
							  format_type_be(type),
							  format_type_be(list_nth_oid(columns, count - 1))));
	}
	if (count != list_length(columns))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("the statement's rows do not match the column definition list"),
				errdetail("The number of columns is %d, but the list has %d.", count,
						  list_length(columns)));
}

static bool
output_row(TupleTableSlot *row, DestReceiver *receiver)
{
	Output *output = (Output *) receiver;
	MemoryContext caller;
	int count = 0;

	if (output->job->columns == NIL)
		return true;
	slot_getallattrs(row);
	for (int i = 0; i < row->tts_tupleDescriptor->natts; i++)
	{
		if (TupleDescAttr(row->tts_tupleDescriptor, i)->attisdropped)
			continue;
		output->values[count] = row->tts_values[i];
		output->nulls[count++] = row->tts_isnull[i];
	}
	caller = MemoryContextSwitchTo(output->row_context);
	output->sink(output->job, output->values, output->nulls, output->arg);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(output->row_context);
	return true;
}

static void
output_end(DestReceiver *receiver)
{
}

/* Running */

/* An error's position is in the job's text, not in the client's statement. */
static void
point_into_sql(void *sql)
{
	int position = geterrposition();

	if (position <= 0)
		return;
	errposition(0);
	internalerrposition(position);
	internalerrquery(sql);
}

/*
 * Given several statements at once, SPI_execute_extended() may advance one snapshot in place from
 * each to the next, although a cursor or a cut still has it.  So it gets them one by one.
 */
static List *
split_statements(const char *sql)
{
	ErrorContextCallback callback = {error_context_stack, point_into_sql, unconstify(char *, sql)};
	List *statements;
	ListCell *cell;

	error_context_stack = &callback;
	statements = raw_parser(sql, RAW_PARSE_DEFAULT);
	error_context_stack = callback.previous;

	foreach (cell, statements)
	{
		const RawStmt *statement = lfirst(cell);
		int start = statement->stmt_location;
		int length = statement->stmt_len;
		const char *text = CleanQuerytext(sql, &start, &length);

		lfirst(cell) = pnstrdup(text, length);
	}
	return statements;
}

static void
run_statement(const char *sql, const SPIExecuteOptions *options)
{
	int status = SPI_execute_extended(sql, options);

	if (status == SPI_ERROR_TRANSACTION || status == SPI_ERROR_COPY)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				status == SPI_ERROR_COPY
					? errmsg("cannot copy to or from the client in colocated compute")
					: errmsg("cannot control the transaction in colocated compute"),
				errhint("Run the statement in the session itself."));
	if (status < 0)
		elog(ERROR, "could not run the statement: %s", SPI_result_code_string(status));
}

static void
run_sql(Output *output)
{
	const Job *job = output->job;
	SPIExecuteOptions options = {.params = makeParamList(list_length(job->arguments)),
								 .dest = &output->receiver};
	ListCell *cell;

	foreach (cell, job->arguments)
	{
		Const *argument = lfirst(cell);

		options.params->params[foreach_current_index(cell)] = (ParamExternData){
			argument->constvalue, argument->constisnull, PARAM_FLAG_CONST, argument->consttype};
	}
	SPI_connect();
	foreach (cell, split_statements(job->sql))
		run_statement(lfirst(cell), &options);
	SPI_finish();
}

/* The caller's executor has checked the right to call it, and a strict function's arguments. */
static void
call_for_value(FuncExpr *call, Output *output)
{
	LOCAL_FCINFO(fcinfo, FUNC_MAX_ARGS);
	CallContext *context = NULL;
	FmgrInfo function;
	ListCell *cell;
	Datum result;

	if (get_func_prokind(call->funcid) == PROKIND_PROCEDURE)
	{
		context = makeNode(CallContext);
		context->atomic = true;
	}
	fmgr_info(call->funcid, &function);
	fmgr_info_set_expr((Node *) call, &function);
	InitFunctionCallInfoData(*fcinfo, &function, list_length(call->args), call->inputcollid,
							 (Node *) context, NULL);
	foreach (cell, call->args)
		fcinfo->args[foreach_current_index(cell)] = (NullableDatum){
			lfirst_node(Const, cell)->constvalue, lfirst_node(Const, cell)->constisnull};

	result = FunctionCallInvoke(fcinfo);
	output->sink(output->job, &result, &fcinfo->isnull, output->arg);
}

static void
call_for_rows(FuncExpr *call, Output *output)
{
	ExprContext *context = CreateStandaloneExprContext();
	MemoryContext arguments =
		AllocSetContextCreate(CurrentMemoryContext, "colocate arguments", ALLOCSET_SMALL_SIZES);
	Tuplestorestate *rows;
	TupleTableSlot *row;
	TupleDesc desc;
	Oid type;

	if (get_expr_result_type((Node *) call, &type, &desc) == TYPEFUNC_SCALAR)
	{
		desc = CreateTemplateTupleDesc(1);
		TupleDescInitEntry(desc, 1, NULL, type, -1, 0);
	}
	output_start(&output->receiver, CMD_SELECT, desc);
	rows = ExecMakeTableFunctionResult(ExecInitTableFunctionResult((Expr *) call, context, NULL),
									   context, arguments, desc, false);
	row = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	while (tuplestore_gettupleslot(rows, true, false, row))
	{
		CHECK_FOR_INTERRUPTS();
		output_row(row, &output->receiver);
	}
	ExecDropSingleTupleTableSlot(row);
	tuplestore_end(rows);
	FreeExprContext(context, true);
}

static void
run_once(Output *output)
{
	FuncExpr *call = copyObject(output->job->call);

	if (call == NULL)
		run_sql(output);
	else
	{
		call->args = output->job->arguments;
		(call->funcretset ? call_for_rows : call_for_value)(call, output);
	}
	writes_finish();
}

/*
 * A plan that is made for one partition has no shuffles, and any other plan may have some.  Neither
 * kind may be used in the other's place, so cached plans are dropped before and after.
 */
static void
run_for_partitions(Output *output)
{
	ListCell *cell;

	if (scope_partition() != NO_SCOPE)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot call colocate.run_per_partition() from inside itself"));
	writes_finish();
	ResetPlanCache();
	PG_TRY();
	{
		foreach (cell, output->job->partitions)
		{
			scope_set(output->job->zone, lfirst_int(cell));
			run_once(output);
		}
	}
	PG_FINALLY();
	{
		scope_set(0, NO_SCOPE);
		ResetPlanCache();
	}
	PG_END_TRY();
}

/*
 * The transaction's backends on the other nodes are running jobs, and two jobs that waited for each
 * other's replies would never end.  Only a block of sequence values can still be had: marks change
 * outside transactions, so any backend of the node can grant one.
 */
static StringInfo
send_concurrently(int node, RequestKind kind, RequestEffect effect, StringInfo body)
{
	if (kind == REQUEST_ADVISORY_STEP)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a run cannot use advisory locks while all nodes run at once"),
				errdetail("An advisory lock needs every node."), errhint("Pass in_turn => true."));
	if (kind != REQUEST_SEQUENCE || effect != EFFECT_READS)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a run cannot reach another node while all nodes run at once"),
				errdetail("The run on node \"%s\" needs rows on node \"%s\".",
						  cluster_get()->members[cluster_get()->self].name,
						  cluster_get()->members[node].name),
				errhint("Pass in_turn => true."));
	return request_wait(request_send_autonomous(node, kind, body));
}

static NodeSet
reachable_as_known(NodeSet nodes)
{
	return nodes & known_reachable;
}

void
job_run(const Job *job, RowSink sink, void *arg, void (*finish)(void))
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "colocate job", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Output output = {.receiver = {output_row, output_start, output_end, output_end, DestTuplestore},
					 .job = job,
					 .sink = sink,
					 .arg = arg,
					 .values = palloc(list_length(job->columns) * sizeof(Datum)),
					 .nulls = palloc(list_length(job->columns) * sizeof(bool)),
					 .row_context =
						 AllocSetContextCreate(context, "colocate row", ALLOCSET_DEFAULT_SIZES)};
	const Job *outer = running;
	RequestRelay outer_relay = request_relay;
	Confinement outer_confinement = confinement;
	bool stayed_local = cuts_stay_local;

	running = job;
	if (job->concurrent)
	{
		request_relay.send = send_concurrently;
		request_relay.reachable = reachable_as_known;
		known_reachable = job->reachable;
		cuts_stay_local = true;
		confinement = (Confinement){true, trigger_rows_count(), job->pending_tables};
	}
	PG_TRY();
	{
		(job->partitions != NIL ? run_for_partitions : run_once)(&output);
		if (finish != NULL)
			finish();
	}
	PG_FINALLY();
	{
		running = outer;
		request_relay = outer_relay;
		cuts_stay_local = stayed_local;
		confinement = outer_confinement;
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

bool
job_is_running(void)
{
	return running != NULL;
}

/* Any other statement would change one node alone, or leave something behind in a link backend. */
static bool
suits_job(const Node *statement)
{
	switch (nodeTag(statement))
	{
		case T_CallStmt:
		case T_ClosePortalStmt:
		case T_DeclareCursorStmt:
		case T_DoStmt:
		case T_ExplainStmt:
		case T_FetchStmt:
		case T_ListenStmt:
		case T_NotifyStmt:
		case T_UnlistenStmt:
		case T_VariableSetStmt:
		case T_VariableShowStmt:
			return true;
		default:
			return false;
	}
}

void
job_utility(UtilityCall *call)
{
	if (running != NULL && !suits_job(call->statement->utilityStmt))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot run %s in colocated compute",
					   CreateCommandName(call->statement->utilityStmt)),
				errhint("Run the statement in the session itself."));
	utility_call_continue(call);
}
