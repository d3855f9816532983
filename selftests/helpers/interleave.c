// SPDX-License-Identifier: GPL-2.0-only
/*
 * interleave NAME BYTES [RANK]: two of these write alternate pieces of a named region, and
 * each checks every byte. The one with a RANK creates it, on that donor. The pieces of each
 * round have another size, so nodes share pages in every way, whatever their page sizes.
 */
#include <stdlib.h>

#include "../lib/named.h"

/* The first word is the barrier's. */
#define FIRST	sizeof(uint64_t)

static const size_t pieces[] = { 1, 1000, 4 * KiB, 16 * KiB, 64 * KiB };

static void meet(const struct region *r)
{
	static uint64_t arrivals;

	arrivals += 2;
	word_add(r->fd, 0, 1);
	must(eventually(word_load(r->fd, 0) >= arrivals));
}

/* It differs from that of the round before, and from the other side's. */
static char byte_at(size_t at, size_t round)
{
	return (char)(at % 251 + 2 * round + at / pieces[round] % 2 * 128);
}

static struct region create(const char *name, size_t length, unsigned int rank)
{
	struct ocm_ioc_open args = named_args(name, NAMED_NEW | OCM_OPEN_NODE, length);

	args.node = rank;
	return named_open_with(&args);
}

int main(int argc, char **argv)
{
	size_t length, side;
	struct region r;

	if (argc != 3 && argc != 4)
		die("usage: interleave NAME BYTES [RANK]");
	length = strtoul(argv[2], NULL, 0);
	side = argc == 3;
	if (side) {
		must(eventually(!named_error(argv[1], 0, 0)));
		r = named_open(argv[1], OCM_OPEN_WRITE, 0);
	} else {
		r = create(argv[1], length, strtoul(argv[3], NULL, 0));
	}
	must(r.length == length);

	for (size_t round = 0; round < sizeof(pieces) / sizeof(*pieces); round++) {
		for (size_t at = FIRST; at < length; at++)
			if (at / pieces[round] % 2 == side)
				r.p[at] = byte_at(at, round);
		named_release(&r);
		meet(&r);
		named_acquire(&r);
		for (size_t at = FIRST; at < length; at++)
			if (r.p[at] != byte_at(at, round))
				die("pieces of %zu: byte %zu is wrong", pieces[round], at);
		meet(&r);
	}
	return 0;
}
