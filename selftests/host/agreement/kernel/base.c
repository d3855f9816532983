// SPDX-License-Identifier: GPL-2.0-only
#include <stdarg.h>
#include <stdio.h>

#include "../scheduler.h"

void *kmalloc(size_t size, gfp_t gfp)
{
	return heap_alloc(this_machine, size);
}

void *kzalloc(size_t size, gfp_t gfp)
{
	return memset(kmalloc(size, gfp), 0, size);
}

void kfree(const void *ptr)
{
	if (ptr)
		heap_free((void *)ptr);
}

char *kasprintf(gfp_t gfp, const char *format, ...)
{
	const size_t size = 64;
	char *text = kmalloc(size, gfp);
	va_list args;

	va_start(args, format);
	vsnprintf(text, size, format, args);
	va_end(args);
	return text;
}

void strscpy(char *to, const char *from, size_t size)
{
	strncpy(to, from, size - 1);
	to[size - 1] = '\0';
}

u32 jhash(const void *key, u32 length, u32 seed)
{
	for (u32 i = 0; i < length; i++)
		seed = 31 * seed + ((const u8 *)key)[i];
	return seed;
}

u32 get_random_u32(void)
{
	return random_below(1ULL << 32);
}

void get_random_bytes(void *bytes, size_t count)
{
	while (count--)
		((u8 *)bytes)[count] = get_random_u8();
}

void printk(const char *format, ...)
{
	trace("printk: %.*s", (int)strcspn(format, "\n"), format);
}
