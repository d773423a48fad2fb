/*
 * Two sessions want one lock, and each writes on node 2 while it has that.  It is either an advisory
 * lock, and they are on nodes 0 and 1, or the lock of a row on node 0, and both are on node 1.
 * The commit itself is cluster.pml's matter, and the leases are fences.pml's.
 */
#include "common.pml"

SETTING(advisory);

SAFEGUARD(claim_comes_first);
SAFEGUARD(holders_end);
SAFEGUARD(commit_is_locked);
SAFEGUARD(row_lock_is_prepared);
SAFEGUARD(row_lock_goes_last);
SAFEGUARD(decision_excludes_failover);

INVARIANT(one_holder);
INVARIANT(sees_last_holder);

#define SESSION SET(ME)
#define OTHER (3 & ~SESSION)

/* Sets of sessions. */
byte claims;
byte holders; /* that take the lock to be theirs */
byte ended;
byte commit_locks;
byte unseen; /* has decided to commit, and node 2 has not committed */
byte overtaken; /* the other has been given the row's lock since */
byte locked, prepared; /* on the row */
byte old; /* began before the failover */
byte deciding;

bit fenced; /* node 0 */

/* claim() */
inline make_claim()
{
	atomic {
		!(fenced && ME == 0);
		printf("node%d claims the lock\n", ME);
		ADD(claims, SESSION)
	}
}

/* check_conflicts() on the other session's node, and then on node 2 */
inline look_around()
{
	atomic {
		!(claims & OTHER) || fenced;
		printf("node%d has no holder, or is fenced\n", 1 - ME)
	}
	atomic {
		!(commit_locks & OTHER);
		printf("node2 has no commit lock\n")
	}
}

inline use_advisory_lock()
{
	if
	:: make_claim(); look_around()
	:: !claim_comes_first -> look_around(); make_claim()
	fi;
	atomic {
		!(ended & SESSION) && (!fenced || ME == 1 || !holders_end);
		printf("node%d has the lock\n", ME);
		ADD(holders, SESSION);
		REQUIRE(one_holder, !(holders & OTHER));
		REQUIRE(sees_last_holder, !(unseen & OTHER))
	}

	/* advisory_post_commit_locks() and prepare_participants() */
	WHEN(commit_is_locked, ADD(commit_locks, SESSION));
	atomic {
		!(ended & SESSION);
		printf("node%d decides to commit\n", ME);
		ADD(unseen, SESSION)
	}
	atomic {
		printf("node2 commits\n");
		DROP(unseen, SESSION);
		DROP(commit_locks, SESSION)
	}
	atomic {
		DROP(holders, SESSION);
		DROP(claims, SESSION)
	}
}

inline use_row_lock()
{
	/* run_lock() */
	atomic {
		!locked;
		printf("node0 or its backup locks the row for session %d\n", ME);
		locked = SESSION;
		WHEN(!fenced, ADD(old, SESSION));
		ADD(overtaken, holders);
		ADD(holders, SESSION);
		REQUIRE(sees_last_holder, !(unseen & OTHER) || fenced)
	}

	/* find_lockers() and handle_prepare() */
	atomic {
		locked == SESSION;
		printf("node0 or its backup still has the lock of session %d\n", ME);
		WHEN(row_lock_is_prepared, ADD(prepared, SESSION))
	}

	/* epoch_begin_decision() */
	atomic {
		!(fenced && (old & SESSION));
		WHEN(decision_excludes_failover, ADD(deciding, SESSION))
	}
	atomic {
		printf("node1 decides to commit session %d\n", ME);
		REQUIRE(one_holder, !(overtaken & SESSION));
		ADD(unseen, SESSION);
		DROP(deciding, SESSION)
	}

	/* commit_participants() */
	WHEN(!row_lock_goes_last, DROP(locked, SESSION));
	atomic {
		printf("node2 commits session %d\n", ME);
		DROP(unseen, SESSION)
	}
	DROP(locked, SESSION)
}

/* A step that cannot be taken fails the transaction, or waits. */
proctype session()
{
	if
	:: advisory -> use_advisory_lock()
	:: else -> use_row_lock()
	fi
}

inline end_first_session()
{
	ADD(ended, 1);
	DROP(claims, 1);
	DROP(holders, 1)
}

proctype faults()
{
	do
	STEP(advisory && !ended, printf("node0 crashes\n"); end_first_session())

	/* lock_holders_end() */
	STEP(advisory && !fenced, printf("node0 is fenced\n"); fenced = 1;
		 WHEN(holders_end, end_first_session()))
	STEP(!advisory && (locked & ~prepared), printf("node0 loses a link\n"); locked = 0)

	/* fail_over() and epoch_hold_decisions() */
	STEP(!advisory && !fenced && !deciding, printf("node0 is replaced\n"); fenced = 1; locked = 0)
	od
}

init
{
	atomic {
		READ_SETTINGS;
		run session();
		run session();
		run faults()
	}
}
