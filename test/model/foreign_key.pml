/*
 * A transaction writes a child while another removes its parent.  Node 0 has the parent's primary,
 * and node 1 has the child and the parent's backup.  The commit itself is cluster.pml's matter.
 */
#include "common.pml"

SETTING(lock_is_prepared); /* the writer also writes on node 0 */
SETTING(fails_over);

SAFEGUARD(parent_is_flushed);
SAFEGUARD(lock_is_confirmed);
SAFEGUARD(committing_comes_first);
SAFEGUARD(remover_awaits_writers);
SAFEGUARD(backup_awaits_branches);
SAFEGUARD(barrier);

INVARIANT(no_orphan);

bit parent = 1, child;
bit flushed; /* the parent's commit */
bit locked, lock_survives; /* by the writer */
bit removing; /* the remover has the parent's lock */
bit committing; /* node 1 knows the writer as that */
bit taken_over; /* by the backup */

/* prepare_participants() or origin_publish_committing(), behind epoch_recheck() */
inline become_committing()
{
	atomic {
		!taken_over || !barrier;
		printf("node1 knows the writer as committing\n");
		committing = 1
	}
}

/* confirm_locks(), or handle_prepare() on node 0 */
inline confirm_lock()
{
	atomic {
		locked || !lock_is_confirmed;
		printf("node0 confirms the lock\n");
		lock_survives = lock_is_prepared && locked
	}
}

/* A step that cannot be taken fails the transaction. */
proctype writer()
{
	/* primary_run() */
	atomic {
		parent && !removing && !taken_over;
		printf("node0 locks the parent for the writer\n");
		locked = 1
	}
	if
	:: become_committing(); confirm_lock()
	:: lock_is_prepared || !committing_comes_first -> confirm_lock(); become_committing()
	fi;

	/* commit_participants() and release_others().  A prepared lock may go first. */
	if
	:: lock_is_prepared -> atomic { printf("node0 commits the writer\n"); locked = 0 }
	:: skip
	fi;
	atomic {
		printf("node1 commits the child\n");
		child = 1;
		committing = 0
	}
	locked = 0
}

proctype remover()
{
	/* leaf_delete() and referring_writers_await_lockless() */
	atomic {
		(taken_over -> !committing || !backup_awaits_branches : !locked);
		printf("node%d locks the parent for the remover\n", taken_over);
		removing = 1
	}

	/*
	 * referring_writers_await().  A child that is with its parent is searched on the primary, where
	 * its writer has the lock until it is visible.
	 */
	!committing || !remover_awaits_writers || fails_over;
	atomic {
		!child && (taken_over || !fails_over);
		printf("node1 finds no child\n")
	}
	atomic {
		printf("node%d commits the removal\n", taken_over);
		parent = 0;
		removing = 0
	}
}

proctype faults()
{
	do
	STEP(locked && !lock_survives, printf("node0 loses the writer's link\n"); locked = 0)
	STEP(!flushed, printf("node0 flushes\n"); flushed = 1)
	STEP(!flushed && !lock_survives, printf("node0 crashes\n"); parent = 0; locked = 0)

	/* fail_over().  The old primary may go on to prepare. */
	STEP(fails_over && !taken_over && !removing, printf("node1 takes over\n"); taken_over = 1)
	:: d_step { REQUIRE(no_orphan, parent || !child) }
	od
}

init
{
	atomic {
		READ_SETTINGS;

		/* commit_force_flush() */
		flushed = parent_is_flushed;
		run writer();
		run remover();
		run faults()
	}
}
