// SPDX-License-Identifier: MIT
/* The mutex: a word lock between handles, and the party's turn between a handle's threads. */
#include "party.h"

struct ocm_mutex {
	struct ocm__party party;
	struct ocm_mutex *next_held;
};

static __thread struct ocm_mutex *held;	/* by this thread, the latest first */
static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;
static int key_error;

/* Takes it off this thread's list, and returns whether it was there. */
static bool let_go(struct ocm_mutex *mutex)
{
	for (struct ocm_mutex **link = &held; *link; link = &(*link)->next_held) {
		if (*link == mutex) {
			*link = mutex->next_held;
			return true;
		}
	}
	return false;
}

static int unlock(const char *fn, struct ocm_mutex *mutex, bool abandoned)
{
	struct ocm__party *party = &mutex->party;
	int ret;

	if (party->inherited)
		return ocm__fail(fn, EBADF, "the handle is the parent's: open another after fork()");
	party->fn = fn;
	/* If the stores did not all arrive, the next holder must hear of it. */
	ret = ocm__party_release(party) ? ocm__party_quit(party) : ocm__word_unlock(party, 0, abandoned);
	ocm__party_leave(party);
	return ret;
}

/* The process and its members live on, so nobody else would notice. */
static void thread_ended(void *unused __attribute__((unused)))
{
	while (held) {
		struct ocm_mutex *mutex = held;

		held = mutex->next_held;
		unlock("pthread_exit", mutex, true);
	}
}

static void create_key(void)
{
	key_error = pthread_key_create(&exit_key, thread_ended);
}

struct ocm_mutex *ocm_mutex_open(int region, uint64_t offset, const struct ocm_span *guarded)
{
	struct ocm_mutex *mutex = calloc(1, sizeof(*mutex));

	pthread_once(&key_once, create_key);
	if (!mutex || key_error)
		ocm__fail(__func__, ENOMEM, "out of local memory or of thread keys");
	else if (!ocm__party_open(&mutex->party, __func__, region, offset, OCM_MUTEX_SIZE, guarded))
		return mutex;
	free(mutex);
	return NULL;
}

int ocm_mutex_lock(struct ocm_mutex *mutex, int timeout_ms)
{
	struct ocm__timer timer;
	int ret;

	if (!mutex)
		return ocm__fail(__func__, EFAULT, "mutex is NULL");
	if (pthread_setspecific(exit_key, &exit_key))
		return ocm__fail(__func__, ENOMEM, "out of local memory");
	if (ocm__party_enter(&mutex->party, __func__, &timer, timeout_ms))
		return -1;

	ret = ocm__word_lock(&mutex->party, 0, &timer);
	if (ret >= 0 && ocm__party_acquire(&mutex->party))
		ret = ocm__party_quit(&mutex->party);
	if (ret < 0) {
		ocm__party_leave(&mutex->party);
		return -1;
	}
	mutex->next_held = held;
	held = mutex;
	if (ret)
		return ocm__fail(__func__, EOWNERDEAD,
				 "its holder died: repair what it guards, then unlock it");
	return 0;
}

int ocm_mutex_unlock(struct ocm_mutex *mutex)
{
	if (!mutex)
		return ocm__fail(__func__, EFAULT, "mutex is NULL");
	if (!let_go(mutex))
		return ocm__fail(__func__, EPERM, "this thread does not hold the mutex");
	return unlock(__func__, mutex, false);
}

int ocm_mutex_close(struct ocm_mutex *mutex)
{
	if (!mutex)
		return 0;
	if (let_go(mutex) && !mutex->party.inherited)
		unlock(__func__, mutex, true);
	if (ocm__party_check_idle(&mutex->party, __func__))
		return -1;
	ocm__party_close(&mutex->party);
	free(mutex);
	return 0;
}
