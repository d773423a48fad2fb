/*
 * zone_options.h
 *	  The values of a zone's options.
 */
#ifndef COLOCATE_ZONE_OPTIONS_H
#define COLOCATE_ZONE_OPTIONS_H

#include "utils/array.h"

/* What is not given is zero or NULL. */
typedef struct ZoneOptions
{
	int partitions;
	int replicas;
	const char *storage_profiles; /* separated by commas */
	const char *nodes_filter;
	const char *scale_up; /* seconds, in digits, since zero is a value */
	const char *scale_down;
} ZoneOptions;

/* Refuses an invalid value, and gives a NOTICE for what means nothing here. */
extern void zone_option_set(ZoneOptions *options, const char *name, const char *value);

/* The array alternates between name and value. */
extern ZoneOptions zone_options_parse(ArrayType *array);

/* From the arguments of colocate.create_zone() or alter_zone().  NULL is not given. */
extern ZoneOptions zone_options_of_call(FunctionCallInfo fcinfo, bool creating);

#endif
