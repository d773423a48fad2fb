/*
 * slots.h
 *	  Keeps connection slots for the links that the cluster cannot do without.
 */
#ifndef COLOCATE_SLOTS_H
#define COLOCATE_SLOTS_H

#include "libpq/libpq-be.h"

/* Whom a link works for.  Each class may also take the slots of those before it. */
typedef enum SlotClass
{
	SLOT_ORDINARY,
	SLOT_SUPERUSER,
	SLOT_BACKGROUND
} SlotClass;

/* That of the links which this process opens.  A link's backend has that of its link. */
extern SlotClass own_slot_class;

extern void slots_init(void);

/* The application_name by which a link declares its class at login. */
extern const char *slot_class_name(SlotClass class);

/* Fits the reserve to the cluster of this database. */
extern void slots_follow_cluster(void);

/* The database is gone, or in no cluster any more. */
extern void slots_release(Oid database);

/* Puts back the setting that was changed for the checks of a login. */
extern void slots_end_login(void);

/* For hooks.c. */
extern void slots_judge_login(Port *port, int status);

#endif
