/*
 * secret.c
 *	  The forms in which the cluster's secret may cross a network.
 *
 * libpq sends a password in clear if the server asks for that, so links log in
 * with a hash of the secret.  Whoever overhears it still cannot shake hands.
 *
 * A new node needs the secret itself.  The two servers agree on a key by
 * elliptic-curve Diffie-Hellman, with key pairs that are used once.  That defeats
 * whoever listens.  Only a verified certificate defeats whoever poses as the server.
 */
#include "postgres.h"

#ifdef USE_OPENSSL
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/x509.h>
#endif

#include "common/cryptohash.h"
#include "common/sha2.h"
#include "lib/stringinfo.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"

#include "network/dial/dial.h"

static void
hash(const void *data, size_t length, uint8 digest[PG_SHA256_DIGEST_LENGTH])
{
	pg_cryptohash_ctx *context = pg_cryptohash_create(PG_SHA256);

	if (context == NULL || pg_cryptohash_init(context) < 0 ||
		pg_cryptohash_update(context, data, length) < 0 ||
		pg_cryptohash_final(context, digest, PG_SHA256_DIGEST_LENGTH) < 0)
		elog(ERROR, "could not compute a hash: %s", pg_cryptohash_error(context));
	pg_cryptohash_free(context);
}

static char *
to_hex(const void *data, size_t length)
{
	char *text = palloc0(2 * length + 1);

	hex_encode(data, length, text);
	return text;
}

/* The handshake signs any challenge with an HMAC, so this must not be one. */
char *
link_password(const char *secret)
{
	char *text = psprintf("colocate login %s", secret);
	uint8 digest[PG_SHA256_DIGEST_LENGTH];

	hash(text, strlen(text), digest);
	pfree(text);
	return to_hex(digest, sizeof(digest));
}

/* A server that was built without OpenSSL offers no key, and the secret is then sent as it is. */
#define NO_KEY ""

#ifdef USE_OPENSSL

#define AGREED_KEY_LENGTH 32
#define MAX_PUBLIC_KEY_LENGTH 512

/* Kept here so that an error cannot leak more than one. */
static EVP_PKEY *key_pair;

static StringInfo
from_hex(const char *text)
{
	StringInfo bytes = makeStringInfo();

	enlargeStringInfo(bytes, (int) strlen(text));
	bytes->len = (int) hex_decode(text, strlen(text), bytes->data);
	bytes->data[bytes->len] = '\0';
	return bytes;
}

static void
drop_key_pair(void)
{
	EVP_PKEY_free(key_pair);
	key_pair = NULL;
}

/* Returns the public key. */
static char *
make_key_pair(void)
{
	EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_id(EVP_PKEY_EC, NULL);
	uint8 public_key[MAX_PUBLIC_KEY_LENGTH];
	uint8 *end = public_key;
	bool made;

	drop_key_pair();
	made = context != NULL && EVP_PKEY_keygen_init(context) > 0 &&
		   EVP_PKEY_CTX_set_ec_paramgen_curve_nid(context, NID_X9_62_prime256v1) > 0 &&
		   EVP_PKEY_keygen(context, &key_pair) > 0 &&
		   i2d_PUBKEY(key_pair, NULL) <= MAX_PUBLIC_KEY_LENGTH && i2d_PUBKEY(key_pair, &end) > 0;
	EVP_PKEY_CTX_free(context);
	ERR_clear_error();
	if (!made)
		elog(ERROR, "could not generate a key pair");
	return to_hex(public_key, end - public_key);
}

/* Uses up the key pair. */
static void
agree_on_key(const char *public_key, uint8 key[AGREED_KEY_LENGTH])
{
	StringInfo encoded = from_hex(public_key);
	const uint8 *start = (const uint8 *) encoded->data;
	EVP_PKEY *theirs = d2i_PUBKEY(NULL, &start, encoded->len);
	EVP_PKEY_CTX *context = key_pair != NULL ? EVP_PKEY_CTX_new(key_pair, NULL) : NULL;
	size_t length = AGREED_KEY_LENGTH;
	bool agreed = theirs != NULL && context != NULL && EVP_PKEY_derive_init(context) > 0 &&
				  EVP_PKEY_derive_set_peer(context, theirs) > 0 &&
				  EVP_PKEY_derive(context, key, &length) > 0 && length == AGREED_KEY_LENGTH;

	EVP_PKEY_CTX_free(context);
	EVP_PKEY_free(theirs);
	drop_key_pair();
	ERR_clear_error();
	if (!agreed)
		ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
				errmsg("could not agree on a key for the cluster's secret"),
				errhint("Add nodes with colocate.add_node()."));
}

/* Encrypts or decrypts, with a pad that ANSI X9.63's function derives from the agreed key. */
static void
apply_pad(StringInfo data, const char *public_key)
{
	uint8 seed[AGREED_KEY_LENGTH + sizeof(uint32)];
	uint8 pad[PG_SHA256_DIGEST_LENGTH];

	agree_on_key(public_key, seed);
	for (int i = 0; i < data->len; i++)
	{
		if (i % sizeof(pad) == 0)
		{
			uint32 counter = pg_hton32(i / sizeof(pad) + 1);

			memcpy(seed + AGREED_KEY_LENGTH, &counter, sizeof(counter));
			hash(seed, sizeof(seed), pad);
		}
		((uint8 *) data->data)[i] ^= pad[i % sizeof(pad)];
	}
}

#endif

char *
secret_make_offer(void)
{
#ifdef USE_OPENSSL
	return make_key_pair();
#else
	return pstrdup(NO_KEY);
#endif
}

/* The result is the sender's public key, a colon, and the secret. */
char *
secret_seal(const char *secret, const char *offer)
{
#ifdef USE_OPENSSL
	if (strcmp(offer, NO_KEY) != 0)
	{
		char *public_key = make_key_pair();
		StringInfo data = makeStringInfo();

		appendStringInfoString(data, secret);
		apply_pad(data, offer);
		return psprintf("%s:%s", public_key, to_hex(data->data, data->len));
	}
#endif
	return psprintf(NO_KEY ":%s", secret);
}

char *
secret_unseal(const char *sealed)
{
	const char *colon = strchr(sealed, ':');
	char *secret = colon == sealed ? pstrdup(colon + 1) : "";

#ifdef USE_OPENSSL
	if (colon != NULL && colon != sealed)
	{
		StringInfo data = from_hex(colon + 1);

		apply_pad(data, pnstrdup(sealed, colon - sealed));
		secret = strlen(data->data) == (size_t) data->len ? data->data : "";
	}
#endif

	/* What was sealed for another offer comes out as noise. */
	if (secret[0] == '\0' || secret[strspn(secret, "0123456789abcdef")] != '\0')
		ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
				errmsg("could not unseal the cluster's secret"),
				errhint("Add nodes with colocate.add_node()."));
	return secret;
}
