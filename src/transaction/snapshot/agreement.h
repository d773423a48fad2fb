/*
 * agreement.h
 *	  Whether the snapshots of several nodes show the same transactions.
 */
#ifndef COLOCATE_AGREEMENT_H
#define COLOCATE_AGREEMENT_H

#include "transaction/commit/branch.h"

/* "digests" has an element for each of the nodes, in their order. */

/* True if the digests alone show it. */
extern bool digests_agree(NodeSet nodes, const CommitDigest *digests);

/* Asks the nodes, and on success makes these digests the baseline.  Fails while they commit. */
extern bool prove_agreement(NodeSet nodes, const CommitDigest *digests);

#endif
