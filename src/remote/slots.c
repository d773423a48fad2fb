/*
 * slots.c
 *	  Keeps connection slots for the links that the cluster cannot do without.
 */
#include "postgres.h"

#include "remote/slots.h"

SlotClass own_slot_class = SLOT_ORDINARY;

const char *
slot_class_name(SlotClass class)
{
	return "colocate";
}
