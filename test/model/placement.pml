/*
 * Fences as the transactions see them, and the beginnings of the write, of failovers, of moves and
 * of coming back.  A transaction begins at the moment when it has all its locks.
 */

/* Fences */

/*
 * write_fenced_key(), whose writer's term is open.  Without etcd, end_term(), with any
 * majority that it may have had earlier.  The node need not have failed.
 */
#define CAN_END_TERM(m) \
	(fences_left > 0 && ended[m] < CATALOG(ME).term[m] && !FENCES(ME, ME) && \
	 (!etcd || ended[ME] < TERM(ME)))
inline end_term(m)
{
	printf("node%d ends the term of node%d\n", ME, m);
	ended[m] = CATALOG(ME).term[m];
	fences_left--;
	i = 3 - ME - m;
	WHEN(FENCES(ME, i) && FENCES(m, i) && !FENCES(i, i), ADD(node[i].ended_later, SET(m)))
}

/*
 * receive_message() or consult_etcd(), and then record_fences() with may_record().  News comes in
 * any order, except that a node hears of its own fence before what only those can tell who know
 * of it.
 */
#define CAN_RECORD(m) \
	(node[ME].recorded[m] < ended[m] && \
	 (!own_fence_comes_first || !HAS(node[ME].ended_later, m)) && \
	 (etcd || !majority_is_left || m == ME || FENCES(ME, ME) || ended[m] < CATALOG(ME).term[m] || \
	  !SEVERAL(node[ME].fenced | SET(m))))
inline record(m)
{
	printf("node%d records the fence of node%d\n", ME, m);
	node[ME].recorded[m] = ended[m];
	WHEN(m == ME, node[ME].ended_later = 0);
	WHEN(m != ME && (fenced_node_keeps_promises || !FENCES(ME, ME)) && ended[m] >= TERM(m),
		 ADD(node[m].outlasted, SET(ME)));
	change_view(ME)
}

/* The write */

/* partition_for_writes(), and leaf_open() on each replica.  It writes both partitions. */
#define REPLICAS(n) (CATALOG(n).written[P] | CATALOG(n).written[Q])
#define PAUSES(t, n) (move_pauses_writers && xact[t].kind == PAUSING_MOVE && HOLDS_LOCKS(t, n))
#define SERVING(unused, n) SERVES(n)
#define CAN_WRITE \
	(HAS(writers, ME) && xact[WRITE].phase == UNUSED && !committed && \
	 !ANY_CHANGE(PAUSES, ME) && WITHIN(REPLICAS(ME) | SET(ME), UNFENCED(ME) & THOSE(SERVING, 0)))
inline write()
{
	printf("node%d writes at epoch %d\n", ME, EPOCH(ME));
	xact[WRITE].phase = WORKING;
	xact[WRITE].coordinator = ME;
	xact[WRITE].term = TERM(ME);
	xact[WRITE].epoch = EPOCH(ME);
	xact[WRITE].nodes = REPLICAS(ME) | SET(ME);
	for (p : P .. Q) {
		reaches[p] = CATALOG(ME).written[p];
		WHEN(!SEVERAL(reaches[p]), ADD(xact[WRITE].sole, reaches[p]))
	}
	skip
}

/* epoch_recheck(), exposure_await_placement() and the start of prepare_participants() */
#define CAN_PRE_COMMIT \
	(xact[WRITE].phase == WORKING && COORDINATOR(WRITE) == ME && \
	 (!write_ends_with_term || xact[WRITE].term == TERM(ME)) && \
	 ADMITS(ME, ME, xact[WRITE].epoch) && (!write_awaits_placement || !PLACEMENT_EXPOSED(ME)))
inline pre_commit()
{
	printf("node%d begins to commit the write\n", ME);
	xact[WRITE].phase = PREPARING;
	xact[WRITE].term = TERM(ME)
}

/* commit_alone() and handle_commit(), when this node is the only one that wrote */
#define CAN_COMMIT_ALONE \
	(xact[WRITE].phase == PREPARING && (reaches[P] | reaches[Q]) == SET(ME) && \
	 xact[WRITE].voted == 0 && ADMITS(ME, COORDINATOR(WRITE), xact[WRITE].epoch))
inline commit_alone()
{
	printf("node%d commits the write alone\n", ME);
	xact[WRITE].phase = DECIDED;
	xact[WRITE].nodes = SET(ME);
	COMMIT(WRITE)
}

/* Changes of placement */

/* leads_placement() and placement_begin() */
#define JOINS(n, m) (!ANY_CHANGE(HOLDS_LOCKS, m) && ADMITS(m, n, EPOCH(n)))
#define LEADS(n) (FIRST(UNFENCED(n)) == n && SERVES(n) && WITHIN(UNFENCED(n), THOSE(JOINS, n)))

/* Preparing later could only be refused, which the write's steps cover. */
#define PREPARE_CHANGE(n) STATE(x, n) = OWNED; ADD(xact[x].voted, SET(n))
#define NEW brings[x - 1]
inline begin_change(what)
{
	x = (xact[1].phase == UNUSED -> 1 : (xact[2].phase == UNUSED -> 2 : 3));
	assert(xact[x].phase == UNUSED);
	xact[x].phase = PREPARING;
	xact[x].kind = what;
	xact[x].coordinator = ME;
	xact[x].term = TERM(ME);
	xact[x].nodes = UNFENCED(ME);
	copy_catalog(NEW, CATALOG(ME));
	NEW.epoch++;
	xact[x].epoch = NEW.epoch;
	for (i : 0 .. 2) {
		WHEN(i != ME && !FENCES(ME, i), PREPARE_CHANGE(i))
	}
	skip
}

/* plan_zone() and plan_failover() */
#define SURVIVES(n, p) ((CATALOG(n).written[p] & UNFENCED(n)) != 0)
#define FAILS_OVER(n, p) ((CATALOG(n).written[p] & node[n].fenced) != 0 && SURVIVES(n, p))
#define LAST_HOLDERS(n, p) \
	(last_holders_are_kept && !SURVIVES(n, p) && \
	 SEVERAL(CATALOG(n).written[p] | CATALOG(n).stale[p]) -> CATALOG(n).written[p] : 0)
#define IN_USE(n, m) (CATALOG(n).written_off[m] < CATALOG(n).term[m])
#define TO_WRITE_OFF(n) \
	(node[n].fenced & THOSE(IN_USE, n) & ~LAST_HOLDERS(n, P) & ~LAST_HOLDERS(n, Q))
#define FAILOVER_IS_DUE(n) \
	(node[n].fenced != 0 && (FAILS_OVER(n, P) || FAILS_OVER(n, Q) || TO_WRITE_OFF(n) != 0))

/* fail_over() and without_fenced() */
#define IN_STEP(n, m) WITHIN(node[n].fenced, node[m].fenced)
#define CAN_FAIL_OVER(n) \
	(FAILOVER_IS_DUE(n) && LEADS(n) && WITHIN(UNFENCED(n), THOSE(IN_STEP, n)))
inline fail_over()
{
	begin_change(FAILOVER);
	printf("node%d begins %d, a failover without the set %d\n", ME, x, node[ME].fenced);
	NEW.barrier = NEW.epoch;
	set = TO_WRITE_OFF(ME);
	for (i : 0 .. 2) {
		WHEN(HAS(set, i), NEW.written_off[i] = NEW.epoch)
	}
	for (p : P .. Q) {
		if
		:: FAILS_OVER(ME, p) ->
			ADD(NEW.stale[p], NEW.written[p] & node[ME].fenced);
			DROP(NEW.written[p], node[ME].fenced);
			DROP(NEW.copies[p], node[ME].fenced);
			WHEN(NEW.copies[p] == 0, NEW.copies[p] = NEW.written[p])
		:: else -> skip
		fi
	}
	level_marks(xact[x].nodes)
}

/* unfinished_with_sole_copy() */
#define HAS_BRANCH(t, n) \
	(PREPARED(t, n) || IS_EXPOSED(t, n) || xact[t].phase == PREPARING && COORDINATOR(t) == n)

/*
 * rejoin_step(), take_back() and take_over_notes().  The returning node may have examined its own
 * branch before it was fenced, so that is not relied on.
 */
#define CAN_TAKE_BACK(m) \
	(rejoins_left > 0 && HAS(node[ME].fenced, m) && IN_STEP(ME, m) && !FAILOVER_IS_DUE(ME) && \
	 LEADS(ME) && !ANY_CHANGE(HOLDS_LOCKS, m) && node[m].recorded[ME] < TERM(ME) && \
	 (!branches_are_examined || (UNFENCED(ME) & THOSE(UNEXAMINED, WRITE)) == 0) && \
	 (!coordinator_keeps_out || xact[WRITE].phase != PREPARING || COORDINATOR(WRITE) != m) && \
	 (!noted_branch_keeps_out || !(PREPARED(WRITE, m) && NOTED(WRITE, ME))))
inline take_back(m)
{
	begin_change(REJOIN);
	printf("node%d begins %d, which takes node%d back\n", ME, x, m);
	WHEN(NEW.epoch <= node[ME].recorded[m], NEW.epoch = node[ME].recorded[m] + 1);
	xact[x].epoch = NEW.epoch;
	NEW.term[m] = NEW.epoch;
	xact[x].guest = SET(m);
	ADD(xact[x].nodes, SET(m));
	PREPARE_CHANGE(m);
	for (i : 0 .. XACTS - 1) {
		xact[i].handed = NOTED(i, ME)
	}
	xact[x].keeps = sole_records_are_kept && HAS(xact[WRITE].sole, m) &&
		(UNFENCED(ME) & THOSE(HAS_BRANCH, WRITE)) != 0;
	WHEN(returning_gets_mark, level_marks(xact[x].nodes))
}

/*
 * moves_step(), for partition P.  All unfenced nodes have the last step when this one has its
 * lock, so with reads that take no time the horizon is always reached.
 */
#define NOW(field) CATALOG(ME).field[P]
#define CAN_MOVE \
	(moves_left > 0 && !FAILOVER_IS_DUE(ME) && WITHIN(NOW(written), UNFENCED(ME)) && LEADS(ME))

/* partition_pause() */
#define CAN_PAUSE \
	(!move_pauses_writers || !RUNNING(WRITE) || HAS(node[ME].fenced, COORDINATOR(WRITE)))

/* serve_hold_tables() and the last round of partition_copy() lock the leaves. */
#define LEAF_IS_FREE(set) ((THOSE(HOLDS_LOCKS, WRITE) & reaches[P] & (set)) == 0)

#define NO_BRANCH ((THOSE(PREPARED, WRITE) & UNFENCED(ME)) == 0)

/* copy_replica(), from any replica that may be the primary */
#define TO_COPY (target & UNFENCED(ME) & ~NOW(written))
#define CAN_COPY(source) \
	(CAN_MOVE && TO_COPY != 0 && HAS(NOW(copies), source) && SERVES(source) && CAN_PAUSE && \
	 LEAF_IS_FREE(SET(FIRST(TO_COPY)) | copy_awaits_prepared << source) && \
	 (!copy_awaits_final || !IS_EXPOSED(WRITE, source)))
inline copy_replica(source)
{
	begin_change(PAUSING_MOVE);
	xact[x].guest = SET(FIRST(TO_COPY));
	printf("node%d begins %d, a copy from node%d to node%d\n", ME, x, source, FIRST(TO_COPY));
	xact[x].carries = HAS(stored[P], source);
	ADD(NEW.written[P], xact[x].guest);
	DROP(NEW.stale[P], xact[x].guest)
}

/* advance() and advanced() */
#define SYNCING (NOW(written) & ~NOW(copies))
#define LEAVING (SYNCING & ~target)
#define CAN_ADVANCE \
	(CAN_MOVE && (SYNCING != 0 || WITHIN(target, NOW(copies)) && target != NOW(copies)) && \
	 (LEAVING == 0 || CAN_PAUSE))
inline advance()
{
	begin_change(MOVE);
	WHEN(LEAVING != 0, xact[x].kind = PAUSING_MOVE);
	ADD(NEW.copies[P], SYNCING & target);
	DROP(NEW.written[P], LEAVING);
	ADD(NEW.stale[P], LEAVING);
	WHEN(WITHIN(target, NEW.copies[P]), NEW.copies[P] = target);
	printf("node%d begins %d, after which the set %d is written and %d is read\n",
		   ME, x, NEW.written[P], NEW.copies[P])
}

/* drop_replicas() and await_branches_before() */
#define TO_DROP (NOW(stale) & ~target)
#define CAN_DROP \
	(moves_left > 0 && TO_DROP != 0 && !FAILOVER_IS_DUE(ME) && LEADS(ME) && \
	 LEAF_IS_FREE(TO_DROP & UNFENCED(ME)) && \
	 (!drop_awaits_branches || NO_BRANCH || reaches[P] == NOW(written) || \
	  SEVERAL(NOW(written)) || HAS(xact[WRITE].sole, COORDINATOR(WRITE))))
inline drop_replicas()
{
	begin_change(MOVE);
	printf("node%d begins %d, which drops the replicas of the set %d\n", ME, x, TO_DROP);
	DROP(NEW.stale[P], TO_DROP)
}
