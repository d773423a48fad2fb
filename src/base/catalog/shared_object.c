/*
 * shared_object.c
 *	  Which objects every node has.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/pg_class.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "utils/lsyscache.h"

#include "base/catalog/catalog.h"

bool
object_is_shared(Oid classid, Oid objid)
{
	Oid extension;

	if (objid < FirstNormalObjectId)
		return true;
	if (!catalog_ready())
		return false;
	if (object_is_listed_as_shared(classid, objid))
		return true;

	/* Some objects come with another. */
	if (classid == ExtensionRelationId)
		return objid == get_extension_oid(EXTENSION_NAME, false);
	if (classid == RelationRelationId && dist_table(objid) && dist_table(objid)->is_directory)
		return true;
	if (classid == TypeRelationId)
	{
		if (OidIsValid(get_element_type(objid)))
			return object_is_shared(TypeRelationId, get_element_type(objid));
		if (OidIsValid(get_multirange_range(objid)))
			return object_is_shared(TypeRelationId, get_multirange_range(objid));
		if (OidIsValid(get_typ_typrelid(objid)) &&
			object_is_shared(RelationRelationId, get_typ_typrelid(objid)))
			return true;
	}
	extension = getExtensionOfObject(classid, objid);
	return OidIsValid(extension) && object_is_shared(ExtensionRelationId, extension);
}
