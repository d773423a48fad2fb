/*
 * transaction.c
 *	  Sets up links, and transactions across them.
 */
#include "postgres.h"

#include "remote/command.h"
#include "remote/dial.h"
#include "remote/serve.h"
#include "transaction/origin.h"
#include "transaction/outcome.h"
#include "transaction/shared.h"
#include "transaction/transaction.h"

void
transaction_init(void)
{
	dial_init();
	serve_init();
	command_init();

	shared_init();
	commit_init();
	participant_init();
	standing_init();
	epoch_init();
	cut_init();
	node_snapshot_init();
	gate_init();
	outcome_init();
	recovery_init();
	origin_init();
	deadlock_init();
	worker_init();
}
