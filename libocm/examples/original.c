// SPDX-License-Identifier: MIT
/*
 * A program in the original Oncilla's interface. It is C and C++ alike.
 *
 *	cc original.c -locm -o original && ./original
 */
#include <oncillamem.h>
#include <stdio.h>
#include <string.h>

static void check(bool ok, const char *what)
{
	if (!ok) {
		perror(what);
		exit(1);
	}
}

int main(void)
{
	static const char message[] = "there and back again";
	struct ocm_alloc_params sizes = { 4096, 16 << 20, OCM_REMOTE_RDMA };
	struct ocm_params copy;
	ocm_alloc_t alloc;
	void *staging;
	size_t length;

	check(!ocm_init(), "ocm_init");
	alloc = ocm_alloc(&sizes);
	check(alloc, "ocm_alloc");
	check(!ocm_localbuf(alloc, &staging, &length), "ocm_localbuf");

	memset(&copy, 0, sizeof(copy));
	copy.dest_offset = 1000000;	/* in the remote buffer, whichever way bytes go */
	copy.bytes = sizeof(message);

	memcpy(staging, message, sizeof(message));
	copy.op_flag = 1;
	check(!ocm_copy_onesided(alloc, &copy), "write");

	memset(staging, 0, length);
	copy.op_flag = 0;
	check(!ocm_copy_onesided(alloc, &copy), "read");
	puts((char *)staging);

	check(!ocm_free(alloc), "ocm_free");
	check(!ocm_tini(), "ocm_tini");
	return 0;
}
