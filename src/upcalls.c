/*
 * upcalls.c
 *	  Where each call from a lower folder to a higher one leads.
 */
#include "postgres.h"

#include "base/util/upcalls.h"
#include "cluster/etcd/etcd.h"
#include "ddl/table/internal.h"
#include "hooks.h"
#include "query/executor/executor.h"
#include "storage/foreign_key/foreign_key.h"
#include "storage/leaf/leaf.h"
#include "transaction/advisory/internal.h"
#include "transaction/commit/internal.h"
#include "transaction/daemon/internal.h"
#include "transaction/membership/internal.h"
#include "transaction/notify/internal.h"
#include "transaction/snapshot/internal.h"

static void
end_request(void)
{
	/* A request that locked rows may have followed them to versions that no snapshot has shown. */
	exposure_await_locked();
	node_snapshots_end_request();
	notify_end_request();
}

const Upcalls upcalls = {
	.use_placement = epoch_use_placement,
	.publish_origin = origin_publish,
	.identities = shared_identities,
	.term_has_ended = term_has_ended,
	.receive_notification = notify_receive,
	.admit_request = epoch_admit_request,
	.end_request = end_request,
	.serve_idle = shuffle_delete_outputs,
	.queue_late_checks = late_checks_queue,
	.start_fragment = hooks_start_fragment,
	.finish_fragment = hooks_finish_fragment,
	.end_fragment = hooks_end_fragment,
	.skips_scan = foreign_keys_skip_scan,
	.wrote_sole_copy = wrote_sole_copy,
	.add_sole_writes = add_sole_writes,
	.before_remote_commit = advisory_post_commit_locks,
	.note_unheard_commit = delivery_note_unheard_commit,
	.etcd_in_use = etcd_configured,
};
