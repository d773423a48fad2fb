/*
 * listeners.h
 *	  Who listens on this server, and in which order transactions get to tell them.
 */
#ifndef COLOCATE_LISTENERS_H
#define COLOCATE_LISTENERS_H

/* Channels are hashed to bits, so two sets may overlap without having a channel in common. */
#define CHANNEL_BITS 2048

typedef struct ChannelSet
{
	uint64 words[CHANNEL_BITS / 64];
} ChannelSet;

/* The backend of the session whose transaction notifies. */
typedef struct Sender
{
	int node;
	int pid;
} Sender;

/* Why a listener may have missed a notification. */
typedef enum MissReason
{
	MISS_NONE,
	MISS_UNFINISHED,
	MISS_UNREACHED,
	MISS_FENCE,
	MISS_CUT_OFF
} MissReason;

extern void listeners_init(void);

extern void channel_set_add(ChannelSet *set, const char *channel);

/* Enters this session as a listener to these channels, or withdraws it for NULL. */
extern void listener_publish(const ChannelSet *channels);

extern bool is_listener(int pid);
extern bool listeners_exist(void);

/* Ends the sessions of all listeners of this database.  Raises no error. */
extern void listeners_end(MissReason miss);

/* Ends those that the silence of other nodes may have cost a notification. */
extern void listeners_watch(void);

/*
 * Takes this backend's place in the order of delivery, for a transaction that is about to
 * commit.  Returns the number that this node proposes.
 */
extern uint64 turn_take(const ChannelSet *channels, Sender sender, bool own);

/* Another node has proposed a higher number. */
extern void turn_raise(uint64 number);

/* Waits for the earlier turns that a listener could hear too.  False if told to exit. */
extern bool turn_await(void);

/* Unless it is settled, by delivery or rollback, its listeners are ended.  Raises no error. */
extern void turn_end(bool settled);

/* How many turns on this server have ended without being settled. */
extern uint64 turns_lost(void);

/* After turn_end(), when the sender has also counted its last gap.  Raises no error. */
extern void sender_finish(void);

/* Waits until the senders on this node that have taken a turn by now have finished. */
extern void senders_await(void);

/* For hooks.c. */
extern void listeners_explain_ending(ErrorData *error);

#endif
