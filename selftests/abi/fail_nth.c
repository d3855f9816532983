// SPDX-License-Identifier: GPL-2.0-only
/*
 * Fails the first allocation or user copy of a call, then the second, and so on
 * until the call gets through untouched. The kernel needs fault injection, and
 * the leak scan that follows the tests judges the unwinding.
 */
#include "../fs/mount.h"
#include "../lib/commands.h"
#include "../lib/harness.h"

#define DEBUGFS		"/sys/kernel/debug/"
#define MAX_NTH		2000
#define LENGTH		(CALL_PAGES * PAGE)

static const struct {
	const char *path;
	const char *value;
} knobs[] = {
	{ DEBUGFS "failslab/ignore-gfp-wait", "N" },
	{ DEBUGFS "failslab/verbose", "0" },
	{ DEBUGFS "fail_page_alloc/ignore-gfp-wait", "N" },
	{ DEBUGFS "fail_page_alloc/ignore-gfp-highmem", "N" },
	{ DEBUGFS "fail_page_alloc/min-order", "0" },
	{ DEBUGFS "fail_page_alloc/verbose", "0" },
	{ DEBUGFS "fail_usercopy/verbose", "0" },
};

static int control;

static void arm(unsigned int nth)
{
	char text[16];
	int len = snprintf(text, sizeof(text), "%u", nth);

	must(pwrite(control, text, len, 0) == len);
}

/* Returns whether the failure happened. */
static bool disarm(void)
{
	char text[16];
	/* If the count has only just not run out, it does so in this read's copy. */
	bool spent = pread(control, text, sizeof(text), 0) > 0 && text[0] == '0';

	while (pwrite(control, "0", 1, 0) != 1)
		must(errno == EFAULT || errno == ENOMEM);
	return spent;
}

FIXTURE(sweep) {
	unsigned int nth;
	bool injected;
};

FIXTURE_SETUP(sweep)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/task/%d/fail-nth", gettid());
	control = open(path, O_RDWR);
	ASSERT_GE(control, 0);
	/* Take this program's own first faults now. */
	arm(MAX_NTH);
	ASSERT_FALSE(disarm());
}

FIXTURE_TEARDOWN_PARENT(sweep)
{
	EXPECT_TRUE(pool_settles());
}

static bool next_nth(FIXTURE_DATA(sweep) *self, const char *what)
{
	if (self->nth && !self->injected) {
		ksft_print_msg("%s: %u failures\n", what, self->nth - 1);
		must(self->nth > 1);
		self->nth = 0;
		return false;
	}
	must(self->nth++ < MAX_NTH);
	return true;
}

#define inject(self, expression) ({		\
	int result_;				\
						\
	arm((self)->nth);			\
	result_ = (expression);			\
	(self)->injected = disarm();		\
	result_;				\
})

#define ASSERT_EXCUSED(self, err, what)						\
	ASSERT_TRUE(!(err) || ((self)->injected && ((err) == ENOMEM || (err) == EFAULT))) \
		TH_LOG("%s, failure %u: %s", what, (self)->nth, strerror(err))

TEST_F_TIMEOUT(sweep, every_ioctl, 500)
{
	for (unsigned int nr = 0; nr < OCM_NR_COUNT; nr++) {
		const char *name = "";

		/* Each of their many steps takes most of a second. */
		if (named_commands[nr].name && !soaking())
			continue;
		while (next_nth(self, name)) {
			struct call call;
			int err;

			call_prepare(&call, nr);
			name = call.command->name;
			err = inject(self, call_with(&call, &call.args));
			ASSERT_EXCUSED(self, err, name);
			/* EFAULT may mean that the work was done, and only the report failed. */
			if (err == ENOMEM) {
				ASSERT_EQ(0, call_with(&call, &call.args))
					TH_LOG("%s again, after failure %u", name, self->nth);
			}
			if (err != EFAULT) {
				ASSERT_TRUE(call.command->done(&call))
					TH_LOG("%s, failure %u", name, self->nth);
			}
			call_free(&call);
		}
	}
}

TEST_F(sweep, open_and_mmap)
{
	struct region r = region_new_remote(LENGTH, 1);
	char *p;
	int err, fd;

	while (next_nth(self, "open")) {
		err = inject(self, errno_of(fd = open(OCM_DEVICE_PATH, O_RDWR)));
		ASSERT_EXCUSED(self, err, "open");
		if (!err)
			close(fd);
	}
	while (next_nth(self, "mmap")) {
		err = inject(self, errno_of(p = mmap(NULL, LENGTH, PROT_READ, MAP_SHARED, r.fd, 0)));
		ASSERT_EXCUSED(self, err, "mmap");
		if (err)
			continue;
		ASSERT_TRUE(pattern_ok(p, 0, LENGTH, 1));
		munmap(p, LENGTH);
	}
}

/* A fault has no way to report that memory was short for a moment: it must go on. */
TEST_F(sweep, loads_with_read_ahead)
{
	while (next_nth(self, "loads")) {
		struct region r = region_new_remote(2 * LENGTH, 1);

		ASSERT_TRUE(inject(self, pattern_ok(r.p, 0, r.length, 1)));
		region_free(&r);
	}
}

TEST_F(sweep, stores_to_old_and_new_pages)
{
	while (next_nth(self, "stores")) {
		struct region r = region_new(LENGTH);
		char *new = r.p + 5 * PAGE;

		pattern_fill(r.p, 0, PAGE, 1);
		region_evict(&r);
		ASSERT_EQ(0, inject(self, try_store(r.p, pattern_word(0, 2)) ?:
					  try_store(new, pattern_word(5 * PAGE, 2))));
		region_evict(&r);
		ASSERT_TRUE(pattern_ok(r.p, 0, 8, 2) && pattern_ok(r.p, 8, PAGE - 8, 1));
		ASSERT_TRUE(pattern_ok(r.p, 5 * PAGE, 8, 2) && pattern_ok(new, 8, PAGE - 8, 0));
		region_free(&r);
	}
}

/* Returns 0 or an errno. The commit is a work item's, which no failure is injected into. */
static int write_and_close(const char *name)
{
	int fd = open(name, NEW, 0644);
	int err = fd < 0 ? errno : write_pattern(fd, 0, PAGE, 2);

	return fd < 0 || !close(fd) ? err : errno;
}

TEST_F_TIMEOUT(sweep, writing_and_reading_files, 1000)
{
	struct region r = region_new(PAGE);
	int err;

	for (unsigned int seed = 1; next_nth(self, "pwrite"); seed++) {
		region_evict(&r);
		err = inject(self, write_pattern(r.fd, 0, PAGE, seed));
		ASSERT_EXCUSED(self, err, "pwrite");
		ASSERT_TRUE(err || donors_hold(&r, 0, PAGE, seed));
	}
	region_free(&r);

	/* Each of their many steps takes most of a second. */
	if (!soaking())
		return;
	enter_mount("");
	for (int replace = 0; replace < 2; replace++) {
		while (next_nth(self, "a file")) {
			if (replace)
				make_file("f", PAGE, 1);
			err = inject(self, write_and_close("f"));
			ASSERT_TRUE(err ? self->injected : file_holds("f", PAGE, 2));
			unlink("f");
		}
	}
}

static void prepare(void)
{
	require_disturb();
	for (size_t i = 0; i < ARRAY_SIZE(knobs); i++) {
		if (write_file(knobs[i].path, "%s", knobs[i].value))
			ksft_exit_skip("the kernel has no %s\n", knobs[i].path);
	}
	pool_default();
}

TEST_MAIN(prepare())
