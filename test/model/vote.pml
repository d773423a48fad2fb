/*
 * Up to four SERIALIZABLE transactions on two nodes, with PostgreSQL's own checks, and the vote.
 *
 * For each pair of transactions there may be a row that the first reads and the second writes, on
 * either node.  Two writers of one row need no such row: both commit only if one has seen the
 * other, which is the same dependency as a read's.
 *
 * Commit times respect each node's order of events and all messages.  So any run can be sorted by
 * them, and here it has been: a commit takes its place in the order when it is visible on its last
 * node, and a cut is one moment.  snapshot.pml shows that cuts are like that.
 */
#include "common.pml"

SETTING(reads_0); /* the transactions of which transaction 0 reads a row */
SETTING(reads_1);
SETTING(reads_2);
SETTING(reads_3);
SETTING(wide); /* those that may also write rows that nobody reads, on either node */
SETTING(read_only); /* those that are declared so, */
SETTING(deferrable); /* and whether they are that too */
SETTING(survives); /* the search goes on after one has failed */

SAFEGUARD(writers_vote);
SAFEGUARD(read_nodes_vote);
SAFEGUARD(vote_counts_at_once);
SAFEGUARD(strictness_spreads);
SAFEGUARD(pivot_fails_vote);
SAFEGUARD(pivot_fails_confirmation);
SAFEGUARD(confirmation_marks);
SAFEGUARD(mark_outlasts_commit);
SAFEGUARD(reader_is_awaited);
SAFEGUARD(reader_is_final);
SAFEGUARD(writer_is_awaited);
SAFEGUARD(commit_is_recorded_at_once);
SAFEGUARD(readers_commit);
SAFEGUARD(begins_everywhere);
SAFEGUARD(floor_is_final);
SAFEGUARD(snapshot_number_is_raised);
SAFEGUARD(snapshot_number_is_normal);
SAFEGUARD(deferrable_waits);

INVARIANT(no_cycle);
INVARIANT(no_pivot);

#define BOTH 3 /* nodes */
#define NOBODY 4

/* Where a transaction is on one node. */
#define ACTIVE 0
#define VOTED 1
#define PREPARED 2
#define VISIBLE 3 /* but PostgreSQL has not recorded the commit */
#define COMMITTED 4

/* Its SERIALIZABLEXACT.  Sequence numbers are only compared, so sets stand in for them. */
typedef Entry {
	unsigned state : 3;
	unsigned strict : 1;
	unsigned doomed : 1;
	unsigned summary_out : 1;
	unsigned marked : 1; /* it has a conflict out to the earliest commit that there can be */
	unsigned begun : 1;
	unsigned out : 4; /* the writers to which it has conflicts */
	unsigned out_first : 4; /* those that had committed when it did */
	unsigned gone : 4; /* those that had ended when it began here, and may be cleaned up */
	unsigned before_snapshot : 4; /* those that had prepared by then, */
	unsigned before_commit : 4 /* and by then */
}

#define UNBORN 0
#define WORKING 1
#define READER 2 /* it is committing, as one of these three */
#define LONE_WRITER 3
#define BRANCHES 4
#define DONE 5
#define FAILED 6

typedef Xact {
	unsigned phase : 3;
	unsigned nodes : 2;
	unsigned unconfirmed : 2; /* the nodes that have yet to confirm, or to find it safe */
	unsigned wrote : 1;
	unsigned to_read : 4;
	unsigned to_write : 4;
	unsigned shows : 4;
	Entry at[2]
}

typedef Reader {
	byte node[4] /* of the row that it reads of each writer, as a set */
}

Xact xact[4];
Reader row[4];
byte first = NOBODY; /* writer in the order of commits */
byte watched; /* by the one that is DEFERRABLE */
bit over;

hidden byte i, j, k, set, failure, is_strict, overtaken, later[4];

#define THOSE(test, n) (test(0, n) | test(1, n) << 1 | test(2, n) << 2 | test(3, n) << 3)
#define AT(t, n) xact[t].at[n]
#define PHASE(t) xact[t].phase
#define READS(t) (t == 0 -> reads_0 : (t == 1 -> reads_1 : (t == 2 -> reads_2 : reads_3)))
#define READS_OF(r, w) HAS(READS(r), w)
#define NODE_OF(r, w) (row[r].node[w] >> 1)
#define READ_NODES(t) (row[t].node[0] | row[t].node[1] | row[t].node[2] | row[t].node[3])
#define WRITE_NODES(t) (row[0].node[t] | row[1].node[t] | row[2].node[t] | row[3].node[t])
#define LIVES(t) (PHASE(t) != UNBORN && PHASE(t) != FAILED)
#define IS_DEFERRABLE(t) (deferrable && HAS(read_only, t))
#define HAS_BEGUN(t, unused) (PHASE(t) != UNBORN)
#define IS_DONE(t, unused) (PHASE(t) == DONE)
#define IN_ORDER(t, unused) (PHASE(t) == DONE && xact[t].wrote)

#define HAS_VOTED(t, n) (AT(t, n).state >= (vote_counts_at_once -> VOTED : PREPARED))
#define IS_PREPARED(t, n) (AT(t, n).state >= PREPARED)
#define IS_VISIBLE(t, n) (AT(t, n).state >= VISIBLE)
#define IS_COMMITTED(t, n) (AT(t, n).state == COMMITTED)
#define IS_STRICT(t, n) AT(t, n).strict
#define IS_DOOMED(t, n) AT(t, n).doomed
#define IS_READ_ONLY(t, n) (HAS(read_only, t) || IS_COMMITTED(t, n) && !xact[t].wrote)
#define IS_EXPOSED(t, n) (PHASE(t) == BRANCHES && IS_VISIBLE(t, n))
#define READERS(t, n) \
	(HAS(AT(0, n).out, t) | HAS(AT(1, n).out, t) << 1 | HAS(AT(2, n).out, t) << 2 | \
	 HAS(AT(3, n).out, t) << 3)

/* The tail of a step does these, so that Spin compiles them once. */
hidden byte fails, conflict_from, conflict_to, conflict_on;
#define FAIL fails = 1
#define CONFLICT(r, w, n) conflict_from = r + 1; conflict_to = w; conflict_on = n

/* links_roll_back().  Later would only hold others up, or fail them. */
inline roll_back(t)
{
	printf("xact%d fails\n", t);
	PHASE(t) = FAILED;
	over = over || !survives;
	xact[t].nodes = 0;
	xact[t].unconfirmed = 0;
	xact[t].to_read = 0;
	xact[t].to_write = 0;
	xact[t].shows = 0;
	xact[t].wrote = 0;
	for (j : 0 .. 1) {
		AT(t, j).state = ACTIVE;
		AT(t, j).strict = 0;
		AT(t, j).doomed = 0;
		AT(t, j).summary_out = 0;
		AT(t, j).marked = 0;
		AT(t, j).out = 0;
		AT(t, j).gone = 0;
		AT(t, j).before_snapshot = 0;
		for (i : 0 .. 3) {
			DROP(AT(i, j).out, SET(t))
		}
	}
	skip
}

/* PostgreSQL */

inline doom(t, n)
{
	printf("node%d dooms xact%d\n", n, t);
	AT(t, n).doomed = 1;
	over = over || !survives
}

/* Whether w may have committed early enough to close a cycle through t. */
#define PRECEDES(w, t, n) \
	((!IS_COMMITTED(t, n) || HAS(AT(t, n).before_commit, w)) && \
	 (!IS_READ_ONLY(t, n) || HAS(AT(t, n).before_snapshot, w)))

/* FlagRWConflict, which first looks whether that makes the writer or the reader a pivot */
inline flag_conflict(r, w, n)
{
	printf("node%d finds a conflict from xact%d to xact%d\n", n, r, w);
	failure = AT(w, n).summary_out ||
		IS_COMMITTED(w, n) && (AT(w, n).marked || AT(w, n).out_first != 0);
	for (i : 0 .. 3) {
		failure = failure ||
			HAS(AT(w, n).out, i) && IS_PREPARED(i, n) && PRECEDES(i, r, n) && PRECEDES(i, w, n) ||
			HAS(AT(i, n).out, r) && IS_PREPARED(w, n) && !IS_DOOMED(i, n) && PRECEDES(w, i, n)
	}
	ADD(AT(r, n).out, SET(w));
	if
	:: failure && (w == ME || IS_PREPARED(w, n)) -> FAIL
	:: else -> WHEN(failure, doom(w, n))
	fi
}

/*
 * Whether w has committed with a conflict out to one that the snapshot of r may show.  A mark has
 * the number of a node's first commit, and the number of a snapshot from before that is lower.
 */
#define MAY_HARM(w, r, n) \
	((AT(w, n).out_first & AT(r, n).before_snapshot) != 0 || \
	 AT(w, n).marked && (snapshot_number_is_normal || AT(r, n).before_snapshot != 0))

/* Without node_snapshot_begin(), a transaction would begin on a node when it first uses it. */
#define USE(n) \
	WHEN(!begins_everywhere && !AT(ME, n).begun, \
		 AT(ME, n).begun = 1; ADD(AT(ME, n).gone, THOSE(IS_COMMITTED, n)))

/* CheckForSerializableConflictOut */
#define CAN_READ(w) (HAS(xact[ME].to_read, w) && xact[ME].unconfirmed == 0)
inline read(w)
{
	k = NODE_OF(ME, w);
	printf("xact%d reads the row of xact%d on node%d\n", ME, w, k);
	DROP(xact[ME].to_read, SET(w));
	USE(k);
	if
	:: !LIVES(w) || HAS(xact[w].to_write, ME) || HAS(AT(ME, k).gone, w) || IS_DOOMED(w, k) ||
	   IS_DEFERRABLE(ME) -> skip
	:: else ->
		if
		:: AT(w, k).summary_out && IS_PREPARED(w, k) -> FAIL
		:: AT(w, k).summary_out && !IS_PREPARED(w, k) -> doom(w, k)
		:: else ->
			WHEN(!HAS(read_only, ME) || !IS_COMMITTED(w, k) || MAY_HARM(w, ME, k),
				 CONFLICT(ME, w, k))
		fi
	fi
}

/* CheckForSerializableConflictIn */
#define HAS_LOCK(r, w, n) \
	(LIVES(r) && !HAS(xact[r].to_read, w) && !IS_DEFERRABLE(r) && \
	 (readers_commit || xact[r].wrote || !IS_COMMITTED(r, n)))
inline write(r)
{
	k = NODE_OF(r, ME);
	printf("xact%d writes the row for xact%d on node%d\n", ME, r, k);
	DROP(xact[ME].to_write, SET(r));
	USE(k);
	WHEN(HAS_LOCK(r, ME, k) && !HAS(AT(ME, k).gone, r) && !IS_DOOMED(r, k), CONFLICT(r, ME, k))
}

/*
 * PreCommit_CheckForSerializationFailure, behind exposure_await_serializable().  That waits for all
 * exposed branches, of which only these are relied on.  The coordinator gets here last, which is
 * not relied on either.
 */
#define CAN_PREPARE(n) \
	(AT(ME, n).state == VOTED && \
	 (!reader_is_final || (READERS(ME, n) & THOSE(IS_STRICT, n) & THOSE(IS_EXPOSED, n)) == 0))
inline prepare(n)
{
	printf("node%d prepares xact%d\n", n, ME);
	WHEN(IS_DOOMED(ME, n), FAIL);
	set = ~(THOSE(IS_COMMITTED, n) | THOSE(IS_DOOMED, n)) & 15;
	for (i : 0 .. 3) {
		if
		:: HAS(READERS(ME, n) & set, i) && (READERS(i, n) & set & ~read_only) != 0 ->
			if
			:: IS_PREPARED(i, n) -> FAIL
			:: else -> doom(i, n)
			fi
		:: else -> skip
		fi
	}
	AT(ME, n).state = PREPARED
}

/* ReleasePredicateLocks, and the rest of vote_after_commit() */
inline record_commit(n)
{
	AT(ME, n).state = COMMITTED;
	AT(ME, n).before_commit = THOSE(IS_PREPARED, n);
	AT(ME, n).out_first = (xact[ME].wrote -> AT(ME, n).out & THOSE(IS_COMMITTED, n) : 0);
	DROP(AT(ME, n).out, THOSE(IS_COMMITTED, n));
	WHEN(!readers_commit && !xact[ME].wrote, AT(ME, n).out = 0);
	for (i : 0 .. 3) {
		WHEN(IS_COMMITTED(i, n) || IS_READ_ONLY(i, n), DROP(AT(i, n).out, SET(ME)))
	}
	AT(ME, n).marked = AT(ME, n).summary_out && mark_outlasts_commit;
	AT(ME, n).summary_out = 0;
	AT(ME, n).gone = 0
}

/* Beginning */

/*
 * node_snapshot_begin() and serializable_after_snapshot().  A branch that is exposed now, and so is
 * hidden, has committed since the floor was taken.  Without the second function, the snapshot's
 * number is from before the first round, which may have been at the very start.
 */
inline begin()
{
	xact[ME].shows = THOSE(IN_ORDER, 0);
	printf("xact%d takes a cut that shows the set %d\n", ME, xact[ME].shows);
	PHASE(ME) = WORKING;
	xact[ME].to_read = READS(ME);
	xact[ME].to_write = THOSE(READS_OF, ME);
	xact[ME].wrote = xact[ME].to_write != 0;
	for (j : 0 .. 1) {
		set = (floor_is_final -> THOSE(IS_EXPOSED, j) : 0);
		AT(ME, j).gone = xact[ME].shows | THOSE(IS_COMMITTED, j) & ~set;
		WHEN(!xact[ME].wrote && snapshot_number_is_raised,
			 AT(ME, j).before_snapshot = THOSE(IS_PREPARED, j))
	}
	WHEN(IS_DEFERRABLE(ME), xact[ME].unconfirmed = BOTH; watched = THOSE(HAS_BEGUN, 0))
}

/* await_safety().  Another cut would be another transaction here. */
#define MAY_WRITE(t, n) \
	(LIVES(t) && !HAS(read_only, t) && !IS_COMMITTED(t, n) && !IS_DOOMED(t, n) && PHASE(t) != DONE)
#define CAN_FIND_SAFE(n) \
	(PHASE(ME) == WORKING && HAS(xact[ME].unconfirmed, n) && \
	 (!deferrable_waits || (THOSE(MAY_WRITE, n) & watched) == 0))
inline find_safe(n)
{
	printf("node%d looks whether the cut of xact%d is safe\n", n, ME);
	DROP(xact[ME].unconfirmed, SET(n));
	for (i : 0 .. 3) {
		WHEN(IS_COMMITTED(i, n) && !HAS(AT(ME, n).gone, i) && MAY_HARM(i, ME, n), FAIL)
	}
	skip
}

/* Committing */

/* prepare_nodes() */
#define HAS_WORKED (PHASE(ME) == WORKING && xact[ME].to_read == 0 && xact[ME].to_write == 0)
inline end_work(more)
{
	set = WRITE_NODES(ME) | more;
	xact[ME].wrote = set != 0;
	xact[ME].nodes = set | READ_NODES(ME);
	PHASE(ME) = (set == 0 -> READER : (xact[ME].nodes == BOTH -> BRANCHES : LONE_WRITER));
	printf("xact%d has written on the set %d, and begins to commit\n", ME, set);
	for (j : 0 .. 1) {
		AT(ME, j).gone = 0;
		WHEN(set != 0, AT(ME, j).before_snapshot = 0)
	}
	skip
}

/* find_conflicts() */
#define CONFLICTS_IN(n) (READERS(ME, n) & ~THOSE(IS_DOOMED, n))
#define STRICT_IN(n) (CONFLICTS_IN(n) & THOSE(IS_STRICT, n))
#define OVERTAKERS(n) (AT(ME, n).out & ~THOSE(IS_DOOMED, n) & THOSE(HAS_VOTED, n))

/* try_to_vote().  One that gives up in await_other_voter() is like one that waits for good. */
#define VOTES(n) (writers_vote && (read_nodes_vote || HAS(WRITE_NODES(ME), n)))
#define WOULD_BE_STRICT(n) (PHASE(ME) == BRANCHES || strictness_spreads && STRICT_IN(n) != 0)
#define WAITS(n) \
	(reader_is_awaited && (STRICT_IN(n) & ~THOSE(IS_COMMITTED, n)) != 0 || \
	 writer_is_awaited && WOULD_BE_STRICT(n) && \
	 (OVERTAKERS(n) & ~THOSE(IS_STRICT, n) & ~THOSE(IS_COMMITTED, n)) != 0)
#define CAN_VOTE(n) \
	((PHASE(ME) == LONE_WRITER || PHASE(ME) == BRANCHES) && HAS(xact[ME].nodes, n) && \
	 AT(ME, n).state == ACTIVE && (!VOTES(n) || !WAITS(n)))
inline vote(n)
{
	is_strict = VOTES(n) && WOULD_BE_STRICT(n);
	overtaken = is_strict && OVERTAKERS(n) != 0;
	printf("xact%d votes on node%d: strict %d, overtaken %d\n", ME, n, is_strict, overtaken);
	AT(ME, n).state = VOTED;
	AT(ME, n).strict = is_strict;
	AT(ME, n).summary_out = overtaken;
	WHEN(overtaken && PHASE(ME) == BRANCHES, xact[ME].unconfirmed = BOTH);
	WHEN(overtaken && pivot_fails_vote && CONFLICTS_IN(n) != 0, FAIL)
}

/* confirm_votes() and vote_confirm().  To wait for a reader's rollback is to take this later. */
#define ALL_REACHED(new) \
	((!HAS(xact[ME].nodes, 0) || AT(ME, 0).state >= new) && \
	 (!HAS(xact[ME].nodes, 1) || AT(ME, 1).state >= new))
#define CAN_CONFIRM(n) \
	(PHASE(ME) == BRANCHES && HAS(xact[ME].unconfirmed, n) && ALL_REACHED(VOTED) && \
	 (IS_PREPARED(ME, 0) || IS_PREPARED(ME, 1)))
inline confirm(n)
{
	printf("node%d confirms the vote of xact%d\n", n, ME);
	DROP(xact[ME].unconfirmed, SET(n));
	WHEN(confirmation_marks, AT(ME, n).summary_out = 1);
	WHEN(pivot_fails_confirmation && CONFLICTS_IN(n) != 0, FAIL)
}

/*
 * commit_readers(), or PostgreSQL's commit and commit_participants(), with either node as the
 * coordinator.  A branch is final as early as it can be, which lets others wait the least.
 */
#define CAN_COMMIT(n) \
	(HAS(xact[ME].nodes, n) && !IS_VISIBLE(ME, n) && \
	 (PHASE(ME) == READER || ALL_REACHED(PREPARED) && xact[ME].unconfirmed == 0))
inline commit(n)
{
	printf("node%d commits xact%d\n", n, ME);
	AT(ME, n).state = VISIBLE;
	WHEN(commit_is_recorded_at_once || PHASE(ME) != BRANCHES || ALL_REACHED(VISIBLE),
		 record_commit(n));
	WHEN(ALL_REACHED(VISIBLE), PHASE(ME) = DONE);
	WHEN(PHASE(ME) == DONE && first == NOBODY && xact[ME].wrote, first = ME)
}

/* Invariants */

#define MISSES(r, w) (IS_DONE(r, 0) && READS_OF(r, w) && !HAS(xact[r].shows, w))
#define COMES_AFTER(b, a) \
	(IS_DONE(b, 0) && (MISSES(a, b) || READS_OF(b, a) && HAS(xact[b].shows, a)))

/*
 * A cycle of any length has a pivot, whose writer is the first to commit, and is shown to a reader
 * that writes nothing.  So the second invariant covers more transactions than there are here.  It
 * asks for more than is needed, as not every pivot can be part of a cycle.
 */
inline check()
{
	for (i : 0 .. 3) {
		later[i] = THOSE(COMES_AFTER, i)
	}
	for (j : 0 .. 3) {
		for (i : 0 .. 3) {
			WHEN(HAS(later[i], j), ADD(later[i], later[j]));
			REQUIRE(no_cycle, !HAS(later[i], i));
			REQUIRE(no_pivot, !(first != NOBODY && MISSES(i, j) && MISSES(j, first) &&
								(xact[i].wrote || HAS(xact[i].shows, first))))
		}
	}
	skip
}

/* After a failure that ends the search, nothing happens any more. */
#undef STEP
#define STEP(condition, effect) :: d_step { !over && (condition) -> effect }

#define STEPS_ON(n) \
	STEP(CAN_FIND_SAFE(n), find_safe(n)) \
	STEP(CAN_VOTE(n), vote(n)) \
	STEP(CAN_PREPARE(n), prepare(n)) \
	STEP(CAN_CONFIRM(n), confirm(n)) \
	STEP(CAN_COMMIT(n), commit(n)) \
	STEP(PHASE(ME) == DONE && AT(ME, n).state == VISIBLE, record_commit(n))

#define STEPS_WITH(t) \
	STEP(CAN_READ(t), read(t)) \
	STEP(HAS(xact[ME].to_write, t), write(t))

#define IS_WIDE (HAS_WORKED && HAS(wide & ~read_only, ME))

proctype transaction()
{
	do
	:: atomic {
		if
		STEP(PHASE(ME) == UNBORN && (READ_NODES(ME) | WRITE_NODES(ME)) != 0, begin())
		STEPS_WITH(0)
		STEPS_WITH(1)
		STEPS_WITH(2)
		STEPS_WITH(3)
		STEP(HAS_WORKED, end_work(0))
		STEP(IS_WIDE, end_work(READ_NODES(ME)))
		STEP(IS_WIDE, end_work(BOTH))
		STEPS_ON(0)
		STEPS_ON(1)
		fi;
		d_step {
			WHEN(conflict_from != 0,
				 k = conflict_from - 1; conflict_from = 0;
				 flag_conflict(k, conflict_to, conflict_on));
			WHEN(fails, fails = 0; roll_back(ME));
			WHEN(PHASE(ME) == DONE, check())
		}
	   }
	od
}

/* The nodes are alike, so the first row is on node 0. */
init
{
	byte pair, choices = SET(0);

	atomic {
		READ_SETTINGS;
		for (pair : 0 .. 15) {
			if
			:: READS_OF(pair / 4, pair % 4) ->
				if
				:: row[pair / 4].node[pair % 4] = SET(0)
				:: HAS(choices, 1) -> row[pair / 4].node[pair % 4] = SET(1)
				fi;
				choices = BOTH
			:: else -> skip
			fi
		}
		run transaction();
		run transaction();
		run transaction();
		run transaction()
	}
}
