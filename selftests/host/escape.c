// SPDX-License-Identifier: GPL-2.0-only
/* The names of regions and those of files correspond one to one. */
#include <stdbool.h>

#include <kselftest_harness.h>

#include "../../kmod/api/fs/escape.h"

#define ALPHABET	"%25EF./a"
#define LONGEST		7

static const char *escaped(const char *name)
{
	static char file[OCM_ESCAPE_GROWTH * 255 + 1];

	file[ocm_escape_name(file, name)] = '\0';
	return file;
}

static bool is_file_name(const char *text)
{
	return !strchr(text, '/') && strcmp(text, ".") != 0 && strcmp(text, "..") != 0;
}

TEST(the_manuals_examples)
{
	static const char *const pairs[][2] = {
		{ "a/b", "a%2Fb" }, { ".", "%2E" }, { "..", "%2E." }, { "...", "..." },
		{ "a%2Fb", "a%252Fb" }, { "%2E", "%252E" }, { "a%2E", "a%2E" },
		{ "50%.npy", "50%.npy" }, { "a%25b%20", "a%25b%20" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		EXPECT_STREQ(pairs[i][1], escaped(pairs[i][0]));
}

TEST(every_short_text_comes_back_in_both_directions)
{
	const size_t letters = strlen(ALPHABET);
	char text[LONGEST + 1] = "", name[LONGEST + 1];

	for (size_t length = 1, count = letters; length <= LONGEST; length++, count *= letters) {
		for (size_t number = 0; number < count; number++) {
			for (size_t i = 0, rest = number; i < length; i++, rest /= letters)
				text[i] = ALPHABET[rest % letters];
			ASSERT_TRUE(is_file_name(escaped(text)));
			ASSERT_EQ(0, ocm_unescape_name(name, sizeof(name), escaped(text)));
			ASSERT_STREQ(text, name);
			if (!is_file_name(text))
				continue;
			ASSERT_EQ(0, ocm_unescape_name(name, sizeof(name), text));
			ASSERT_STREQ(text, escaped(name));
		}
	}
}

TEST(a_name_must_fit)
{
	char name[3];

	EXPECT_EQ(0, ocm_unescape_name(name, sizeof(name), "%2F%2F"));
	EXPECT_EQ(-1, ocm_unescape_name(name, sizeof(name), "%2F%2Fa"));
}

TEST_HARNESS_MAIN
