/*
 * metrics.c
 *	  The cluster as this node sees it, in Prometheus's text format.
 *
 * Every state has a sample, be it zero, so that no alert depends on an absence.
 */
#include "postgres.h"

#include "base/catalog/catalog.h"
#include "cluster/etcd/etcd.h"
#include "cluster/http/internal.h"
#include "cluster/monitor/monitor.h"
#include "network/link/link.h"
#include "transaction/membership/membership.h"

#define MAX_LABELS 2

/* Its query gives the labels' values, and then the sample's. */
typedef struct Gauge
{
	const char *name;
	const char *help;
	const char *labels[MAX_LABELS];
	const char *query;
} Gauge;

static const Gauge gauges[] = {
	{"node_state",
	 "Whether a member is in this state.",
	 {"node", "state"},
	 "WITH n AS MATERIALIZED (SELECT name, state FROM colocate.nodes) "
	 "SELECT name, s, (state = s)::int FROM n, unnest('{up,syncing,down,fenced}'::text[]) s "
	 "ORDER BY 1, 2"},
	{"node_problem",
	 "Whether colocate.nodes shows a problem of a member, which may keep failover from working.",
	 {"node"},
	 "SELECT name, (colocate.node_problem(id) IS NOT NULL)::int FROM colocate.member ORDER BY 1"},
	{"replicas",
	 "Replicas that exist or are wanted.",
	 {"zone", "state"},
	 "SELECT z.name, s, count(p.zone) "
	 "FROM colocate.zone z CROSS JOIN unnest('{in_sync,syncing,stale}'::text[]) s "
	 "LEFT JOIN colocate.placements p ON (p.zone, p.state) = (z.name, s) GROUP BY 1, 2 ORDER BY 1, 2"},
	{"partitions",
	 "Partitions, by whether they can be read and written.",
	 {"zone", "state"},
	 "WITH p AS MATERIALIZED (SELECT * FROM system.global_zone_partition_states) "
	 "SELECT z.name, s, count(p.zone_id) "
	 "FROM colocate.zone z CROSS JOIN unnest('{available,degraded,read_only,unavailable}'::text[]) s "
	 "LEFT JOIN p ON (p.zone_id, lower(p.partition_state COLLATE \"C\")) = (z.id, s) "
	 "GROUP BY 1, 2 ORDER BY 1, 2"},
	{"primaries",
	 "Partitions that a member leads.",
	 {"node"},
	 "SELECT m.name, count(r.node) FROM colocate.member m "
	 "LEFT JOIN colocate.replica r ON r.node = m.id AND r.is_primary GROUP BY 1 ORDER BY 1"},
	{"moves",
	 "Replicas that are on their way in or out.",
	 {"action"},
	 "WITH m AS MATERIALIZED (SELECT action FROM colocate.moves) "
	 "SELECT a, count(action) FROM unnest('{copy,promote,drop}'::text[]) a "
	 "LEFT JOIN m ON action = a GROUP BY 1 ORDER BY 1"},
	{"in_doubt_transactions",
	 "Prepared transactions of this node that await a decision.",
	 {NULL},
	 "SELECT count(*) FROM colocate.in_doubt"},
	{"in_doubt_oldest_seconds",
	 "The age of the oldest of them.",
	 {NULL},
	 "SELECT coalesce(extract(epoch FROM clock_timestamp() - min(prepared)), 0) FROM colocate.in_doubt"},
	{"prepared_transactions_ratio",
	 "The share of max_prepared_transactions that is in use.",
	 {NULL},
	 "SELECT count(*)::float8 / greatest(current_setting('max_prepared_transactions')::int4, 1) "
	 "FROM pg_prepared_xacts"},
	{"epoch",
	 "Rises whenever membership or placement changes.",
	 {NULL},
	 "SELECT epoch FROM colocate.cluster"},
};

static void
append_heading(StringInfo out, const char *name, const char *type, const char *help)
{
	appendStringInfo(out, "# HELP colocate_%s %s\n# TYPE colocate_%s %s\n", name, help, name, type);
}

static void
append_label(StringInfo out, const char *name, const char *value)
{
	appendStringInfo(out, "%s=\"", name);
	for (const char *c = value; *c != '\0'; c++)
	{
		if (strchr("\\\"\n", *c) != NULL)
			appendStringInfoChar(out, '\\');
		appendStringInfoChar(out, *c == '\n' ? 'n' : *c);
	}
	appendStringInfoChar(out, '"');
}

static void
append_gauge(StringInfo out, const Gauge *gauge)
{
	ListCell *cell;

	append_heading(out, gauge->name, "gauge", gauge->help);
	foreach (cell, command_run(NODE_SET(cluster_get()->self), EFFECT_READS, gauge->query, 0, NULL))
	{
		const CommandRow *row = lfirst(cell);
		int nlabels = row->nvalues - 1;

		appendStringInfo(out, "colocate_%s", gauge->name);
		for (int i = 0; i < nlabels; i++)
		{
			appendStringInfoChar(out, i == 0 ? '{' : ',');
			append_label(out, gauge->labels[i], row->values[i]);
		}
		appendStringInfo(out, "%s %s\n", nlabels > 0 ? "}" : "", row->values[nlabels]);
	}
}

static void
append_number(StringInfo out, const char *name, const char *type, const char *help, double value)
{
	append_heading(out, name, type, help);
	appendStringInfo(out, "colocate_%s %.16g\n", name, value);
}

void
answer_metrics(const StringInfoData *request, Response *response)
{
	ExchangeCounts totals = statements_totals();
	StringInfo out = response->body;

	append_heading(out, "build_info", "gauge", "The version of the library.");
	appendStringInfoString(out, "colocate_build_info{version=\"" COLOCATE_VERSION "\"} 1\n");
	append_number(out, "healthy", "gauge", "Whether /health answers 200.", why_unhealthy() == NULL);
	append_number(out, "exchange_runs_total", "counter",
				  "Runs of Exchanges in statements that this node coordinated.", totals.runs);
	append_number(out, "exchange_rows_total", "counter", "The rows that they moved between nodes.",
				  totals.traffic.rows);
	append_number(out, "exchange_bytes_total", "counter",
				  "The bytes that they moved between nodes.", totals.traffic.bytes);

	if (cluster_is_formed())
	{
		if (etcd_configured())
			append_number(out, "lease_seconds", "gauge", "How long this node's lease still lasts.",
						  (double) Max(standing_get().lease_end - steady_clock(), 0) / 1000);
		for (size_t i = 0; i < lengthof(gauges); i++)
			append_gauge(out, &gauges[i]);
	}
	response->status = HTTP_OK;
}
