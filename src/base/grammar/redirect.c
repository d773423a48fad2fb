/*
 * redirect.c
 *	  Puts another function in the place of pg_parse_query().
 *
 * PostgreSQL has no parser hook, so the first instructions of that function
 * are overwritten with a jump.  This happens in the postmaster's private copy
 * of the page, which backends inherit; the executable file is not touched.
 * The original only wraps raw_parser(), so it never has to run again.
 */
#include "postgres.h"

#include <sys/mman.h>
#include <unistd.h>

#include "tcop/tcopprot.h"

#include "base/grammar/internal.h"

#if defined(__x86_64__) || defined(__aarch64__)

/*
 * A jump to the address that follows it.  It opens with a landing pad for
 * indirect calls, which processors that do not check them ignore.
 */
static const uint8 jump[] = {
#if defined(__x86_64__)
	0xf3, 0x0f, 0x1e, 0xfa,				/* endbr64 */
	0xff, 0x25, 0x00, 0x00, 0x00, 0x00, /* jmp *0(%rip) */
#else
	0x5f, 0x24, 0x03, 0xd5, /* bti c */
	0x50, 0x00, 0x00, 0x58, /* ldr x16, .+8 */
	0x00, 0x02, 0x1f, 0xd6, /* br x16 */
#endif
};

#define PATCH_SIZE (sizeof(jump) + sizeof(ParseFunction))

/* Lets the self-test see that it has arrived. */
static ParseFunction destination;
static bool arrived;

static List *
note_arrival(const char *text)
{
	arrived = true;
	return NIL;
}

static List *
forward(const char *text)
{
	return destination(text);
}

/* Returns false, with errno set and nothing changed, if the system forbids it. */
static bool
write_code(char *address, const uint8 *code)
{
	char *page = (char *) TYPEALIGN_DOWN(sysconf(_SC_PAGESIZE), address);
	size_t length = address + PATCH_SIZE - page;

	if (mprotect(page, length, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
		return false;

	memcpy(address, code, PATCH_SIZE);
	__builtin___clear_cache(address, address + PATCH_SIZE);

	if (mprotect(page, length, PROT_READ | PROT_EXEC) != 0)
		ereport(FATAL, errcode(ERRCODE_SYSTEM_ERROR),
				errmsg("could not make the server's code read-only again: %m"));
	return true;
}

const char *
redirect_parser(ParseFunction parse)
{
	char *entry = (char *) pg_parse_query;
	ParseFunction target = forward;
	uint8 original[PATCH_SIZE];
	uint8 patch[PATCH_SIZE];

	memcpy(original, entry, PATCH_SIZE);
	memcpy(patch, jump, sizeof(jump));
	memcpy(patch + sizeof(jump), &target, sizeof(target));

	if (!write_code(entry, patch))
		return psprintf("The system does not let the server change its code: %m.");

	destination = note_arrival;
	pg_parse_query("");
	destination = parse;
	if (arrived)
		return NULL;

	write_code(entry, original);
	return "The redirect of the parser failed its self-test.";
}

#else

const char *
redirect_parser(ParseFunction parse)
{
	return "The parser can be redirected only on x86-64 and arm64.";
}

#endif
