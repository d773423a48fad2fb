/*
 * init.c
 *	  Sets up membership, failover and moves.
 */
#include "postgres.h"

#include "cluster/catch_up.h"
#include "cluster/etcd_settings.h"
#include "cluster/failover.h"
#include "cluster/gossip.h"
#include "cluster/init.h"
#include "cluster/lookout.h"
#include "cluster/moves.h"
#include "cluster/partition_copy.h"
#include "cluster/problems.h"
#include "cluster/rebalance.h"
#include "cluster/rejoin.h"
#include "cluster/sentinel.h"

void
cluster_init(void)
{
	etcd_settings_init();
	gossip_init();
	failover_init();
	rejoin_init();
	catch_up_init();
	problems_init();
	sentinel_init();
	lookout_init();
	moves_init();
	partition_copy_init();
	rebalance_init();
}
