// SPDX-License-Identifier: GPL-2.0-only
/*
 * Properties of the node file parser, over seeded random files. OCM_TEST_SEED
 * picks another sequence.
 */
#include <assert.h>
#include <ctype.h>
#include <string.h>

#include <kselftest.h>

#include "../../tools/ocmctl/nodefile/nodefile.h"

#define ROUNDS		3000
#define MAX_GROUPS	12

/* Hosts that differ only in a number, which Slurm writes as one range. */
struct group {
	char prefix[16];
	unsigned int first, count, width;
	const char *suffix;
	bool excluded;
};

struct cluster {
	struct group groups[MAX_GROUPS];
	size_t count;
};

struct text {
	FILE *out;
	char *bytes;
	size_t len;
};

static unsigned short seed[3];

static unsigned int below(size_t end)
{
	assert(end);
	return nrand48(seed) % end;
}

#define one_of(...) ({					\
	static const char *const all_[] = { __VA_ARGS__ };	\
	all_[below(ARRAY_SIZE(all_))];			\
})

static void text_open(struct text *text)
{
	text->out = open_memstream(&text->bytes, &text->len);
	if (!text->out)
		ksft_exit_fail_msg("out of memory\n");
}

static void make_cluster(struct cluster *cluster)
{
	cluster->count = 1 + below(MAX_GROUPS);
	for (size_t i = 0; i < cluster->count; i++) {
		struct group *group = &cluster->groups[i];

		snprintf(group->prefix, sizeof(group->prefix), "%c%s", 'a' + (int)i,
			 one_of("", "node", "-gpu", "_r1n"));
		group->first = below(120);
		group->count = 1 + below(5);
		group->width = below(5);
		group->suffix = one_of("", "", "ib", ".example.org");
		group->excluded = i && !below(6);
	}
}

static void put_cased(FILE *out, const char *text, bool any_case)
{
	for (size_t i = 0; i < strlen(text); i++)
		fputc(any_case && !below(4) ? toupper(text[i]) : text[i], out);
}

static void put_host(FILE *out, const struct group *group, unsigned int index, bool any_case)
{
	put_cased(out, group->prefix, any_case);
	fprintf(out, "%0*u", group->width, group->first + index);
	put_cased(out, group->suffix, any_case);
}

static void put_range(FILE *out, const struct group *group)
{
	unsigned int last = group->first + group->count - 1, split = group->first + below(group->count);

	put_cased(out, group->prefix, true);
	fprintf(out, "[%0*u-%0*u", group->width, group->first, group->width, split);
	if (split < last)
		fprintf(out, ",%0*u-%0*u", group->width, split + 1, group->width, last);
	fprintf(out, "]%s", group->suffix);
}

static void end_line(FILE *out)
{
	fputs(one_of("", "", " ", "\t", " # x[", " // y", " /* z\n w */"), out);
	fputs(one_of("\n", "\n", "\r\n", "\n\n", "\n \t"), out);
}

static void put_line(FILE *out, const struct group *group, unsigned int index)
{
	fputs(one_of("", "", "user@"), out);
	put_host(out, group, index, true);
	fputs(one_of("", " slots=4 max_slots = 8", ":4 user=x binding=rr", " 4", "\t4", "*2",
		     " 4 all.q@host UNDEFINED", " 2 all.q@host 0,0:0,1"), out);
	end_line(out);
}

/* Every form at once, with repeats of earlier hosts and exclusions in between. */
static void write_mixed(FILE *out, const struct cluster *cluster)
{
	fputs(one_of("", "\xef\xbb\xbf", "# cluster\n"), out);
	for (size_t i = 0; i < cluster->count; i++) {
		const struct group *group = &cluster->groups[i], *earlier = &cluster->groups[below(i + 1)];
		unsigned int form = below(3);

		if (group->excluded) {
			fputc('^', out);
			put_range(out, group);
			end_line(out);
		}
		if (form == 0)
			put_range(out, group);
		for (unsigned int n = 0; form == 1 && n < group->count; n++) {
			put_host(out, group, n, true);
			fputs(" 4 ", out);
		}
		for (unsigned int n = 0; form == 2 && n < group->count; n++)
			put_line(out, group, n);
		end_line(out);
		if (below(2))
			put_line(out, earlier, below(earlier->count));
	}
}

/* What the cluster should print as. Reversed, its ranks must restore the order. */
static void write_ranked(FILE *out, const struct cluster *cluster, bool reversed)
{
	size_t total = 0, done = 0;

	for (size_t i = 0; i < cluster->count; i++)
		total += cluster->groups[i].excluded ? 0 : cluster->groups[i].count;
	for (size_t i = 0; i < cluster->count; i++) {
		const struct group *group = &cluster->groups[reversed ? cluster->count - 1 - i : i];

		for (unsigned int n = 0; !group->excluded && n < group->count; n++, done++) {
			fprintf(out, "%zu ", reversed ? total - 1 - done : done);
			put_host(out, group, reversed ? group->count - 1 - n : n, reversed);
			fputc('\n', out);
		}
	}
}

/* The printed nodes or the error, to be freed. */
static char *meaning_of(const char *bytes, size_t len)
{
	struct nodefile file;
	struct text meaning;

	text_open(&meaning);
	if (nodefile_parse(&file, "f", bytes, len))
		nodefile_print(&file, meaning.out);
	else
		fputs(file.error, meaning.out);
	fclose(meaning.out);
	nodefile_free(&file);
	return meaning.bytes;
}

static bool any_spelling_means_the_same(struct text *file, const struct cluster *cluster)
{
	struct text wanted;
	char *meaning;
	bool ok;

	if (below(4))
		write_mixed(file->out, cluster);
	else
		write_ranked(file->out, cluster, true);
	fflush(file->out);
	text_open(&wanted);
	write_ranked(wanted.out, cluster, false);
	fclose(wanted.out);
	meaning = meaning_of(file->bytes, file->len);
	ok = !strcmp(meaning, wanted.bytes);
	free(meaning);
	free(wanted.bytes);
	return ok;
}

static bool a_bad_line_is_named(struct text *file, const struct cluster *cluster)
{
	unsigned int line = 1;
	char *meaning, place[32];
	bool ok;

	write_mixed(file->out, cluster);
	fflush(file->out);
	for (size_t i = 0; i < file->len; i++)
		line += file->bytes[i] == '\n';
	fputs(one_of("x 192.0.2.1", "x[2-1]", "x[1", "x;y", "-x", "x 4 y", "x=y", "x:y", "$(x)"), file->out);
	end_line(file->out);
	put_line(file->out, cluster->groups, 0);
	fflush(file->out);
	snprintf(place, sizeof(place), "f:%u: ", line);
	meaning = meaning_of(file->bytes, file->len);
	ok = !strncmp(meaning, place, strlen(place));
	free(meaning);
	return ok;
}

/* Damage gives an error, or nodes that are safe to hand to ssh and that read back the same. */
static bool damage_is_refused_or_harmless(struct text *file, const struct cluster *cluster)
{
	static const char syntax[] = "[]-,:=@^*#/ \n.0019a%$';\xff";
	char *meaning, *again;
	bool ok;

	if (below(4))
		write_mixed(file->out, cluster);
	else
		write_ranked(file->out, cluster, true);
	fflush(file->out);
	for (unsigned int n = 1 + below(3); n; n--)
		file->bytes[below(file->len)] = syntax[below(sizeof(syntax))];
	meaning = meaning_of(file->bytes, file->len);
	again = meaning_of(meaning, strlen(meaning));
	ok = !strncmp(meaning, "f:", 2) ||
	     (!strcmp(meaning, again) && !strstr(meaning, " -") &&
	      !meaning[strspn(meaning, "abcdefghijklmnopqrstuvwxyz0123456789-_.: \n")]);
	free(again);
	free(meaning);
	return ok;
}

static void check(const char *name, bool (*property)(struct text *, const struct cluster *))
{
	bool ok = true;

	for (int round = 0; ok && round < ROUNDS; round++) {
		struct cluster cluster = {};
		struct text file;

		make_cluster(&cluster);
		text_open(&file);
		ok = property(&file, &cluster);
		fclose(file.out);
		if (!ok)
			fprintf(stderr, "# round %d, with this file:\n%s\n", round, file.bytes);
		free(file.bytes);
	}
	ksft_test_result(ok, "%s\n", name);
}

int main(void)
{
	unsigned long number = strtoul(getenv("OCM_TEST_SEED") ?: "1", NULL, 0);

	ksft_print_header();
	ksft_set_plan(3);
	ksft_print_msg("seed %lu\n", number);
	seed[1] = number;
	seed[2] = number >> 16;
	check("any spelling means the same", any_spelling_means_the_same);
	check("a bad line is named", a_bad_line_is_named);
	check("damage is refused or harmless", damage_is_refused_or_harmless);
	ksft_finished();
}
