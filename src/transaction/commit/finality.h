/*
 * finality.h
 *	  Makes a commit final although one of its writers is missing.
 */
#ifndef COLOCATE_FINALITY_H
#define COLOCATE_FINALITY_H

#include "transaction/daemon/shared.h"

extern void finality_init(void);

/* Whether no fence can undo a transaction that these of its nodes have committed. */
extern bool is_final_among(const GlobalXact *global, NodeSet committed);

#endif
