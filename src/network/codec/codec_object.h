/*
 * codec_object.h
 *	  Names catalog objects in a way that another node can resolve.
 */
#ifndef COLOCATE_CODEC_OBJECT_H
#define COLOCATE_CODEC_OBJECT_H

#include "lib/stringinfo.h"

/* A type, function, operator, collation, relation, role or the like, by name if not built in. */
extern void object_write(StringInfo out, Oid classid, Oid objid);
extern Oid object_read(StringInfo in, Oid classid);

#endif
