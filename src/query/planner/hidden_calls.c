/*
 * hidden_calls.c
 *	  The functions that an expression reaches without naming them.
 *
 * PostgreSQL's own functions look up others by the types of their values:
 * array_in() runs the checks of a domain, to_json() calls a user's cast, and a
 * sort calls the functions of an operator class.  Each must pass the same test
 * as a function that is called by name (rule 2 of docs/planner.md).
 *
 * A domain's check is an expression in its turn, so the whole test of a node, which adds this to
 * allow_list.c, is here too.
 */
#include "postgres.h"

#include "access/hash.h"
#include "access/nbtree.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_am.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_amproc.h"
#include "catalog/pg_cast.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_range.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/execnodes.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/planmain.h"
#include "parser/parse_coerce.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "query/planner/internal.h"

/* What is done with a value, and so with every value nested in it. */
typedef enum TypeUse
{
	USE_INPUT,
	USE_OUTPUT,
	USE_JSON,
	USE_COMPARE,
	USE_OPERATOR /* not of a type: an operator is sorted or hashed by */
} TypeUse;

typedef struct Verdict
{
	Oid object;
	TypeUse use;
	HiddenCalls calls;
} Verdict;

static HiddenCalls judge_type(Oid type, TypeUse use);

static HiddenCalls
worse(HiddenCalls a, HiddenCalls b)
{
	return Max(a, b);
}

/* A shared object depends only on others that are, so that need not be asked of its functions. */
static HiddenCalls
judge_function(Oid function)
{
	if (function < FirstUnpinnedObjectId)
		return HIDDEN_SHIPPABLE;
	record_plan_function_dependency(planning.root, function);
	switch (func_volatile(function))
	{
		case PROVOLATILE_IMMUTABLE:
			return HIDDEN_SHIPPABLE;
		case PROVOLATILE_STABLE:
			planning.traits.hides_queries |= may_run_queries(function);
			return HIDDEN_UNSHIPPABLE;
		default:
			return HIDDEN_VOLATILE;
	}
}

static HiddenCalls
judge_sharing(Oid catalog, Oid object)
{
	return object_is_shared(catalog, object) ? HIDDEN_SHIPPABLE : HIDDEN_UNSHIPPABLE;
}

/* The others only speed these up, and can be written only in C. */
static bool
computes_results(Oid method, int support_number)
{
	return method == BTREE_AM_OID
			   ? support_number == BTORDER_PROC || support_number == BTINRANGE_PROC
			   : support_number == HASHSTANDARD_PROC || support_number == HASHEXTENDED_PROC;
}

static HiddenCalls
judge_family(Oid family, Oid method, Oid type)
{
	HiddenCalls calls = judge_sharing(OperatorFamilyRelationId, family);
	CatCList *members = SearchSysCacheList2(AMPROCNUM, family, type);

	for (int i = 0; i < members->n_members; i++)
	{
		Form_pg_amproc support = (Form_pg_amproc) GETSTRUCT(&members->members[i]->tuple);

		if (computes_results(method, support->amprocnum))
			calls = worse(calls, judge_function(support->amproc));
	}
	ReleaseSysCacheList(members);

	members = SearchSysCacheList3(AMOPSTRATEGY, family, type, type);
	for (int i = 0; i < members->n_members; i++)
	{
		Form_pg_amop member = (Form_pg_amop) GETSTRUCT(&members->members[i]->tuple);

		calls = worse(calls, judge_function(get_opcode(member->amopopr)));
	}
	ReleaseSysCacheList(members);
	return calls;
}

static HiddenCalls
judge_btree_class(Oid class)
{
	if (class < FirstNormalObjectId)
		return HIDDEN_SHIPPABLE;
	return judge_family(get_opclass_family(class), BTREE_AM_OID, get_opclass_input_type(class));
}

static HiddenCalls
judge_default_classes(Oid type)
{
	TypeCacheEntry *entry =
		lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY | TYPECACHE_HASH_OPFAMILY);
	HiddenCalls calls = HIDDEN_SHIPPABLE;

	if (entry->btree_opf >= FirstNormalObjectId)
		calls = judge_family(entry->btree_opf, BTREE_AM_OID, entry->btree_opintype);
	if (entry->hash_opf >= FirstNormalObjectId)
		calls = worse(calls, judge_family(entry->hash_opf, HASH_AM_OID, entry->hash_opintype));
	return calls;
}

static bool
note_check_function(Oid function, void *context)
{
	(void) judge_function(function);
	return false;
}

static bool
note_check_functions(Node *node, void *context)
{
	if (node == NULL)
		return false;
	return check_functions_in_node(node, note_check_function, context) ||
		   expression_tree_walker(node, note_check_functions, context);
}

static HiddenCalls
judge_check(Node *check)
{
	(void) note_check_functions(check, NULL);
	if (contain_volatile_functions(check) || has_hidden_volatile_call(check, NULL))
		return HIDDEN_VOLATILE;
	return is_shippable_as_written(check) ? HIDDEN_SHIPPABLE : HIDDEN_UNSHIPPABLE;
}

/* The reference keeps the checks from being freed while they are looked at. */
static HiddenCalls
judge_domain_checks(Oid domain)
{
	DomainConstraintRef *reference = palloc(sizeof(DomainConstraintRef));
	HiddenCalls calls = HIDDEN_SHIPPABLE;
	ListCell *cell;

	InitDomainConstraintRef(domain, reference, CurrentMemoryContext, false);
	foreach (cell, reference->constraints)
		calls = worse(calls,
					  judge_check((Node *) ((DomainConstraintState *) lfirst(cell))->check_expr));
	return calls;
}

static HiddenCalls
judge_fields(Oid relid, Oid type, TypeUse use)
{
	TupleDesc fields = lookup_rowtype_tupdesc_copy(type, -1);
	HiddenCalls calls = HIDDEN_SHIPPABLE;
	PlannerGlobal *global = planning.global;

	global->relationOids = list_append_unique_oid(global->relationOids, relid);
	for (int i = 0; i < fields->natts; i++)
	{
		if (!TupleDescAttr(fields, i)->attisdropped)
			calls = worse(calls, judge_type(TupleDescAttr(fields, i)->atttypid, use));
	}
	return calls;
}

/* Even reading a range compares its bounds. */
static HiddenCalls
judge_range(Oid type, TypeUse use)
{
	HeapTuple tuple = SearchSysCache1(RANGETYPE, ObjectIdGetDatum(type));
	FormData_pg_range range;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for range type %u", type);
	range = *(Form_pg_range) GETSTRUCT(tuple);
	ReleaseSysCache(tuple);
	return worse(worse(judge_type(range.rngsubtype, use), judge_btree_class(range.rngsubopc)),
				 worse(judge_function(range.rngcanonical), judge_function(range.rngsubdiff)));
}

static HiddenCalls
judge_json_cast(Oid type)
{
	HeapTuple tuple =
		SearchSysCache2(CASTSOURCETARGET, ObjectIdGetDatum(type), ObjectIdGetDatum(JSONOID));
	FormData_pg_cast cast;

	if (!HeapTupleIsValid(tuple))
		return HIDDEN_SHIPPABLE;
	cast = *(Form_pg_cast) GETSTRUCT(tuple);
	ReleaseSysCache(tuple);
	return worse(judge_sharing(CastRelationId, cast.oid), judge_function(cast.castfunc));
}

/* An anonymous record's fields may be of any type that the statement mentions. */
static HiddenCalls
judge_record(TypeUse use)
{
	HiddenCalls calls = HIDDEN_SHIPPABLE;
	ListCell *cell;

	foreach (cell, planning.traits.types)
		calls = worse(calls, judge_type(lfirst_oid(cell), use));
	return calls;
}

/* Every value is judged for comparing, so that is also the place for its subscripts. */
static HiddenCalls
judge_definition(Form_pg_type type, TypeUse use)
{
	HiddenCalls calls;

	if (use == USE_COMPARE)
		calls = worse(judge_default_classes(type->oid), judge_function(type->typsubscript));
	else
		calls = judge_function(use == USE_INPUT ? type->typinput : type->typoutput);
	if (use == USE_JSON)
		calls = worse(calls, judge_json_cast(type->oid));

	switch (type->typtype)
	{
		case TYPTYPE_COMPOSITE:
			return worse(calls, judge_fields(type->typrelid, type->oid, use));
		case TYPTYPE_DOMAIN:
			if (use == USE_INPUT)
				calls = worse(calls, judge_domain_checks(type->oid));
			return worse(calls, judge_type(type->typbasetype, use));
		case TYPTYPE_MULTIRANGE:
			return worse(calls, judge_type(get_multirange_range(type->oid), use));
		case TYPTYPE_RANGE:
			return worse(calls, judge_range(type->oid, use));
		default:
			return IsTrueArrayType(type) ? worse(calls, judge_type(type->typelem, use)) : calls;
	}
}

static HiddenCalls
judge_type_anew(Oid type, TypeUse use)
{
	HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
	HiddenCalls calls;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for type %u", type);
	record_plan_type_dependency(planning.root, type);
	calls = judge_definition((Form_pg_type) GETSTRUCT(tuple), use);
	ReleaseSysCache(tuple);
	return calls;
}

static HiddenCalls
judge_operator_anew(Oid opno)
{
	HiddenCalls calls = judge_function(get_opcode(opno));
	CatCList *uses = SearchSysCacheList1(AMOPOPID, ObjectIdGetDatum(opno));

	for (int i = 0; i < uses->n_members; i++)
	{
		Form_pg_amop use = (Form_pg_amop) GETSTRUCT(&uses->members[i]->tuple);

		if (use->amopmethod != BTREE_AM_OID && use->amopmethod != HASH_AM_OID)
			continue;
		calls = worse(calls, judge_family(use->amopfamily, use->amopmethod, use->amoplefttype));
		if (use->amoprighttype != use->amoplefttype)
			calls =
				worse(calls, judge_family(use->amopfamily, use->amopmethod, use->amoprighttype));
	}
	ReleaseSysCacheList(uses);
	return calls;
}

/*
 * A domain's check may mention the domain, which is why the verdict is listed before it is
 * reached.  The genetic optimizer frees the memory that it plans joins in, so what is kept
 * must be elsewhere.
 */
static HiddenCalls
judge_once(Oid object, TypeUse use)
{
	MemoryContext caller;
	Verdict *verdict;
	ListCell *cell;

	foreach (cell, planning.verdicts)
	{
		verdict = lfirst(cell);
		if (verdict->object == object && verdict->use == use)
			return verdict->calls;
	}

	check_stack_depth();
	caller = MemoryContextSwitchTo(planning.root->planner_cxt);
	verdict = palloc(sizeof(Verdict));
	*verdict = (Verdict){object, use, HIDDEN_SHIPPABLE};
	planning.verdicts = lappend(planning.verdicts, verdict);
	verdict->calls =
		use == USE_OPERATOR ? judge_operator_anew(object) : judge_type_anew(object, use);
	MemoryContextSwitchTo(caller);
	return verdict->calls;
}

/* A user can give one of PostgreSQL's types an operator class, but nothing else. */
static HiddenCalls
judge_type(Oid type, TypeUse use)
{
	if (type == RECORDOID || type == RECORDARRAYOID)
		return judge_record(use);
	return type < FirstUnpinnedObjectId && use != USE_COMPARE ? HIDDEN_SHIPPABLE
															  : judge_once(type, use);
}

HiddenCalls
hidden_calls_of_comparing(Oid type)
{
	return judge_type(type, USE_COMPARE);
}

HiddenCalls
hidden_calls_of_operator(Oid opno)
{
	return opno < FirstNormalObjectId ? HIDDEN_SHIPPABLE : judge_once(opno, USE_OPERATOR);
}

static HiddenCalls
judge_values(List *values, TypeUse use)
{
	HiddenCalls calls = HIDDEN_SHIPPABLE;
	ListCell *cell;

	foreach (cell, values)
	{
		Node *value = lfirst(cell);

		if (IsA(value, TargetEntry))
			value = (Node *) ((TargetEntry *) value)->expr;
		calls = worse(calls, IsA(value, RowExpr) ? judge_values(((RowExpr *) value)->args, use)
												 : judge_type(exprType(value), use));
	}
	return calls;
}

static HiddenCalls
judge_aggregate(Oid function)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(function));
	HiddenCalls calls = HIDDEN_SHIPPABLE;

	if (HeapTupleIsValid(tuple))
	{
		Form_pg_aggregate form = (Form_pg_aggregate) GETSTRUCT(tuple);
		Oid steps[] = {form->aggtransfn,	 form->aggfinalfn,	  form->aggcombinefn,
					   form->aggserialfn,	 form->aggdeserialfn, form->aggmtransfn,
					   form->aggminvtransfn, form->aggmfinalfn};
		MemoryContext caller = MemoryContextSwitchTo(planning.root->planner_cxt);

		/* judge_function() trusts PostgreSQL's own functions, but a user has chosen these. */
		for (size_t i = 0; i < lengthof(steps); i++)
		{
			if (OidIsValid(steps[i]) && !function_is_shippable(steps[i]))
				calls = worse(calls, HIDDEN_UNSHIPPABLE);
			calls = worse(calls, judge_function(steps[i]));
		}
		calls = worse(calls, judge_type(form->aggtranstype, USE_INPUT));
		if (OidIsValid(form->aggmtranstype))
			calls = worse(calls, judge_type(form->aggmtranstype, USE_INPUT));
		MemoryContextSwitchTo(caller);
		ReleaseSysCache(tuple);
	}
	return calls;
}

/*
 * A user's function checks the domains in its result.  Those of PostgreSQL that read or print
 * values of any type are STABLE for that reason, but for some aggregates of JSON.
 */
static HiddenCalls
judge_call(Oid function, List *arguments, Oid result)
{
	HiddenCalls calls;

	if (function >= FirstUnpinnedObjectId)
		return worse(judge_aggregate(function),
					 result != RECORDOID ? judge_type(result, USE_INPUT) : HIDDEN_SHIPPABLE);
	if (strstr(get_func_name(function), "json") != NULL)
		calls = judge_values(arguments, USE_JSON);
	else if (func_volatile(function) != PROVOLATILE_IMMUTABLE)
		calls = judge_values(arguments, USE_OUTPUT);
	else
		return HIDDEN_SHIPPABLE;
	return worse(calls, judge_type(result, USE_INPUT));
}

HiddenCalls
hidden_calls_of_node(Node *node)
{
	switch (nodeTag(node))
	{
		case T_Aggref:
			return judge_call(((Aggref *) node)->aggfnoid, ((Aggref *) node)->args, exprType(node));
		case T_CoerceToDomain:
			return judge_type(exprType(node), USE_INPUT);
		case T_CoerceViaIO:
			return worse(judge_values(list_make1(((CoerceViaIO *) node)->arg), USE_OUTPUT),
						 judge_type(exprType(node), USE_INPUT));
		case T_DistinctExpr:
		case T_NullIfExpr:
		case T_OpExpr:
			set_opfuncid((OpExpr *) node);
			return worse(
				hidden_calls_of_operator(((OpExpr *) node)->opno),
				judge_call(((OpExpr *) node)->opfuncid, ((OpExpr *) node)->args, exprType(node)));
		case T_FuncExpr:
			return judge_call(((FuncExpr *) node)->funcid, ((FuncExpr *) node)->args,
							  exprType(node));
		case T_RowCompareExpr:
		{
			HiddenCalls calls = HIDDEN_SHIPPABLE;
			ListCell *cell;

			foreach (cell, ((RowCompareExpr *) node)->opnos)
				calls = worse(calls, hidden_calls_of_operator(lfirst_oid(cell)));
			return calls;
		}
		case T_ScalarArrayOpExpr:
			return hidden_calls_of_operator(((ScalarArrayOpExpr *) node)->opno);
		case T_WindowFunc:
			return judge_call(((WindowFunc *) node)->winfnoid, ((WindowFunc *) node)->args,
							  exprType(node));
		default:
			return IsA(node, TableFunc) || is_sql_json(node)
					   ? worse(judge_record(USE_INPUT), judge_record(USE_JSON))
					   : HIDDEN_SHIPPABLE;
	}
}

bool
has_hidden_volatile_call(Node *node, void *context)
{
	return node != NULL && (hidden_calls_of_node(node) == HIDDEN_VOLATILE ||
							expression_tree_walker(node, has_hidden_volatile_call, context));
}

/* Sorts, groupings and joins are not expressions, and are judged by the types of their keys. */
static bool
is_comparable_on_nodes(Oid type)
{
	ListCell *cell;

	foreach (cell, planning.traits.unsortable_types)
	{
		if (IsBinaryCoercible(type, lfirst_oid(cell)))
			return false;
	}
	return hidden_calls_of_comparing(type) == HIDDEN_SHIPPABLE;
}

bool
value_is_shippable(Node *node, bool only_passed)
{
	return value_is_allowed(node, only_passed) && is_comparable_on_nodes(exprType(node));
}

bool
node_is_shippable(Node *node)
{
	return is_structure(node) ||
		   (kind_is_allowed(node) && value_is_shippable(node, IsA(node, Const)) &&
			!calls_unshippable_function(node) && hidden_calls_of_node(node) == HIDDEN_SHIPPABLE);
}

static bool
has_unshippable_node(Node *node, void *context)
{
	if (node == NULL)
		return false;
	return !node_is_shippable(node) || expression_tree_walker(node, has_unshippable_node, context);
}

bool
is_shippable_as_written(Node *node)
{
	return !has_unshippable_node(node, NULL);
}

static void
forget_plans(Datum arg, int cache, uint32 hash)
{
	ResetPlanCache();
}

/* A plan cannot depend on an object that does not exist yet.  These catalogs seldom change. */
void
hidden_calls_init(void)
{
	CacheRegisterSyscacheCallback(AMPROCNUM, forget_plans, 0);
	CacheRegisterSyscacheCallback(CASTSOURCETARGET, forget_plans, 0);
	CacheRegisterSyscacheCallback(CLAOID, forget_plans, 0);
}
