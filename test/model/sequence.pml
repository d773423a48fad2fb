/* Grants of a sequence's values, in blocks of one.  One that fails just stays where it is. */

typedef Grant {
	unsigned epoch : 4; /* the view in which it is asked for; zero if there is none */
	unsigned nodes : 3;
	unsigned value : 3;
	unsigned raised : 3
}

Grant grant[3];
byte grants_left;
byte given; /* a bit for each value */

/* sequence_level(), which also locks the marks until its transaction ends */
#define LEVELS(t, n) ((xact[t].kind == FAILOVER || xact[t].kind == REJOIN) && HOLDS_LOCKS(t, n))
inline level_marks(among)
{
	j = 0;
	for (i : 0 .. 2) {
		WHEN(HAS(among, i) && node[i].mark > j, j = node[i].mark)
	}
	for (i : 0 .. 2) {
		WHEN(HAS(among, i), node[i].mark = j)
	}
	skip
}

/* try_to_fetch_block() and require_unfenced_nodes().  Its first round only raises a mark. */
#define CAN_ASK_FOR_BLOCK (grants_left > 0 && grant[ME].epoch == 0 && SERVES(ME))
inline ask_for_block()
{
	printf("node%d asks for a value\n", ME);
	grants_left--;
	grant[ME].epoch = EPOCH(ME);
	grant[ME].nodes = UNFENCED(ME)
}

/* serve_sequence() at node m: grant_block() on the owner, and then raise_mark() on the others */
#define CAN_SERVE_SEQUENCE(m) \
	(HAS(grant[ME].nodes & ~grant[ME].raised, m) && \
	 (grant[ME].value != 0 || m == FIRST(grant[ME].nodes)) && \
	 ADMITS(m, ME, grant[ME].epoch) && !ANY_CHANGE(LEVELS, m) && \
	 (!grant_needs_same_view || EPOCH(m) == grant[ME].epoch && UNFENCED(m) == grant[ME].nodes))
inline serve_sequence(m)
{
	WHEN(grant[ME].value == 0, grant[ME].value = node[m].mark + 1);
	WHEN(node[m].mark < grant[ME].value, node[m].mark = grant[ME].value);
	ADD(grant[ME].raised, SET(m));
	printf("node%d has the mark %d, for node%d\n", m, node[m].mark, ME)
}

/* block_store() */
#define CAN_USE_BLOCK \
	(grant[ME].value != 0 && \
	 (grant[ME].raised == grant[ME].nodes || !all_raise_marks && SEVERAL(grant[ME].raised)))
inline use_block()
{
	printf("node%d gives the value %d\n", ME, grant[ME].value);
	REQUIRE(no_value_twice, !HAS(given, grant[ME].value));
	ADD(given, SET(grant[ME].value));
	grant[ME].epoch = 0;
	grant[ME].nodes = 0;
	grant[ME].value = 0;
	grant[ME].raised = 0
}
