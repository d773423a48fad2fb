/*
 * gate.h
 *	  Holds back the commits that a node coordinates, so that a reader finds none half done.
 *
 * The gate only makes sure that a cut succeeds soon.  Its correctness is
 * checked by other means, so a gate may be opened at any time, unless it is held.
 */
#ifndef COLOCATE_GATE_H
#define COLOCATE_GATE_H

#include "storage/lock.h"

#include "base/util/node_set.h"

extern void gate_init(void);

/* A committer is inside from before the decision until every node has committed. */
extern void gate_pass(void);
extern void gate_leave(void);

/* Waits until no committer is inside on any of these nodes. */
extern void gates_close(NodeSet nodes);
extern void gates_open(NodeSet nodes);

/* Closes them for certain: until they are opened, or else the transaction fails. */
extern void gates_hold(NodeSet nodes);

extern bool is_gate_lock(const LOCKTAG *tag);

#endif
