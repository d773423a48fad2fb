/*
 * fragment_wire.c
 *	  The messages by which a fragment is run on another node.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "libpq/pqformat.h"

#include "query/executor/internal.h"
#include "storage/leaf/leaf.h"

bool
batch_fill(StringInfo batch, int bytes, QueryDesc *run, RowCodec *codec, int *nrows)
{
	/* Rows without columns take no room. */
	for (*nrows = 0; batch->len < bytes && *nrows < bytes; ++*nrows)
	{
		TupleTableSlot *row = fragment_next(run);

		if (row == NULL)
			return false;
		row_write(codec, batch, row);
	}
	return true;
}

/* An argument that has failed is sent as NULL, followed by its error. */
static void
argument_write(StringInfo out, ParamListInfo arguments, int index)
{
	const ParamExternData *argument = &arguments->params[index];
	StringInfo error = fragment_argument_error(arguments, index);

	object_write(out, TypeRelationId, argument->ptype);
	value_write(out, argument->ptype, argument->value, argument->isnull);
	if (argument->isnull)
		pq_sendint32(out, error != NULL ? error->len : 0);
	if (error != NULL)
		pq_sendbytes(out, error->data, error->len);
}

static void
argument_read(StringInfo in, ParamListInfo arguments, int index)
{
	ParamExternData *argument = &arguments->params[index];
	int error_length;

	argument->ptype = object_read(in, TypeRelationId);
	argument->value = value_read(in, argument->ptype, &argument->isnull);
	error_length = argument->isnull ? (int) pq_getmsgint(in, 4) : 0;
	if (error_length > 0)
	{
		StringInfo error = makeStringInfo();

		appendBinaryStringInfo(error, pq_getmsgbytes(in, error_length), error_length);
		fragment_argument_fail(arguments, index, error);
	}
}

static void
output_write(StringInfo out, const ShuffleOutput *output)
{
	pq_sendbytes(out, (const char *) output, sizeof(ShuffleOutput));
}

static ShuffleOutput *
output_read(StringInfo in)
{
	ShuffleOutput *output = palloc(sizeof(ShuffleOutput));

	pq_copymsgbytes(in, (char *) output, sizeof(ShuffleOutput));
	return output;
}

static void
inputs_write(StringInfo out, List *inputs)
{
	ListCell *cell;
	ListCell *output;

	pq_sendint16(out, list_length(inputs));
	foreach (cell, inputs)
	{
		const ShuffleInput *input = lfirst(cell);

		pq_sendint32(out, input->plan_node_id);
		pq_sendint64(out, input->rows_received);
		pq_sendint64(out, input->bytes_received);
		pq_sendint16(out, list_length(input->outputs));
		foreach (output, input->outputs)
			output_write(out, lfirst(output));
	}
}

static List *
inputs_read(StringInfo in)
{
	List *inputs = NIL;

	for (int left = (int) pq_getmsgint(in, 2); left > 0; left--)
	{
		ShuffleInput *input = palloc0(sizeof(ShuffleInput));

		input->plan_node_id = (int) pq_getmsgint(in, 4);
		input->rows_received = pq_getmsgint64(in);
		input->bytes_received = pq_getmsgint64(in);
		for (int outputs = (int) pq_getmsgint(in, 2); outputs > 0; outputs--)
			input->outputs = lappend(input->outputs, output_read(in));
		inputs = lappend(inputs, input);
	}
	return inputs;
}

static void
spec_write(StringInfo out, const ShuffleSpec *spec)
{
	ListCell *cell;

	pq_sendint32(out, spec->zone);
	pq_sendint16(out, list_length(spec->columns));
	foreach (cell, spec->columns)
		pq_sendint16(out, lfirst_int(cell));
}

static ShuffleSpec *
spec_read(StringInfo in)
{
	ShuffleSpec *spec = palloc0(sizeof(ShuffleSpec));

	spec->zone = (int) pq_getmsgint(in, 4);
	for (int left = (int) pq_getmsgint(in, 2); left > 0; left--)
		spec->columns = lappend_int(spec->columns, (int) pq_getmsgint(in, 2));
	return spec;
}

void
call_write(StringInfo out, const FragmentCall *call)
{
	pq_sendint32(out, call->command_id);
	pq_sendint32(out, call->sample_seed);
	pq_sendbyte(out, call->defers_errors);
	pq_sendbyte(out, call->few_wanted);
	pq_sendint32(out, call->instrument_options);

	pq_sendint16(out, bms_num_members(call->partitions));
	for (int partition = bms_next_member(call->partitions, -1); partition >= 0;
		 partition = bms_next_member(call->partitions, partition))
		pq_sendint16(out, partition);

	pq_sendint32(out, call->arguments->numParams);
	for (int i = 1; i < call->arguments->numParams; i++)
		argument_write(out, call->arguments, i);

	pq_sendbyte(out, call->hinted != NULL);
	if (call->hinted != NULL)
	{
		table_key_write(out, call->hinted->table, call->hinted->key);
		key_value_write(out, call->hinted->key, &call->hinted->value);
	}
	pq_sendbyte(out, call->shuffle != NULL);
	if (call->shuffle != NULL)
		spec_write(out, call->shuffle);
	inputs_write(out, call->inputs);
	pq_sendint32(out, call->probes != NULL ? call->probes->len : 0);
	if (call->probes != NULL)
		pq_sendbytes(out, call->probes->data, call->probes->len);
}

void
call_read(StringInfo in, FragmentCall *call)
{
	int length;

	call->command_id = pq_getmsgint(in, 4);
	call->sample_seed = pq_getmsgint(in, 4);
	call->defers_errors = pq_getmsgbyte(in);
	call->few_wanted = pq_getmsgbyte(in);
	call->instrument_options = (int) pq_getmsgint(in, 4);

	call->partitions = NULL;
	for (int left = (int) pq_getmsgint(in, 2); left > 0; left--)
		call->partitions = bms_add_member(call->partitions, (int) pq_getmsgint(in, 2));

	call->arguments = fragment_arguments_create((int) pq_getmsgint(in, 4) - 1);
	for (int i = 1; i < call->arguments->numParams; i++)
		argument_read(in, call->arguments, i);

	call->hinted = pq_getmsgbyte(in) ? palloc(sizeof(TableKeyValue)) : NULL;
	if (call->hinted != NULL)
	{
		call->hinted->key = table_key_read(in, &call->hinted->table);
		call->hinted->value = key_value_read(in, call->hinted->key);
	}
	call->shuffle = pq_getmsgbyte(in) ? spec_read(in) : NULL;
	call->inputs = inputs_read(in);
	length = (int) pq_getmsgint(in, 4);
	call->probes = length > 0 ? makeStringInfo() : NULL;
	if (call->probes != NULL)
		appendBinaryStringInfo(call->probes, pq_getmsgbytes(in, length), length);
}

void
report_write(StringInfo out, const FragmentReport *report)
{
	pq_sendint64(out, report->rows_written);
	inputs_write(out, report->inputs);
	pq_sendbyte(out, report->output != NULL);
	if (report->output != NULL)
		output_write(out, report->output);
	pq_sendint32(out, report->nnodes);
	if (report->nnodes > 0)
		pq_sendbytes(out, (char *) report->nodes, (int) sizeof(Instrumentation) * report->nnodes);
}

FragmentReport
report_read(StringInfo in)
{
	FragmentReport report = {0};

	report.rows_written = pq_getmsgint64(in);
	report.inputs = inputs_read(in);
	report.output = pq_getmsgbyte(in) ? output_read(in) : NULL;
	report.nnodes = (int) pq_getmsgint(in, 4);
	if (report.nnodes > 0)
	{
		report.nodes = palloc(sizeof(Instrumentation) * report.nnodes);
		pq_copymsgbytes(in, (char *) report.nodes, (int) sizeof(Instrumentation) * report.nnodes);
	}
	return report;
}
