/*
 * hung_hosts.c
 *	  Which hosts have lately kept a process of this server waiting.
 *
 * Hosts whose hashes collide share an entry, which can only change the order in
 * which they are tried.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "port/atomics.h"

#include "base/util/clock.h"
#include "base/util/shared_area.h"
#include "network/dial/internal.h"

#define ENTRIES 4096

/* After that, one connection finds out whether the host still hangs. */
#define MEMORY_MS 60000

static pg_atomic_uint64 *hung_until;

static Size
entries_size(void)
{
	return ENTRIES * sizeof(pg_atomic_uint64);
}

static void
attach_entries(const char *name, LWLock *lock)
{
	bool found;

	hung_until = ShmemInitStruct(name, entries_size(), &found);
	for (int i = 0; i < ENTRIES && !found; i++)
		pg_atomic_init_u64(&hung_until[i], 0);
}

void
hung_hosts_init(void)
{
	static const SharedArea area = {"colocate hung hosts", entries_size, attach_entries};

	shared_area_register(&area);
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

	return &hung_until[hash_combine(hash_text(place), hash_text(endpoint->port)) % ENTRIES];
}

void
host_note_hung(const Endpoint *endpoint, bool hung)
{
	pg_atomic_write_u64(entry_of(endpoint), hung ? after_milliseconds(MEMORY_MS) : 0);
}

bool
host_has_hung(const Endpoint *endpoint)
{
	return steady_clock() < (Moment) pg_atomic_read_u64(entry_of(endpoint));
}
