/*
 * secret.h
 *	  The forms in which the cluster's secret may cross a network.
 */
#ifndef COLOCATE_SECRET_H
#define COLOCATE_SECRET_H

/* The link role's password, from which the secret cannot be found. */
extern char *link_password(const char *secret);

/*
 * Handing the secret to a server that has no other in common with this one.  The
 * receiving backend makes an offer, the sender seals the secret for that offer,
 * and the same backend unseals it.  All are text.
 */
extern char *secret_make_offer(void);
extern char *secret_seal(const char *secret, const char *offer);
extern char *secret_unseal(const char *sealed);

#endif
