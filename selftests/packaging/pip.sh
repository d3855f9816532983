#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The Python package as pip installs it, and what it does without the module.
# shellcheck source=selftests/lib/sh/host.sh disable=SC2317 # the tests are called by name
. selftests/lib/sh/host.sh
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
python=$root/venv/bin/python
export LD_LIBRARY_PATH=$build/lib

# From a copy, since setuptools builds in the source directory.
test_pip_installs_it_with_its_types_and_the_version_of_the_tree() {
	cp -r "$top/libocm/python" source
	/usr/bin/python3 -m venv --without-pip --system-site-packages "$root/venv"
	"$python" -m pip --isolated install -q --no-build-isolation --no-index --no-cache-dir ./source
	diff -r -x __pycache__ "$top/libocm/python/oncilla" "$root"/venv/lib/*/site-packages/oncilla
	test -f "$root"/venv/lib/*/site-packages/oncilla/py.typed
	same "$(sed -n 's/^Version: //p' "$root"/venv/lib/*/site-packages/oncilla-*/METADATA)" \
		"$(grep -oP '^MODULE_VERSION\("\K[^"]+' "$top/kmod/main.c")"
}

test_bad_arguments_are_refused_and_a_missing_module_is_named() {
	bwrap --bind / / --dev /dev "$python" -W error - <<'END'
import unittest
import oncilla

case = unittest.TestCase()
for kind, message, call in [
    (ValueError, "negative dimensions", lambda: oncilla.empty((-2, -2))),
    (ValueError, "size in bytes", lambda: oncilla.empty(2**61 + 1, "f8")),
    (TypeError, "integer", lambda: oncilla.empty(1.5)),
    (TypeError, "pointers", lambda: oncilla.empty(1, object)),
    (TypeError, "pointers", lambda: oncilla.empty(1, "i4,O")),
    (ValueError, "order", lambda: oncilla.empty(1, order="X")),
    (ValueError, "copies must", lambda: oncilla.empty(1, copies=2**32 + 1)),
    (ValueError, "size must", lambda: oncilla.create("a", -1)),
    (ValueError, "size must", lambda: oncilla.create("a", 2**64 + 1)),
    (ValueError, "mode must", lambda: oncilla.create("a", 1, mode=644)),
    (ValueError, "null byte", lambda: oncilla.open("a\0b")),
    (ValueError, "null byte", lambda: oncilla.unlink(b"a\0b")),
    (TypeError, "str, bytes", lambda: oncilla.open(1)),
    (OSError, "too long: 'aaa", lambda: oncilla.open("a" * 256)),
    (FileNotFoundError, "module loaded.*/dev/oncilla", lambda: oncilla.empty(1)),
    (FileNotFoundError, "module loaded.*/dev/oncilla", lambda: oncilla.open("a")),
]:
    case.assertRaisesRegex(kind, message, call)
case.assertEqual(oncilla.empty((0, 3), "i2").shape, (0, 3))
END
}

test_an_unusable_library_is_an_import_error() {
	: >libocm.so.1
	same "$(LD_LIBRARY_PATH=$tmp "$python" -c 'import oncilla' 2>&1 |
		grep -c '^ImportError: .*libocm\.so\.1.*install libocm')" 1
}

run_tests test_pip_installs_it_with_its_types_and_the_version_of_the_tree \
	test_bad_arguments_are_refused_and_a_missing_module_is_named \
	test_an_unusable_library_is_an_import_error
