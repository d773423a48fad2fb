/*
 * context_pointer.c
 *	  A static pointer that goes back to NULL with the memory that it points to.
 */
#include "postgres.h"

#include "storage/context_pointer.h"

static void
clear_pointer(void *pointer)
{
	*(void **) pointer = NULL;
}

void
context_clears(MemoryContext context, void **pointer)
{
	MemoryContextCallback *callback = MemoryContextAlloc(context, sizeof(MemoryContextCallback));

	*callback = (MemoryContextCallback){.func = clear_pointer, .arg = pointer};
	MemoryContextRegisterResetCallback(context, callback);
}

void
context_attach(MemoryContext context, void **pointer, Size size)
{
	context_clears(context, pointer);
	*pointer = MemoryContextAllocZero(context, size);
}
