# SPDX-License-Identifier: GPL-2.0-only
HOST_TESTS += selftests/packaging/libocm.sh
