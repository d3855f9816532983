/* SPDX-License-Identifier: GPL-2.0-only */
/* Gathers the variables of which each machine has its own: those of the objects under kmod/. */
SECTIONS {
	.module_globals : {
		module_globals = .;
		*/kmod/*.o(.data .data.*)
		*/kmod/*.o(.bss .bss.*)
		module_globals_end = .;
	}
} INSERT AFTER .data;
