/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Makes a software RDMA device behave like a card, for tests. It replaces the device's
 * attributes and wraps its verbs. Documentation/cards.rst describes its use.
 */
#ifndef FAKE_CARD_H
#define FAKE_CARD_H

#include <linux/seq_file.h>
#include <rdma/ib_verbs.h>

struct card_profile {
	const char *name;
	struct ib_device_attr attrs;	/* only the fields that main.c copies */
	bool refuses_atomics;		/* although it advertises them */
	unsigned int safe_list_len;	/* longer page lists are accepted and misread; 0 for none */
	bool keys_sized_by_page_size;	/* a key spans at most PAGE_SIZE for each entry */
};

const struct card_profile *card_profile_find(const char *name);

struct card_counters {
	atomic_long_t keys, keys_made, key_commands, longest_page_list;
	atomic_long_t registrations, atomic_registrations, atomics;
	atomic_long_t registrations_by_shift[32];
	atomic_long_t queue_pairs, queue_pairs_made;
	atomic_long_t dma_mappings, largest_dma_list, bounced_bytes;
	atomic_long_t failed_commands, late_completions, polled_completions, misuses;
};

struct card {
	struct ib_device *ib;
	const struct card_profile *profile;
	const struct ib_device_ops *real;	/* a copy of the software driver's */
	struct card_counters count;
};

extern struct card card;
extern bool card_expect_misuse;

/* Evaluates to @ok. If that is false, a real card would have misbehaved, perhaps silently. */
#define card_check(ok, fmt, ...) ({						\
	bool ok_ = (ok);							\
										\
	if (!ok_) {								\
		atomic_long_inc(&card.count.misuses);				\
		if (READ_ONCE(card_expect_misuse))				\
			pr_info("misuse: " fmt "\n", ##__VA_ARGS__);		\
		else								\
			WARN_ONCE(1, pr_fmt("misuse: " fmt "\n"), ##__VA_ARGS__); \
	}									\
	ok_;									\
})

/* Whether a command fails. Its fail_* parameter counts those that are still to, or is -1. */
static inline bool card_fails(int *parameter)
{
	int left = READ_ONCE(*parameter);

	while (left > 0 && !try_cmpxchg(parameter, &left, left - 1))
		;
	if (!left)
		return false;
	atomic_long_inc(&card.count.failed_commands);
	return true;
}

static inline void card_count_max(atomic_long_t *counter, long value)
{
	long old = atomic_long_read(counter);

	while (old < value && !atomic_long_try_cmpxchg(counter, &old, value))
		;
}

/* mr.c */
void card_mr_wrap(struct ib_device *ib);
int card_mr_register(const struct ib_reg_wr *wr);
void card_mr_check_stuck(struct ib_pd *pd);
void card_mr_free_stuck(void);

/* qp.c and cq.c. Their state follows the software driver's in each ib_qp and ib_cq. */
struct card_cq {
	struct ib_cq *ib;
	unsigned int size;		/* as asked for; drivers round it up */
	unsigned int pending;		/* work requests that may yet complete here */
	bool may_delay;
	bool held;			/* completions wait for @release */
	bool released;
	unsigned long held_since;
	struct delayed_work release;
};

/* Protects every card_cq and card_qp. Taken from softirqs. */
extern spinlock_t card_queue_lock;

static inline struct card_cq *card_cq_of(struct ib_cq *cq)
{
	return (void *)cq + ALIGN(card.real->size_ib_cq, sizeof(u64));
}

void card_cq_wrap(struct ib_device *ib);
void card_cq_stop_delaying(struct ib_cq *cq);
void card_qp_wrap(struct ib_device *ib);
bool card_qp_complete(const struct ib_wc *wc);
int card_qp_show(struct seq_file *file, void *unused);

/* dma.c */
enum { CARD_DMA_READ = 1, CARD_DMA_WRITE = 2 };

int card_dma_attach(struct ib_device *ib);
void card_dma_detach(void);
/* What the card may do to all of a range: CARD_DMA_* flags, or 0 if it is not mapped. */
unsigned int card_dma_rights(u64 addr, size_t size);

/* misuse.c */
int card_misuse(const char *name);

#endif
