/*
 * fragment_server.h
 *	  A link backend's side of an Exchange.
 */
#ifndef COLOCATE_FRAGMENT_SERVER_H
#define COLOCATE_FRAGMENT_SERVER_H

extern void fragment_server_init(void);

/* For the runs that the coordinator has left open.  A subtransaction's pass to its parent. */
extern void fragment_runs_close(void);
extern void fragment_runs_end_level(int nest_level, bool commit);
extern void fragment_runs_reset(void);

#endif
