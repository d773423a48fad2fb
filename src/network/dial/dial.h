/*
 * dial.h
 *	  Logging in to another server without blocking, and keeping connection slots for that.
 *
 * A dial (dial.c) takes a connection string apart (conninfo.c), has its host names looked up in
 * threads (resolver.c), and tries the addresses until one logs in.  A link logs in with a password
 * that secret.c derives.  On the server that is dialed, slots.c decides whether the login may have
 * one of the last connection slots.
 */
#ifndef COLOCATE_DIAL_H
#define COLOCATE_DIAL_H

#include "lib/stringinfo.h"
#include "libpq-fe.h"
#include "libpq/libpq-be.h"

#include "base/util/clock.h"

/* --- slots.c: Keeps connection slots for the links that the cluster cannot do without. */

/* Whom a link works for.  Each class may also take the slots of those before it. */
typedef enum SlotClass
{
	SLOT_ORDINARY,
	SLOT_SUPERUSER,
	SLOT_BACKGROUND
} SlotClass;

/* Why a link is opened.  For each need but the first, a full server has one spare slot. */
typedef enum SlotNeed
{
	NEED_FIRST,	  /* its transaction has no link yet, and has not written */
	NEED_FURTHER, /* it has a slot or locks, which others may be waiting for */
	NEED_BRIEF	  /* for HANDLER_BRIEF requests */
} SlotNeed;

/* How short of slots a server is. */
typedef enum Crowding
{
	CROWDING_NONE,
	CROWDING_TIGHT, /* few are left */
	CROWDING_FULL	/* a login has just found none */
} Crowding;

/* For how long a login that has found no slot makes its server count as full. */
#define FULL_MEMORY_MS 500

/* colocate.slot_timeout, in milliseconds. */
extern int slot_timeout;

/* That of the links which this process opens.  A link's backend has that of its link. */
extern SlotClass own_slot_class;

/* The application_name by which a link declares its class and need at login. */
extern const char *slot_login_name(SlotClass class, SlotNeed need);

/* For a new link backend.  Just after a restart, its login may have been taken for a client's. */
extern void slots_adopt_class(void);

/* For a link backend's replies: the state of this server, and whether the link should make room. */
extern Crowding slots_crowding(void);
extern bool slot_is_wanted(void);

/* The database is gone, or in no cluster any more. */
extern void slots_release(Oid database);

/* --- dial.c: Reaching a server without blocking, for links and plain connections alike. */

/* colocate.node_timeout, in milliseconds. */
extern int node_timeout;

/* A connection, or the attempts to make it.  It lasts until dial_finish(), even after an error. */
typedef struct Dial Dial;

typedef enum DialState
{
	DIAL_PENDING,
	DIAL_CONNECTED,
	DIAL_FAILED
} DialState;

/* Logs in as the connection string says. */
extern Dial *dial_start(const char *conninfo);

/* Logs in as the link role, which the cluster must have, and passes over standbys. */
extern Dial *dial_start_link(const char *conninfo, SlotClass class, SlotNeed need);

/* Does what can be done without waiting. */
extern DialState dial_continue(Dial *dial);

/*
 * Waits until a pending dial can continue, a connected one has input, or the
 * latch is set.  Then it takes interrupts.
 */
extern void dials_await(Dial *const *dials, int count, long timeout);

/* Continues and waits, until the dial is no longer pending or the deadline has passed. */
extern DialState dial_complete(Dial *dial, Moment deadline);

/* Whether a server is in the middle of the login, or beyond it. */
extern bool dial_is_answered(const Dial *dial);

/* Whether it has failed, and a server has said that it has no connection slot. */
extern bool dial_found_no_slot(const Dial *dial);

/* NULL unless it is connected.  The connection is in nonblocking mode. */
extern PGconn *dial_connection(const Dial *dial);

/* Why each host has failed, or else why it is still pending. */
extern const char *dial_problem(const Dial *dial);

/* Says that the server is the right one, so that later dials try it before those that hung. */
extern void dial_approve(const Dial *dial);

extern void dial_finish(Dial *dial);

/*
 * Opens a bare connection to the server, sends the packet if there is one, and
 * waits for the server to hang up.  That takes no connection slot.  Returns
 * false if the server stays silent for that long, or until "give_up", which may
 * be NULL, says so.
 */
extern bool dial_knock(PGconn *conn, StringInfo packet, int timeout, bool (*give_up)(void *),
					   void *arg);

/* The message points into the result. */
extern ErrorData result_to_error(const PGresult *result, int elevel);

/* --- resolver.c
 * Looks up host names without blocking, and remembers their last known addresses.
 */

#define MAX_HOST_ADDRESSES 16
#define HOST_ADDRESS_SIZE 64

/* In numeric form, and in the resolver's order. */
typedef struct HostAddresses
{
	int count;
	char items[MAX_HOST_ADDRESSES][HOST_ADDRESS_SIZE];
} HostAddresses;

/* What this process knows about a name.  It lasts as long as the process. */
typedef struct HostLookup
{
	char *name;
	Moment started; /* the latest lookup; zero before the first */
	bool pending;
	const char *problem; /* why the latest lookup failed, or NULL */
} HostLookup;

extern bool host_is_numeric(const char *host);

extern HostLookup *lookup_find(const char *name);

/* Asks the resolver, unless this process is still waiting for its answer. */
extern void lookup_start(HostLookup *lookup);

/*
 * Gives the addresses that any process of the server has last found, if any.
 * Returns false if the pending lookup is worth waiting for, as it will probably
 * end within LOOKUP_PATIENCE_MS.
 */
extern bool lookup_addresses(const HostLookup *lookup, HostAddresses *addresses);

/* Takes in the answers that have come. */
extern void resolver_collect(void);

/* Readable when there is something to collect.  Valid once a lookup is pending. */
extern pgsocket resolver_socket(void);

/* --- secret.c: The forms in which the cluster's secret may cross a network. */

/* The link role's password, from which the secret cannot be found. */
extern char *link_password(const char *secret);

/*
 * Handing the secret to a server that has no other in common with this one.  The
 * receiving backend makes an offer, the sender seals the secret for that offer,
 * and the same backend unseals it.  All are text.
 */
extern char *secret_make_offer(void);
extern char *secret_seal(const char *secret, const char *offer);
extern char *secret_unseal(const char *sealed);

#endif
