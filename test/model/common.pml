/*
 * What all models share.  test/model_test.py runs them, and docs/testing.md says how.
 *
 * There is no network.  A request is a step of the node that takes it, which may come at any
 * time or never, and so is the use of its answer.  Every split, healing, lost link and pause is
 * therefore among the runs, in any number.  A node that is down looks like one that is paused,
 * so a crash and its restart are one event.
 *
 * A name with empty parentheses is a function in src/, for which the step stands.
 */

/* The runner supplies these.  A safeguard is 1 unless it is taken out. */
#define SETTING(name) hidden byte name
#define SAFEGUARD(name) hidden byte name
#define READ_SETTINGS c_code { extern void read_settings(void); read_settings(); }

/* An invariant is 1 if it is checked.  Spin reports the text of an assertion, and so its name. */
#define INVARIANT(name) hidden byte name
#define REQUIRE(name, condition) WHEN(name && !(condition), assert(!name))

/* Sets of nodes. */
#define ALL 7
#define SET(n) (1 << (n))
#define HAS(set, n) ((set) >> (n) & 1)
#define WITHIN(a, b) (((a) & ~(b)) == 0)
#define SEVERAL(set) (((set) & ((set) - 1)) != 0)
#define FIRST(set) ((set) & 1 -> 0 : ((set) & 2 -> 1 : 2))
#define ADD(set, more) set = set | (more)
#define DROP(set, less) set = set & ~(less)

/* The processes after init are the nodes 0 to 2. */
#define ME (_pid - 1)
#define NEXT (_pid % 3)
#define LAST ((_pid + 1) % 3)

#define WHEN(condition, action) if :: condition -> action :: else -> skip fi
#define STEP(condition, effect) :: d_step { condition -> effect }

/*
 * The longest that node n can serve, once the nodes "outlasted" have recorded its fence and waited
 * as they must for that.  fences.pml shows this with clocks, and cluster.pml relies on it.
 */
#define MAY_SERVE(etcd, n, unfenced, outlasted) \
	(((unfenced) & (outlasted)) == 0 || !etcd && !WITHIN(ALL & ~SET(n), outlasted))
