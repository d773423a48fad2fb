/*
 * slots.h
 *	  Keeps connection slots for the links that the cluster cannot do without.
 */
#ifndef COLOCATE_SLOTS_H
#define COLOCATE_SLOTS_H

/* Whom a link works for.  Each class may take the slots that are kept for those before it. */
typedef enum SlotClass
{
	SLOT_ORDINARY,
	SLOT_SUPERUSER,
	SLOT_BACKGROUND
} SlotClass;

/* That of the links which this process opens. */
extern SlotClass own_slot_class;

/* The application_name by which a link declares its class at login. */
extern const char *slot_class_name(SlotClass class);

#endif
