/*
 * latency.c
 *	  How far away the other nodes are.
 *
 * The kernel times each packet's acknowledgement.  The least of its recent times tells of the
 * network alone, whereas a request's time would change with the load, and plans with it.
 */
#include "postgres.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "network/link/internal.h"

/* The start of Linux's struct tcp_info, which the C library declares without this field. */
typedef struct TcpInfo
{
	uint32 earlier_fields[37];
	uint32 min_rtt;
} TcpInfo;

int
links_latency(void)
{
	uint32 longest = 0;

	foreach_link (link)
	{
		TcpInfo info = {0};
		socklen_t size = sizeof(info);

		if (link->stage == LINK_OPEN &&
			getsockopt(PQsocket(link->conn), IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
			info.min_rtt <= PG_INT32_MAX)
			longest = Max(longest, info.min_rtt);
	}
	return (int) longest;
}
