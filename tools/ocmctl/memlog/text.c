// SPDX-License-Identifier: GPL-2.0-only
/* Text from a log, made fit to be shown. */
#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "text.h"

/* iswprint() accepts the bidirectional controls, which can reverse a line's text. */
static bool prints(wchar_t c)
{
	return iswprint(c) && !(c >= 0x202a && c <= 0x202e) && !(c >= 0x2066 && c <= 0x2069);
}

char *text_clean(const char *text, size_t limit)
{
	static locale_t utf8;
	char *clean = xcalloc(strlen(text) + sizeof("..."), 1), *out = clean;
	locale_t before;

	utf8 = utf8 ?: newlocale(LC_CTYPE_MASK, "C.UTF-8", 0) ?: newlocale(LC_CTYPE_MASK, "C", 0);
	before = uselocale(utf8);
	for (; *text && limit; limit--) {
		wchar_t c;
		ssize_t len = mbrtowc(&c, text, strnlen(text, 4), &(mbstate_t){});

		if (len > 0 && prints(c))
			out = mempcpy(out, text, len);
		else
			*out++ = '?';
		text += len > 0 ? len : 1;
	}
	if (*text)
		memcpy(out, "...", sizeof("..."));
	uselocale(before);
	return clean;
}

struct label kib_label(uint64_t kib)
{
	return size_label(kib >> 54 ? UINT64_MAX : kib << 10);
}

struct label time_label(uint64_t ms)
{
	uint64_t seconds = ms / 1000;
	struct label label;

	if (seconds < 300)
		return ms_label(ms);
	snprintf(label.text, sizeof(label.text), "%" PRIu64 ":%02d:%02d", seconds / 3600,
		 (int)(seconds / 60 % 60), (int)(seconds % 60));
	return label;
}
