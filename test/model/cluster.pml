/*
 * Three nodes that write, fence, fail over, move replicas, come back and grant sequence values.
 * The settings say which of that a scenario has.
 *
 * A crash needs no step here, and so may come anywhere and any number of times.  No step relies on
 * a node's remembering what it has not flushed, and each that needs a restart may always be taken.
 */
#include "common.pml"

SETTING(etcd);
SETTING(p_written); /* the replicas of partition P, */
SETTING(p_syncing); /* those of them that are not read, */
SETTING(target); /* and where it is to be moved */
SETTING(q_written);
SETTING(writers); /* the nodes that may coordinate the write */
SETTING(fences); /* how many terms may end, of any nodes */
SETTING(rejoins);
SETTING(moves);
SETTING(grants);

SAFEGUARD(refuses_fenced);
SAFEGUARD(own_fence_comes_first);
SAFEGUARD(majority_is_left);
SAFEGUARD(fenced_node_keeps_promises);
SAFEGUARD(barrier);
SAFEGUARD(write_ends_with_term);
SAFEGUARD(readers_await_final);
SAFEGUARD(sole_copy_is_exposed);
SAFEGUARD(notice_is_awaited);
SAFEGUARD(silent_may_have_notes);
SAFEGUARD(write_awaits_placement);
SAFEGUARD(client_waits);
SAFEGUARD(restart_makes_final);
SAFEGUARD(only_heeded_count);
SAFEGUARD(sole_copy_is_heeded);
SAFEGUARD(last_holders_are_kept);
SAFEGUARD(writers_are_written_off);
SAFEGUARD(write_off_is_final);
SAFEGUARD(owner_is_evicted);
SAFEGUARD(witnesses_are_asked);
SAFEGUARD(witness_has_recorded);
SAFEGUARD(rollback_needs_a_member);
SAFEGUARD(witness_has_given_up);
SAFEGUARD(notes_are_heeded);
SAFEGUARD(all_need_notes);
SAFEGUARD(note_needs_same_view);
SAFEGUARD(old_notes_are_ignored);
SAFEGUARD(notes_await_changes);
SAFEGUARD(notes_are_locked);
SAFEGUARD(notes_are_handed_over);
SAFEGUARD(cleaning_needs_open_term);
SAFEGUARD(old_records_are_dropped);
SAFEGUARD(sole_records_are_kept);
SAFEGUARD(coordinator_keeps_out);
SAFEGUARD(noted_branch_keeps_out);
SAFEGUARD(branches_are_examined);
SAFEGUARD(returning_goes_last);
SAFEGUARD(returning_awaits_fences);
SAFEGUARD(move_pauses_writers);
SAFEGUARD(copy_awaits_prepared);
SAFEGUARD(copy_awaits_final);
SAFEGUARD(drop_awaits_branches);
SAFEGUARD(all_raise_marks);
SAFEGUARD(grant_needs_same_view);
SAFEGUARD(returning_gets_mark);

INVARIANT(acknowledged_stays);
INVARIANT(seen_stays);
INVARIANT(all_or_none);
INVARIANT(no_stale_read);
INVARIANT(seen_is_not_missed);
INVARIANT(no_value_twice);
INVARIANT(marks_are_past);
INVARIANT(survivor_goes_on);

#include "state.pml"
hidden Catalog blank;
#include "sequence.pml"
#include "commit.pml"
#include "placement.pml"

/* leaf_open() and exposure_await_leaf() at node m, for a statement that node n begins now */
#define OPENS(n, m) \
	(SERVES(m) && ADMITS(m, n, EPOCH(n)) && \
	 (!readers_await_final || STATE(WRITE, m) != EXPOSED))

/* Every read that is possible happens, at every moment.  "flag" has the nodes where one misses. */
inline read_everywhere()
{
	WHEN(notice_passed, reassured = (reassured | THOSE(LACKS_NOTES, 0)) & THOSE(PREPARED, WRITE));
	flag = 0;
	for (i : 0 .. 2) {
		set = (SERVES(i) -> UNFENCED(i) & THOSE(OPENS, i) : 0);
		for (p : P .. Q) {
			seen = seen || (set & CATALOG(i).copies[p] & stored[p]) != 0;
			ADD(flag, set & CATALOG(i).copies[p] & ~stored[p])
		}
	}
	REQUIRE(no_stale_read, !acknowledged || flag == 0);
	REQUIRE(seen_is_not_missed, !seen || WITHIN(flag, THOSE(HOLDS_UP_READERS, 0)))
}

/* Its term is open, and no change of placement is unfinished there, so its catalog is the truth. */
#define UNFINISHED(t, n) (PREPARED(t, n) || IS_EXPOSED(t, n))
#define IS_MEMBER(n) \
	(etcd -> ended[n] < TERM(n) : node[n].outlasted == 0 && !FENCES(n, n))
#define IS_SETTLED(n) (IS_MEMBER(n) && !ANY_CHANGE(UNFINISHED, n))

/* The replicas that have the write, or have it prepared, by itself or in a copy. */
#define RECEIVES(t) (xact[t].carries -> xact[t].guest & THOSE(PREPARED, t) : 0)
#define HOLDERS(p) \
	(stored[p] | reaches[p] & THOSE(PREPARED, WRITE) | \
	 (p == P -> RECEIVES(1) | RECEIVES(2) | RECEIVES(3) : 0))

inline check_replicas()
{
	flag = WITHIN(CATALOG(ME).written[P], HOLDERS(P)) && WITHIN(CATALOG(ME).written[Q], HOLDERS(Q));
	REQUIRE(acknowledged_stays, !acknowledged || flag);
	REQUIRE(seen_stays, !seen || flag);
	REQUIRE(all_or_none,
			flag || (CATALOG(ME).written[P] & stored[P] | CATALOG(ME).written[Q] & stored[Q]) == 0);
	REQUIRE(marks_are_past, given < SET(node[ME].mark + 1))
}

/*
 * While anything is unfinished on the survivor, it has a step for that which needs nobody else.
 * None of these steps leads back, so they come to an end.  The exception is a write that has
 * its only copy on a fenced node by its own account, although a move has made another since.
 */
#define IS_SURVIVOR \
	(UNFENCED(ME) == SET(ME) && IS_MEMBER(ME) && HAS(CATALOG(ME).written[P], ME) && \
	 (q_written == 0 || HAS(CATALOG(ME).written[Q], ME)))
inline check_survivor()
{
	flag = CAN_FAIL_OVER(ME);
	set = FAILOVER_IS_DUE(ME);
	for (k : 0 .. XACTS - 1) {
		set = set || UNFINISHED(k, ME) && !(PREPARED(k, ME) && (xact[k].sole & ~SET(ME)) != 0);
		flag = flag || RUNNING(k) && HOLDS_LOCKS(k, ME) && !PREPARED(k, ME) ||
			IN_DOUBT(k, ME) && HEARS_OF_NOTE(k, SET(ME)) || CAN_SETTLE(k) || CAN_ROLL_BACK(k) ||
			IS_EXPOSED(k, ME) && CAN_NOTE(k, ME) || CAN_FINISH(k)
	}
	REQUIRE(survivor_goes_on, flag || !set)
}

inline form_cluster()
{
	fences_left = fences;
	rejoins_left = rejoins;
	moves_left = moves;
	grants_left = grants;
	for (i : 0 .. 2) {
		for (j : 0 .. 2) {
			CATALOG(i).term[j] = 1
		}
		CATALOG(i).written[P] = p_written;
		CATALOG(i).copies[P] = p_written & ~p_syncing;
		CATALOG(i).written[Q] = q_written;
		CATALOG(i).copies[Q] = q_written;
		EPOCH(i) = 1
	}
	skip
}

#define STEPS_WITH(m) \
	STEP(CAN_END_TERM(m), end_term(m)) \
	STEP(CAN_TAKE_BACK(m), take_back(m))

#define STEPS_ABOUT(m) \
	STEP(CAN_RECORD(m), record(m)) \
	STEP(CAN_COPY(m), copy_replica(m)) \
	STEP(CAN_SERVE_SEQUENCE(m), serve_sequence(m))

#define STEPS_OF(t) \
	STEP(CAN_DECIDE(t), decide(t)) \
	STEP(RUNNING(t) && COORDINATOR(t) == ME, abort(t)) \
	STEP(CAN_OBEY(t), obey(t)) \
	STEP(CAN_HEAR(t), hear(t)) \
	STEP(CAN_SETTLE(t), settle(t)) \
	STEP(CAN_ASK_WITNESS(t, NEXT), ask_witness(t, NEXT)) \
	STEP(CAN_ASK_WITNESS(t, LAST), ask_witness(t, LAST)) \
	STEP(CAN_ROLL_BACK(t), roll_back(t)) \
	STEP(CAN_DISCARD(t, NEXT) || CAN_DISCARD(t, LAST), discard(t)) \
	STEP(CAN_NOTE(t, ME), note(t, ME)) \
	STEP(CAN_NOTE(t, NEXT), note(t, NEXT)) \
	STEP(CAN_NOTE(t, LAST), note(t, LAST)) \
	STEP(CAN_CONFIRM(t, NEXT), confirm(t, NEXT)) \
	STEP(CAN_CONFIRM(t, LAST), confirm(t, LAST)) \
	STEP(CAN_FINISH(t), finish(t)) \
	STEP(CAN_CLEAN(t), clean(t)) \
	STEP(CAN_FORGET_EXPOSURE(t), forget_exposure(t))

proctype server()
{
	do
	:: atomic {
		if
		STEPS_OF(WRITE)
		STEPS_OF(1)
		STEPS_OF(2)
		STEPS_OF(3)
		STEP(CAN_WRITE, write())
		STEP(CAN_PRE_COMMIT, pre_commit())
		STEP(CAN_PREPARE, prepare())
		STEP(CAN_COMMIT_ALONE, commit_alone())
		STEP(CAN_EXAMINE, examine())
		STEP(CAN_ACKNOWLEDGE, acknowledge())
		STEP(CAN_FAIL_OVER(ME), fail_over())
		STEP(CAN_ADVANCE, advance())
		STEP(CAN_DROP, drop_replicas())
		STEP(CAN_ASK_FOR_BLOCK, ask_for_block())
		STEP(CAN_USE_BLOCK, use_block())
		STEPS_ABOUT(ME)
		STEPS_ABOUT(NEXT)
		STEPS_ABOUT(LAST)
		STEPS_WITH(NEXT)
		STEPS_WITH(LAST)
		fi;
		d_step {
			WHEN(to_commit != 0, x = to_commit - 1; to_commit = 0; commit_here(x, ME));
			for (k : 0 .. XACTS - 1) {
				WHEN(to_free == k + 1 || IS_OVER(k), retire(k))
			}
			to_free = 0;
			WHEN(committed, read_everywhere())
		}
	   }
	:: d_step {
		WHEN(IS_SETTLED(ME), check_replicas());
		WHEN(IS_SURVIVOR, check_survivor())
	   }
	od
}

init
{
	atomic {
		READ_SETTINGS;
		d_step { form_cluster() }
		run server();
		run server();
		run server()
	}
}
