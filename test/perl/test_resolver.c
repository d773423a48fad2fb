/*
 * test_resolver.c
 *	  Preloaded into a server, answers for the names that end in ".test".
 *
 * Each name is a file of addresses in the data directory, and a lookup hangs for
 * as long as the file "resolver.hangs" is there.  See TestNetwork.pm.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef int (*Resolver)(const char *, const char *, const struct addrinfo *, struct addrinfo **);

int
getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
			struct addrinfo **result)
{
	Resolver real = (Resolver) dlsym(RTLD_NEXT, "getaddrinfo");
	const char *suffix = name != NULL ? strrchr(name, '.') : NULL;
	struct addrinfo **end = result;
	char address[64];
	FILE *file;

	if (suffix == NULL || strcmp(suffix, ".test") != 0)
		return real(name, service, hints, result);
	while (access("resolver.hangs", F_OK) == 0)
		usleep(10000);

	*result = NULL;
	if ((file = fopen(name, "r")) == NULL)
		return EAI_NONAME;
	while (fscanf(file, "%63s", address) == 1 && real(address, service, hints, end) == 0)
		while (*end != NULL)
			end = &(*end)->ai_next;
	fclose(file);
	return *result != NULL ? 0 : EAI_AGAIN;
}
