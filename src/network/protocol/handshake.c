/*
 * handshake.c
 *	  The start of a link, in which the caller proves that it is a member.
 *
 * A link may act as any user, so logging in as the link role is not enough:
 * pg_hba.conf might trust anyone who claims to be it.  The caller signs a
 * random challenge with the cluster's secret.  The two ends also show each other their
 * incarnations, and what they remember of each other's progress.
 */
#include "postgres.h"

#include "common/hmac.h"
#include "common/sha2.h"
#include "libpq/pqcomm.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "network/codec/codec.h"
#include "network/protocol/internal.h"

/* What held when the caller was admitted, for handshake_recheck(). */
static char *proven_secret;
static int proven_node;
static int caller;
static uint64 caller_incarnation;

static void
sign(const char *secret, StringInfo challenge, uint8 *signature)
{
	pg_hmac_ctx *context = pg_hmac_create(PG_SHA256);

	if (context == NULL || pg_hmac_init(context, (const uint8 *) secret, strlen(secret)) < 0 ||
		pg_hmac_update(context, (uint8 *) challenge->data, challenge->len) < 0 ||
		pg_hmac_final(context, signature, PG_SHA256_DIGEST_LENGTH) < 0)
		elog(ERROR, "could not sign a challenge: %s", pg_hmac_error(context));
	pg_hmac_free(context);
}

void
handshake_write_challenge(StringInfo out)
{
	char challenge[CHALLENGE_LENGTH];

	if (!pg_strong_random(challenge, sizeof(challenge)))
		elog(ERROR, "could not generate a challenge");
	pq_sendbytes(out, challenge, sizeof(challenge));
	pq_sendint64(out, own_incarnation());
	protocol_write_offer(out);
}

uint64
handshake_write_answer(StringInfo out, StringInfo challenge, int node)
{
	const Cluster *cluster = cluster_get();
	uint8 signature[PG_SHA256_DIGEST_LENGTH];
	uint64 incarnation;

	sign(cluster->secret, challenge, signature);
	pq_sendbytes(out, (char *) signature, sizeof(signature));
	pq_getmsgbytes(challenge, CHALLENGE_LENGTH);
	incarnation = pq_getmsgint64(challenge);
	protocol_write_answer(out);
	pq_sendint32(out, node);
	pq_sendint32(out, cluster->self);
	pq_sendint64(out, own_incarnation());
	progress_show(out, node);
	return incarnation;
}

/* Takes the same time wherever they differ. */
static bool
signatures_equal(const uint8 *a, const uint8 *b)
{
	uint8 difference = 0;

	for (int i = 0; i < PG_SHA256_DIGEST_LENGTH; i++)
		difference |= a[i] ^ b[i];
	return difference == 0;
}

void
handshake_check_answer(StringInfo challenge, StringInfo answer)
{
	const Cluster *cluster = cluster_get();
	uint8 signature[PG_SHA256_DIGEST_LENGTH];

	/*
	 * The order matters.  Nothing is believed or told before the signature is right.  The rest of
	 * the answer can be read only if the versions agree.  And progress_check() can stop this node
	 * from serving, so it must hear neither a caller that meant another node, nor a copy.
	 */
	sign(cluster->secret, challenge, signature);
	if (!signatures_equal(signature, (uint8 *) pq_getmsgbytes(answer, sizeof(signature))))
		ereport(FATAL, errcode(ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION),
				errmsg("the caller is not a member of this node's cluster"));

	protocol_check_answer(answer);

	if (pq_getmsgint(answer, 4) != cluster->self)
		ereport(FATAL, errcode(ERRCODE_PROTOCOL_VIOLATION),
				errmsg("the server at this address is another member of cluster \"%s\"",
					   cluster->name));

	caller = (int) (pq_getmsgint(answer, 4) % MAX_NODES);
	caller_incarnation = pq_getmsgint64(answer);
	incarnation_admit(caller, caller_incarnation);
	progress_check(answer);

	proven_secret = MemoryContextStrdup(TopMemoryContext, cluster->secret);
	proven_node = cluster->self;
}

void
handshake_write_welcome(StringInfo out)
{
	progress_show(out, caller);
	pq_sendint32(out, 3 * sizeof(int32) + CANCEL_KEY_LENGTH);
	pq_sendint32(out, CANCEL_REQUEST_CODE);
	pq_sendint32(out, MyProcPid);
	send_cancel_key(out);
}

void
handshake_read_welcome(StringInfo welcome)
{
	progress_check(welcome);
	welcome->len -= welcome->cursor;
	memmove(welcome->data, welcome->data + welcome->cursor, welcome->len);
	welcome->cursor = 0;
}

void
handshake_recheck(void)
{
	const Cluster *cluster = catalog_ready() ? cluster_get() : NULL;

	if (cluster == NULL || cluster->secret == NULL || cluster->self != proven_node ||
		strcmp(cluster->secret, proven_secret) != 0)
		ereport(FATAL, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this server has left the cluster"));
	incarnation_admit(caller, caller_incarnation);
}
