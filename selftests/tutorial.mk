# SPDX-License-Identifier: GPL-2.0-only
TEST_FILES += ../Documentation/tutorial.rst ../libocm/include/oncillamem.h
