/*
 * context_pointer.h
 *	  A static pointer that goes back to NULL with the memory that it points to.
 */
#ifndef COLOCATE_CONTEXT_POINTER_H
#define COLOCATE_CONTEXT_POINTER_H

/* Sets *pointer to NULL when the context is next reset or deleted. */
extern void context_clears(MemoryContext context, void **pointer);

/* The same, and until then points it at zeroed memory in the context. */
extern void context_attach(MemoryContext context, void **pointer, Size size);

#endif
