/*
 * session_settings.h
 *	  What a job needs of the session beyond a request's settings, and what it changes there.
 */
#ifndef COLOCATE_SESSION_SETTINGS_H
#define COLOCATE_SESSION_SETTINGS_H

#include "lib/stringinfo.h"

/*
 * Both write what has been set since a NewGUCNestLevel().  The first is for the
 * time of one request of the job, and holds until the reader's own nest level
 * ends.  The second is for the job's end, and lasts as the job has meant it to.
 */
extern void changed_settings_lend(StringInfo out, int nest_level);
extern void changed_settings_return(StringInfo out, int nest_level);
extern void changed_settings_read(StringInfo in);

/* A request makes its user the session's.  These put back session_user and SET ROLE. */
extern void session_roles_write(StringInfo out);
extern void session_roles_read(StringInfo in);

#endif
