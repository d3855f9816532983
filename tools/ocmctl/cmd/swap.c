// SPDX-License-Identifier: GPL-2.0-only
/* Swapping to the pool: swapon and swapoff. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <linux/oncilla.h>

#include "../command.h"
#include "../lib/kernel.h"
#include "../lib/peers.h"
#include "../lib/pool_swap.h"
#include "../lib/rdma.h"
#include "../lib/swap_area.h"
#include "../lib/table.h"
#include "../lib/units.h"
#include "swap.h"
#include "swap_limit.h"

#define MIN_SIZE		(1 << 20)
/* Above a disk, whose default priority is negative, and below zram's usual 100. */
#define DEFAULT_PRIORITY	10
/* udev and the like open a device briefly when it appears or was written. */
#define PROBE_MS		1000
#define POLL_MS			50
/* Several times what Soft-RoCE can have in flight to one donor. */
#define SOFT_RESERVE_KIB	16384

struct swap_params {
	uint64_t size;
	uint32_t copies;
	unsigned int priority;
	bool reserve;
	bool encrypt;
	bool device_only;
};

static const struct table swaps_table = {
	.name = "swaps",
	.columns = (const int[]){
		OCM_A_NAME, OCM_A_LENGTH, OCM_A_SWAPPED, OCM_A_USED, OCM_A_COPIES, OCM_A_HEALTH,
		OCM_A_READ, OCM_A_WRITTEN, OCM_A_ID, OCM_A_RESERVE, OCM_A_DEGRADED, OCM_A_LOST,
		OCM_A_ENCRYPT, 0
	},
	.shown = 8,
};

static void complete_swap(struct record *device)
{
	struct swap_usage usage = swap_area_usage(text_of(device, OCM_A_NAME));

	if (usage.active)
		set_number(device, OCM_A_SWAPPED, usage.swapped);
	device->has[OCM_A_RESERVE] = true;
}

static int list_devices(void)
{
	struct records devices = {};

	kernel_dump(OCM_CMD_SWAP_GET, &devices);
	for_each_record(device, &devices)
		complete_swap(device);
	table_print(&swaps_table, &devices);
	records_free(&devices);
	return EXIT_SUCCESS;
}

size_t swap_warn_of_devices(void)
{
	struct records devices = {};
	size_t count;

	kernel_dump(OCM_CMD_SWAP_GET, &devices);
	for_each_record(device, &devices)
		warnx("/dev/%s keeps its data on other nodes: remove it with 'ocmctl swapoff'",
		      text_of(device, OCM_A_NAME));
	count = devices.count;
	records_free(&devices);
	return count;
}

/* Blocks all signals, so that a new device is either set up fully or removed. */
static void hold_signals(sigset_t *before)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, before);
}

static bool delete_device(const struct record *device)
{
	uint64_t deadline = now_ms() + PROBE_MS;
	int error;

	for (;;) {
		struct nl_msg *request = request_new(OCM_CMD_SWAP_DEL, 0);

		nla_put_u64(request, OCM_A_ID, number_of(device, OCM_A_ID));
		error = request_send(request);
		if (error != EBUSY || now_ms() >= deadline)
			break;
		sleep_ms(POLL_MS);
	}
	if (error && error != ENOENT)
		warnx("cannot remove /dev/%s: %s", text_of(device, OCM_A_NAME), kernel_error(error));
	return !error || error == ENOENT;
}

static void add_device(const struct swap_params *params, struct records *reply)
{
	struct nl_msg *request = request_new(OCM_CMD_SWAP_ADD, 0);
	char *refusal;
	int error;

	nla_put_u64(request, OCM_A_LENGTH, params->size);
	if (params->copies)
		nla_put_u32(request, OCM_A_COPIES, params->copies);
	if (params->reserve)
		nla_put_flag(request, OCM_A_RESERVE);
	if (params->encrypt)
		nla_put_u32(request, OCM_A_ENCRYPT, 1);
	error = request_ask(request, reply);
	if (error == ENOMEM || error == ENOSPC || error == EHOSTUNREACH) {
		refusal = xasprintf("%s; see 'ocmctl nodes'", kernel_error(error));
		die("cannot make a device of %s: %s", size_label(params->size).text,
		    peers_explain(error, params->copies) ?: refusal);
	}
	if (error || reply->count != 1)
		die("cannot make a device of %s: %s", size_label(params->size).text,
		    kernel_error(error ?: EPROTO));
}

static const char *area_error(int error)
{
	switch (error) {
	case ENOENT:
		return "it is missing; is devtmpfs mounted on /dev?";
	case ENXIO:
		return "that name is taken by something else";
	case ENOSPC:
		return "the pool is full";
	case ENOSYS:
		return "this kernel was built without swap";
	default:
		return strerror(error);
	}
}

/* Returns false, after a warning, if the device cannot be used. */
static bool set_up(const struct record *device, const struct swap_params *params)
{
	const char *name = text_of(device, OCM_A_NAME), *step = "use";
	int error = swap_area_check(name);

	if (!error && !params->device_only) {
		step = "write the swap header to";
		error = swap_area_format(name, number_of(device, OCM_A_LENGTH));
	}
	if (!error && !params->device_only) {
		step = "swap to";
		error = swap_area_start(name, params->priority);
		/* The caller was allowed to create the device, so EPERM is not about privilege. */
		if (error == EPERM) {
			warnx("cannot swap to /dev/%s: the kernel allows no more swap areas", name);
			return false;
		}
	}
	if (error)
		warnx("cannot %s /dev/%s: %s", step, name, area_error(error));
	return !error;
}

static void report(struct records *reply, const struct swap_params *params)
{
	struct record *device = reply->at;
	uint64_t copies = number_of(device, OCM_A_COPIES);

	if (!table_is_plain()) {
		complete_swap(device);
		table_print(&swaps_table, reply);
	} else if (params->device_only) {
		printf("/dev/%s\n", text_of(device, OCM_A_NAME));
	} else {
		printf("Swapping to /dev/%s: %s, %" PRIu64 " %s%s, priority %u.\n",
		       text_of(device, OCM_A_NAME), size_label(number_of(device, OCM_A_LENGTH)).text,
		       copies, copies == 1 ? "copy" : "copies",
		       number_of(device, OCM_A_ENCRYPT) ? ", encrypted" : "", params->priority);
	}
}

/* Soft-RoCE drops the link when it finds no memory for a packet. */
static void warn_of_soft_roce(void)
{
	struct record status = {};
	char parent[IF_NAMESIZE], text[64];
	struct rdma_port port = {};

	kernel_status(&status);
	snprintf(port.device, sizeof(port.device), "%s", text_of(&status, OCM_A_DEVICE));
	if (rdma_is_soft_roce(&port, parent) &&
	    read_text(text, sizeof(text), MIN_FREE_PATH) &&
	    strtoull(text, NULL, 10) < SOFT_RESERVE_KIB)
		warnx("over Soft-RoCE, running out of memory can hang this node: raise vm.min_free_kbytes from %s to at least %d",
		      text, SOFT_RESERVE_KIB);
	record_free(&status);
}

static void apply_caps(void)
{
	struct records caps = {};

	swap_limits_update();
	kernel_dump(OCM_CMD_CAP_GET, &caps);
	swap_limits_describe(&caps);
	records_free(&caps);
	if (pool_swap_now().other_areas)
		warnx("this node has other swap areas: 'ocmctl ps' and the like count those too");
}

static int swap_on(const struct swap_params *params)
{
	struct records reply = {};
	sigset_t signals;
	bool done;

	/* If a signal kills us during add_device(), the module removes the device itself. */
	add_device(params, &reply);
	hold_signals(&signals);
	done = set_up(reply.at, params);
	if (!done)
		delete_device(reply.at);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	if (done)
		report(&reply, params);
	if (done && !params->device_only) {
		apply_caps();
		warn_of_soft_roce();
	}
	records_free(&reply);
	return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_swapon(int argc, char **argv)
{
	enum { OPT_COPIES = OPT_OWN, OPT_PRIORITY, OPT_RESERVE, OPT_ENCRYPT, OPT_DEVICE_ONLY };
	static const struct option options[] = {
		{ "copies", required_argument, NULL, OPT_COPIES },
		{ "priority", required_argument, NULL, OPT_PRIORITY },
		{ "reserve", no_argument, NULL, OPT_RESERVE },
		{ "encrypt", no_argument, NULL, OPT_ENCRYPT },
		{ "device-only", no_argument, NULL, OPT_DEVICE_ONLY },
		{}
	};
	struct swap_params params = { .priority = DEFAULT_PRIORITY };
	bool has_options = false, has_priority = false;
	const char *size;
	uint64_t max;
	int option;

	while ((option = next_option(argc, argv, options)) != -1) {
		has_options = true;
		has_priority |= option == OPT_PRIORITY;
		if (option == OPT_COPIES)
			params.copies = parse_count("--copies", optarg, 1, OCM_MAX_COPIES);
		else if (option == OPT_PRIORITY)
			params.priority = parse_count("--priority", optarg, 0, SWAP_PRIORITY_MAX);
		else if (option == OPT_RESERVE)
			params.reserve = true;
		else if (option == OPT_ENCRYPT)
			params.encrypt = true;
		else
			params.device_only = true;
	}
	size = optional_argument_of(argc, argv);
	if (!size && has_options)
		usage_error("swapon needs a size");
	if (!size)
		return list_devices();
	if (has_priority && params.device_only)
		usage_error("--priority means nothing with --device-only");

	params.size = parse_size("swapon", size);
	max = params.device_only ? OCM_MAX_LENGTH : swap_area_max_size();
	if (params.size < MIN_SIZE)
		usage_error("swapon: '%s' is less than %s; a size takes K, M, G or T", size,
			    size_label(MIN_SIZE).text);
	if (params.size > max)
		usage_error("swapon: '%s' is too large; the limit is %" PRIu64 " bytes (%s)", size, max,
			    size_label(max).text);
	return swap_on(&params);
}

const struct command swapon_command = {
	.name = "swapon",
	.summary = "Swap to the memory of other nodes, or list the devices that do",
	.arguments = "[SIZE] [OPTION...]",
	.help = "Makes a block device of SIZE and swaps to it. It takes memory from donors as\n"
		"it is written, and gives back what is freed. Without SIZE, lists the devices:\n"
		"SWAPPED is what the kernel has put there, and USED what each copy takes.\n"
		"A cgroup's cap becomes its swap limit too. A user's cap cannot cover swap.\n\n"
		"  --copies N           1 to 3; with more than 1, a donor may die (as 'up' set)\n"
		"  --priority N         0 to 32767; the highest is filled first (10)\n"
		"  --reserve            take all the memory now, so that no write finds none\n"
		"  --encrypt            give the donors only ciphertext\n"
		"  --device-only        only make the device, and print its path\n",
	.example = "ocmctl swapon 64G --copies 2",
	.table = &swaps_table,
	.run = run_swapon,
};

static bool stop_swapping(const char *name, bool force)
{
	struct swap_usage usage = swap_area_usage(name);
	int error;

	if (!usage.active)
		return true;
	if (usage.swapped > usage.room && !force) {
		warnx("/dev/%s holds %s, but memory and other swap have room for only %s: end a program, or try --force",
		      name, size_label(usage.swapped).text, size_label(usage.room).text);
		return false;
	}
	error = swap_area_stop(name);
	if (error)
		warnx("cannot stop swapping to /dev/%s: %s", name,
		      error == EPERM ? kernel_error(error) : area_error(error));
	return !error;
}

static bool is_named(const struct record *device, const char *name)
{
	if (!strncmp(name, "/dev/", strlen("/dev/")))
		name += strlen("/dev/");
	return !strcmp(name, text_of(device, OCM_A_NAME));
}

static bool is_among(const struct record *device, char **names)
{
	for (; *names; names++)
		if (is_named(device, *names))
			return true;
	return false;
}

static void require_known(const struct records *devices, char *name)
{
	for_each_record(device, devices)
		if (is_named(device, name))
			return;
	die("'%s' is not one of the devices that 'ocmctl swapon' lists", make_printable(name));
}

static int run_swapoff(int argc, char **argv)
{
	static const struct option options[] = { { "force", no_argument, NULL, OPT_OWN }, {} };
	struct records devices = {};
	int status = EXIT_SUCCESS;
	bool force = false;
	char **names;

	while (next_option(argc, argv, options) != -1)
		force = true;
	names = argv + optind;
	if (module_is_loaded())
		kernel_dump(OCM_CMD_SWAP_GET, &devices);
	for (char **name = names; *name; name++)
		require_known(&devices, *name);

	for_each_record(device, &devices) {
		const char *name = text_of(device, OCM_A_NAME);

		if (*names && !is_among(device, names))
			continue;
		if (!stop_swapping(name, force) || !delete_device(device))
			status = EXIT_FAILURE;
		else if (number_of(device, OCM_A_LOST))
			warnx("part of /dev/%s was lost with its donor; a program that had pages there gets SIGBUS",
			      name);
	}
	if (devices.count && !geteuid())
		swap_limits_update();
	records_free(&devices);
	return status;
}

const struct command swapoff_command = {
	.name = "swapoff",
	.summary = "Stop swapping to other nodes, and give their memory back",
	.arguments = "[DEVICE...] [--force]",
	.help = "Brings the swapped pages back and removes each DEVICE, or all that 'ocmctl\n"
		"swapon' made. Refuses one whose pages have no room, or that is open or mounted.\n\n"
		"  --force              try although the pages seem to have no room\n",
	.example = "ocmctl swapoff /dev/ocmswap0",
	.run = run_swapoff,
};
