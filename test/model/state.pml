/*
 * The state of three nodes with two partitions, one write, and the changes of placement that are
 * under way.  cluster.pml has the steps.
 */

#define P 0
#define Q 1
#define WRITE 0 /* the other transactions are changes of placement */
#define XACTS 4

typedef Catalog {
	byte epoch;
	byte barrier;
	byte term[3];
	byte written_off[3];
	byte written[2];
	byte copies[2]; /* those of them that are read */
	byte stale[2]
}

typedef Node {
	Catalog catalog;
	byte recorded[3]; /* the last term of each node whose end it has recorded */
	byte fenced; /* the nodes whose present terms those are */
	byte outlasted; /* the nodes that have waited for this one's right to serve */
	byte ended_later; /* the nodes whose terms ended when all had recorded this one's fence */
	byte mark
}

/* What a node has of a transaction. */
#define NOTHING 0
#define OWNED 1 /* prepared, and its backend may live */
#define ORPHAN 2
#define SETTLING 3 /* the worker is about to commit it */
#define EXPOSED 4 /* committed, but not final */
#define FINAL 5
#define FOR_GOOD 6 /* it has no record that a restart would look at */

typedef Branch {
	unsigned state : 3;
	unsigned unheeded : 3; /* whom the worker did not heed when it chose to commit */
	unsigned agreed : 3; /* the first in this round to have given it up, or to have a note */
	unsigned examined : 1;
	unsigned noted : 1
}

/* Where its coordinator is. */
#define UNUSED 0
#define WORKING 1
#define PREPARING 2
#define DECIDED 3

#define FAILOVER 1
#define REJOIN 2
#define MOVE 3
#define PAUSING_MOVE 4

typedef Xact {
	unsigned phase : 3;
	unsigned kind : 3;
	unsigned coordinator : 2;
	unsigned term : 4;
	unsigned epoch : 4;
	unsigned nodes : 3;
	unsigned sole : 3;
	unsigned voted : 3;
	unsigned guest : 3; /* the node that comes back, or that gets a copy */
	unsigned carries : 1; /* the copy has the write */
	unsigned handed : 1; /* the node that comes back is given a note of this transaction */
	unsigned keeps : 1; /* the node that comes back keeps its record of the write */
	Branch at[3]
}

Node node[3];
Xact xact[XACTS];
Catalog brings[XACTS - 1];
byte ended[3]; /* the last term of each node that has really ended */

byte reaches[2]; /* the nodes to which the write goes, for each partition, */
byte stored[2]; /* and those where it has committed */
bit committed, acknowledged, seen;
bit notice_passed; /* some node has waited NOTICE_MS since it found enough notes of the write */
byte reassured; /* the nodes that have found too few since that wait began */
byte fences_left, rejoins_left, moves_left;

hidden byte i, j, k, p, x, set, flag;

#define CATALOG(n) node[n].catalog
#define EPOCH(n) node[n].catalog.epoch
#define TERM(n) node[n].catalog.term[n]
#define UNFENCED(n) (ALL & ~node[n].fenced)
#define FENCES(n, m) HAS(node[n].fenced, m)
#define SAME_VIEW(n, m) (EPOCH(n) == EPOCH(m) && node[n].fenced == node[m].fenced)

#define BRANCH(t, n) xact[t].at[n]
#define STATE(t, n) xact[t].at[n].state
#define COORDINATOR(t) xact[t].coordinator
#define RUNNING(t) (xact[t].phase == WORKING || xact[t].phase == PREPARING)
#define PREPARED(t, n) (STATE(t, n) >= OWNED && STATE(t, n) < EXPOSED)
#define COMMITTED(t, n) (STATE(t, n) >= EXPOSED)
#define IS_EXPOSED(t, n) (STATE(t, n) == EXPOSED)
#define NOTED(t, n) xact[t].at[n].noted
#define HOLDS_LOCKS(t, n) \
	(PREPARED(t, n) || RUNNING(t) && HAS(xact[t].nodes & ~xact[t].voted, n))

#define THOSE(test, a) (test(a, 0) | test(a, 1) << 1 | test(a, 2) << 2)
#define ANY_CHANGE(test, n) (test(1, n) || test(2, n) || test(3, n))

/* node_is_condemned() may be true from this moment, but is certain only with FENCES. */
#define MAY_KNOW_END(n, m) (ended[m] >= CATALOG(n).term[m])

/* placement_is_exposed() */
#define PLACEMENT_EXPOSED(n) ANY_CHANGE(IS_EXPOSED, n)

/* standing_verdict() */
#define SERVES(n) (!FENCES(n, n) && MAY_SERVE(etcd, n, UNFENCED(n), node[n].outlasted))

/* epoch_admit_request() and epoch_recheck(), at node m for node n */
#define ADMITS(m, n, pinned) \
	(EPOCH(m) >= pinned && (!refuses_fenced || !FENCES(m, n)) && \
	 (!barrier || pinned >= CATALOG(m).barrier))

/* is_heeded() */
#define HEEDS(n, t, m) \
	(t != WRITE -> !HAS(node[n].fenced, m) && CATALOG(n).term[m] <= xact[t].epoch : \
	 sole_copy_is_heeded && HAS(xact[t].sole, m) || \
	 !writers_are_written_off && m != COORDINATOR(t) || \
	 CATALOG(n).written_off[m] <= xact[t].epoch)
#define HEEDED(n, t) \
	(xact[t].nodes & (HEEDS(n, t, 0) | HEEDS(n, t, 1) << 1 | HEEDS(n, t, 2) << 2))

/* buckets_written(), without which expose() does nothing */
#define LEAVES_ANYTHING(t, n) (t != WRITE || HAS(reaches[P] | reaches[Q], n))

inline copy_catalog(to, from)
{
	to.epoch = from.epoch;
	to.barrier = from.barrier;
	for (i : 0 .. 2) {
		to.term[i] = from.term[i];
		to.written_off[i] = from.written_off[i]
	}
	for (i : P .. Q) {
		to.written[i] = from.written[i];
		to.copies[i] = from.copies[i];
		to.stale[i] = from.stale[i]
	}
	skip
}

#define RECORDED_END(n, m) (node[n].recorded[m] >= CATALOG(n).term[m])

/* settle_branches() drops the answers that it got under another catalog. */
inline change_view(n)
{
	node[n].fenced = THOSE(RECORDED_END, n);
	for (i : 0 .. XACTS - 1) {
		BRANCH(i, n).agreed = 0
	}
	skip
}

inline set_state(t, n, new)
{
	STATE(t, n) = new;
	BRANCH(t, n).unheeded = 0;
	BRANCH(t, n).agreed = 0;
	BRANCH(t, n).examined = 0
}
