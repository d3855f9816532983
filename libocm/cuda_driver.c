// SPDX-License-Identifier: MIT
/* Loads the CUDA driver, when a program first asks for GPU memory. It is never unloaded. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "cuda_driver.h"

struct ocm__cuda ocm__cuda;
bool ocm__cuda_forked;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static char load_error[160];

static void note_fork(void)
{
	ocm__cuda_forked = true;
}

static void *look_up(void *driver, const char *name)
{
	void *function = dlsym(driver, name);

	if (!function)
		snprintf(load_error, sizeof(load_error), "libcuda.so.1 has no %s: upgrade it", name);
	return function;
}

static void load(void)
{
	/* A direct call would make the linker warn about every static program. */
	void *(*open_library)(const char *file, int flags) = dlsym(RTLD_DEFAULT, "dlopen");
	void *driver;

	if (!open_library) {
		snprintf(load_error, sizeof(load_error), "link the program without -static");
		return;
	}
	driver = open_library("libcuda.so.1", RTLD_NOW);
	if (!driver) {
		snprintf(load_error, sizeof(load_error), "%s", dlerror());
		return;
	}
#define CUDA_LOOK_UP(name, ...) ocm__cuda.name = look_up(driver, #name);
	CUDA_FUNCTIONS(CUDA_LOOK_UP)
	pthread_atfork(NULL, NULL, note_fork);
}

int ocm__cuda_load(const char *fn)
{
	unsigned int result;

	pthread_once(&once, load);
	if (*load_error)
		return ocm__fail(fn, ENOTSUP, "GPU memory needs NVIDIA's CUDA driver: %s", load_error);
	if (ocm__cuda_check_fork(fn))
		return -1;
	result = ocm__cuda.cuInit(0);
	if (result)
		return ocm__fail(fn, ENODEV,
				 "no usable GPU, cuInit gave error %u, %s: check 'nvidia-smi' and CUDA_VISIBLE_DEVICES",
				 result, ocm__cuda_error_name(result));
	return 0;
}

int ocm__cuda_check_fork(const char *fn)
{
	if (ocm__cuda_forked)
		return ocm__fail(fn, ENODEV,
				 "CUDA does not survive fork(): fork before the first GPU allocation");
	return 0;
}

const char *ocm__cuda_error_name(unsigned int result)
{
	const char *name;

	return ocm__cuda.cuGetErrorName(result, &name) ? "unnamed" : name;
}
