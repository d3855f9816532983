// SPDX-License-Identifier: GPL-2.0-only
/*
 * memory_calls SEED STEPS [drop]: makes random calls on memory and descriptors, and prints
 * what came of each. It judges nothing, but prints only what cannot differ between two
 * runs on one kernel. With "drop" it gives up root halfway.
 *
 * A slot holds a block that the system placed. Its data is a few bytes, the marks.
 * A window is a range of pages on which calls overlap freely. Its data is the first and
 * last word of some pages. A fault counts as data, so neither needs a model of contents.
 */
#include <dirent.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <linux/futex.h>

#include "../lib/util.h"

#define COUNT(array)	(sizeof(array) / sizeof((array)[0]))
#define ANY(...)	({ const long of_[] = { __VA_ARGS__ }; of_[below(COUNT(of_))]; })
/* One call in four goes round the C library. */
#define CALL(name, ...)	((raw = !below(4)) ? syscall(SYS_##name, __VA_ARGS__) \
					   : (long)name(__VA_ARGS__))
#define RW		(PROT_READ | PROT_WRITE)
#define ANON		(MAP_PRIVATE | MAP_ANONYMOUS)
#define LARGEST		(24 * MiB)

/* FAR lies where nothing else is placed, so only it may have holes. */
enum { FAR, STATIC, NEAR, RESERVED, WINDOWS = RESERVED + 3 };

struct page {
	unsigned int origin;	/* neighbours with the same one, if not 0, are in one VMA */
	bool written, shared;
	bool lazy;		/* MADV_FREE left it undefined */
};

static struct window {
	char *base;
	size_t count;
	struct page pages[LARGEST / 4096];
} windows[WINDOWS];

static struct slot {
	char *at;
	size_t size;
	bool mapped;
} slots[16];

struct range {
	struct window *window;
	size_t first, count;
};

static char array[LARGEST + 64 * KiB], *ballast[24], line[512];
static unsigned int origins;
static uint64_t state, sum;
static size_t step, used;
static bool raw, child_owns_shared;

static size_t below(size_t end)
{
	return random_below(&state, end);
}

/* Not stdio, which allocates: a child of _Fork() must not. */
static PRINTF(1) void say(const char *fmt, ...)
{
	va_list args;

	if (!used)
		used = sprintf(line, "%zu ", step);
	va_start(args, fmt);
	used += vsnprintf(line + used, sizeof(line) - used, fmt, args);
	va_end(args);
	must(used < sizeof(line));
}

static bool outcome(long result)
{
	say("%s = %s", raw ? " raw" : "", result == -1 ? strerrorname_np(errno) : "ok");
	raw = false;
	return result != -1;
}

static void end_line(void)
{
	say(" sum %016llx\n", (unsigned long long)sum);
	must(write(STDOUT_FILENO, line, used) == (ssize_t)used);
	used = sum = 0;
}

static void add(uint64_t value)
{
	sum = (sum ^ value ^ sum >> 29) * 0x100000001b3ULL + 1;
}

/* These two return the signal that the access raised, or 0. */
static int load(const char *page, bool defined)
{
	uint64_t first = 0, last = 0;
	int sig = try_load(page, &first) ?: try_load(page + PAGE - 8, &last);

	add(sig);
	add(defined ? first + 3 * last : 0);
	return sig;
}

static int store(char *page)
{
	uint64_t value = random_next(&state) | 1;
	int sig = try_store(page, value) ?: try_store(page + PAGE - 8, value + 2);

	add(sig);
	return sig;
}

/* Slots */

static size_t any_size(void)
{
	size_t size = below(ANY(2, 200, 5000, 100 * KiB, 300 * KiB, 2 * MiB, 6 * MiB));

	if (!below(12))
		return ANY(-1, -4096, PTRDIFF_MAX, PTRDIFF_MIN, PTRDIFF_MAX / 4);
	return below(4) ? size : size & -PAGE;
}

/* Checks or rewrites those marks of a block of @size bytes that lie before @end. */
static void marks(char *at, size_t size, size_t end, bool rewrite)
{
	const size_t offsets[] = { 0, 100, 5000, 150 * KiB, MiB, 3 * MiB, size / 2, size - 1 };

	for (size_t i = 0; at && i < COUNT(offsets); i++) {
		if (offsets[i] >= size || offsets[i] >= end)
			continue;
		if (rewrite)
			at[offsets[i]] = 1 + below(255);
		else
			add((unsigned char)at[offsets[i]]);
	}
}

static void fill_slot(struct slot *slot, char *at, size_t size, bool mapped)
{
	*slot = (struct slot){ at, size, mapped };
	if (!mapped)
		say(" usable %d", malloc_usable_size(at) >= size);
	marks(at, size, size, true);
}

static void allocate(struct slot *slot)
{
	static const char *const names[] = { "malloc", "calloc", "memalign", "posix_memalign",
					     "aligned_alloc", "valloc", "pvalloc", "mmap" };
	size_t kind = ANY(0, 0, 1, 1, 2, 3, 4, 5, 6, 7, 7, 7), size = any_size();
	size_t align = ANY(0, 1, 8, 24, 64, 4096, 64 * KiB, 2 * MiB, -1), each = ANY(1, 1, 8);
	void *at = NULL;

	align = kind < 2 ? 16 : kind > 4 ? PAGE : align;
	say("%s %#zx align %#zx", names[kind], size, align);
	errno = 0;
	if (kind == 1) {
		size_t count = size > LARGEST ? size : size / each;

		at = calloc(count, each);
		size = count * each;
	} else if (kind == 3) {
		errno = posix_memalign(&at, align, size);
	} else if (kind == 7) {
		at = (void *)CALL(mmap, NULL, size, RW, ANON, -1, 0L);
	} else {
		at = kind == 0 ? malloc(size) : kind == 2 ? memalign(align, size) :
		     kind == 4 ? aligned_alloc(align, size) :
		     kind == 5 ? valloc(size) : pvalloc(size);
	}
	if (!outcome((long)at ?: -1))
		return;
	if (align && !(align & (align - 1)))
		say(" aligned %d", !((uintptr_t)at % align));
	if (kind == 1 || kind == 7)
		marks(at, size, size, false);
	fill_slot(slot, at, size, kind == 7);
}

static void resize(struct slot *slot)
{
	size_t size = any_size(), each = ANY(0, 0, 1, 4);
	int flags = MREMAP_MAYMOVE;
	char *at;

	if (slot->mapped) {
		if (!below(4)) {
			flags |= MREMAP_DONTUNMAP;
			size = slot->size;
		}
		say("mremap %#zx to %#zx flags %d", slot->size, size, flags);
		at = (char *)CALL(mremap, slot->at, slot->size, size, flags, NULL);
	} else {
		size_t count = size > LARGEST || !each ? size : size / each;

		say("realloc%s %#zx to %#zx * %zu", each ? "array" : "", slot->size, count, each ?: 1);
		errno = 0;
		at = each ? reallocarray(slot->at, count, each) : realloc(slot->at, size);
		size = size > LARGEST ? size : count * (each ?: 1);
		if (!at && !size) {
			say(" = NULL");
			*slot = (struct slot){};
			return;
		}
	}
	if (!outcome((long)at ?: -1))
		return;
	marks(at, slot->size, size, false);
	if (slot->mapped)
		marks(at, size, size, false);
	if (flags & MREMAP_DONTUNMAP) {
		marks(slot->at, size, size, false);
		outcome(munmap(slot->at, size));
	}
	fill_slot(slot, at, size, slot->mapped);
}

static int any_prot(void)
{
	return ANY(PROT_NONE, PROT_READ, RW, RW, RW, RW, PROT_READ | PROT_EXEC, RW | PROT_EXEC);
}

/* On as many whole pages as the block has at any alignment. The heap gets them back usable. */
static void call_on_block(struct slot *slot)
{
	size_t length = (1 + below(slot->size / PAGE - 1)) * PAGE;
	char *first = slot->at + -(uintptr_t)slot->at % PAGE, *last = first + length - PAGE;
	int advice = ANY(-1, -1, MADV_DONTNEED, MADV_DONTNEED, MADV_FREE, MADV_REMOVE, MADV_PAGEOUT);
	int prot = any_prot();

	store(first);
	store(last);
	say("%s %#zx %d", advice < 0 ? "mprotect" : "madvise", length, advice < 0 ? prot : advice);
	outcome(advice < 0 ? CALL(mprotect, first, length, prot) : CALL(madvise, first, length, advice));
	say(" load %d", load(first, advice != MADV_FREE));
	say(" store %d", store(last));
	load(last, true);
	outcome(mprotect(first, length, RW));
	marks(slot->at, slot->size, slot->size, true);
}

static void call_on_slot(void)
{
	struct slot *slot = &slots[below(COUNT(slots))];

	say("slot %td ", slot - slots);
	marks(slot->at, slot->size, slot->size, false);
	if (!slot->at && below(8)) {
		allocate(slot);
	} else if (!slot->mapped && slot->size >= 2 * PAGE && !below(3)) {
		call_on_block(slot);
	} else if (below(2)) {
		resize(slot);
	} else if (slot->mapped) {
		say("munmap");
		outcome(CALL(munmap, slot->at, slot->size));
		*slot = (struct slot){};
	} else {
		errno = EDOM;
		free(slot->at);
		say("free errno %d", errno);
		*slot = (struct slot){};
		if (!below(4))
			say(" malloc_trim %d", malloc_trim(ANY(0, MiB)) >= 0);
	}
}

/* Nothing allocates meanwhile, so the break is ours to lower again. */
static void move_break(void)
{
	long length = (2 + below(1000)) * PAGE;
	char *old = sbrk(length), *first = old + -(uintptr_t)old % PAGE;

	say("sbrk %#lx", length);
	if (!outcome((long)old))
		return;
	for (int i = 0; i < 2; i++) {
		load(first + i * (length - 2 * PAGE), true);
		store(first + i * (length - 2 * PAGE));
	}
	say(" grew %d", sbrk(-length) == old + length);
}

/* Windows */

#define each_page(page, r) \
	for (struct page *(page) = pages_of(r); (page) < pages_of(r) + (r).count; (page)++)

static struct page *pages_of(struct range r)
{
	return r.window->pages + r.first;
}

static char *start_of(struct range r)
{
	return r.window->base + r.first * PAGE;
}

/* Ends cluster round a few places, so that ranges often meet, or miss by a page. */
static struct range any_range(struct window *window, size_t most)
{
	size_t first = below(window->count / 64) * 64 + ANY(0, 0, 0, 1, 63);
	size_t count = ANY(1, 2, 5, 63, 64, 65, 128, 512, 513, 1024, 1536);

	count = count > most ? 1 + below(most) : count;
	return (struct range){ window, first,
			       count < window->count - first ? count : window->count - first };
}

static int visit(struct window *window, size_t index, bool rewrite)
{
	struct page *page;
	int sig;

	if (index >= window->count)
		return -1;
	page = &window->pages[index];
	if (page->shared && child_owns_shared)
		return -1;
	if (!rewrite)
		return load(window->base + index * PAGE, !page->lazy);
	sig = store(window->base + index * PAGE);
	if (!sig) {
		page->written = true;
		page->lazy = false;
	}
	return sig;
}

/* Visits about @most of the pages that were ever written, evenly spread. */
static void visit_written(struct range r, size_t most, bool rewrite)
{
	size_t count = 0, seen = 0;

	each_page(page, r)
		count += page->written;
	each_page(page, r)
		if (page->written && seen++ % (count / most + 1) == 0)
			visit(r.window, page - r.window->pages, rewrite);
}

static void probe(struct range r)
{
	const size_t ends[] = { r.first, r.first + r.count - 1, r.first - 1, r.first + r.count };

	visit_written(r, 4, false);
	say(" load");
	for (size_t i = 0; i < COUNT(ends); i++)
		say(" %d", visit(r.window, ends[i], false));
	if (!below(4))
		return;
	say(" store");
	for (size_t i = 0; i < 3; i++)
		say(" %d", visit(r.window, i < 2 ? ends[i] : r.first + below(r.count), true));
}

static void reset(struct range r, bool mapped, bool shared)
{
	origins++;
	each_page(page, r)
		*page = (struct page){ .origin = mapped ? origins : 0, .shared = shared };
}

/* A call may have made @r a VMA of its own. If it was several, nobody knows what merged. */
static void split(struct range r, bool known)
{
	each_page(page, r)
		known &= page->origin && page->origin == pages_of(r)->origin;
	origins++;
	each_page(page, r)
		page->origin = known ? origins : 0;
}

/* Announces a call on @r, and now and then spoils its arguments. */
static char *begin(const char *name, struct range r, size_t *length)
{
	size_t skew = below(20) ? 0 : 8;

	*length = below(25) ? r.count * PAGE - skew - ANY(0, 0, 0, 100) : 0;
	say("window %td %s %#zx %#zx", r.window - windows, name, r.first * PAGE + skew, *length);
	return start_of(r) + skew;
}

static void map(struct window *window)
{
	int flags = ANY(ANON, ANON, ANON, ANON, ANON | MAP_NORESERVE, ANON | MAP_POPULATE,
			MAP_SHARED | MAP_ANONYMOUS, MAP_SHARED), prot = any_prot(), fd = -1;
	struct range r = any_range(window, flags & MAP_POPULATE ? 16 : flags & MAP_SHARED ? 128 : -1);
	size_t length;
	char *at = begin("mmap", r, &length);

	if (!(flags & MAP_ANONYMOUS)) {
		fd = memfd_create("mapped", 0);
		/* A page past the end of the file raises SIGBUS. */
		must(fd >= 0 && !ftruncate(fd, (r.count - below(2)) * PAGE));
	}
	flags |= below(5) ? MAP_FIXED : MAP_FIXED_NOREPLACE;
	say(" prot %d flags %#x", prot, flags);
	if (outcome(CALL(mmap, at, length, prot, flags, fd, 0L)))
		reset(r, true, flags & MAP_SHARED);
	if (fd >= 0)
		close(fd);
	probe(r);
}

static void unmap(struct range r)
{
	size_t length;
	char *at = begin("munmap", r, &length);

	if (outcome(CALL(munmap, at, length)))
		reset(r, false, false);
	probe(r);
}

/* Cuts @r down to pages that are certainly in one VMA. */
static bool find_whole(struct range *r)
{
	size_t count = 0;

	while (r->first < r->window->count && !pages_of(*r)->origin)
		r->first++;
	while (r->first + count < r->window->count && count < r->count &&
	       pages_of(*r)[count].origin == pages_of(*r)->origin)
		count++;
	r->count = count;
	return count;
}

static void remap(struct window *window)
{
	int move = MREMAP_MAYMOVE | MREMAP_FIXED;
	int flags = ANY(0, 0, 0, move, move, move, move | MREMAP_DONTUNMAP, MREMAP_FIXED);
	struct range from = any_range(window, -1), to = any_range(window, -1);
	static struct page moved[COUNT(window->pages)];
	size_t length;
	long result;
	char *at;

	if (!find_whole(&from)) {
		map(window);
		return;
	}
	if (flags & MREMAP_DONTUNMAP || (flags && below(2)))
		to.count = from.count;
	to.first = flags ? to.first : from.first;
	if (to.count > window->count - to.first)
		to.count = window->count - to.first;
	if (!flags && to.count > from.count && below(2)) {
		unmap((struct range){ window, to.first + from.count, to.count - from.count });
		end_line();
	}
	/* Growth must fail across a hole, and across two protections. */
	if (!flags && to.count > from.count && from.count > 2 && !below(4)) {
		say("broken ");
		must(!mprotect(start_of(from), PAGE, RW));
		at = start_of(from) + PAGE;
		outcome(below(2) ? munmap(at, PAGE) : mprotect(at, PAGE, PROT_NONE));
		split(from, false);
	}
	at = begin("mremap", from, &length);
	say(" to %#zx %#zx flags %d", to.first * PAGE, to.count * PAGE, flags);
	/* An old length of 0 would duplicate a shared mapping. */
	length = length || !pages_of(from)->shared ? length : from.count * PAGE;
	result = CALL(mremap, at, length, to.count * PAGE, flags, start_of(to));
	if (outcome(result)) {
		say(" there %d", result == (long)start_of(to));
		memcpy(moved, pages_of(from), from.count * sizeof(*moved));
		reset(from, false, moved->shared);
		reset(to, true, moved->shared);
		for (size_t i = 0; i < from.count && i < to.count; i++) {
			pages_of(to)[i] = moved[i];
			pages_of(to)[i].origin = origins;
		}
	} else if (flags) {
		split(to, false);
	}
	probe(from);
	probe(to);
}

static void advise(struct window *window)
{
	int advice = ANY(MADV_DONTNEED, MADV_DONTNEED, MADV_DONTNEED, MADV_FREE, MADV_FREE,
			 MADV_REMOVE, MADV_WILLNEED, MADV_DONTFORK, MADV_DOFORK, MADV_WIPEONFORK,
			 MADV_KEEPONFORK, MADV_COLD, MADV_PAGEOUT, MADV_PAGEOUT,
			 MADV_POPULATE_READ, MADV_POPULATE_WRITE, 77);
	bool fetches = advice == MADV_WILLNEED || advice == MADV_POPULATE_READ ||
		       advice == MADV_POPULATE_WRITE;
	struct range r = any_range(window, fetches ? 16 : -1);
	size_t length;
	char *at = begin("madvise", r, &length);
	bool done;

	/* It would leave the child a hole among other mappings. */
	if (advice == MADV_DONTFORK && window >= &windows[NEAR])
		advice = MADV_WIPEONFORK;
	say(" advice %d", advice);
	visit(window, r.first, true);
	visit(window, r.first + r.count - 1, true);
	done = outcome(CALL(madvise, at, length, advice)) && length;
	/* A call that fails may have done part of its work. */
	each_page(page, r) {
		if (advice == MADV_FREE)
			page->lazy = page->written && !page->shared;
		else if (advice == MADV_DONTNEED && done)
			page->lazy = false;
	}
	split(r, true);
	probe(r);
}

static void other_range_call(struct window *window)
{
	static const char *const names[] = { "mprotect", "mlock", "munlock", "msync", "mincore" };
	static unsigned char resident[COUNT(window->pages)];
	int kind = ANY(0, 0, 0, 0, 0, 1, 2, 3, 4);
	int how = kind == 3 ? ANY(MS_SYNC, MS_ASYNC, MS_INVALIDATE, MS_SYNC | MS_ASYNC) :
		  kind ? 0 : below(20) ? any_prot() : 0x4000;
	struct range r = any_range(window, kind == 1 ? 8 : -1);
	size_t length;
	char *at = begin(names[kind], r, &length);

	say(" %d", how);
	outcome(kind == 0 ? CALL(mprotect, at, length, how) : kind == 1 ? CALL(mlock, at, length) :
		kind == 2 ? CALL(munlock, at, length) : kind == 3 ? CALL(msync, at, length, how) :
		CALL(mincore, at, length, resident));
	/* A locked mapping that grew would be filled. With a skew, no length still means a page. */
	split(r, kind != 1 && length);
	probe(r);
}

/* The kernel reads or writes the two words on either side of a page boundary. */
static void kernel_access(struct window *window)
{
	static const char *const names[] = { "read", "pread", "write", "process_vm_readv from",
					     "process_vm_readv into", "futex", "private futex" };
	struct range r = { window, any_range(window, 1).first % (window->count - 1), 2 };
	uint64_t words[2] = { random_next(&state) | 1, step * 2 + 1 };
	char *at = start_of(r) + PAGE - 8;
	struct iovec ours = { words, 16 }, theirs = { at, 16 };
	int kind = below(COUNT(names)), fd = memfd_create("data", 0);
	struct timespec no_time = {};
	long result;

	say("window %td %s %#zx", window - windows, names[kind], r.first * PAGE);
	must(fd >= 0 && pwrite(fd, words, 16, 0) == 16);
	each_page(page, r) {
		if (page->lazy || below(2))
			visit(window, page - window->pages, true);
		page->written = true;
	}
	result = kind == 0 ? read(fd, at, 16) : kind == 1 ? pread(fd, at, 16, 0) :
		 kind == 2 ? write(fd, at, 16) :
		 kind == 3 ? process_vm_readv(getpid(), &ours, 1, &theirs, 1, 0) :
		 kind == 4 ? process_vm_readv(getpid(), &theirs, 1, &ours, 1, 0) :
		 syscall(SYS_futex, at, kind == 5 ? FUTEX_WAIT : FUTEX_WAIT_PRIVATE, 2, &no_time);
	/* A shared futex may be in read-only memory only if that is a file's, as remote memory is. */
	if (kind == 5 && errno == EFAULT && !try_load(at, &(uint64_t){ 0 }))
		errno = EAGAIN;
	outcome(result);
	say(" %ld", result);
	must(kind != 2 || pread(fd, words, 16, 0) == 16);
	for (int i = 0; i < 2; i++)
		add(pages_of(r)[i].lazy ? 0 : words[i]);
	close(fd);
	probe(r);
}

static void call_on_window(void)
{
	struct window *window = &windows[below(2) ? FAR : below(WINDOWS)];
	size_t kind;

	window = window->count ? window : &windows[NEAR];
	kind = below(window == &windows[FAR] ? 18 : window == &windows[STATIC] ? 9 : 12);
	if (kind < 4)
		advise(window);
	else if (kind < 7)
		other_range_call(window);
	else if (kind < 9)
		kernel_access(window);
	else if (kind < 12)
		map(window);
	else if (kind < 13)
		unmap(any_range(window, -1));
	else
		remap(window);
}

/* The whole process */

static void visit_all(size_t most, bool rewrite)
{
	for (struct window *window = windows; window < windows + WINDOWS; window++)
		visit_written((struct range){ window, 0, window->count }, most, rewrite);
	for (struct slot *slot = slots; slot < slots + COUNT(slots); slot++)
		marks(slot->at, slot->size, slot->size, rewrite);
}

static void descriptors(void)
{
	int fds[20], count = 0;
	struct dirent *entry;
	DIR *dir;

	dir = opendir("/proc/self/fd");
	must(dir);
	say("descriptors");
	while ((entry = readdir(dir)))
		say(" %s", entry->d_name);
	closedir(dir);
	say(" free");
	while (count < (int)COUNT(fds) && (fds[count] = dup(STDOUT_FILENO)) >= 0)
		say(" %d", fds[count++]);
	while (count)
		close(fds[--count]);
	if (!below(3)) {
		say(" close_range");
		outcome(syscall(SYS_close_range, 3, ~0U, 0));
	}
}

static void fork_and_scribble(size_t kind)
{
	static const char *const names[] = { "fork", "_Fork", "clone" };
	pid_t pid = kind == 0 ? fork() : kind == 1 ? _Fork() : syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

	say("%s", names[kind]);
	if (!outcome(pid))
		return;
	if (!pid) {
		say(" child");
		state = ~state;
		visit_all(24, false);
		end_line();
		visit_all(8, true);
		visit_all(8, false);
		for (int i = 0; kind == 0 && i < 4; i++) {
			call_on_slot();
			end_line();
		}
		say("child ends");
		end_line();
		_exit(0);
	}
	child_owns_shared = true;
	visit_all(8, true);
	child_owns_shared = false;
	say(" parent status %d", wait_child(pid));
	visit_all(8, false);
}

static void visit_ballast(bool rewrite)
{
	for (size_t i = 0; i < COUNT(ballast); i++) {
		for (size_t at = 0; at < MiB; at += 32 * KiB) {
			if (rewrite)
				ballast[i][at] = 1 + below(255);
			else
				add((unsigned char)ballast[i][at]);
		}
	}
}

static void open_window(int index, char *base, size_t size)
{
	must(base != MAP_FAILED);
	windows[index].base = base;
	windows[index].count = size / PAGE;
	reset((struct range){ &windows[index], 0, size / PAGE }, index == FAR, false);
}

static void set_up(void)
{
	char *far = (char *)(1UL << 45), *reserved;

	/* This uses up what may stay local, and has enough written for the summary to show. */
	for (size_t i = 0; i < COUNT(ballast); i++) {
		ballast[i] = malloc(MiB);
		must(ballast[i]);
	}
	visit_ballast(true);
	for (size_t i = 0; i < COUNT(ballast); i++)
		madvise(ballast[i] + -(uintptr_t)ballast[i] % PAGE, MiB - PAGE, MADV_PAGEOUT);

	open_window(FAR, mmap(far, LARGEST, RW, ANON, -1, 0), LARGEST);
	must(windows[FAR].base == far);
	open_window(STATIC, array + -(uintptr_t)array % PAGE, LARGEST);
	open_window(NEAR, mmap(NULL, 8 * MiB, RW, ANON, -1, 0), 8 * MiB);
	say("reserve a terabyte");
	reserved = mmap(NULL, MiB * MiB, PROT_NONE, ANON | MAP_NORESERVE, -1, 0);
	if (outcome((long)reserved))
		for (size_t i = 0; i < 3; i++)
			open_window(RESERVED + i, reserved + i * (MiB * MiB - 4 * MiB) / 2, 4 * MiB);
	end_line();
}

int main(int argc, char **argv)
{
	size_t steps;

	if (argc != 3 && (argc != 4 || strcmp(argv[3], "drop") != 0))
		die("usage: memory_calls SEED STEPS [drop]");
	state = strtoull(argv[1], NULL, 0);
	steps = strtoull(argv[2], NULL, 0);
	set_up();
	for (step = 1; step <= steps; step++) {
		size_t kind = below(40);

		if (argc == 4 && step == steps / 2)
			become_user(NOBODY);
		if (step % 64 == 0)
			fork_and_scribble(step / 64 % 3);
		else if (kind == 0)
			descriptors();
		else if (kind == 1)
			move_break();
		else if (kind < 16)
			call_on_slot();
		else
			call_on_window();
		end_line();
	}
	descriptors();
	visit_all(100, false);
	visit_ballast(false);
	end_line();
	return 0;
}
