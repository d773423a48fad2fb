/*
 * search.c
 *	  Finds the change of layout that would spare a workload most.
 *
 * Each join that sends rows suggests layouts for its tables.  One change alone
 * often parts a table from its old neighbours, so each is tried together with
 * those of them that it pays to bring along, its followers.
 */
#include "postgres.h"

#include "utils/float.h"
#include "utils/memutils.h"

#include "cluster/advice/internal.h"

#define MAX_REPLICATED_BYTES (64.0 * 1024 * 1024)

/* A step must spare this many times what it adds, as both are estimates. */
#define REQUIRED_RATIO 1.2

/* Of steps that spare the same, the simplest wins. */
#define SCORE_OF_KEY 0.99
#define SCORE_OF_CHAIN 0.98
#define SCORE_OF_REPLICATION 0.95
#define SCORE_OF_UNEVEN_KEY 0.9

/* How many of the best candidates of earlier steps are tried again for the next. */
#define RETRIED_CANDIDATES 50

/* A change that may start a step, and the score of that step when it was last tried. */
typedef struct Candidate
{
	Change *change;
	double score;
} Candidate;

#define UNTRIED get_float8_infinity()

/* Two inputs whose join sends rows, of which the first is to be given a new layout. */
typedef struct Pair
{
	const ModelStatement *statement;
	int input;
	int other;
} Pair;

void
changes_try(List *changes)
{
	ListCell *cell;

	foreach (cell, changes)
	{
		Change *change = lfirst(cell);

		change->table->layout = change->to;
		change->table->on_trial = true;
	}
}

void
changes_undo(List *changes)
{
	ListCell *cell;

	foreach (cell, changes)
	{
		Change *change = lfirst(cell);

		change->table->layout = change->from;
		change->table->on_trial = false;
	}
}

static const Zone *
zone_after(const Change *change)
{
	return change->to.parent != NULL ? model_zone(change->to.parent) : change->to.zone;
}

bool
change_is_uneven(const Change *change)
{
	const Zone *zone = zone_after(change);

	return zone != NULL && commonest_share(change->table, change->to.key) * zone->npartitions > 2;
}

static double
change_score(const Change *change)
{
	if (zone_after(change) == NULL)
		return SCORE_OF_REPLICATION;
	if (change_is_uneven(change))
		return SCORE_OF_UNEVEN_KEY;
	return change->to.parent != NULL ? SCORE_OF_CHAIN : SCORE_OF_KEY;
}

static bool
same_layout(const ModelLayout *a, const ModelLayout *b)
{
	return a->parent == b->parent && equal(a->key, b->key) && equal(a->parent_key, b->parent_key) &&
		   (a->zone == NULL ? b->zone == NULL : b->zone != NULL && a->zone->id == b->zone->id);
}

/*
 * Users follow the advice for speed, so it must not cost a table a replica or the
 * nodes that it is confined to.  A NULL zone has a copy on every node.
 */
static bool
keeps_guarantees(const Zone *from, const Zone *to)
{
	if (from == NULL)
		return to == NULL;
	if (to == NULL)
		return from->nodes_filter == NULL;
	if (to->replicas < from->replicas)
		return false;

	/* A filter can leave fewer nodes than replicas, so gaining one is no safer than losing it. */
	if (from->nodes_filter == NULL || to->nodes_filter == NULL)
		return from->nodes_filter == to->nodes_filter;
	return strcmp(from->nodes_filter, to->nodes_filter) == 0;
}

/* No key is offered under which one value would fill more than a node's share. */
static List *
offer(List *offers, const Workload *workload, ModelTable *table, ModelLayout layout)
{
	Change offered = {table, table->layout, layout};
	const Zone *zone = zone_after(&offered);
	ListCell *cell;

	foreach (cell, offers)
	{
		const Change *known = lfirst(cell);

		if (known->table == table && same_layout(&known->to, &layout))
			return offers;
	}
	if (same_layout(&table->layout, &layout) || !keeps_guarantees(model_zone(table), zone) ||
		(zone != NULL && commonest_share(table, layout.key) * workload->nodes > 1))
		return offers;
	return lappend(offers, memcpy(palloc(sizeof(Change)), &offered, sizeof(Change)));
}

/* By the other's own key, or chained to any of its unique keys. */
static List *
offer_beside(List *offers, const Workload *workload, const Pair *pair)
{
	const PlanProfile *profile = pair->statement->profile;
	ModelTable *table = pair->statement->tables[pair->input];
	ModelTable *other = pair->statement->tables[pair->other];
	const ModelLayout *theirs = &other->layout;
	const Zone *zone = model_zone(other);
	List *key = equal_columns(profile, pair->input, pair->other, theirs->key);
	ModelLayout layout;
	ListCell *cell;

	if (zone == NULL || zone->npartitions == 1)
		return offers;
	if (theirs->parent != NULL
			? model_layout_chained(&layout, table, key, theirs->parent, theirs->parent_key)
			: model_layout_hashed(&layout, table, zone, key))
		offers = offer(offers, workload, table, layout);

	foreach (cell, other->unique_keys)
	{
		List *unique = ((UniqueKey *) lfirst(cell))->columns;

		key = equal_columns(profile, pair->input, pair->other, unique);
		if (list_difference_int(theirs->key, unique) != NIL &&
			model_layout_chained(&layout, table, key, other, unique))
			offers = offer(offers, workload, table, layout);
	}
	return offers;
}

/* By the join's columns, for the other to follow. */
static List *
offer_new_keys(List *offers, const Workload *workload, const Pair *pair)
{
	ModelTable *table = pair->statement->tables[pair->input];
	const Zone *zone = model_zone(table);
	List *columns = join_columns(pair->statement->profile, pair->input, pair->other);
	ModelLayout layout;
	ListCell *cell;

	if (zone == NULL)
		return offers;
	foreach (cell, columns)
	{
		if (model_layout_hashed(&layout, table, zone, list_make1_int(lfirst_int(cell))))
			offers = offer(offers, workload, table, layout);
	}
	return model_layout_hashed(&layout, table, zone, columns)
			   ? offer(offers, workload, table, layout)
			   : offers;
}

static bool
has_children(const Workload *workload, const ModelTable *table)
{
	ListCell *cell;

	foreach (cell, workload->tables)
	{
		if (((ModelTable *) lfirst(cell))->layout.parent == table)
			return true;
	}
	return false;
}

/* Not a parent, whose children would be replicated with it however large they are. */
static List *
offer_replication(List *offers, const Workload *workload, const Pair *pair)
{
	ModelTable *table = pair->statement->tables[pair->input];
	const ModelTable *other = pair->statement->tables[pair->other];
	ModelLayout layout;

	if (table->bytes > MAX_REPLICATED_BYTES || has_children(workload, table) ||
		(other != NULL && table->rows * 2 > other->rows) ||
		!model_layout_hashed(&layout, table, NULL, table->layout.key))
		return offers;
	return offer(offers, workload, table, layout);
}

static List *
offer_for_pair(List *offers, const Workload *workload, const Pair *pair, bool only_following)
{
	const ModelTable *table = pair->statement->tables[pair->input];
	const ModelTable *other = pair->statement->tables[pair->other];

	if (table == NULL || !table->may_change || table->on_trial)
		return offers;
	if (only_following)
		return other != NULL && other->on_trial ? offer_beside(offers, workload, pair) : offers;
	if (other != NULL)
		offers = offer_new_keys(offer_beside(offers, workload, pair), workload, pair);
	return offer_replication(offers, workload, pair);
}

static List *
find_offers(const Workload *workload, bool only_following)
{
	List *offers = NIL;
	ListCell *cell;

	foreach (cell, workload->statements)
	{
		Pair pair = {lfirst(cell)};
		int count = pair.statement->profile->ninputs;
		Groups groups;

		if (only_following ? !statement_is_affected(pair.statement) : pair.statement->cost == 0)
			continue;
		groups = statement_groups(pair.statement);
		for (pair.input = 0; pair.input < count; pair.input++)
		{
			for (pair.other = 0; pair.other < count; pair.other++)
			{
				if (join_needs_exchange(pair.statement, &groups, pair.input, pair.other))
					offers = offer_for_pair(offers, workload, &pair, only_following);
			}
		}
	}
	return offers;
}

/* The changes are on trial. */
static Step
assess(const Workload *workload, List *changes)
{
	Step step = {.changes = changes};
	double spared;
	double added;
	ListCell *cell;

	workload_compare(workload, &spared, &added);
	foreach (cell, changes)
		step.score += 1 - change_score(lfirst(cell));
	step.saved = spared - added;
	step.score = spared / (1 + step.score) - added * REQUIRED_RATIO;
	return step;
}

/* Tries each offer on top of the step's changes, which are on trial and stay so. */
static Step
best_follower(const Workload *workload, Step step)
{
	Step best = step;
	ListCell *cell;

	foreach (cell, find_offers(workload, true))
	{
		List *follower = list_make1(lfirst(cell));
		Step longer;

		changes_try(follower);
		longer = assess(workload, list_concat_copy(step.changes, follower));
		changes_undo(follower);
		if (longer.score > best.score)
			best = longer;
	}
	return best;
}

static bool
makes_cycle(const Change *change)
{
	return model_descends_from(change->to.parent, change->table);
}

/* Whether the followers would do as well if the table that they follow kept its layout. */
static bool
first_change_is_needless(const Workload *workload, Step step)
{
	List *followers = list_copy_tail(step.changes, 1);
	bool possible = followers != NIL;
	ListCell *cell;

	foreach (cell, followers)
	{
		possible = possible && !makes_cycle(lfirst(cell));
		if (possible)
			changes_try(list_make1(lfirst(cell)));
	}
	possible = possible && assess(workload, followers).score >= step.score;
	changes_undo(followers);
	return possible;
}

static Step
step_starting_with(const Workload *workload, Change *first)
{
	Step step;

	changes_try(list_make1(first));
	step = assess(workload, list_make1(first));
	for (;;)
	{
		Step longer = best_follower(workload, step);

		if (longer.changes == step.changes)
			break;
		step = longer;
		changes_try(step.changes);
	}
	changes_undo(step.changes);
	return first_change_is_needless(workload, step) ? (Step){0} : step;
}

static double
earlier_score(List *earlier, const Change *change)
{
	ListCell *cell;

	foreach (cell, earlier)
	{
		const Candidate *candidate = lfirst(cell);

		if (candidate->change->table == change->table &&
			same_layout(&candidate->change->to, &change->to))
			return candidate->score;
	}
	return UNTRIED;
}

static List *
find_candidates(const Workload *workload, List *earlier)
{
	List *candidates = NIL;
	ListCell *cell;

	foreach (cell, find_offers(workload, false))
	{
		Candidate *candidate = palloc(sizeof(Candidate));

		*candidate = (Candidate){lfirst(cell), earlier_score(earlier, lfirst(cell))};
		candidates = lappend(candidates, candidate);
	}
	return candidates;
}

static int
compare_scores(const ListCell *a, const ListCell *b)
{
	return float8_cmp_internal(((Candidate *) lfirst(b))->score, ((Candidate *) lfirst(a))->score);
}

/* The least score that earns a candidate another trial. */
static double
retrial_bar(List *candidates)
{
	List *ranked = list_copy(candidates);
	int count = 0;
	ListCell *cell;

	list_sort(ranked, compare_scores);
	foreach (cell, ranked)
	{
		double score = ((Candidate *) lfirst(cell))->score;

		if (score != UNTRIED && ++count == RETRIED_CANDIDATES)
			return score;
	}
	return -UNTRIED;
}

/* NULL if none of those at or above the bar pays. */
static Candidate *
best_candidate(const Workload *workload, List *candidates, double bar)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "colocate advice", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Candidate *best = NULL;
	ListCell *cell;

	foreach (cell, candidates)
	{
		Candidate *candidate = lfirst(cell);

		if (candidate->score < bar)
			continue;
		candidate->score = step_starting_with(workload, candidate->change).score;
		MemoryContextReset(scratch);
		if (candidate->score > (best != NULL ? best->score : 0))
			best = candidate;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return best;
}

/*
 * A step changes few scores much, so the poorer candidates wait until the better
 * ones no longer pay.  Trials run in memory that is reset, so the best step
 * is built once more for the caller.
 */
Step
best_step(Workload *workload, List **candidates)
{
	const Candidate *best;

	*candidates = find_candidates(workload, *candidates);
	best = best_candidate(workload, *candidates, retrial_bar(*candidates));
	if (best == NULL)
		best = best_candidate(workload, *candidates, -UNTRIED);
	return best != NULL ? step_starting_with(workload, best->change) : (Step){0};
}
