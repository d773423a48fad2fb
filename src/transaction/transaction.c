/*
 * transaction.c
 *	  Sets up links, and transactions across them.
 */
#include "postgres.h"

#include "remote/command.h"
#include "remote/dial.h"
#include "remote/serve_loop.h"
#include "remote/slots.h"
#include "transaction/deadlock.h"
#include "transaction/epoch.h"
#include "transaction/finality.h"
#include "transaction/gate.h"
#include "transaction/launcher.h"
#include "transaction/node_snapshot.h"
#include "transaction/outcome.h"
#include "transaction/participant.h"
#include "transaction/recovery.h"
#include "transaction/shared.h"
#include "transaction/standing.h"
#include "transaction/transaction.h"
#include "transaction/worker.h"

void
transaction_init(void)
{
	dial_init();
	slots_init();
	serve_init();
	command_init();

	shared_init();
	incarnation_init();
	participant_init();
	standing_init();
	epoch_init();
	node_snapshot_init();
	gate_init();
	outcome_init();
	worker_init();
	worker_register_task(slots_follow_cluster, 0);
	recovery_init();
	finality_init();
	deadlock_init();
	launcher_init();
}
