/*
 * The right to serve, with clocks and crashes.  Node 0 keeps its right by a lease or by promises,
 * and the others are taken to have theirs.  Any node may fence any other.
 *
 * All clocks tick together.  The tenth of a lease that a node gives away makes up for real ones.
 */
#include "common.pml"

SETTING(etcd);
SETTING(fences);
SETTING(lease); /* in ticks; with none, node 0 never serves */
SETTING(returning); /* node 2 is fenced at first, and is taken back */

SAFEGUARD(right_runs_out);
SAFEGUARD(right_counts_from_start);
SAFEGUARD(term_is_read_after_renewal);
SAFEGUARD(lease_is_awaited);
SAFEGUARD(fenced_key_needs_open_term);
SAFEGUARD(promise_is_awaited);
SAFEGUARD(promise_needs_open_term);
SAFEGUARD(restart_awaits_promises);
SAFEGUARD(new_term_awaits_promises);
SAFEGUARD(all_promise_with_etcd);
SAFEGUARD(majority_is_left);
SAFEGUARD(all_have_recorded);

INVARIANT(stops_before_failover);
INVARIANT(one_side_goes_on);
INVARIANT(serves_within_bound);

#define IDLE 0
#define STARTED 1
#define HALFWAY 2

byte known[3], recorded[3]; /* the nodes whose terms have ended */
byte stopped; /* the nodes to which node 0 has said that its own has */
byte fenced_keys; /* in etcd */
byte fences_left;
byte absent; /* a node that is not back yet */

/* Times are the ticks that are left. */
byte right; /* of node 0 */
byte alive; /* of its key in etcd */
byte promise[3]; /* given to it */
byte lease_keeper, lease_keeper_left;
byte heartbeat, heartbeat_left, heartbeat_needs, promised;

byte outlasted;

/* A bit for each set that has failed over.  With a lease, only the first without node 0. */
byte sides;

hidden byte i;

#define UNFENCED(n) (ALL & ~recorded[n] & ~absent)
#define GOES_ON(n) (!HAS(known[n] | absent, n))
#define SERVES (GOES_ON(0) && (right > 0 || !right_runs_out))
#define COUNT_DOWN(time) time = (time > 0 -> time - 1 : 0)

/* standing_extend_lease() */
inline extend(left)
{
	WHEN(!right_counts_from_start, right = lease);
	WHEN(left > right, right = left)
}

/* consult_etcd(), which calls renew_lease() and then etcd_list() */
inline consult_etcd()
{
	if
	:: lease_keeper == IDLE ->
		printf("node0 begins to consult etcd\n");
		lease_keeper_left = lease
	:: lease_keeper == (term_is_read_after_renewal -> STARTED : HALFWAY) ->
		printf("node0 renews its lease\n");
		alive = lease
	:: else ->
		printf("node0 reads its term\n");
		ADD(known[0], fenced_keys & SET(0))
	fi;
	WHEN(lease_keeper == HALFWAY && GOES_ON(0) && alive > 0, extend(lease_keeper_left));
	lease_keeper = (lease_keeper + 1) % 3;
	WHEN(lease_keeper == IDLE, lease_keeper_left = 0)
}

inline stop_heartbeat()
{
	heartbeat = IDLE;
	heartbeat_left = 0;
	heartbeat_needs = 0;
	promised = 0
}

/* heartbeat_round() */
inline begin_round()
{
	printf("node0 begins to ask for promises\n");
	heartbeat = STARTED;
	heartbeat_left = lease;
	heartbeat_needs = UNFENCED(0) & ~SET(0);
	promised = 0
}

/* serve_gossip() and standing_promise() */
#define CAN_PROMISE \
	(heartbeat == STARTED && HAS(heartbeat_needs & ~promised, ME) && \
	 (!promise_needs_open_term || !HAS(known[ME], 0)))
inline give_promise()
{
	printf("node%d promises\n", ME);
	promise[ME] = lease;
	ADD(promised, SET(ME))
}

/* The end of heartbeat_round(), with is_in_every_majority() */
inline end_round()
{
	printf("node0 has promises from the set %d\n", promised);
	WHEN(GOES_ON(0) &&
		 (promised == heartbeat_needs || (!etcd || !all_promise_with_etcd) && promised != 0),
		 extend(heartbeat_left));
	stop_heartbeat()
}

/* write_fenced_key(), or without etcd end_term(), whose majority may have answered long ago */
#define CAN_END_TERM(m) \
	(fences_left > 0 && GOES_ON(ME) && !HAS(known[ME] | fenced_keys | absent, m) && \
	 (!fenced_key_needs_open_term || !HAS(fenced_keys, ME)))
inline end_term(m)
{
	printf("node%d ends the term of node%d\n", ME, m);
	fences_left--;
	if
	:: etcd -> ADD(fenced_keys, SET(m))
	:: else -> ADD(known[ME], SET(m))
	fi
}

/* consult_etcd() again.  The other nodes' leases are gone whenever it suits. */
#define CAN_READ_FENCED_KEY(m) \
	(HAS(fenced_keys & ~known[ME], m) && !HAS(absent, ME) && \
	 (m != 0 || ME == 0 || alive == 0 || !lease_is_awaited))

/* receive_message(), of any part of what a peer knows */
#define CAN_HEAR(peer, m) \
	(HAS(known[peer] & ~known[ME], m) && !HAS(absent, ME) && (m == peer || !HAS(known[ME], peer)))
inline learn(m)
{
	printf("node%d learns that the term of node%d has ended\n", ME, m);
	ADD(known[ME], SET(m))
}

/* standing_store_peer() */
#define CAN_HEAR_OF_STOP (ME != 0 && HAS(known[0] & known[ME], 0) && !HAS(stopped, ME))

/* record_fences() and may_record() */
#define CAN_RECORD(m) \
	(HAS(known[ME] & ~recorded[ME], m) && \
	 (m != 0 || promise[ME] == 0 || HAS(stopped, ME) || !promise_is_awaited) && \
	 (etcd || !majority_is_left || !GOES_ON(ME) || !SEVERAL(recorded[ME] | absent | SET(m))))
inline record(m)
{
	printf("node%d records the fence of node%d\n", ME, m);
	WHEN(m == 0 && ME != 0, ADD(outlasted, SET(ME)));
	ADD(recorded[ME], SET(m) | known[ME] & SET(ME))
}

/* fail_over() */
#define IN_STEP(m) (!HAS(UNFENCED(ME), m) || WITHIN(recorded[ME], recorded[m]))
#define CAN_FAIL_OVER \
	(recorded[ME] != 0 && GOES_ON(ME) && !HAS(sides, UNFENCED(ME)) && \
	 (lease == 0 || sides == 0 && HAS(recorded[ME], 0)) && \
	 (!all_have_recorded || IN_STEP(NEXT) && IN_STEP(LAST)) && \
	 (UNFENCED(ME) & ~SET(ME) & THOSE_REFUSING) == 0)
#define THOSE_REFUSING (HAS(known[0], ME) | HAS(known[1], ME) << 1 | HAS(known[2], ME) << 2)
inline fail_over()
{
	printf("node%d fails over among the set %d\n", ME, UNFENCED(ME));
	ADD(sides, SET(UNFENCED(ME)));
	for (i : 1 .. ALL) {
		REQUIRE(one_side_goes_on, !HAS(sides, i) || (i & UNFENCED(ME)) != 0)
	}
	skip
}

/* take_back(), and take_up_term() on the node that comes back */
#define CAN_COME_BACK (HAS(absent, ME) && (known[0] | known[1] | fenced_keys) == 0)
inline come_back()
{
	printf("node%d comes back\n", ME);
	absent = 0;
	promise[ME] = new_term_awaits_promises * lease
}

/* take_up_term() notes when the node started, and may_record() waits a lease from then. */
inline crash()
{
	printf("node%d crashes and restarts\n", ME);
	known[ME] = recorded[ME];
	DROP(stopped, SET(ME));
	if
	:: ME == 0 ->
		right = 0;
		lease_keeper = IDLE;
		lease_keeper_left = 0;
		stop_heartbeat()
	:: else -> promise[ME] = restart_awaits_promises * lease
	fi
}

inline tick()
{
	printf("time passes\n");
	COUNT_DOWN(right);
	COUNT_DOWN(alive);
	COUNT_DOWN(promise[1]);
	COUNT_DOWN(promise[2]);
	COUNT_DOWN(lease_keeper_left);
	COUNT_DOWN(heartbeat_left);

	/* A round that has outlasted a lease gains nothing. */
	WHEN(lease_keeper_left == 0 && right_counts_from_start, lease_keeper = IDLE);
	WHEN(heartbeat_left == 0 && right_counts_from_start, stop_heartbeat())
}

/* The sets 2, 4 and 6 lack node 0. */
inline check()
{
	REQUIRE(stops_before_failover, !SERVES || (sides & (SET(2) | SET(4) | SET(6))) == 0);
	REQUIRE(serves_within_bound, !SERVES || MAY_SERVE(etcd, 0, UNFENCED(0), outlasted))
}

#define STEPS_ABOUT(m) \
	STEP(CAN_READ_FENCED_KEY(m) || CAN_HEAR(NEXT, m) || CAN_HEAR(LAST, m), learn(m)) \
	STEP(CAN_RECORD(m), record(m))

proctype server()
{
	do
	STEP(ME == 0 && lease > 0 && etcd && GOES_ON(0), consult_etcd())
	STEP(ME == 0 && lease > 0 && heartbeat == IDLE && GOES_ON(0), begin_round())
	STEP(ME == 0 && heartbeat == STARTED, end_round())
	STEP(CAN_PROMISE, give_promise())
	STEP(CAN_END_TERM(NEXT), end_term(NEXT))
	STEP(CAN_END_TERM(LAST), end_term(LAST))
	STEPS_ABOUT(0)
	STEPS_ABOUT(1)
	STEPS_ABOUT(2)
	STEP(CAN_HEAR_OF_STOP, ADD(stopped, SET(ME)))
	STEP(CAN_FAIL_OVER, fail_over())
	STEP(CAN_COME_BACK, come_back())
	STEP(!HAS(absent, ME), crash())
	STEP(ME == 0, tick())
	STEP(ME == 0, check())
	od
}

init
{
	atomic {
		READ_SETTINGS;
		fences_left = fences;
		absent = returning * SET(2);
		run server();
		run server();
		run server()
	}
}
