/*
 * resolver.c
 *	  Looks up host names without blocking, and remembers their last known addresses.
 *
 * getaddrinfo() has no timeout and cannot be interrupted, so each call gets a
 * thread.  That has all signals blocked, calls nothing of PostgreSQL's, and shares
 * no memory with the backend: it owns its question, and writes its answer to a pipe.
 */
#include "postgres.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "nodes/pg_list.h"
#include "storage/fd.h"
#include "utils/memutils.h"

#include "base/util/shared_area.h"
#include "network/dial/internal.h"

#define MAX_KNOWN_HOSTS 256

/* No name in the DNS is longer. */
#define HOST_NAME_SIZE 256

typedef struct Question
{
	HostLookup *lookup; /* only handed back */
	int pipe;
	char name[HOST_NAME_SIZE];
} Question;

typedef struct Answer
{
	HostLookup *lookup;
	Moment ended;
	int error;
	HostAddresses addresses;
} Answer;

StaticAssertDecl(sizeof(Answer) <= PIPE_BUF, "the answers of two threads must not mix");

typedef struct KnownHost
{
	char name[HOST_NAME_SIZE];
	Moment asked; /* the start of the lookup that found the addresses */
	bool slow;
	HostAddresses addresses;
} KnownHost;

static KnownHost *known_hosts;
static LWLock *known_hosts_lock;

static List *lookups;
static int answer_pipe[2] = {-1, -1};

static Size
known_hosts_size(void)
{
	return MAX_KNOWN_HOSTS * sizeof(KnownHost);
}

static void
attach_known_hosts(const char *name, LWLock *lock)
{
	bool found;

	known_hosts = ShmemInitStruct(name, known_hosts_size(), &found);
	known_hosts_lock = lock;
	if (!found)
		memset(known_hosts, 0, known_hosts_size());
}

void
resolver_init(void)
{
	static const SharedArea area = {"colocate host names", known_hosts_size, attach_known_hosts};

	shared_area_register(&area);
}

bool
host_is_numeric(const char *host)
{
	struct in6_addr address;

	return inet_pton(AF_INET, host, &address) == 1 || inet_pton(AF_INET6, host, &address) == 1;
}

/* The thread. */
static void *
answer_question(void *argument)
{
	Question *question = argument;
	struct addrinfo hints = {.ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
	struct addrinfo *found;
	Answer answer = {.lookup = question->lookup};
	HostAddresses *addresses = &answer.addresses;

	answer.error = getaddrinfo(question->name, NULL, &hints, &found);
	if (answer.error == 0)
	{
		for (struct addrinfo *item = found; item != NULL; item = item->ai_next)
			if (addresses->count < MAX_HOST_ADDRESSES &&
				getnameinfo(item->ai_addr, item->ai_addrlen, addresses->items[addresses->count],
							HOST_ADDRESS_SIZE, NULL, 0, NI_NUMERICHOST) == 0)
				addresses->count++;
		freeaddrinfo(found);
		if (addresses->count == 0)
			answer.error = EAI_NONAME;
	}
	answer.ended = steady_clock();
	while (write(question->pipe, &answer, sizeof(answer)) < 0 && errno == EINTR)
		continue;
	free(question);
	return NULL;
}

static bool
open_answer_pipe(void)
{
	if (answer_pipe[0] >= 0)
		return true;
	if (pipe2(answer_pipe, O_CLOEXEC) != 0)
		return false;
	if (!pg_set_noblock(answer_pipe[0]))
		elog(FATAL, "could not set the resolver's pipe to nonblocking mode: %m");
	ReserveExternalFD();
	ReserveExternalFD();
	return true;
}

/*
 * A thread inherits the signal mask, so all signals are blocked before it starts.  If it blocked
 * them itself, one of PostgreSQL's handlers could run in it first.
 */
static bool
start_thread(Question *question)
{
	sigset_t all;
	sigset_t before;
	pthread_t thread;
	bool started;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	started = pthread_create(&thread, NULL, answer_question, question) == 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (started)
		pthread_detach(thread);
	return started;
}

HostLookup *
lookup_find(const char *name)
{
	MemoryContext caller;
	HostLookup *lookup;
	ListCell *cell;

	foreach (cell, lookups)
		if (strcmp(((HostLookup *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);

	caller = MemoryContextSwitchTo(TopMemoryContext);
	lookup = palloc0(sizeof(HostLookup));
	lookup->name = pstrdup(name);
	lookups = lappend(lookups, lookup);
	MemoryContextSwitchTo(caller);
	return lookup;
}

void
lookup_start(HostLookup *lookup)
{
	Question *question;

	resolver_collect();
	if (lookup->pending)
		return;
	lookup->started = steady_clock();
	if (strlen(lookup->name) >= HOST_NAME_SIZE)
	{
		lookup->problem = "the name is too long";
		return;
	}

	if (open_answer_pipe() && (question = malloc(sizeof(Question))) != NULL)
	{
		*question = (Question){.lookup = lookup, .pipe = answer_pipe[1]};
		strlcpy(question->name, lookup->name, sizeof(question->name));
		lookup->pending = start_thread(question);
		if (!lookup->pending)
			free(question);
	}
	lookup->problem = lookup->pending ? NULL : "out of threads, open files or memory";
}

static KnownHost *
find_known_host(const char *name)
{
	Assert(LWLockHeldByMe(known_hosts_lock));
	for (KnownHost *host = known_hosts; host < known_hosts + MAX_KNOWN_HOSTS; host++)
		if (strcmp(host->name, name) == 0)
			return host;
	return NULL;
}

static KnownHost *
replace_oldest_host(const char *name)
{
	KnownHost *oldest = known_hosts;

	for (KnownHost *host = known_hosts; host < known_hosts + MAX_KNOWN_HOSTS; host++)
		if (host->asked < oldest->asked)
			oldest = host;
	memset(oldest, 0, sizeof(KnownHost));
	strlcpy(oldest->name, name, sizeof(oldest->name));
	return oldest;
}

static void
take_answer(const Answer *answer)
{
	HostLookup *lookup = answer->lookup;
	KnownHost *host;

	lookup->pending = false;
	lookup->problem = answer->error != 0 ? gai_strerror(answer->error) : NULL;

	LWLockAcquire(known_hosts_lock, LW_EXCLUSIVE);
	host = find_known_host(lookup->name);
	if (host == NULL && answer->error == 0)
		host = replace_oldest_host(lookup->name);

	/* An answer may have lain in the pipe while other processes got later ones. */
	if (host != NULL && host->asked <= lookup->started)
	{
		host->slow = answer->ended - lookup->started >= LOOKUP_PATIENCE_MS;
		if (answer->error == 0)
		{
			host->asked = lookup->started;
			host->addresses = answer->addresses;
		}
	}
	LWLockRelease(known_hosts_lock);
}

void
resolver_collect(void)
{
	Answer answer;

	while (answer_pipe[0] >= 0 && read(answer_pipe[0], &answer, sizeof(answer)) == sizeof(answer))
		take_answer(&answer);
}

bool
lookup_addresses(const HostLookup *lookup, HostAddresses *addresses)
{
	bool overdue = lookup->pending && has_lasted(lookup->started, LOOKUP_PATIENCE_MS);
	bool slow = overdue;
	KnownHost *host;

	addresses->count = 0;
	LWLockAcquire(known_hosts_lock, overdue ? LW_EXCLUSIVE : LW_SHARED);
	if ((host = find_known_host(lookup->name)) != NULL)
	{
		if (overdue && host->asked <= lookup->started)
			host->slow = true;
		slow |= host->slow;
		*addresses = host->addresses;
	}
	LWLockRelease(known_hosts_lock);
	return !lookup->pending || slow;
}

pgsocket
resolver_socket(void)
{
	return answer_pipe[0];
}
