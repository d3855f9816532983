// SPDX-License-Identifier: GPL-2.0-only
/* What goes remote under "ocmctl run" without a threshold, and what stays local. */
#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sys/syscall.h>

#include "preload.h"

#define RW		(PROT_READ | PROT_WRITE)
#define ANONYMOUS	(MAP_PRIVATE | MAP_ANONYMOUS)
#define OBJECT		((size_t)2000)

static char zeroed[20 * MiB];
static char initialised[2 * MiB] = { [MiB] = 5 };

/* This runs before the library has started. */
static void store_early(void)
{
	zeroed[10 * MiB] = 6;
}

__attribute__((section(".preinit_array"), used)) static void (*early)(void) = store_early;

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): each case is a process, and its end frees all */
static char *mapped(size_t size, unsigned int seed)
{
	char *p = mmap(NULL, size, RW, ANONYMOUS, -1, 0);

	must(p != MAP_FAILED);
	pattern_fill(p, 0, size, seed);
	return p;
}

/* Returns the last, which is remote. */
static char *use_up_local_memory(void)
{
	char *object = NULL;

	for (size_t bytes = 0; bytes < 20 * MiB; bytes += 64 * KiB)
		object = malloc(64 * KiB);
	must(is_remote(object + 32 * KiB));
	return object;
}

static void *plugin(const char *name, int flags, const char *symbol)
{
	void *handle = dlopen(name, RTLD_LAZY | flags);

	if (!handle)
		die("%s", dlerror());
	return dlsym(handle, symbol);
}

/* It is found through this program's RUNPATH, so dlopen() must still know its caller. */
TEST(static_arrays_are_remote_and_keep_their_bytes)
{
	char *array;

	use_up_local_memory();
	array = plugin("plugin", 0, "plugin_array");
	EXPECT_TRUE(is_remote(zeroed + 10 * MiB) && is_remote(array + 12 * MiB));
	EXPECT_EQ(5, initialised[MiB]);
	EXPECT_EQ(6, zeroed[10 * MiB]);
	EXPECT_EQ(7, array[12 * MiB]);
	EXPECT_TRUE(pattern_ok(zeroed, 0, MiB, 0) && pattern_ok(array, 0, MiB, 0));
}

static void *allocate_objects(void *unused)
{
	const size_t count = 20 * MiB / OBJECT;
	char **objects = calloc(count, sizeof(*objects));
	size_t local = 0;

	for (size_t i = 0; i < count; i++) {
		objects[i] = i % 2 ? malloc(OBJECT) : calloc(1, OBJECT);
		must(i % 2 || pattern_ok(objects[i], 0, OBJECT, 0));
		pattern_fill(objects[i], 0, 8, i + 1);
	}
	for (size_t i = 0; i < count; i++) {
		local += !(i % 128) && !is_remote(objects[i]);
		must(pattern_ok(objects[i], 0, 8, i + 1));
	}
	for (size_t i = 0; i < count; i++)
		free(objects[i]);
	must(local < count / 128 / 8);
	return unused;
}

TEST(small_objects_of_every_thread_are_remote_and_their_memory_is_reused)
{
	pthread_t threads[2];
	uint64_t placed;

	use_up_local_memory();
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, allocate_objects, NULL));
	allocate_objects(NULL);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_join(threads[i], NULL));
	malloc_trim(0);
	placed = own_counter(OCM_A_REMOTE);
	allocate_objects(NULL);
	EXPECT_LE(own_counter(OCM_A_REMOTE), placed);
}

static void *allocate_much(void *unused)
{
	const size_t size = 60 * KiB, count = scaled(150, 70) * MiB / size;
	size_t local = 0;

	for (size_t i = 0; i < count; i++) {
		char *object = malloc(size);

		local += !(i % 16) && !is_remote(object + size / 2);
	}
	must(local < count / 16 / 12);
	return unused;
}

/* The C library grows it in heaps of 64 MiB. */
TEST(a_threads_arena_stays_remote_as_it_grows)
{
	pthread_t thread;

	use_up_local_memory();
	ASSERT_EQ(0, pthread_create(&thread, NULL, allocate_much, NULL));
	ASSERT_EQ(0, pthread_join(thread, NULL));
}

/* First in the middle of a large folio whose other pages stay mapped, then in whole folios. */
TEST(a_pipe_keeps_the_bytes_of_pages_that_were_unmapped)
{
	char *p, *at, bytes[256];
	int ends[2];

	use_up_local_memory();
	ASSERT_EQ(0, pipe(ends));
	for (size_t size = 2 * PAGE; size <= 8 * MiB; size *= 8 * MiB / (2 * PAGE)) {
		p = mapped(24 * MiB, 1);
		at = p + 8 * MiB + 3 * PAGE;
		ASSERT_EQ(sizeof(bytes), vmsplice(ends[1], &(struct iovec){ at + size / 2, sizeof(bytes) }, 1, 0));
		ASSERT_EQ(at, mmap(at, size, RW, ANONYMOUS | MAP_FIXED, -1, 0));
		EXPECT_TRUE(pattern_ok(at, 0, size, 0));
		pattern_fill(at, 0, size, 2);
		ASSERT_EQ(sizeof(bytes), read(ends[0], bytes, sizeof(bytes)));
		ASSERT_EQ(0, munmap(p, 24 * MiB));
		p = mapped(24 * MiB, 1);
		EXPECT_EQ(0, memcmp(bytes, p + 8 * MiB + 3 * PAGE + size / 2, sizeof(bytes)));
		ASSERT_EQ(0, munmap(p, 24 * MiB));
	}
}

TEST(mappings_are_remote_but_stacks_and_code_are_not)
{
	char *data, *code, *stack, *grown;

	use_up_local_memory();
	data = mapped(MiB, 1);
	code = mapped(MiB, 2);
	stack = mmap(NULL, MiB, RW, ANONYMOUS | MAP_STACK, -1, 0);
	grown = sbrk((intptr_t)MiB);
	EXPECT_TRUE(is_remote(data) && is_remote(code) && is_remote(grown + PAGE));
	EXPECT_FALSE(is_remote(stack));

	push_out(code, MiB);
	ASSERT_EQ(0, mprotect(code, MiB, PROT_NONE));
	ASSERT_EQ(0, mprotect(code, MiB / 2, PROT_READ | PROT_EXEC));
	EXPECT_TRUE(!is_remote(code) && is_remote(code + MiB / 2));
	EXPECT_TRUE(pattern_ok(code, 0, MiB / 2, 2));
}

TEST(neighbours_share_a_map_entry_and_go_back_when_unmapped)
{
	char *all[256];
	uint64_t placed;
	size_t entries;

	use_up_local_memory();
	placed = own_counter(OCM_A_REMOTE);
	entries = map_entries();
	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		all[i] = mmap(NULL, 256 * KiB, RW, ANONYMOUS, -1, 0);
		all[i][0] = 1;
		must(!msync(all[i], PAGE, MS_SYNC));
	}
	EXPECT_LE(map_entries(), entries + 16);
	EXPECT_EQ(all[254] + 256 * KiB, all[255]);
	EXPECT_GE(own_counter(OCM_A_REMOTE), placed + 48 * MiB);
	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		ASSERT_EQ(0, munmap(all[i], 256 * KiB));
	EXPECT_TRUE(eventually(own_counter(OCM_A_REMOTE) <= placed + OCM_THIN_UNIT));
}

/* Each one that moves away keeps the offsets of the place where the next is made. */
TEST(mappings_that_moved_from_one_address_stay_apart)
{
	const size_t size = 64 * KiB;
	char *place, *moved[8];

	use_up_local_memory();
	place = mapped(size, 0);
	for (size_t i = 0; i < ARRAY_SIZE(moved); i++) {
		ASSERT_TRUE(is_remote(place) && pattern_ok(place, 0, size, 0));
		pattern_fill(place, 0, size, i + 1);
		moved[i] = mremap(place, size, size, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL);
		ASSERT_NE(MAP_FAILED, moved[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(moved); i++)
		EXPECT_TRUE(pattern_ok(moved[i], 0, size, i + 1));
}

TEST(a_move_that_passes_the_library_by_is_refused)
{
	long (*real)(long, ...) = plugin("libc.so.6", 0, "syscall");
	char *p;

	use_up_local_memory();
	p = mapped(2 * MiB, 1);
	EXPECT_EQ(EINVAL, errno_of(real(SYS_mremap, p, MiB, 4 * MiB, MREMAP_MAYMOVE)));
	EXPECT_TRUE(pattern_ok(p, 0, 2 * MiB, 1));
}

TEST(a_library_that_binds_to_the_c_library_first_can_resize_and_free)
{
	void *(*resize)(void *, size_t) = plugin("plugin", RTLD_DEEPBIND, "plugin_realloc");
	void (*release)(void *) = plugin("plugin", RTLD_DEEPBIND, "plugin_free");
	void (*by_handle)(void *) = plugin("libc.so.6", 0, "free");
	char *block;

	release(use_up_local_memory());
	block = resize(filled(2 * MiB, 1), 8 * MiB);
	EXPECT_TRUE(is_remote(block) && pattern_ok(block, 0, 2 * MiB, 1));
	release(block);
	EXPECT_FALSE(is_remote(block));
	by_handle(filled(3 * MiB, 2));
}

TEST(an_rdma_drivers_queues_stay_local)
{
	static const char *const drivers[] = { "libmock-rdmav34.so", "libionic.so.1" };

	use_up_local_memory();
	for (size_t i = 0; i < ARRAY_SIZE(drivers); i++) {
		void *(*queue)(size_t) = plugin(drivers[i], 0, "plugin_queue");
		char *small = queue(4 * PAGE), *large = queue(2 * MiB);

		EXPECT_TRUE(small && !is_remote(small) && !is_remote(small + 3 * PAGE));
		EXPECT_TRUE(large && !is_remote(large) && !is_remote(large + MiB));
	}
}

TEST(one_pass_closes_every_listed_descriptor)
{
	const struct dirent *entry;

	use_up_local_memory();
	for (int pass = 0; pass < 2; pass++) {
		DIR *dir = opendir("/proc/self/fd");

		while ((entry = readdir(dir))) {
			int fd = (int)strtol(entry->d_name, NULL, 10);

			if (fd > STDERR_FILENO && fd != dirfd(dir))
				must(!pass && !close(fd));
		}
		closedir(dir);
	}
	EXPECT_TRUE(is_remote(mapped(MiB, 1)));
}

/* The writer keeps a local counter and one in each of many remote pages in step. */
static volatile uint64_t *remote_counters, *local_counter;
#define COUNTERS	64
#define STRIDE		(64 * KiB / sizeof(uint64_t))

static void *count_and_allocate(void *stream)
{
	for (;;) {
		for (size_t i = 0; i < COUNTERS; i++) {
			remote_counters[i * STRIDE] = *local_counter + 1;
			free(malloc(OBJECT + i));
		}
		++*local_counter;
		fputc('.', stream);
	}
	return NULL;
}

static void check_in_child(FILE *stream)
{
	for (size_t i = 0; i < COUNTERS; i++) {
		must(remote_counters[i * STRIDE] - *local_counter <= 1);
		must(!i || remote_counters[i * STRIDE] <= remote_counters[(i - 1) * STRIDE]);
		free(malloc(OBJECT + i));
	}
	/* fork() itself has reset the stream's lock. */
	must(!ftrylockfile(stream));
}

TEST(a_child_sees_one_moment_of_a_busy_parent)
{
	pthread_t thread;
	FILE *stream;

	use_up_local_memory();
	remote_counters = (void *)mapped(COUNTERS * STRIDE * sizeof(uint64_t), 0);
	do
		stream = fopen("/dev/null", "we");
	while (stream && !is_remote(stream) && malloc(OBJECT));
	ASSERT_NE(NULL, stream);
	local_counter = mmap(NULL, PAGE, RW, ANONYMOUS | MAP_STACK, -1, 0);
	ASSERT_EQ(0, pthread_create(&thread, NULL, count_and_allocate, stream));
	for (int i = 0; i < 8; i++) {
		uint64_t before = *local_counter;

		/* The first snapshots are local copies, and those after a write are the donors'. */
		if (i == 4)
			ASSERT_EQ(0, msync((void *)remote_counters, PAGE, MS_SYNC));
		ASSERT_TRUE(eventually(*local_counter > before + 1));
		EXPECT_EQ(0, wait_child(spawn(check_in_child(stream))));
	}
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

TEST_MAIN(preload(argv, NULL, NULL))
