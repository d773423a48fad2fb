/*
 * One cut is taken while three transactions commit: X in two phases, and Y and Z on one node each.
 * One of them follows from what its session has committed or read on some node.
 *
 * A message carries the lowest clock that it can.  The wall clocks do not agree: one may be ahead
 * of all others at any moment.
 */
#include "common.pml"

SETTING(branches); /* the nodes of X, of which the first coordinates */
SETTING(y_nodes); /* those where Y may commit */
SETTING(z_nodes);
SETTING(follower); /* X is 0, Y is 1 and Z is 2 */
SETTING(cut);
SETTING(takers); /* the nodes that may coordinate the cut */
SETTING(jumps); /* of wall clocks */
SETTING(recovers); /* a worker may make X final */

SAFEGUARD(messages_carry_clock);
SAFEGUARD(clock_times_visible);
SAFEGUARD(time_is_the_latest);
SAFEGUARD(lone_reader_awaits_final);
SAFEGUARD(first_round_raises_clock);
SAFEGUARD(exact_needs_no_later);
SAFEGUARD(exact_needs_no_obstacle);
SAFEGUARD(floor_is_awaited);
SAFEGUARD(replies_raise_time);
SAFEGUARD(second_round_raises_clock);
SAFEGUARD(second_round_awaits);
SAFEGUARD(later_are_hidden);
SAFEGUARD(exposed_are_hidden);
SAFEGUARD(overdue_is_awaited);
SAFEGUARD(recovery_voids_cut);
SAFEGUARD(slow_cut_is_void);

INVARIANT(cut_is_atomic);
INVARIANT(cut_is_current);
INVARIANT(cut_is_closed);
INVARIANT(cut_has_one_time);

#define X 0
#define Y 1
#define Z 2

/* Where a node is in a round. */
#define IDLE 0
#define ASKED 1
#define WAITING 2 /* until X is final there */
#define RAISED 3

typedef Node {
	byte clock;
	byte time[3]; /* of each commit here; that of X is replaced when it becomes final */
	unsigned visible : 3;
	unsigned final : 1; /* X is */
	unsigned recovered : 1; /* and by the worker, since the cut was begun */
	unsigned step : 2;
	unsigned shows : 3
}

Node node[3];
byte branch_time; /* what the coordinator of X will announce */
bit overdue; /* unseen_until has passed wherever X is still prepared */
byte jumps_left;

bit has_looked; /* the follower's session */
byte follows, carried;

#define UNTAKEN 0
#define FIRST_ROUND 1
#define SECOND_ROUND 2
#define TAKEN 3
#define VOID 4 /* another attempt would be like the first */

byte round, taker, cut_time, heard, due;
bit inexact, passed_over;

hidden byte i, set;

#define HERE node[ME]
#define RAISE(clock, time) clock = (time > clock -> time : clock)
#define THOSE(test, a) (test(a, 0) | test(a, 1) << 1 | test(a, 2) << 2)
#define COMMITS(test) (test(X) | test(Y) << 1 | test(Z) << 2)
#define IS_VISIBLE(c, n) HAS(node[n].visible, c)
#define IS_TIMED(c, n) (node[n].time[c] != 0)
#define IS_FINAL(c, n) (IS_VISIBLE(c, n) && (c != X || node[n].final))
#define SHOWS(c, n) HAS(node[n].shows, c)
#define IS_PREPARED(n) (HAS(branches, n) && !IS_VISIBLE(X, n))
#define IS_EXPOSED(n) (IS_VISIBLE(X, n) && !node[n].final)
#define COORDINATOR FIRST(branches)

/* obstacle_since() */
#define HAS_OBSTACLE(n) (IS_EXPOSED(n) || overdue_is_awaited && overdue && IS_PREPARED(n))

/* Commits */

/* time_visible_commits() */
#define UNTIMED(n, c) (IS_VISIBLE(c, n) && !IS_TIMED(c, n))
inline give_times(n)
{
	set = THOSE(UNTIMED, n);
	WHEN(set != 0, node[n].clock++);
	for (i : X .. Z) {
		WHEN(HAS(set, i), node[n].time[i] = node[n].clock)
	}
	WHEN(HAS(set, X) && (time_is_the_latest || n == COORDINATOR),
		 RAISE(branch_time, node[n].clock))
}

/* timeline_end_commit() */
inline end_commit()
{
	give_times(ME);
	printf("node%d gives the time %d to the set %d\n", ME, HERE.clock, set)
}

/* next_time() */
inline jump()
{
	jumps_left--;
	for (i : 0 .. 2) {
		RAISE(HERE.clock, node[i].clock)
	}
	HERE.clock = HERE.clock + 3;
	printf("node%d follows its wall clock to %d\n", ME, HERE.clock)
}

/*
 * The follower's session reads by snapshot_take_alone(), or is answered for a commit of its own,
 * which would show in such a read too.  Its next request has timeline_now().
 */
#define CAN_LOOK \
	(!has_looked && (follower != Z || z_nodes != 0) && HERE.visible != 0 && \
	 THOSE(IS_VISIBLE, follower) == 0 && \
	 (!lone_reader_awaits_final || !HAS_OBSTACLE(ME)))
inline look()
{
	printf("node%d shows the set %d to the session of %d\n", ME, HERE.visible, follower);
	WHEN(clock_times_visible, give_times(ME));
	has_looked = 1;
	follows = HERE.visible;
	carried = (messages_carry_clock -> HERE.clock : 0)
}

/* commit_announce() or branch_finish_prepared(), and PostgreSQL's commit */
#define CAN_COMMIT(c) \
	(c == X -> IS_PREPARED(ME) && (ME == COORDINATOR || IS_TIMED(X, COORDINATOR)) : \
	 HAS((c == Y -> y_nodes : z_nodes), ME) && THOSE(IS_VISIBLE, c) == 0 && \
	 (c != follower || has_looked))
inline commit(c)
{
	printf("node%d commits %d\n", ME, c);
	WHEN(c == follower, RAISE(HERE.clock, carried); carried = 0);
	WHEN(c == X && messages_carry_clock, RAISE(HERE.clock, node[COORDINATOR].time[X]));
	ADD(HERE.visible, SET(c))
}

/* announce_completion() and handle_final(), or for a lone participant finish_prepared() */
#define IS_LONE_PARTICIPANT (branches != ALL && ME != COORDINATOR && time_is_the_latest)
#define CAN_COMPLETE (IS_EXPOSED(ME) && THOSE(IS_TIMED, X) == branches)
inline complete()
{
	WHEN(!IS_LONE_PARTICIPANT, HERE.time[X] = branch_time);
	printf("node%d makes 0 final at the time %d\n", ME, HERE.time[X]);
	RAISE(HERE.clock, HERE.time[X]);
	HERE.final = 1
}

/*
 * complete_branches() and end_exposure().  Either all writers have answered that they have
 * committed, or the notice has passed.  That ends later than unseen_until by a margin, so a cut
 * whose floor has passed over X has lasted for that margin, which finish_round() can tell.
 */
#define CAN_RECOVER (recovers && IS_EXPOSED(ME) && IS_TIMED(X, ME))
inline recover(by_notes)
{
	if
	:: by_notes ->
		overdue = 1;
		WHEN(slow_cut_is_void && passed_over && cut != ALL, round = VOID)
	:: else -> RAISE(HERE.clock, branch_time)
	fi;
	give_times(ME);
	HERE.clock++;
	HERE.time[X] = HERE.clock;
	HERE.final = 1;
	HERE.recovered = round == FIRST_ROUND || round == SECOND_ROUND;
	printf("node%d makes 0 final at the time %d, in recovery\n", ME, HERE.time[X])
}

/* The cut */

/* start_first_round() and start_second_round() */
inline start_round()
{
	RAISE(HERE.clock, heard);
	give_times(ME);
	HERE.clock++;
	cut_time = HERE.clock;
	round++;
	printf("node%d begins round %d for the time %d\n", ME, round, cut_time);
	heard = 0;
	inexact = 0;
	for (i : 0 .. 2) {
		node[i].step = (HAS(cut, i) -> ASKED : IDLE)
	}
	skip
}

#define IS_DUE(c) (THOSE(IS_FINAL, c) != 0)
inline begin_cut()
{
	taker = ME;
	due = COMMITS(IS_DUE);
	start_round()
}

/* write_outcome(), and its part in finish_round() */
inline reply()
{
	give_times(ME);
	printf("node%d replies with the set %d and the clock %d\n", ME, HERE.shows, HERE.clock);
	HERE.step = IDLE;
	WHEN(round == FIRST_ROUND && replies_raise_time, RAISE(heard, HERE.clock));
	WHEN(recovery_voids_cut && HERE.recovered, round = VOID)
}

/* timed_snapshot_begin(), and the wait in take() */
#define IS_LATER(n, c) (IS_FINAL(c, n) && node[n].time[c] > cut_time)
inline take_floor()
{
	printf("node%d takes its floor\n", ME);
	WHEN(first_round_raises_clock, RAISE(HERE.clock, cut_time));
	give_times(ME);
	HERE.shows = HERE.visible;
	inexact = inexact || exact_needs_no_obstacle && HAS_OBSTACLE(ME) ||
		exact_needs_no_later && THOSE(IS_LATER, ME) != 0;
	passed_over = passed_over || IS_PREPARED(ME) && !overdue;
	if
	:: floor_is_awaited && HAS_OBSTACLE(ME) -> HERE.step = WAITING
	:: else -> reply()
	fi
}

/* timed_snapshot_advance(), up to exposure_await_obstacles() */
inline advance()
{
	printf("node%d advances to the time %d\n", ME, cut_time);
	WHEN(second_round_raises_clock, RAISE(HERE.clock, cut_time));
	HERE.step = (second_round_awaits && HAS_OBSTACLE(ME) -> WAITING : RAISED)
}

/* hide_later() */
#define IS_HIDDEN(n, c) \
	(later_are_hidden && IS_LATER(n, c) || exposed_are_hidden && c == X && IS_EXPOSED(n))
inline end_wait()
{
	give_times(ME);
	WHEN(round == SECOND_ROUND, ADD(HERE.shows, HERE.visible & ~THOSE(IS_HIDDEN, ME)));
	reply()
}

#define ALL_REPLIED \
	(ME == taker && (round == FIRST_ROUND || round == SECOND_ROUND) && \
	 (node[0].step | node[1].step | node[2].step) == IDLE)
inline end_cut()
{
	printf("node%d has its cut\n", ME);
	round = TAKEN;
	heard = 0;
	taker = 0;
	for (i : 0 .. 2) {
		node[i].recovered = 0
	}
	passed_over = 0
}

/* What the cut shows of a commit, and where it misses that. */
#define SHOWN(c) (THOSE(SHOWS, c) != 0)
#define MISSED(c) (((c == X -> branches : THOSE(IS_VISIBLE, c)) & cut & ~THOSE(SHOWS, c)) != 0)
#define HAS_WRONG_TIME(c, n) \
	(HAS(cut, n) && IS_FINAL(c, n) && IS_TIMED(c, n) && \
	 SHOWS(c, n) != (node[n].time[c] <= cut_time))

/* Two cuts that each show just the commits up to their times cannot disagree on any order. */
inline check()
{
	REQUIRE(cut_is_atomic, !(SHOWN(X) && MISSED(X)));
	REQUIRE(cut_is_current, (due & COMMITS(MISSED)) == 0);
	REQUIRE(cut_is_closed, !SHOWN(follower) || (follows & COMMITS(MISSED)) == 0);
	for (i : X .. Z) {
		REQUIRE(cut_has_one_time, i == X && recovers || THOSE(HAS_WRONG_TIME, i) == 0)
	}
	skip
}

/* Nothing is to be learned after a void cut. */
#undef STEP
#define STEP(condition, effect) \
	:: d_step { round != VOID && (condition) -> effect; WHEN(round == TAKEN, check()) }

proctype server()
{
	do
	STEP(jumps_left > 0 && round != TAKEN, jump())
	STEP(CAN_LOOK && round != TAKEN, look())
	STEP(CAN_COMMIT(X), commit(X))
	STEP(CAN_COMMIT(Y), commit(Y))
	STEP(CAN_COMMIT(Z), commit(Z))
	STEP(THOSE(UNTIMED, ME) != 0, end_commit())
	STEP(CAN_COMPLETE, complete())
	STEP(CAN_RECOVER && THOSE(IS_TIMED, X) == branches, recover(false))
	STEP(CAN_RECOVER, recover(true))
	STEP(round == UNTAKEN && HAS(takers, ME), begin_cut())
	STEP(round == FIRST_ROUND && HERE.step == ASKED, take_floor())
	STEP(round == SECOND_ROUND && HERE.step == ASKED, advance())
	STEP(HERE.step == RAISED || HERE.step == WAITING && HERE.final, end_wait())
	STEP(ALL_REPLIED && inexact, start_round())
	STEP(ALL_REPLIED && !inexact, end_cut())
	od
}

init
{
	atomic {
		READ_SETTINGS;
		jumps_left = jumps;
		run server();
		run server();
		run server()
	}
}
