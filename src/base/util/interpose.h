/*
 * interpose.h
 *	  Puts one of our functions in the place of one of PostgreSQL's, for all outside callers.
 */
#ifndef COLOCATE_INTERPOSE_H
#define COLOCATE_INTERPOSE_H

/*
 * Called at load time, with two C functions of the same type.  The replacement then gets
 * every call from SQL by whatever path, and every call from another library.  It gets them
 * in all databases, with or without the extension, and from C without an FmgrInfo.
 * Calls from PostgreSQL's own C code and from ours still reach the stock function.
 */
#define INTERPOSE(stock, replacement)                                                              \
	interpose(#stock, (pg_funcptr_t) (stock), (pg_funcptr_t) (replacement))

extern void interpose(const char *name, pg_funcptr_t stock, pg_funcptr_t replacement);

/* Takes the C name, which pg_proc has as the source of an internal function. */
extern bool is_interposed(const char *name);

#endif
