/* SPDX-License-Identifier: GPL-2.0-only */
/* Types, arithmetic, atomics, memory and credentials. One task runs at a time, so nothing races. */
#ifndef AGREEMENT_KERNEL_BASE_H
#define AGREEMENT_KERNEL_BASE_H

#include <assert.h>
#include <endian.h>
#include <errno.h>
#include <limits.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s64 s64;

#define U8_MAX		UINT8_MAX
#define U16_MAX		UINT16_MAX
#define U32_MAX		UINT32_MAX
#define U64_MAX		(~0ULL)
#define SZ_1K		(1 << 10)
#define SZ_16K		(1 << 14)
#define SZ_256K		(1 << 18)
#define SZ_1M		(1 << 20)
#define SZ_2M		(1 << 21)
#define SZ_256M		(1 << 28)

#undef static_assert
#define static_assert(condition, ...)	_Static_assert(condition, #condition)
#define __rcu
#define noinline_for_stack
#define ____cacheline_aligned_in_smp
#define likely(x)			(x)
#define unlikely(x)			(x)
#define WARN_ON_ONCE(condition)		({ assert(!(condition)); false; })

#define ARRAY_SIZE(array)		(sizeof(array) / sizeof((array)[0]))
#define container_of(ptr, type, member)	((type *)((char *)(ptr) - offsetof(type, member)))
#define struct_size(ptr, member, n)	(sizeof(*(ptr)) + sizeof((ptr)->member[0]) * (n))
#define BIT(n)				(1UL << (n))
#define DIV_ROUND_UP(n, d)		(((n) + (d) - 1) / (d))
#define min(a, b)			({ __auto_type a_ = (a); __auto_type b_ = (b); a_ < b_ ? a_ : b_; })
#define max(a, b)			({ __auto_type c_ = (a); __auto_type d_ = (b); c_ > d_ ? c_ : d_; })
#define min_t(type, a, b)		min((type)(a), (type)(b))
#define max_t(type, a, b)		max((type)(a), (type)(b))
#define clamp_t(type, x, low, high)	min_t(type, max_t(type, x, low), high)
#define min_not_zero(a, b)		({ __auto_type x_ = (a); __auto_type y_ = (b); \
					   x_ && y_ ? min(x_, y_) : x_ | y_; })
#define swap(a, b)			({ __auto_type was_ = (a); (a) = (b); (b) = was_; })
#define mul_u64_u64_div_u64(a, b, c)	((u64)((unsigned __int128)(a) * (b) / (c)))

#define cpu_to_le16	htole16
#define cpu_to_le32	htole32
#define cpu_to_le64	htole64
#define le16_to_cpu	le16toh
#define le32_to_cpu	le32toh
#define le64_to_cpu	le64toh

#define ERR_PTR(err)		((void *)(long)(err))
#define ERR_CAST(ptr)		((void *)(ptr))
#define PTR_ERR(ptr)		((long)(ptr))

static inline bool IS_ERR(const void *ptr)
{
	return (unsigned long)ptr >= -4095UL;
}

static inline bool IS_ERR_OR_NULL(const void *ptr)
{
	return !ptr || IS_ERR(ptr);
}

static inline int PTR_ERR_OR_ZERO(const void *ptr)
{
	return IS_ERR(ptr) ? PTR_ERR(ptr) : 0;
}

#define READ_ONCE(x)			(x)
#define WRITE_ONCE(x, value)		((x) = (value))
#define smp_load_acquire(ptr)		(*(ptr))
#define smp_store_release(ptr, value)	(*(ptr) = (value))
#define smp_store_mb			WRITE_ONCE
#define smp_mb__after_atomic()		((void)0)
#define rcu_read_lock()			((void)0)
#define rcu_read_unlock()		((void)0)
#define rcu_dereference			READ_ONCE
#define rcu_assign_pointer		WRITE_ONCE
#define cmpxchg				__sync_val_compare_and_swap

typedef struct { int counter; } atomic_t, refcount_t;
typedef struct { s64 counter; } atomic64_t;

#define atomic_read(v)			((v)->counter)
#define atomic_set(v, n)		((v)->counter = (n))
#define atomic_inc(v)			((v)->counter++)
#define atomic_dec(v)			((v)->counter--)
#define atomic_sub(n, v)		((v)->counter -= (n))
#define atomic_inc_return(v)		(++(v)->counter)
#define atomic_dec_and_test(v)		(!--(v)->counter)
#define atomic_xchg(v, n)		__sync_lock_test_and_set(&(v)->counter, n)
#define atomic64_fetch_add(n, v)	__sync_fetch_and_add(&(v)->counter, n)
#define atomic64_cmpxchg(v, old, new)	cmpxchg(&(v)->counter, old, new)
#define refcount_read			atomic_read
#define refcount_set			atomic_set
#define refcount_inc			atomic_inc
#define refcount_dec_and_test		atomic_dec_and_test

struct kref {
	refcount_t count;
};

#define kref_init(ref)		refcount_set(&(ref)->count, 1)
#define kref_get(ref)		refcount_inc(&(ref)->count)
#define kref_put(ref, release)	(refcount_dec_and_test(&(ref)->count) ? release(ref) : (void)0)

#define PAGE_SHIFT		12
#define PAGE_SIZE		(1UL << PAGE_SHIFT)
#define PFN_DOWN(bytes)		((bytes) >> PAGE_SHIFT)
#define PFN_UP(bytes)		PFN_DOWN((bytes) + PAGE_SIZE - 1)
#define PFN_PHYS(pages)		((u64)(pages) << PAGE_SHIFT)
#define PAGE_ALIGN(bytes)	PFN_PHYS(PFN_UP(bytes))
#define offset_in_page(bytes)	((bytes) % PAGE_SIZE)
#define page_address(page)	((void *)(page))
#define totalram_pages()	(1UL << 20)

typedef enum {
	GFP_KERNEL, GFP_KERNEL_ACCOUNT, GFP_NOIO, GFP_ATOMIC,
	__GFP_ACCOUNT, __GFP_HIGH, __GFP_NOWARN, __GFP_RETRY_MAYFAIL,
} gfp_t;

/* From the heap of the running machine. These never fail. */
void *kmalloc(size_t size, gfp_t gfp) __attribute__((returns_nonnull));
void *kzalloc(size_t size, gfp_t gfp) __attribute__((returns_nonnull));
char *kasprintf(gfp_t gfp, const char *format, ...);
void kfree(const void *ptr);

#define kvzalloc			kzalloc
#define kzalloc_node(size, gfp, node)	kzalloc(size, gfp)
#define kmalloc_array(n, size, gfp)	kmalloc((n) * (size), gfp)
#define kvmalloc_array			kmalloc_array
#define kcalloc(n, size, gfp)		kzalloc((n) * (size), gfp)
#define kvcalloc			kcalloc
#define kvfree				kfree
#define kfree_sensitive			kfree
#define memalloc_noio_save()		0
#define memalloc_noio_restore(flags)	((void)(flags))
#define memalloc_noreclaim_save		memalloc_noio_save
#define memalloc_noreclaim_restore	memalloc_noio_restore

void strscpy(char *to, const char *from, size_t size);
u32 jhash(const void *key, u32 length, u32 seed);
u32 get_random_u32(void);
void get_random_bytes(void *bytes, size_t count);

#define strscpy_pad				strscpy
#define crypto_memneq				memcmp
#define get_random_u8()				((u8)get_random_u32())
#define get_random_u32_below(limit)		(get_random_u32() % (limit))
#define sort(base, n, size, compare, swap)	qsort(base, n, size, compare)
#define bsearch(key, base, n, size, compare)	((n) ? bsearch(key, base, n, size, compare) : NULL)

typedef struct { u8 b[16]; } uuid_t;

#define uuid_null		((uuid_t){})
#define uuid_gen(uuid)		get_random_bytes(uuid, sizeof(uuid_t))
#define uuid_equal(a, b)	(!memcmp(a, b, sizeof(uuid_t)))
#define import_uuid(to, from)	memcpy(to, from, sizeof(uuid_t))
#define export_uuid		import_uuid

/* Every task is root. */
#define current_fsuid()		0
#define current_fsgid()		0
#define from_kuid(ns, uid)	(uid)
#define from_kgid(ns, gid)	(gid)
#define in_group_p(gid)		true
#define capable(capability)	true

/* Adds the format alone to the trace, since libc lacks the kernel's conversions. */
void printk(const char *format, ...);

#define pr_info			printk
#define pr_warn			printk
#define pr_info_ratelimited	printk
#define pr_warn_ratelimited	printk
#define TRACE_DEFINE_ENUM(name)
#define TRACE_EVENT(name, ...)	static inline void trace_##name() {}

#endif
