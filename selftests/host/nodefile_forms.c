// SPDX-License-Identifier: GPL-2.0-only
/* What each form of node file means, and what each mistake is called. */
#include <string.h>

#include <kselftest.h>

#include "../../tools/ocmctl/nodefile/nodefile.h"

#define AB	"0 alpha\n1 beta\n"
#define UNKNOWN	"= is ignored; the options are addr=, rdma_port= and domain=\n"

struct form {
	const char *name;
	const char *text;
	size_t len;
	/* The printed nodes and any warnings, or for a mistake the start of the error. */
	const char *meaning;
};

#define FORM(name, text, meaning)	{ name, text, sizeof(text) - 1, meaning }

static const struct form forms[] = {
	FORM("plain", "alpha\nbeta\n", AB),
	FORM("addresses", "192.0.2.1\n2001:DB8:0::1\n::ffff:192.0.2.1\n",
	     "0 192.0.2.1\n1 2001:db8::1\n"),
	FORM("full names", "a.example.org.\nA.Example.Org\n9b_c-d\n", "0 a.example.org\n1 9b_c-d\n"),
	FORM("options", "alpha addr=192.0.2.1 rdma_port=7 domain=R1\nbeta RDMA_PORT=8",
	     "0 alpha 192.0.2.1 7 domain=r1\n1 beta rdma_port=8\n"),
	FORM("address by name", "alpha addr=Alpha-IB", "0 alpha alpha-ib\n"),
	FORM("domain of a range", "n[1-2] domain=a\nn3\nn3 domain=b\nn1 domain=A",
	     "0 n1 domain=a\n1 n2 domain=a\n2 n3 domain=b\n"),
	FORM("ranks", "1 beta 192.0.2.2 12345\n0 alpha 192.0.2.1 12345 67890\n",
	     "0 alpha 192.0.2.1 12345\n1 beta 192.0.2.2 12345\n"),
	FORM("ranks sort as numbers", "10 beta\n9 alpha", AB),
	FORM("ranks with a repeat", "2 alpha\n1 beta\n0 alpha\n", AB),
	FORM("ranks with an exclusion", "^x\n0 x\n1 alpha\n2 beta\n", AB),
	FORM("Open MPI", "user@alpha slots=4 max_slots=8\nbeta slots = 4 max-slots =8", AB),
	FORM("Open MPI's port is for ssh", "alpha port=22", "0 alpha\n"),
	FORM("Open MPI comments", "# a\nalpha // b\n/* c\nd */ beta /* e */ slots=1 # /*\n", AB),
	FORM("Open MPI exclusions", "^gamma\nalpha\ngamma\ndelta\nbeta\n^user@DELTA", AB),
	FORM("Open MPI IPv6", "2001:db8::1:4 slots=2\nme@2001:db8::2\n[2001:db8::3]:4\n",
	     "0 2001:db8::1:4\n1 2001:db8::2\n2 2001:db8::3\n"),
	FORM("MPICH", "alpha:4 user=x binding=rr\nbeta:18600 binding=user:0,1", AB),
	FORM("a count is not a port", "192.0.2.1:4", "0 192.0.2.1\n"),
	FORM("PBS", "alpha\nbeta\nalpha\nALPHA\nbeta\n", AB),
	FORM("LSF", "alpha 4\nbeta 2\n", AB),
	FORM("LSF variable", "alpha 4 beta 2 alpha 1 ", AB),
	FORM("LSF, a host for each slot", "alpha alpha\tbeta beta", AB),
	FORM("blanks between ranges", "n[1-2] m:4 ^n1 domain=a", "0 n2 domain=a\n1 m domain=a\n"),
	FORM("blanks between addresses", "192.0.2.[1-2] 2001:db8::1", "0 192.0.2.1\n1 192.0.2.2\n2 2001:db8::1\n"),
	FORM("Grid Engine", "alpha 4 all.q@alpha UNDEFINED\nbeta 2 all.q@beta 0,0:0,1\n", AB),
	FORM("Grid Engine, short", "alpha 4 all.q@alpha <NULL>\nbeta 2 all.q@beta\n", AB),
	FORM("Slurm", "lx[15,18,32-33],alpha", "0 lx15\n1 lx18\n2 lx32\n3 lx33\n4 alpha\n"),
	FORM("Slurm, two ranges", "r[0-1]_b[0-1]", "0 r0_b0\n1 r0_b1\n2 r1_b0\n3 r1_b1\n"),
	FORM("Slurm, suffix", "unit[0-1]ib", "0 unit0ib\n1 unit1ib\n"),
	FORM("Slurm, repeats", "alpha*2,beta*999999999999999999999", AB),
	FORM("Slurm, widths", "n[008-010,9-10]", "0 n008\n1 n009\n2 n010\n3 n9\n4 n10\n"),
	FORM("range with a count", "n[1-2]:4,^n[2-5]", "0 n1\n"),
	FORM("range of addresses", "192.0.2.[9-10]", "0 192.0.2.9\n1 192.0.2.10\n"),
	FORM("commas as typed", "alpha , beta,\n,,\n", AB),
	FORM("Windows", "\xef\xbb\xbf" "Alpha\r\n\r\n\tBETA \t\r\n\x1a", AB),
	FORM("old Mac", "alpha\rbeta\r", AB),
	FORM("no-break space", "alpha\xc2\xa0" "4\nbeta\xc2\xa0", AB),
	FORM("Latin-1 comment", "alpha # caf\xe9\nbeta", AB),
	FORM("UTF-16LE", "\xff\xfe" "a\0\r\0\n\0b\0", "0 a\n1 b\n"),
	FORM("UTF-16BE", "\xfe\xff\0a\0\n\0b", "0 a\n1 b\n"),

	FORM("misspelt options", "alpha adr=192.0.2.1\nbeta adr=x rdma-port=7 domian=r",
	     AB "1: adr" UNKNOWN "2: rdma-port" UNKNOWN "2: domian" UNKNOWN),
	FORM("MPICH's interface", "alpha:2 ifhn=alpha-ib\nbeta",
	     AB "1: ifhn= is ignored; if RDMA is to use that address, give it as addr= too\n"),
	FORM("pdsh's include", "alpha\n# include gamma later\n#included\n#include more\nbeta",
	     AB "4: #include is taken as a comment, so its hosts are left out; list them here\n"),
	FORM("two addresses", "a addr=x\na addr=X\na addr=y",
	     "0 a x\n3: a already has another address or port, so this one is ignored\n"),

	FORM("empty", "", "f: no nodes"),
	FORM("only comments", "# alpha\n\n", "f: no nodes"),
	FORM("all excluded", "alpha\n^alpha", "f: every node is excluded"),
	FORM("name and address", "a\r\n\r\nalpha 2001:db8::1", "f:3: '2001:db8::1' after 'alpha' is not a count"),
	FORM("one count for two", "alpha beta 4", "f:1: unexpected '4'"),
	FORM("one count, then none", "alpha 4 beta gamma", "f:1: 'gamma' after 'beta' is not a count"),
	FORM("address of a list", "a b addr=192.0.2.1", "f:1: a rank or an address belongs to"),
	FORM("hosts file", "192.0.2.1 alpha", "f:1: 'alpha' after '192.0.2.1' is not a count"),
	FORM("host after options", "alpha slots=4 beta", "f:1: 'beta' follows the options"),
	FORM("host inside options", "alpha slots=4, beta", "f:1: '4,beta' is not a number of slots"),
	FORM("host inside a domain", "alpha domain=a, beta", "f:1: domain 'a,beta'"),
	FORM("host without a count", "alpha 4 beta", "f:1: unexpected 'beta'"),
	FORM("host after a queue", "alpha 4 q@alpha UNDEFINED beta", "f:1: unexpected 'beta'"),
	FORM("users are not queues", "me@alpha 4 me@beta 2", AB),
	FORM("no host", "slots=4", "f:1: 'slots=4' does not start with a host"),
	FORM("no value", "alpha slots=", "f:1: 'slots=' is not KEY=VALUE"),
	FORM("empty domain", "alpha domain= slots=4", "f:1: domain 'slots=4'"),
	FORM("rank file", "rank 0=alpha slot=1", "f:1: '0=alpha' is not KEY=VALUE"),
	FORM("option-like", "-oProxyCommand", "f:1: '-oProxyCommand' is not a host name"),
	FORM("option-like after a user", "me@-x", "f:1: '-x' is not a host name"),
	FORM("shell code", "a;b", "f:1: 'a;b' is not a host name: it holds ';'"),
	FORM("escape code", "a\033c", "f:1: 'a?c' is not a host name"),
	FORM("not ASCII", "caf\xc3\xa9", "f:1: 'caf\xc3\xa9' is not a host name: it is not ASCII"),
	FORM("empty label", "a..b", "f:1: 'a..b' is not a host name"),
	FORM("bad IPv4", "192.0.2.256", "f:1: '192.0.2.256' is neither"),
	FORM("octal IPv4", "192.0.2.010", "f:1: '192.0.2.010' is neither"),
	FORM("bad IPv6", "2001:db8:::1", "f:1: '2001:db8:::1' is neither an IPv6"),
	FORM("zone", "fe80::1%eth0", "f:1: 'fe80::1%eth0' is neither an IPv6"),
	FORM("bad count", "alpha:x", "f:1: 'alpha:x' is neither"),
	FORM("lone number", "alpha\n4", "f:2: '4' is neither a host name nor a rank"),
	FORM("open range", "n[1-3", "f:1: 'n[1-3' has a bad range"),
	FORM("empty range", "n[]", "f:1: 'n[]' has a bad range"),
	FORM("half a range", "n[1-]", "f:1: 'n[1-]' has a bad range"),
	FORM("nested range", "n[1[2]]", "f:1: 'n[1[2]]' has a bad range"),
	FORM("stray bracket", "n1]", "f:1: 'n1]' is not a host name"),
	FORM("backward range", "n[3-1]", "f:1: 'n[3-1]' has a range that runs backwards"),
	FORM("range past 64 bits", "n[0-18446744073709551616]", "f:1: 'n[0-18446744073709551616]' has a bad"),
	FORM("too many", "n[0-65536]", "f:1: 'n[0-65536]' names more than 65536 nodes"),
	FORM("too many, multiplied", "a[0-9999]b[0-9999]c[0-9999]d[0-9999]e[0-9999]", "f:1: 'a[0-9999]b"),
	FORM("too many, added", "n[1-65536]\nn1\nalpha", "f:3: more than 65536 nodes"),
	FORM("open comment", "alpha\n/* beta\ngamma\n", "f:2: this /* comment never ends"),
	FORM("zero byte", "alpha\nbe\0ta\n", "f:2: a zero byte"),
	FORM("cut UTF-16", "\xff\xfe" "a\0b", "f: starts as UTF-16"),
	FORM("rank twice", "0 alpha\n0 beta", "f:2: rank 0 already belongs to alpha"),
	FORM("rank missing", "0 alpha\nbeta", "f:2: line 1 has a rank and line 2 has none"),
	FORM("rank of many", "0 n[1-2]", "f:1: a rank or an address belongs to exactly one"),
	FORM("address of many", "a,b addr=192.0.2.1", "f:1: a rank or an address belongs to"),
	FORM("port 0", "0 alpha 192.0.2.1 0", "f:1: '0' is not a port"),
	FORM("port too large", "0 alpha 192.0.2.1 67890", "f:1: '67890' is not a port"),
	FORM("after the ports", "0 alpha 192.0.2.1 1 2 3", "f:1: unexpected '3'"),
	FORM("two domains", "a domain=x\na domain=y", "f:2: a is already in domain 'x'"),
};

static void check(const struct form *form)
{
	bool valid = form->meaning[0] == '0', ok;
	struct nodefile file;
	char *meaning = NULL;
	size_t len;
	FILE *out = open_memstream(&meaning, &len);

	if (nodefile_parse(&file, "f", form->text, form->len))
		nodefile_print(&file, out);
	else
		fputs(file.error, out);
	for (size_t i = 0; valid && i < file.nr_warnings; i++)
		fprintf(out, "%u: %s\n", file.warnings[i].line, file.warnings[i].cause);
	fclose(out);
	ok = !strncmp(meaning, form->meaning, strlen(form->meaning) + valid);
	if (!ok)
		ksft_print_msg("got: %.200s\n", meaning);
	ksft_test_result(ok, "%s\n", form->name);
	nodefile_free(&file);
	free(meaning);
}

/* @count copies of @piece, then @last. */
static void check_repeated(const char *name, const char *piece, size_t count, const char *last,
			   const char *meaning)
{
	struct form form = { .name = name, .meaning = meaning };
	char *text = NULL;
	FILE *out = open_memstream(&text, &form.len);

	while (count--)
		fputs(piece, out);
	fputs(last, out);
	fclose(out);
	form.text = text;
	check(&form);
	free(text);
}

int main(void)
{
	ksft_print_header();
	ksft_set_plan(ARRAY_SIZE(forms) + 6);
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		check(&forms[i]);

	check_repeated("repeats do not count as nodes", "alpha\n", 100000, "beta", AB);
	check_repeated("largest file", "################", (1 << 20) - 1, "####\nalpha\nbeta\n", AB);
	check_repeated("file too large", "################", 1 << 20, "\n", "f: larger than 16 MiB");
	check_repeated("name too long", "a", 254, "", "f:1: 'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa...' is longer");
	check_repeated("expansion too long", "[1]", 300, "", "f:1: '[1][1][1][1][1][1][1][1][1][1][1][1][1][...' is longer");
	check_repeated("too many repeated ranges", "n[1-65536]\n", 33, "", "f:33: the ranges yield more than");
	ksft_finished();
}
