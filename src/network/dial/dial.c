/*
 * dial.c
 *	  Reaching a server without blocking, for links and plain connections alike.
 *
 * libpq would block in the resolver, and would wait for a host that hangs without
 * ever trying the next.  So it gets one numeric address at a time, along with the
 * name for TLS.  Each such attempt has a head start on the next, and the first to
 * log in wins.
 */
#include "postgres.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "commands/dbcommands.h"
#include "common/hashfn.h"
#include "libpq/pqcomm.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/fd.h"
#include "storage/latch.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "base/util/shared_area.h"
#include "network/dial/internal.h"

#define MAX_HEAD_START_MS 250
#define GIVE_UP_CHECK_MS 100

typedef struct Attempt
{
	Endpoint endpoint;
	Moment started; /* zero until its turn has come */
	PGconn *conn;	/* NULL before that, and once it has failed or lost */
	bool writing;	/* or else it waits to read */
	bool answered;
	bool outrun; /* by the winner, in spite of its head start */
} Attempt;

typedef struct Host
{
	const Endpoint *endpoint;
	HostLookup *lookup; /* NULL if it needs none, or once that has ended */
	List *attempts;
} Host;

struct Dial
{
	MemoryContext context;
	MemoryContextCallback closer;
	Parameters parameters;

	/* Only a link's handshake would notice that an old address has another server now. */
	bool takes_old_addresses;

	List *hosts;
	List *attempts; /* of all hosts */
	Attempt *latest;
	Attempt *winner;
	Moment next_step; /* when there is something to do, even if nothing has arrived */
	DialState state;
	StringInfoData problems;
	bool found_no_slot;
};

int node_timeout = 5000;

/*
 * Hosts that have lately kept a process of this server waiting
 *
 * Hosts whose hashes collide share an entry, which can only change the order in which they are
 * tried.
 */

#define HUNG_ENTRIES 4096

/* After that, one connection finds out whether the host still hangs. */
#define HUNG_MEMORY_MS 60000

static pg_atomic_uint64 *hung_until;

static Size
entries_size(void)
{
	return HUNG_ENTRIES * sizeof(pg_atomic_uint64);
}

static void
attach_entries(const char *name, LWLock *lock)
{
	bool found;

	hung_until = ShmemInitStruct(name, entries_size(), &found);
	for (int i = 0; i < HUNG_ENTRIES && !found; i++)
		pg_atomic_init_u64(&hung_until[i], 0);
}

static uint32
hash_text(const char *text)
{
	return hash_bytes((const unsigned char *) text, (int) strlen(text));
}

static pg_atomic_uint64 *
entry_of(const Endpoint *endpoint)
{
	const char *place = endpoint->hostaddr[0] != '\0' ? endpoint->hostaddr : endpoint->host;

	return &hung_until[hash_combine(hash_text(place), hash_text(endpoint->port)) % HUNG_ENTRIES];
}

static void
host_note_hung(const Endpoint *endpoint, bool hung)
{
	pg_atomic_write_u64(entry_of(endpoint), hung ? after_milliseconds(HUNG_MEMORY_MS) : 0);
}

static bool
host_has_hung(const Endpoint *endpoint)
{
	return steady_clock() < (Moment) pg_atomic_read_u64(entry_of(endpoint));
}

/* Dials */

void
dial_init(void)
{
	static const SharedArea area = {"colocate hung hosts", entries_size, attach_entries};

	DefineCustomIntVariable(
		"colocate.node_timeout", "How long another node may take to give a sign of life.", NULL,
		&node_timeout, node_timeout, 100, 3600 * 1000, PGC_SUSET, GUC_UNIT_MS, NULL, NULL, NULL);
	resolver_init();
	shared_area_register(&area);
}

static void
close_attempt(Attempt *attempt)
{
	if (attempt->conn == NULL)
		return;
	PQfinish(attempt->conn);
	ReleaseExternalFD();
	attempt->conn = NULL;
}

static void
close_attempts(void *dial)
{
	ListCell *cell;

	foreach (cell, ((Dial *) dial)->attempts)
		close_attempt(lfirst(cell));
}

/* Further lines are libpq's general advice. */
static void
add_problem(Dial *dial, const char *problem)
{
	appendStringInfo(&dial->problems, "%s%.*s", dial->problems.len > 0 ? "; " : "",
					 (int) strcspn(problem, "\n"), problem);
}

static void
add_attempt(Dial *dial, Host *host, const char *hostaddr)
{
	Attempt *attempt;
	ListCell *cell;

	foreach (cell, host->attempts)
		if (strcmp(((Attempt *) lfirst(cell))->endpoint.hostaddr, hostaddr) == 0)
			return;
	attempt = palloc0(sizeof(Attempt));
	attempt->endpoint = *host->endpoint;
	attempt->endpoint.hostaddr = pstrdup(hostaddr);
	host->attempts = lappend(host->attempts, attempt);
	dial->attempts = lappend(dial->attempts, attempt);
}

static void
add_host(Dial *dial, const Endpoint *endpoint)
{
	Host *host = palloc0(sizeof(Host));

	host->endpoint = endpoint;
	dial->hosts = lappend(dial->hosts, host);
	if (endpoint_needs_lookup(endpoint))
	{
		host->lookup = lookup_find(endpoint->host);
		lookup_start(host->lookup);
	}
	else
		add_attempt(dial, host, endpoint->hostaddr);
}

/* The overrides are pairs of a keyword and a value, up to a NULL. */
static Dial *
create_dial(const char *conninfo, const char *const *overrides)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "colocate dial", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Dial *dial = palloc0(sizeof(Dial));
	Parameters *parameters = &dial->parameters;
	ListCell *cell;

	dial->context = context;
	dial->closer = (MemoryContextCallback){.func = close_attempts, .arg = dial};
	MemoryContextRegisterResetCallback(context, &dial->closer);
	initStringInfo(&dial->problems);

	parameters_set(parameters, "dbname", get_database_name(MyDatabaseId));
	parameters_set(parameters, "keepalives_idle", "5");
	parameters_set(parameters, "keepalives_interval", "2");
	parameters_set(parameters, "keepalives_count", "5");
	parameters_read(parameters, conninfo);
	parameters_set(parameters, "client_encoding", GetDatabaseEncodingName());
	for (; *overrides != NULL; overrides += 2)
		parameters_set(parameters, pstrdup(overrides[0]), pstrdup(overrides[1]));

	foreach (cell, parameters_endpoints(parameters))
		add_host(dial, lfirst(cell));
	if (dial->hosts == NIL)
		add_problem(dial, "the lists of hosts, host addresses and ports differ in length");

	MemoryContextSwitchTo(caller);

	/* Only now does the dial outlast its caller's memory, so an error above leaks nothing. */
	MemoryContextSetParent(context, TopMemoryContext);
	return dial;
}

Dial *
dial_start(const char *conninfo)
{
	return create_dial(conninfo, (const char *[]){"application_name", "colocate", NULL});
}

Dial *
dial_start_link(const char *conninfo, SlotClass class, SlotNeed need)
{
	const Cluster *cluster = cluster_get();
	Dial *dial;

	Assert(cluster->link_role != NULL && cluster->secret != NULL);
	dial = create_dial(conninfo, (const char *[]){"user", cluster->link_role, "password",
												  link_password(cluster->secret),
												  "application_name", slot_login_name(class, need),
												  "target_session_attrs", "primary", NULL});
	dial->takes_old_addresses = true;
	return dial;
}

static Moment
end_of_patience(const HostLookup *lookup)
{
	return lookup->started + LOOKUP_PATIENCE_MS;
}

/* Adds attempts for the addresses that have become known. */
static void
follow_lookup(Dial *dial, Host *host)
{
	const HostLookup *lookup = host->lookup;
	bool found = !lookup->pending && lookup->problem == NULL;
	HostAddresses addresses;

	if ((found || dial->takes_old_addresses) && lookup_addresses(lookup, &addresses))
		for (int i = 0; i < addresses.count; i++)
			add_attempt(dial, host, addresses.items[i]);
	if (lookup->pending)
		return;
	if (!found && host->attempts == NIL)
		add_problem(dial, psprintf("could not translate host name \"%s\" to address: %s",
								   lookup->name, lookup->problem));
	host->lookup = NULL;
}

static void
log_notice(void *arg, const PGresult *notice)
{
	/* An interrupt must not jump out of libpq. */
	HOLD_INTERRUPTS();
	elog(DEBUG1, "another server says: %s", PQresultErrorMessage(notice));
	RESUME_INTERRUPTS();
}

/*
 * libpq tells the SQLSTATE of a failed login only within a verbose message, as in
 * "FATAL:  53300: text".  It is taken out again, since it is not that of our own error.
 */
static void
fail_attempt(Dial *dial, Attempt *attempt)
{
	char *message = pstrdup(PQerrorMessage(attempt->conn));
	char *state = strstr(message, ":  ");

	dial->found_no_slot |= strstr(message, ":  53300: ") != NULL;
	if (state != NULL)
	{
		state += strlen(":  ");
		if (strspn(state, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") == 5 &&
			strncmp(state + 5, ": ", 2) == 0)
			memmove(state, state + 7, strlen(state + 7) + 1);
	}
	add_problem(dial, message);
	close_attempt(attempt);
}

static void
start_attempt(Dial *dial, Attempt *attempt)
{
	Parameters *parameters = &dial->parameters;

	parameters_set(parameters, "host", attempt->endpoint.host);
	parameters_set(parameters, "hostaddr", attempt->endpoint.hostaddr);
	parameters_set(parameters, "port", attempt->endpoint.port);
	if (!AcquireExternalFD())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
				errmsg("too many open files to connect to another node"),
				errhint("Raise max_files_per_process or the limit on open files."));
	attempt->conn = PQconnectStartParams(parameters->keywords, parameters->values, false);
	if (attempt->conn == NULL)
	{
		ReleaseExternalFD();
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	}
	PQsetNoticeReceiver(attempt->conn, log_notice, NULL);
	PQsetErrorVerbosity(attempt->conn, PQERRORS_VERBOSE);
	attempt->started = steady_clock();
	attempt->writing = true;
	dial->latest = attempt;
	if (PQstatus(attempt->conn) == CONNECTION_BAD)
		fail_attempt(dial, attempt);
}

static bool
is_ready(const Attempt *attempt)
{
	struct pollfd watched = {PQsocket(attempt->conn), attempt->writing ? POLLOUT : POLLIN};

	return poll(&watched, 1, 0) > 0;
}

static void
continue_attempt(Dial *dial, Attempt *attempt)
{
	while (attempt->conn != NULL && dial->winner == NULL && is_ready(attempt))
	{
		PostgresPollingStatusType status = PQconnectPoll(attempt->conn);

		attempt->answered |= !attempt->writing;
		attempt->writing = status == PGRES_POLLING_WRITING;
		if (status == PGRES_POLLING_OK)
			dial->winner = attempt;
		else if (status == PGRES_POLLING_FAILED)
			fail_attempt(dial, attempt);
	}
}

/* Half of the timeout is left for the last attempt. */
static int
head_start(const Dial *dial)
{
	return Min(MAX_HEAD_START_MS, node_timeout / Max(10, 2 * list_length(dial->attempts)));
}

/*
 * The attempt whose turn it is, in the order of the hosts.  Those that have hung
 * come last, and a name that is about to be resolved keeps its place.
 */
static Attempt *
next_attempt(const Dial *dial)
{
	Attempt *last_resort = NULL;
	ListCell *host_cell;
	ListCell *cell;

	foreach (host_cell, dial->hosts)
	{
		const Host *host = lfirst(host_cell);

		if (host->attempts == NIL && host->lookup != NULL &&
			steady_clock() < end_of_patience(host->lookup))
			return NULL;
		foreach (cell, host->attempts)
		{
			Attempt *attempt = lfirst(cell);

			if (attempt->started == 0 && !host_has_hung(&attempt->endpoint))
				return attempt;
			if (attempt->started == 0 && last_resort == NULL)
				last_resort = attempt;
		}
	}
	return last_resort;
}

static void
start_due_attempts(Dial *dial)
{
	Attempt *attempt;

	while ((attempt = next_attempt(dial)) != NULL)
	{
		if (dial->latest != NULL && dial->latest->conn != NULL &&
			!has_lasted(dial->latest->started, head_start(dial)))
		{
			dial->next_step = Min(dial->next_step, dial->latest->started + head_start(dial));
			return;
		}
		start_attempt(dial, attempt);
	}
}

/*
 * Once the last known addresses have refused, a slow lookup is not awaited: it
 * would make a node that is down look like one that hangs.  The next dial gets its
 * answer.
 */
static bool
can_still_connect(const Dial *dial)
{
	ListCell *cell;

	foreach (cell, dial->attempts)
		if (((Attempt *) lfirst(cell))->conn != NULL)
			return true;
	foreach (cell, dial->hosts)
		if (((Host *) lfirst(cell))->lookup != NULL && ((Host *) lfirst(cell))->attempts == NIL)
			return true;
	return dial->next_step != NEVER;
}

static void
end_race(Dial *dial)
{
	ListCell *cell;

	foreach (cell, dial->attempts)
	{
		Attempt *attempt = lfirst(cell);

		if (attempt == dial->winner)
			continue;
		attempt->outrun = attempt->conn != NULL && attempt->started < dial->winner->started;
		close_attempt(attempt);
	}
	PQsetErrorVerbosity(dial->winner->conn, PQERRORS_DEFAULT);
	PQsetnonblocking(dial->winner->conn, true);
	dial->state = DIAL_CONNECTED;
}

DialState
dial_continue(Dial *dial)
{
	Moment now = steady_clock();
	MemoryContext caller;
	ListCell *cell;

	if (dial->state != DIAL_PENDING)
		return dial->state;
	caller = MemoryContextSwitchTo(dial->context);
	dial->next_step = NEVER;

	resolver_collect();
	foreach (cell, dial->hosts)
	{
		Host *host = lfirst(cell);

		if (host->lookup != NULL)
			follow_lookup(dial, host);
		if (host->lookup != NULL && now < end_of_patience(host->lookup))
			dial->next_step = Min(dial->next_step, end_of_patience(host->lookup));
	}
	foreach (cell, dial->attempts)
		continue_attempt(dial, lfirst(cell));

	if (dial->winner != NULL)
		end_race(dial);
	else
	{
		start_due_attempts(dial);
		if (!can_still_connect(dial))
			dial->state = DIAL_FAILED;
	}
	MemoryContextSwitchTo(caller);
	return dial->state;
}

/* Adds the sockets of a dial, and returns when it must go on without them. */
static Moment
watch_dial(const Dial *dial, WaitEventSet *set, bool *needs_resolver)
{
	ListCell *cell;

	foreach (cell, dial->attempts)
	{
		const Attempt *attempt = lfirst(cell);

		if (attempt->conn != NULL)
			AddWaitEventToSet(set, attempt->writing ? WL_SOCKET_WRITEABLE : WL_SOCKET_READABLE,
							  PQsocket(attempt->conn), NULL, NULL);
	}
	if (dial->state != DIAL_PENDING)
		return NEVER;
	foreach (cell, dial->hosts)
	{
		const HostLookup *lookup = ((Host *) lfirst(cell))->lookup;

		/* Another dial may have collected its answer. */
		if (lookup != NULL && !lookup->pending)
			return 0;
		*needs_resolver |= lookup != NULL;
	}
	return dial->next_step;
}

void
dials_await(Dial *const *dials, int count, long timeout)
{
	bool needs_resolver = false;
	int size = 3;
	WaitEventSet *set;
	WaitEvent event;

	for (int i = 0; i < count; i++)
		size += list_length(dials[i]->attempts);

	/* The sockets change from one step to the next. */
	set = create_lasting_wait_set(size);
	PG_TRY();
	{
		long left = timeout;

		AddWaitEventToSet(set, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, NULL);
		AddWaitEventToSet(set, WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, NULL, NULL);
		for (int i = 0; i < count; i++)
		{
			long its_own = milliseconds_until(watch_dial(dials[i], set, &needs_resolver));

			left = Min(left, its_own);
		}
		if (needs_resolver)
			AddWaitEventToSet(set, WL_SOCKET_READABLE, resolver_socket(), NULL, NULL);
		if (WaitEventSetWait(set, left, &event, 1, PG_WAIT_EXTENSION) == 1 &&
			(event.events & WL_LATCH_SET))
			ResetLatch(MyLatch);
	}
	PG_FINALLY();
	{
		FreeWaitEventSet(set);
	}
	PG_END_TRY();
	CHECK_FOR_INTERRUPTS();
}

DialState
dial_complete(Dial *dial, Moment deadline)
{
	while (dial_continue(dial) == DIAL_PENDING && steady_clock() < deadline)
		dials_await(&dial, 1, milliseconds_until(deadline));
	return dial->state;
}

bool
dial_is_answered(const Dial *dial)
{
	ListCell *cell;

	foreach (cell, dial->attempts)
		if (((Attempt *) lfirst(cell))->conn != NULL && ((Attempt *) lfirst(cell))->answered)
			return true;
	return false;
}

bool
dial_found_no_slot(const Dial *dial)
{
	return dial->state == DIAL_FAILED && dial->found_no_slot;
}

PGconn *
dial_connection(const Dial *dial)
{
	return dial->state == DIAL_CONNECTED ? dial->winner->conn : NULL;
}

const char *
dial_problem(const Dial *dial)
{
	ListCell *cell;

	if (dial->state == DIAL_FAILED)
		return dial->problems.data;
	if (dial->attempts == NIL)
		foreach (cell, dial->hosts)
			if (((Host *) lfirst(cell))->lookup != NULL)
				return "Its host name was not resolved within colocate.node_timeout.";
	return "It did not answer within colocate.node_timeout.";
}

void
dial_approve(const Dial *dial)
{
	ListCell *cell;

	Assert(dial->state == DIAL_CONNECTED);
	foreach (cell, dial->attempts)
		if (((Attempt *) lfirst(cell))->outrun)
			host_note_hung(&((Attempt *) lfirst(cell))->endpoint, true);
	host_note_hung(&dial->winner->endpoint, false);
}

void
dial_finish(Dial *dial)
{
	MemoryContextDelete(dial->context);
}

/* A pending cancel counts as the event, so that the caller gets to process it. */
static bool
wait_for_socket(pgsocket sock, int event, Moment deadline, bool (*give_up)(void *), void *arg)
{
	for (;;)
	{
		long timeout = milliseconds_until(deadline);
		int result;

		if ((QueryCancelPending || ProcDiePending) && INTERRUPTS_CAN_BE_PROCESSED())
			return true;
		result = WaitLatchOrSocket(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | WL_TIMEOUT | event,
								   sock, Min(timeout, GIVE_UP_CHECK_MS), PG_WAIT_EXTENSION);
		if (result & event)
			return true;
		if (timeout == 0 || (give_up != NULL && give_up(arg)))
			return false;
		ResetLatch(MyLatch);
	}
}

bool
dial_knock(PGconn *conn, StringInfo packet, int timeout, bool (*give_up)(void *), void *arg)
{
	Moment deadline = after_milliseconds(timeout);
	SockAddr peer = {.salen = sizeof(peer.addr)};
	pgsocket sock;
	bool answered = true;

	/* Trouble on this side says nothing against the server. */
	if (getpeername(PQsocket(conn), (struct sockaddr *) &peer.addr, &peer.salen) != 0)
		return true;
	sock = socket(peer.addr.ss_family, SOCK_STREAM, 0);
	if (sock == PGINVALID_SOCKET)
		return true;

	if (pg_set_noblock(sock) &&
		(connect(sock, (struct sockaddr *) &peer.addr, peer.salen) == 0 || errno == EINPROGRESS))
	{
		answered = wait_for_socket(sock, WL_SOCKET_WRITEABLE, deadline, give_up, arg);
		if (answered && (packet == NULL || send(sock, packet->data, packet->len, 0) > 0) &&
			shutdown(sock, SHUT_WR) == 0)
			answered = wait_for_socket(sock, WL_SOCKET_READABLE, deadline, give_up, arg);
	}
	closesocket(sock);
	return answered;
}

ErrorData
result_to_error(const PGresult *result, int elevel)
{
	const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
	ErrorData error = {
		.elevel = elevel, .filename = __FILE__, .lineno = __LINE__, .funcname = __func__};

	error.sqlerrcode = state && strlen(state) == 5
						   ? MAKE_SQLSTATE(state[0], state[1], state[2], state[3], state[4])
						   : ERRCODE_CONNECTION_FAILURE;
	error.message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
	if (error.message == NULL)
		error.message = PQresultErrorMessage(result);
	error.detail = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL);
	error.hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);
	return error;
}
