# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Completion for ocmctl. Commands and options come from its help, so they are never stale.

_ocmctl() {
	local word=${COMP_WORDS[COMP_CWORD]} choices

	if [[ $COMP_CWORD == 1 || ${COMP_WORDS[1]} == help ]]; then
		choices="help $("$1" help 2>/dev/null | sed -n '/^Example/q; s/^  \([a-z]\+\) .*/\1/p')"
	elif [[ $word == -* && " ${COMP_WORDS[*]:0:COMP_CWORD} " != *" -- "* ]]; then
		choices="--help $("$1" help "${COMP_WORDS[1]}" 2>/dev/null |
			sed -n 's/^ \+\(-., \)\?\(--[a-z-]\+\).*/\2/p')"
	fi
	mapfile -t COMPREPLY < <(compgen -W "${choices-}" -- "$word")
}

complete -o bashdefault -o default -F _ocmctl ocmctl
