/*
 * Commit, recovery and finality, for the write and for changes of placement alike.
 *
 * A step has a condition, in capitals, and an effect.  An answer that stays true, such as "I have
 * committed", is read where it is used.  One that may not is kept by the asker, for a later step.
 * An effect that only others could see earlier or later is joined to its cause.
 */

/* The tail of a step does these, so that Spin compiles them once. */
hidden byte to_commit, to_free;
#define COMMIT(t) to_commit = t + 1

#define ENDS_NEW_TERM(t, m) (node[m].recorded[ME] >= xact[t].epoch)

/* What the transaction's commit changes on node n, such as all that serve_rejoin() wrote. */
inline commit_here(t, n)
{
	set_state(t, n, EXPOSED);
	WHEN(!LEAVES_ANYTHING(t, n) || !sole_copy_is_exposed && HAS(xact[t].sole, n),
		 STATE(t, n) = FOR_GOOD);
	if
	:: t == WRITE ->
		committed = 1;
		ADD(stored[P], reaches[P] & SET(n));
		ADD(stored[Q], reaches[Q] & SET(n))
	:: else ->
		if
		:: xact[t].guest == SET(n) && xact[t].kind == REJOIN ->
			take_over_notes(t, n);
			node[n].outlasted = THOSE(ENDS_NEW_TERM, t)
		:: xact[t].guest == SET(n) && xact[t].kind != REJOIN ->
			stored[P] = stored[P] & ~SET(n) | xact[t].carries << n
		:: else -> skip
		fi;
		copy_catalog(CATALOG(n), brings[t - 1]);
		change_view(n);
		BRANCH(WRITE, n).examined = 0
	fi
}

/* take_over_notes(), and forget_complete() for what is still exposed */
inline take_over_notes(t, n)
{
	for (i : 0 .. XACTS - 1) {
		WHEN(notes_are_handed_over, NOTED(i, n) = xact[i].handed);
		if
		:: i != t && COMMITTED(i, n) && old_records_are_dropped && !(i == WRITE && xact[t].keeps) &&
		   brings[t - 1].written_off[n] >= TERM(n) -> set_state(i, n, FOR_GOOD)
		:: else -> WHEN(i != t && i != WRITE && IS_EXPOSED(i, n), set_state(i, n, FINAL))
		fi
	}
	skip
}

/* Two phases */

/* handle_prepare() and branch_begin() */
#define CAN_PREPARE \
	(xact[WRITE].phase == PREPARING && HAS(xact[WRITE].nodes & ~xact[WRITE].voted, ME) && \
	 ME != COORDINATOR(WRITE) && ADMITS(ME, COORDINATOR(WRITE), xact[WRITE].epoch) && \
	 (!refuses_fenced || node[ME].recorded[COORDINATOR(WRITE)] < xact[WRITE].term))
inline prepare()
{
	printf("node%d prepares the write\n", ME);
	STATE(WRITE, ME) = OWNED;
	ADD(xact[WRITE].voted, SET(ME))
}

/* The end of prepare_participants(), and PostgreSQL's commit.  Nothing is checked any more. */
#define CAN_DECIDE(t) \
	(xact[t].phase == PREPARING && ME == COORDINATOR(t) && \
	 WITHIN(xact[t].nodes, xact[t].voted | SET(ME)))
inline decide(t)
{
	printf("node%d commits %d as its coordinator\n", ME, t);
	xact[t].phase = DECIDED;
	xact[t].voted = 0;
	WHEN(xact[t].kind == REJOIN, rejoins_left--);
	WHEN(xact[t].kind >= MOVE, moves_left--);
	COMMIT(t)
}

/*
 * Any error, crash or lost link before the decision.  Nobody can commit it then, so its branches
 * only hold things up until links_roll_back() or judge_uncommitted() ends them, which is at once.
 */
inline abort(t)
{
	printf("node%d aborts %d\n", COORDINATOR(t), t);
	to_free = t + 1
}

/* commit_participants() and handle_commit_prepared(), which refuses nobody */
#define CAN_OBEY(t) \
	(STATE(t, ME) == OWNED && xact[t].phase == DECIDED && \
	 (!returning_goes_last || xact[t].kind != REJOIN || xact[t].guest != SET(ME) || \
	  WITHIN(xact[t].nodes, THOSE(COMMITTED, t) | SET(ME))))
inline obey(t)
{
	printf("node%d commits %d when told to\n", ME, t);
	COMMIT(t)
}

/*
 * Recovery.  A branch is an orphan, by abandon_branches() or branches_load(), from the moment that
 * this matters.  Until then it can do all that an orphan can.
 */
#define IN_DOUBT(t, n) (STATE(t, n) == OWNED || STATE(t, n) == ORPHAN)
#define UNHEEDED(n, t) (xact[t].nodes & ~HEEDED(n, t))

/* branch_evict_owner() */
#define EVICT(t, n) WHEN(owner_is_evicted && STATE(t, n) == OWNED, STATE(t, n) = ORPHAN)

/* commits_last() */
#define GOES_LAST(t) (returning_goes_last && t != WRITE && FENCES(ME, ME))

/* read_answers() at node n */
#define SHOWS_NOTE_TO(n, t, m) \
	(NOTED(t, m) && \
	 (old_notes_are_ignored -> TERM(m) >= CATALOG(n).term[m] && TERM(m) > node[n].recorded[m] : \
	  !FENCES(n, m)))
#define SHOWS_NOTE(t, m) SHOWS_NOTE_TO(ME, t, m)

/* knows_of_fences() */
#define HAS_RECORDED(m, n) (node[m].recorded[n] >= node[ME].recorded[n])
#define KNOWS_FENCES(m) (HAS_RECORDED(m, 0) && HAS_RECORDED(m, 1) && HAS_RECORDED(m, 2))
#define IN_STEP_WITH_ME \
	(returning_awaits_fences -> KNOWS_FENCES(0) | KNOWS_FENCES(1) << 1 | KNOWS_FENCES(2) << 2 : ALL)

/* judge().  A backend that lives commits on less, unless its node is being taken back. */
#define VOUCHING(t) (THOSE(COMMITTED, t) & (only_heeded_count -> HEEDED(ME, t) : ALL))
#define HEARS_OF_COMMIT(t) \
	(VOUCHING(t) != 0 && (!GOES_LAST(t) || WITHIN(HEEDED(ME, t), VOUCHING(t) & IN_STEP_WITH_ME)))
#define HEARS_OF_NOTE(t, asked) \
	(notes_are_heeded && !GOES_LAST(t) && (THOSE(SHOWS_NOTE, t) & (asked)) != 0)
#define CAN_HEAR(t) \
	(STATE(t, ME) == ORPHAN && (HEARS_OF_COMMIT(t) || HEARS_OF_NOTE(t, ALL)) || \
	 STATE(t, ME) == OWNED && xact[t].kind == REJOIN && HEARS_OF_COMMIT(t))
inline hear(t)
{
	set = VOUCHING(t);
	printf("node%d hears of a note of %d, or that the set %d has committed it\n", ME, t, set);
	set_state(t, ME, SETTLING);
	BRANCH(t, ME).unheeded = UNHEEDED(ME, t)
}

/* settle() */
#define CAN_SETTLE(t) (STATE(t, ME) == SETTLING)
inline settle(t)
{
	printf("node%d commits %d in recovery\n", ME, t);
	COMMIT(t)
}

/* handle_outcomes() at node m, with an answer that need not make this node commit */
#define DENIES(t, m) \
	(!(COMMITTED(t, m) && HEEDS(ME, t, m)) && \
	 !(notes_are_heeded && SHOWS_NOTE(t, m) && !GOES_LAST(t) && \
	   (witness_has_recorded || !MAY_KNOW_END(ME, m))))

/* The same, when it has given the transaction up, as judge_without_coordinator() has stored. */
#define GIVES_UP(t, m) \
	(DENIES(t, m) && (!witness_has_recorded || KNOWS_FENCES(m)) && \
	 (!witness_has_given_up || !PREPARED(t, m) || \
	  WITHIN(UNHEEDED(ME, t), (IN_DOUBT(t, m) -> UNHEEDED(m, t) : BRANCH(t, m).unheeded))))

inline hear_witness(t, m)
{
	printf("node%d hears that node%d has given up %d\n", ME, m, t);
	WHEN(witness_has_given_up, EVICT(t, m))
}

/* judge_without_coordinator().  The last answer is used as it comes, and an earlier one is kept. */
#define COORDINATOR_WRITTEN_OFF(t) \
	(IN_DOUBT(t, ME) && !HEEDS(ME, t, COORDINATOR(t)) && DENIES(t, ME))
#define WITNESSES(t) \
	(witnesses_are_asked -> (UNFENCED(ME) | HEEDED(ME, t)) & ~SET(ME) & ~BRANCH(t, ME).agreed : 0)
#define CAN_ASK_WITNESS(t, m) \
	(COORDINATOR_WRITTEN_OFF(t) && SEVERAL(WITNESSES(t)) && GIVES_UP(t, m))
inline ask_witness(t, m)
{
	EVICT(t, ME);
	hear_witness(t, m);
	BRANCH(t, ME).agreed = SET(m)
}

#define CAN_ROLL_BACK(t) \
	(COORDINATOR_WRITTEN_OFF(t) && (t != WRITE || !write_off_is_final || !PLACEMENT_EXPOSED(ME)) && \
	 (t != WRITE || !rollback_needs_a_member || UNFENCED(ME) != 0) && \
	 (WITNESSES(t) == 0 || WITNESSES(t) == SET(NEXT) && GIVES_UP(t, NEXT) || \
	  WITNESSES(t) == SET(LAST) && GIVES_UP(t, LAST)))
inline roll_back(t)
{
	set = WITNESSES(t);
	WHEN(set != 0, x = FIRST(set); hear_witness(t, x));
	printf("node%d rolls back %d\n", ME, t);
	set_state(t, ME, NOTHING)
}

/* asker_is_written_off() at node m, and judge() */
#define CAN_DISCARD(t, m) \
	(t == WRITE && IN_DOUBT(t, ME) && HAS(node[ME].fenced, ME) && !HEEDS(m, t, ME) && \
	 !PLACEMENT_EXPOSED(m))
inline discard(t)
{
	printf("node%d hears that it is written off, and rolls back %d\n", ME, t);
	set_state(t, ME, NOTHING)
}

/* judge_uncommitted() and has_unexamined_branch(), which matter only for the write */
#define UNEXAMINED(t, n) (PREPARED(t, n) && !BRANCH(t, n).examined && xact[t].epoch < EPOCH(n))
#define CAN_EXAMINE \
	(rejoins_left > 0 && IN_DOUBT(WRITE, ME) && UNEXAMINED(WRITE, ME) && node[ME].fenced != 0 && \
	 !FENCES(ME, ME) && WITHIN(UNFENCED(ME), THOSE(DENIES, WRITE)) && \
	 (!EXAMINES_OWNERS || WITHIN(UNFENCED(ME) & ~SET(ME), THOSE(GIVES_UP, WRITE))))
#define EXAMINES_OWNERS (!HEEDS(ME, WRITE, COORDINATOR(WRITE)))
inline examine()
{
	printf("node%d hears that no unfenced node knows of a commit of the write\n", ME);
	WHEN(EXAMINES_OWNERS, EVICT(WRITE, ME));
	for (i : 0 .. 2) {
		WHEN(EXAMINES_OWNERS && !FENCES(ME, i), EVICT(WRITE, i))
	}
	BRANCH(WRITE, ME).examined = 1
}

/*
 * Finality.  The node may have been restarted at any time since it committed, so a branch has the
 * steps of make_records_final() as well as those of complete_branches().
 */
#define AWAITED(t) (t == WRITE && ME == COORDINATOR(t) && COMMITTED(t, ME) && !acknowledged)
#define SPREADS(t) \
	(COMMITTED(t, ME) && !FENCES(ME, ME) && \
	 (STATE(t, ME) != FOR_GOOD || AWAITED(t) && HEEDS(ME, t, ME)))

/* take_back() keeps notes out until it ends. */
#define TAKES_BACK(t, n) (xact[t].kind == REJOIN && RUNNING(t) && COORDINATOR(t) == n)

/* return_is_prepared() */
#define RETURN_IS_PREPARED(t, n) \
	(PREPARED(t, n) && (xact[t].nodes & node[n].fenced) != 0 && xact[t].epoch > EPOCH(n))

/* take_notes() at node m.  A request may be from before this node's epoch changed. */
#define TAKES_NOTES(m) \
	(!FENCES(m, m) && (!note_needs_same_view || !FENCES(m, ME) && EPOCH(m) <= EPOCH(ME)) && \
	 (!notes_are_locked || !ANY_CHANGE(TAKES_BACK, m)) && \
	 (!notes_await_changes || !ANY_CHANGE(RETURN_IS_PREPARED, m)))
#define CAN_NOTE(t, m) \
	(SPREADS(t) && !NOTED(t, m) && TAKES_NOTES(m) && \
	 (!note_needs_same_view || EPOCH(m) >= xact[t].epoch))
inline note(t, m)
{
	printf("node%d takes a note of %d from node%d\n", m, t, ME);
	NOTED(t, m) = 1
}

/* spread_notes(), in the round that counts.  Again only the first of two answers is kept. */
#define CONFIRMS(t, m) \
	(NOTED(t, m) && TAKES_NOTES(m) && (!note_needs_same_view || SAME_VIEW(ME, m)))
#define WANTS_NOTES(t) ((IS_EXPOSED(t, ME) || AWAITED(t)) && SPREADS(t) && (NOTED(t, ME) || !etcd))
#define CAN_CONFIRM(t, m) \
	(WANTS_NOTES(t) && node[ME].fenced == 0 && BRANCH(t, ME).agreed == 0 && CONFIRMS(t, m))
inline confirm(t, m)
{
	printf("node%d hears that node%d has a note of %d\n", ME, m, t);
	BRANCH(t, ME).agreed = SET(m)
}

/* notes_suffice() */
#define CONFIRMED(t) (BRANCH(t, ME).agreed | THOSE(CONFIRMS, t))
#define ALL_NOTED(t) (WANTS_NOTES(t) && WITHIN(UNFENCED(ME), CONFIRMED(t)))

/* The end of complete_branches().  Nothing else takes time here, so the notice passes at once. */
#define ONLY_FENCED_MISS(t) \
	(ALL_NOTED(t) && WITHIN(xact[t].nodes & UNFENCED(ME), THOSE(COMMITTED, t)))
#define CAN_FINISH(t) \
	(IS_EXPOSED(t, ME) && \
	 SPREADS(t) && (ALL_NOTED(t) || (!etcd || !all_need_notes) && SEVERAL(CONFIRMED(t))))
inline finish(t)
{
	printf("node%d has enough notes of %d\n", ME, t);
	WHEN(t == WRITE && notice_is_awaited && !ONLY_FENCED_MISS(WRITE), notice_passed = 1);
	set_state(t, ME, FINAL)
}

/*
 * lacks_notes() at node n, which hears itself and whichever others suit it.  Only a question from
 * after the notice began can make unseen_until outlast that.  The coordinator had committed then.
 */
#define SHOWS_NO_NOTE(n, m) (!SHOWS_NOTE_TO(n, WRITE, m))
#define LACKS_NOTES(unused, n) \
	(PREPARED(WRITE, n) && SHOWS_NO_NOTE(n, n) && \
	 (etcd || !silent_may_have_notes || \
	  SEVERAL(UNFENCED(n) & (SHOWS_NO_NOTE(n, 0) | SHOWS_NO_NOTE(n, 1) << 1 | \
							 SHOWS_NO_NOTE(n, 2) << 2))))

/* obstacle_since() */
#define HOLDS_UP_READERS(unused, n) (PREPARED(WRITE, n) && notice_passed && !HAS(reassured, n))

/* make_records_final() and clean_records_of(), when handle_unfinished() finds no branch */
#define WORKS_ON(t, n) (RUNNING(t) && HAS(xact[t].nodes & ~xact[t].voted, n))
#define IDLE (!WORKS_ON(WRITE, ME) && !ANY_CHANGE(WORKS_ON, ME))
#define REFUSES(n, m) FENCES(m, n)
#define CAN_CLEAN(t) \
	((IS_EXPOSED(t, ME) && IDLE || STATE(t, ME) == FINAL) && THOSE(PREPARED, t) == 0 && \
	 (xact[t].nodes & node[ME].fenced) == 0 && \
	 (!cleaning_needs_open_term || (xact[t].nodes & THOSE(REFUSES, ME)) == 0))
inline clean(t)
{
	printf("node%d restarts, and finds that no writer has a branch of %d\n", ME, t);
	set_state(t, ME, FOR_GOOD)
}

/* records_are_final() is all that keeps a restart from doing this. */
#define CAN_FORGET_EXPOSURE(t) (!restart_makes_final && IS_EXPOSED(t, ME))
inline forget_exposure(t)
{
	printf("node%d restarts, and forgets that %d is exposed\n", ME, t);
	set_state(t, ME, FINAL)
}

/* branch_await_completion() */
#define CAN_ACKNOWLEDGE \
	(AWAITED(WRITE) && \
	 (client_waits -> ALL_NOTED(WRITE) && HEEDS(ME, WRITE, ME) && \
	  WITHIN(xact[WRITE].nodes & UNFENCED(ME), THOSE(COMMITTED, WRITE)) : \
	  SEVERAL(THOSE(COMMITTED, WRITE))))
inline acknowledge()
{
	printf("node%d acknowledges the write\n", ME);
	acknowledged = 1;
	BRANCH(WRITE, ME).agreed = 0
}

/*
 * Once every writer has committed, the client may be answered and handle_final() may come.  Both
 * happen at once here, which is the worst that can be.  A transaction that is over frees its slot.
 */
#define LINGERS(t, n) (STATE(t, n) != NOTHING && STATE(t, n) != FOR_GOOD)
#define ALL_COMMITTED(t) (THOSE(COMMITTED, t) == xact[t].nodes)
#define IS_OVER(t) \
	(xact[t].phase == DECIDED && (ALL_COMMITTED(t) || t != WRITE && THOSE(LINGERS, t) == 0))
inline retire(t)
{
	if
	:: t == WRITE ->
		acknowledged = acknowledged || ALL_COMMITTED(t);
		notice_passed = 0;
		reassured = 0;
		reaches[P] = 0;
		reaches[Q] = 0
	:: else -> copy_catalog(brings[t - 1], blank)
	fi;
	xact[t].phase = UNUSED;
	xact[t].kind = 0;
	xact[t].coordinator = 0;
	xact[t].term = 0;
	xact[t].epoch = 0;
	xact[t].nodes = 0;
	xact[t].sole = 0;
	xact[t].voted = 0;
	xact[t].guest = 0;
	xact[t].carries = 0;
	xact[t].handed = 0;
	xact[t].keeps = 0;
	for (i : 0 .. 2) {
		set_state(t, i, NOTHING);
		NOTED(t, i) = 0
	}
	skip
}
