/*
 * problems.h
 *	  What keeps a node from serving, or failover from working.
 */
#ifndef COLOCATE_PROBLEMS_H
#define COLOCATE_PROBLEMS_H

extern void problems_init(void);

/* A sentence, or NULL.  For another node it is mostly what that has last said. */
extern const char *node_problem(int node);

/* Stores what another node has said, or for this one what etcd has.  May be empty. */
extern void problem_note(int node, const char *problem);

/* Logs those that this process has not yet. */
extern void problems_log(void);

#endif
