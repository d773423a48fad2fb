/*
 * etcd.c
 *	  A small client for etcd's v3 JSON API.
 */
#include "postgres.h"

#include <limits.h>

#include "lib/stringinfo.h"
#include "utils/json.h"
#include "utils/memutils.h"

#include "base/util/clock.h"
#include "cluster/etcd/internal.h"

#define HTTP_OK 200
#define TIMEOUTS_PER_TOKEN 5

/* etcd gives one status code to several errors, so its own client goes by these texts too. */
#define LEASE_NOT_FOUND "etcdserver: requested lease not found"
#define AUTH_NOT_ENABLED "etcdserver: authentication is not enabled"
#define TOKEN_MISSING "etcdserver: user name is empty"
#define TOKEN_INVALID "etcdserver: invalid auth token"
#define TOKEN_OUTDATED "etcdserver: revision of auth store is old"

#define MALFORMED "the reply is malformed"

/* One call of a public function. */
typedef struct Call
{
	MemoryContext caller;
	MemoryContext scratch;
	Moment deadline;
} Call;

typedef struct Reply
{
	const char *problem; /* NULL after a success */
	EtcdJson *json;
	int64 term; /* of the leader, as far as the member knew */
} Reply;

static uint64 settings_generation;
static int first_endpoint;
static bool logged_in;
static char *token;	 /* NULL if etcd wants none */
static int timeouts; /* in a row, with this token */
static char problem[1024];

/* A renewal that no linearizable read has followed yet. */
static int64 unconfirmed_lease;
static int64 unconfirmed_term;

bool
etcd_configured(void)
{
	return etcd_settings.endpoints[0] != '\0';
}

const char *
etcd_problem(void)
{
	return problem;
}

static EtcdResult
fail(const char *sentence)
{
	strlcpy(problem, sentence, sizeof(problem));

	/* Parts come from outside, in any encoding. */
	for (char *c = problem; *c != '\0'; c++)
		if (*c < ' ' || *c > '~')
			*c = '?';
	return ETCD_FAILED;
}

static EtcdResult
fail_malformed(void)
{
	return fail("The reply from etcd is malformed.");
}

static void
log_out(void)
{
	if (token != NULL)
		pfree(token);
	token = NULL;
	logged_in = false;
	timeouts = 0;
}

static bool
failed_with(Reply reply, const char *message)
{
	return reply.problem != NULL && strcmp(reply.problem, message) == 0;
}

static Reply
read_reply(HttpReply http)
{
	Reply reply = {.json = etcd_json_parse(http.body)};
	EtcdJson *wrapped;

	/* A stream has a line for each message, which is wrapped in "result" or "error". */
	if (reply.json == NULL)
		reply.json = etcd_json_parse(pnstrdup(http.body, strcspn(http.body, "\n")));
	if ((wrapped = etcd_json_field(reply.json, "result")) != NULL ||
		((wrapped = etcd_json_field(reply.json, "error")) != NULL && wrapped->text == NULL))
		reply.json = wrapped;

	reply.problem = etcd_json_text(reply.json, "message");
	if (reply.problem != NULL)
		return reply;

	/* Empty fields are left out, so only the header tells etcd's "nothing" from a stranger's. */
	if (http.status != HTTP_OK)
		reply.problem = psprintf("HTTP status %ld: %s", http.status,
								 pnstrdup(http.body, strcspn(http.body, "\r\n")));
	else if (!etcd_json_int64(etcd_json_field(reply.json, "header"), "raft_term", &reply.term) ||
			 reply.term == 0)
		reply.problem = MALFORMED;
	return reply;
}

static Reply
post(const char *endpoint, const char *method, const char *body, Moment deadline)
{
	int64 timeout = deadline - steady_clock();
	HttpReply http;

	if (timeout <= 0)
		return (Reply){.problem = "no time was left"};
	http = etcd_http_post(psprintf("%s/v3/%s", endpoint, method), token, body, (int) timeout);

	/*
	 * Given a token from before it was restored from a backup, etcd waits and never
	 * refuses.  But logging in is slow, and so no answer to a single slow moment.
	 */
	timeouts = http.timed_out ? timeouts + 1 : 0;
	if (timeouts >= TIMEOUTS_PER_TOKEN)
		log_out();
	return http.problem != NULL ? (Reply){.problem = http.problem} : read_reply(http);
}

/* Returns the problem, if any. */
static const char *
log_in(const char *endpoint, Moment deadline)
{
	StringInfoData body;
	Reply reply;

	initStringInfo(&body);
	appendStringInfoString(&body, "{\"name\":");
	escape_json(&body, etcd_settings.user);
	appendStringInfoString(&body, ",\"password\":");
	escape_json(&body, etcd_settings.password);
	appendStringInfoChar(&body, '}');

	reply = post(endpoint, "auth/authenticate", body.data, deadline);
	if (reply.problem == NULL)
	{
		/* It is safe in a header, since JSON has no raw line breaks in a string. */
		const char *text = etcd_json_text(reply.json, "token");

		if (text == NULL)
			return MALFORMED;
		token = MemoryContextStrdup(TopMemoryContext, text);
	}
	else if (!failed_with(reply, AUTH_NOT_ENABLED))
		return reply.problem;
	logged_in = true;
	return NULL;
}

static Reply
ask_endpoint(const char *endpoint, const char *method, const char *body, Moment deadline)
{
	Reply reply = {0};

	if (etcd_settings.user[0] == '\0')
		return post(endpoint, method, body, deadline);

	if (logged_in)
	{
		reply = post(endpoint, method, body, deadline);
		if (!failed_with(reply, TOKEN_INVALID) && !failed_with(reply, TOKEN_OUTDATED) &&
			!failed_with(reply, TOKEN_MISSING))
			return reply;
		log_out();
	}
	reply.problem = log_in(endpoint, deadline);
	return reply.problem != NULL ? reply : post(endpoint, method, body, deadline);
}

static EtcdResult
ask(const Call *call, const char *method, const char *body, Reply *reply)
{
	List *endpoints = etcd_endpoints();
	int count = list_length(endpoints);
	StringInfoData problems;

	if (count == 0)
		return fail("The setting colocate.etcd_endpoints is empty.");
	if (settings_generation != etcd_settings.generation)
	{
		settings_generation = etcd_settings.generation;
		etcd_http_close();
		log_out();
	}

	initStringInfo(&problems);
	for (int tried = 0; tried < count; tried++)
	{
		int index = (first_endpoint + tried) % count;
		const char *endpoint = list_nth(endpoints, index);
		Moment now = steady_clock();

		/* An endpoint that hangs leaves half of the time to those after it. */
		Moment deadline = tried == count - 1 ? call->deadline : now + (call->deadline - now) / 2;

		*reply = ask_endpoint(endpoint, method, body, deadline);
		if (reply->problem == NULL || failed_with(*reply, LEASE_NOT_FOUND))
		{
			first_endpoint = index;
			return reply->problem == NULL ? ETCD_DONE : ETCD_REFUSED;
		}
		appendStringInfo(&problems, "%s %s failed: %.200s", tried == 0 ? "The request to" : "; to",
						 endpoint, reply->problem);
	}

	/* The last ones may have had too little time. */
	first_endpoint = (first_endpoint + 1) % count;
	appendStringInfoChar(&problems, '.');
	return fail(problems.data);
}

static Call
begin_call(int timeout_ms)
{
	Call call = {.deadline = after_milliseconds(timeout_ms)};

	call.scratch = AllocSetContextCreate(CurrentMemoryContext, "etcd call", ALLOCSET_DEFAULT_SIZES);
	call.caller = MemoryContextSwitchTo(call.scratch);
	strlcpy(problem, "The lease is gone, or a key has changed.", sizeof(problem));
	return call;
}

static EtcdResult
end_call(const Call *call, EtcdResult result)
{
	MemoryContextSwitchTo(call->caller);
	MemoryContextDelete(call->scratch);
	return result;
}

static char *
lease_request(int64 lease)
{
	return psprintf("{\"ID\":\"" INT64_FORMAT "\"}", lease);
}

static EtcdResult
renew(const Call *call, int64 lease)
{
	Reply reply;
	EtcdResult result = ask(call, "lease/keepalive", lease_request(lease), &reply);
	int64 renewed;
	int64 seconds;

	if (result == ETCD_DONE)
	{
		if (!etcd_json_int64(reply.json, "ID", &renewed) || renewed != lease ||
			!etcd_json_int64(reply.json, "TTL", &seconds))
			return fail_malformed();
		if (seconds <= 0)
			result = ETCD_REFUSED;
	}
	if (result != ETCD_FAILED)
	{
		unconfirmed_lease = result == ETCD_DONE ? lease : 0;
		unconfirmed_term = reply.term;
	}
	return result;
}

/*
 * Reads, and makes sure that the last renewal counts.  A leader renews leases without asking the
 * other members, even after they have replaced it.  Its successor counts the lease from its own
 * election, which may be before that renewal, and so could end it while we still serve.  A later
 * linearizable read in the same Raft term shows that there was no successor yet.  If the term
 * differs, we renew and read again.
 */
static EtcdResult
read_and_confirm(const Call *call, const char *request, Reply *reply)
{
	for (;;)
	{
		EtcdResult result = ask(call, "kv/range", request, reply);

		if (result != ETCD_DONE)
			return ETCD_FAILED;
		if (unconfirmed_lease == 0 || reply->term == unconfirmed_term)
			break;
		if (renew(call, unconfirmed_lease) != ETCD_DONE)
			return ETCD_FAILED;
	}
	unconfirmed_lease = 0;
	return ETCD_DONE;
}

static char *
prefix_request(const char *prefix)
{
	char *end = pstrdup(prefix);
	int length = strlen(end);

	while (length > 0 && (unsigned char) end[length - 1] == UCHAR_MAX)
		end[--length] = '\0';
	if (length == 0)
		elog(ERROR, "invalid prefix for etcd keys");
	((unsigned char *) end)[length - 1]++;
	return psprintf("{\"key\":\"%s\",\"range_end\":\"%s\"}", etcd_base64(prefix), etcd_base64(end));
}

static EtcdResult
read_entries(const Call *call, const EtcdJson *json, List **entries)
{
	EtcdJson *pairs = etcd_json_field(json, "kvs");
	List *found = NIL;
	ListCell *cell;
	int64 count;

	foreach (cell, pairs ? pairs->children : NIL)
	{
		EtcdEntry *entry = palloc(sizeof(EtcdEntry));

		if (!etcd_json_bytes(lfirst(cell), "key", &entry->key) ||
			!etcd_json_bytes(lfirst(cell), "value", &entry->value) ||
			!etcd_json_int64(lfirst(cell), "mod_revision", &entry->revision) ||
			entry->revision <= 0)
			return fail_malformed();
		found = lappend(found, entry);
	}
	if (!etcd_json_int64(json, "count", &count) || count != list_length(found))
		return fail_malformed();

	MemoryContextSwitchTo(call->caller);
	foreach (cell, found)
	{
		EtcdEntry *entry = lfirst(cell);
		EtcdEntry *copy = palloc(sizeof(EtcdEntry));

		*copy = (EtcdEntry){pstrdup(entry->key), pstrdup(entry->value), entry->revision};
		*entries = lappend(*entries, copy);
	}
	MemoryContextSwitchTo(call->scratch);
	return ETCD_DONE;
}

EtcdResult
etcd_list(const char *prefix, List **entries, int timeout_ms)
{
	Call call = begin_call(timeout_ms);
	Reply reply;
	EtcdResult result = read_and_confirm(&call, prefix_request(prefix), &reply);

	*entries = NIL;
	if (result == ETCD_DONE)
		result = read_entries(&call, reply.json, entries);
	return end_call(&call, result);
}

EtcdResult
etcd_put(const char *key, const char *value, int64 lease, List *unchanged, int timeout_ms)
{
	Call call = begin_call(timeout_ms);
	StringInfoData request;
	ListCell *cell;
	Reply reply;
	EtcdResult result;

	initStringInfo(&request);
	appendStringInfoString(&request, "{\"compare\":[");
	foreach (cell, unchanged)
	{
		EtcdEntry *entry = lfirst(cell);

		appendStringInfo(&request,
						 "%s{\"key\":\"%s\",\"target\":\"MOD\",\"result\":\"EQUAL\","
						 "\"mod_revision\":\"" INT64_FORMAT "\"}",
						 foreach_current_index(cell) == 0 ? "" : ",", etcd_base64(entry->key),
						 entry->revision);
	}
	appendStringInfo(&request,
					 "],\"success\":[{\"request_put\":"
					 "{\"key\":\"%s\",\"value\":\"%s\",\"lease\":\"" INT64_FORMAT "\"}}]}",
					 etcd_base64(key), etcd_base64(value), lease);

	result = ask(&call, "kv/txn", request.data, &reply);
	if (result == ETCD_DONE)
	{
		const char *succeeded = etcd_json_text(reply.json, "succeeded");

		if (succeeded == NULL || strcmp(succeeded, "true") != 0)
			result = ETCD_REFUSED;
	}
	return end_call(&call, result);
}

EtcdResult
etcd_lease_grant(int seconds, int64 *lease, int timeout_ms)
{
	Call call = begin_call(timeout_ms);
	Reply reply;
	int64 id;
	int64 granted;

	if (ask(&call, "lease/grant", psprintf("{\"TTL\":\"%d\"}", seconds), &reply) != ETCD_DONE)
		return end_call(&call, ETCD_FAILED);

	/* etcd lengthens a lease that could run out during an election. */
	if (!etcd_json_int64(reply.json, "ID", &id) || id == 0 ||
		!etcd_json_int64(reply.json, "TTL", &granted) || granted < seconds)
		return end_call(&call, fail_malformed());
	*lease = id;
	return end_call(&call, ETCD_DONE);
}

EtcdResult
etcd_lease_renew(int64 lease, int timeout_ms)
{
	Call call = begin_call(timeout_ms);

	return end_call(&call, renew(&call, lease));
}

EtcdResult
etcd_lease_revoke(int64 lease, int timeout_ms)
{
	Call call = begin_call(timeout_ms);
	Reply reply;

	if (lease == unconfirmed_lease)
		unconfirmed_lease = 0;
	return end_call(&call, ask(&call, "lease/revoke", lease_request(lease), &reply));
}
