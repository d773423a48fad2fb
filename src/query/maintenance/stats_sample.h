/*
 * stats_sample.h
 *	  A random sample of a distributed table's rows.
 */
#ifndef COLOCATE_STATS_SAMPLE_H
#define COLOCATE_STATS_SAMPLE_H

#include "access/htup.h"
#include "lib/stringinfo.h"

#include "base/catalog/catalog_cache.h"

typedef struct SampleLimits
{
	int blocks;
	int rows;
	int bytes; /* the last row may exceed it */
} SampleLimits;

/* Samples some of this node's leaves as if they were one table. */
extern void sample_write(StringInfo out, const DistTable *table, List *partitions,
						 const SampleLimits *limits);

/* The estimated number of rows that such a sample was drawn from. */
extern double sample_population(StringInfo sample);

/* Writes one sample in which every row had the same chance.  Returns its size. */
extern int samples_combine(StringInfo out, List *samples, int wanted);
extern HeapTuple *samples_read(StringInfo in, TupleDesc desc, int *nrows);

#endif
