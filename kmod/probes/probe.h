/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What a probe can assert. Probes are compiled without warnings, which a compiler or a kernel's
 * flags may or may not make fatal, so each of these fails with an error in any C compiler.
 */

/* Of a function, a variable or a constant, but not of a function-like macro. */
#define HAS(name)		_Static_assert(sizeof(typeof(name) *), #name)
#define LACKS(name)		struct probe_lacks *name

#define HAS_FIELD(type, field)	_Static_assert(__builtin_offsetof(struct type, field) >= 0, #field)

/* A pointer to a function that returns int and takes exactly these arguments. */
#define HAS_METHOD(type, field, ...) \
	_Static_assert(__same_type(((struct type *)0)->field, int (*)(__VA_ARGS__)), #field)

/* Checks the number of arguments, also of a macro. */
#define CALLS(call)		void probe_call(void) { call; }

/* Looked up in Module.symvers by run.sh. */
#define EXPORTS(name)		HAS(name)
