// SPDX-License-Identifier: GPL-2.0-only
/*
 * Moves memory that is about to be pinned for an RDMA card to local memory, because
 * Linux 6.5 and later refuse long-term pins of a region's pages. This overrides
 * ioctl(), which every registration reaches, however libibverbs was loaded and
 * whichever of its symbols was called. A userfaultfd needs anonymous memory too.
 */
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>

#include <linux/oncilla.h>
#include <linux/userfaultfd.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "control.h"
#include "local.h"
#include "next.h"

#define REREG_TRANSLATION	1	/* IBV_REREG_MR_CHANGE_TRANSLATION */

/* UVERBS_METHOD_REG_MR and its UVERBS_ATTR_REG_MR_*, which older kernel headers lack. */
#define METHOD_REG_MR		5
#define REG_MR_ADDR		4
#define REG_MR_LENGTH		5
#define REG_MR_ACCESS_FLAGS	6

static const struct ib_uverbs_attr *find_attr(const struct ib_uverbs_ioctl_hdr *call, uint16_t id)
{
	for (unsigned int i = 0; i < call->num_attrs; i++)
		if (call->attrs[i].attr_id == id)
			return &call->attrs[i];
	return NULL;
}

static int before_registration(uint64_t start, uint64_t length, uint32_t access)
{
	/* Paging on demand pins nothing. */
	if (access & IB_UVERBS_ACCESS_ON_DEMAND)
		return 0;
	return make_local((void *)(uintptr_t)start, length);
}

/* ibv_reg_mr_ex(). A dma-buf has no address. */
static int before_reg_mr_method(const struct ib_uverbs_ioctl_hdr *call)
{
	const struct ib_uverbs_attr *addr = find_attr(call, REG_MR_ADDR);
	const struct ib_uverbs_attr *length = find_attr(call, REG_MR_LENGTH);
	const struct ib_uverbs_attr *flags = find_attr(call, REG_MR_ACCESS_FLAGS);
	uint32_t access = 0;

	if (!addr || !length)
		return 0;
	/* The kernel takes flags of 32 or 64 bits. */
	if (flags && flags->len == sizeof(access))
		memcpy(&access, &flags->data, sizeof(access));
	else if (flags)
		access = flags->data;
	return before_registration(addr->data, length->data, access);
}

static int before_verb(const struct ib_uverbs_ioctl_hdr *call)
{
	const struct ib_uverbs_attr *command, *input;
	const struct ib_uverbs_rereg_mr *rereg;
	const struct ib_uverbs_reg_mr *reg;

	if (call->object_id == UVERBS_OBJECT_MR && call->method_id == METHOD_REG_MR)
		return before_reg_mr_method(call);
	if (call->object_id != UVERBS_OBJECT_DEVICE || call->method_id != UVERBS_METHOD_INVOKE_WRITE)
		return 0;
	command = find_attr(call, UVERBS_ATTR_WRITE_CMD);
	input = find_attr(call, UVERBS_ATTR_CORE_IN);
	if (!command || !input)
		return 0;

	reg = (void *)(uintptr_t)input->data;
	if (command->data == IB_USER_VERBS_CMD_REG_MR && input->len >= sizeof(*reg))
		return before_registration(reg->start, reg->length, reg->access_flags);
	rereg = (void *)(uintptr_t)input->data;
	if (command->data == IB_USER_VERBS_CMD_REREG_MR && input->len >= sizeof(*rereg) &&
	    rereg->flags & REREG_TRANSLATION)
		return before_registration(rereg->start, rereg->length, rereg->access_flags);
	return 0;
}

static int before_ioctl(unsigned int request, const void *argument)
{
	const struct uffdio_register *uffd = argument;
	const struct ocm_ioc_pin *pin = argument;

	if (request == RDMA_VERBS_IOCTL)
		return before_verb(argument);
	if (request == OCM_IOC_PIN)
		return make_local((void *)(uintptr_t)pin->addr, pin->length);
	if (request == UFFDIO_REGISTER)
		return make_local((void *)(uintptr_t)uffd->range.start, uffd->range.len);
	return 0;
}

EXPORT int ioctl(int fd, unsigned long request, ...)
{
	void *argument;
	va_list args;
	int error;

	va_start(args, request);
	argument = va_arg(args, void *);
	va_end(args);

	error = argument && heap_is_used() ? before_ioctl(request, argument) : 0;
	if (!error)
		return NEXT(ioctl)(fd, request, argument);
	errno = error;
	return -1;
}
