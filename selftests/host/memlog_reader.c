// SPDX-License-Identifier: GPL-2.0-only
/* Logs that are cut off or damaged anywhere, under the sanitizers. */
#include "../../tools/ocmctl/command.h"
#include "../../tools/ocmctl/memlog/plot/figure.h"
#include "../../tools/ocmctl/memlog/plot/report.h"

#include <kselftest_harness.h>

#define MUTANTS	3000

static const char sample[] =
	"# ocmctl memlog 1\n# run: 1\n# job: \xc6\x92 7\n# rank: 0\n# ranks: 2\n# host: alpha\n"
	"# pid: 5\n# command: ./a 'b c'\n# start: 1700000000.250\n# interval: 0.500\n"
	"# unit: KiB\n# columns: time VmData VmSize\n"
	"0.000 1 1000\n0.501 2 9999999999999\n# peak: 0.700 VmData 70\n1.000 3 0\n"
	"1.250 4 123456\n# end: 1.300 exit 0\n";
static const struct point points[] = {
	{ 0, 1000 }, { 501, LOG_MAX_KIB }, { 1000, 0 }, { 1250, 123456 },
};

/* What main.c would provide. */
void usage_error(const char *format, ...)
{
	errx(EXIT_USAGE, "%s", format);
}

FIXTURE(log) {
	char directory[32];
	char *path;
};

FIXTURE_SETUP(log)
{
	snprintf(self->directory, sizeof(self->directory), "/tmp/memlog.XXXXXX");
	ASSERT_NE(NULL, mkdtemp(self->directory));
	self->path = log_path(self->directory, 0);
}

FIXTURE_TEARDOWN(log)
{
	unlink(self->path);
	EXPECT_EQ(0, rmdir(self->directory));
	free(self->path);
}

static void save(const char *path, const char *text, size_t len)
{
	FILE *file;

	/* Some file systems flush a file that is truncated and written again. */
	unlink(path);
	file = must(fopen(path, "w"));
	if (fwrite(text, 1, len, file) != len || fclose(file))
		die_errno("%s", path);
}

TEST_F(log, every_prefix_gives_its_whole_samples)
{
	size_t whole = 0, line = 0;

	for (size_t len = 0; len < sizeof(sample); len++) {
		struct task task;
		struct cursor cursor = { .track = &task.track };

		if (len && sample[len - 1] == '\n') {
			whole += sample[line] != '#';
			line = len;
		}
		save(self->path, sample, len);
		ASSERT_TRUE(task_read(&task, self->path, 0, KEY_SIZE))
			TH_LOG("%zu bytes: %s", len, task.error);
		ASSERT_EQ(whole, task.track.count);
		ASSERT_EQ(len >= strlen(sample) - 1, task.ending == END_EXIT);
		ASSERT_EQ(line != len && !task.ending, !!task.cut_line);
		for (size_t i = 0; cursor_next(&cursor); i++) {
			ASSERT_EQ(points[i].ms, cursor.point.ms);
			ASSERT_EQ(points[i].kib, cursor.point.kib);
		}
		task_free(&task);
	}
	ASSERT_EQ(ARRAY_SIZE(points), whole);
}

static void mutate(char *text, size_t len, unsigned int *seed)
{
	static const char likely[] = "0199.# \n";

	for (int left = 1 + rand_r(seed) % 3; left; left--)
		text[rand_r(seed) % len] = rand_r(seed) % 4 ? likely[rand_r(seed) % sizeof(likely)] :
							      (char)rand_r(seed);
}

TEST_F_TIMEOUT(log, damage_is_named_or_harmless, 300)
{
	FILE *null = must(fopen("/dev/null", "w"));
	unsigned int seed = 1, refused = 0, drawn = 0;

	for (int i = 0; i < MUTANTS; i++) {
		char text[sizeof(sample) - 1];
		struct history history;
		struct task task;

		memcpy(text, sample, sizeof(text));
		mutate(text, sizeof(text), &seed);
		save(self->path, text, sizeof(text));
		if (!task_read(&task, self->path, 0, KEY_SIZE)) {
			const char *place = task.error + strlen(self->path);

			ASSERT_TRUE(place[0] == ':' && strspn(place + 1, DIGITS))
				TH_LOG("%s", task.error);
			refused++;
		} else if (task.track.count && !task.cut_line) {
			history_load(&history, self->directory, KEY_SIZE);
			ASSERT_EQ(task.track.max_kib, history.steps[history.top_step].total);
			report_summary(null, &history);
			report_csv(null, &history, SHOW_MAX | SHOW_TOTAL);
			figure_write(null, &history, SHOW_MAX | SHOW_TOTAL, i % (MEDIUM_TEXT + 1));
			history_free(&history);
			drawn++;
		}
		task_free(&task);
	}
	fclose(null);
	ASSERT_GT(refused, MUTANTS / 10);
	ASSERT_GT(drawn, MUTANTS / 10);
}

TEST_HARNESS_MAIN
