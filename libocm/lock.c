// SPDX-License-Identifier: MIT
#include <pthread.h>

#include "internal.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void ocm__lock(void)
{
	pthread_mutex_lock(&lock);
}

void ocm__unlock(void)
{
	pthread_mutex_unlock(&lock);
}

/* Otherwise a child could inherit the lock while it is held by a thread that the child lacks. */
__attribute__((constructor)) static void guard_fork(void)
{
	pthread_atfork(ocm__lock, ocm__unlock, ocm__unlock);
}
