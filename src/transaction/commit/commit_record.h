/*
 * commit_record.h
 *	  The rows of colocate.commit_record and colocate.commit_note.
 *
 * Each branch inserts a *record*, so that exists on a node exactly if the
 * transaction has committed there.  A *note* says that it has committed on some
 * other node.  See finality.c.
 */
#ifndef COLOCATE_COMMIT_RECORD_H
#define COLOCATE_COMMIT_RECORD_H

#include "nodes/pg_list.h"
#include "storage/itemptr.h"
#include "storage/lockdefs.h"

#include "transaction/daemon/shared.h"

typedef enum RecordKind
{
	COMMIT_RECORD,
	COMMIT_NOTE
} RecordKind;

typedef struct CommitRecord
{
	uint64 id;

	/* Those that may ask for it.  A record has this node among them if a fence could undo it. */
	NodeSet nodes;
	ItemPointerData tid;
} CommitRecord;

/* Whether fences can bring other nodes to roll back what this one has committed. */
extern bool can_be_undone(const GlobalXact *global);

extern void commit_record_insert(const GlobalXact *global);
extern void commit_note_insert(const CommitRecord *note);

/* The CommitRecords that are committed now, at any isolation level. */
extern List *commit_records_list(RecordKind kind);
extern bool commit_records_have(List *records, uint64 id);

extern void commit_records_delete(RecordKind kind, List *records);

/*
 * Whoever inserts notes takes this in RowExclusiveLock mode, and whoever relies on
 * a note's absence in ShareLock mode.  It is not the table's own lock, which a
 * prepared transaction may hold.
 */
extern void commit_notes_lock(LOCKMODE mode);
extern void commit_notes_unlock(LOCKMODE mode);

#endif
