/*
 * metrics.h
 *	  The cluster as this node sees it, in Prometheus's text format.
 */
#ifndef COLOCATE_HTTP_METRICS_H
#define COLOCATE_HTTP_METRICS_H

#include "cluster/http/response.h"

#define METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

extern void answer_metrics(const StringInfoData *request, Response *response);

#endif
