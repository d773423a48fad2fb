/*
 * statement_text.h
 *	  A statement's text without its values, by which its runs are counted together.
 */
#ifndef COLOCATE_STATEMENT_TEXT_H
#define COLOCATE_STATEMENT_TEXT_H

#include "executor/execdesc.h"
#include "lib/stringinfo.h"

/*
 * Writes "?" for each constant and parameter, "?, ..." for a list of them, and
 * one row for several that are then alike.  Comments are left out.
 */
extern void statement_text_mask(StringInfo out, const QueryDesc *query);

#endif
