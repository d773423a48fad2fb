/*
 * seed.c
 *	  Whether the session expects random() to repeat.
 *
 * A seed starts one series of numbers, which cannot be shared out among the nodes.  So a
 * session that has set one calls random() on its own node from then on.  Planning a call of
 * setseed() is enough for that, as the same statement may go on to call random().
 */
#include "postgres.h"

#include "utils/fmgroids.h"
#include "utils/guc_tables.h"
#include "utils/plancache.h"

#include "compat.h"
#include "planner/call_redirect.h"
#include "planner/seed.h"

static bool seeded;
static GucRealAssignHook stock_assign_seed;

bool
session_is_seeded(void)
{
	return seeded;
}

static void
note_seed(void)
{
	if (!seeded)
		ResetPlanCache();
	seeded = true;
}

static bool
is_first_seeding(const Node *node)
{
	return !seeded && IsA(node, FuncExpr) && ((const FuncExpr *) node)->funcid == F_SETSEED;
}

static Node *
note_seeding(Node *call)
{
	note_seed();
	return call;
}

/* SET seed.  The extra value is zero if the setting is only being restored, which seeds nothing. */
static void
assign_seed(double value, void *extra)
{
	if (*(int *) extra != 0)
		note_seed();
	stock_assign_seed(value, extra);
}

void
seed_init(void)
{
	static const StockFunction function = {F_SETSEED, "setseed"};
	static const Redirection redirection = {&function, 1, is_first_seeding, note_seeding};
	int count;
	struct config_generic **settings = all_settings(&count);

	redirection_register(&redirection);
	for (int i = 0; i < count; i++)
	{
		if (strcmp(settings[i]->name, "seed") == 0)
		{
			stock_assign_seed = ((struct config_real *) settings[i])->assign_hook;
			((struct config_real *) settings[i])->assign_hook = assign_seed;
		}
	}
}
