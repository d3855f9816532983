# SPDX-License-Identifier: GPL-2.0-only
#
# "make card-KERNEL" builds the fake card, for "cluster run --card". Kbuild writes
# beside the sources, so it is given links to them.

card-%:
	+@dir=$$(tools/dev/vm/kernel $*) && out=$(abspath $(BUILD))/cards/$${dir##*/} && \
		mkdir -p "$$out" && ln -sf $(abspath $(wildcard selftests/cards/module/*)) "$$out" && \
		$(MAKE) -s -C "$$dir/build" M="$$out" W=1 KCFLAGS="-Werror -g0" \
			CONFIG_DEBUG_INFO_BTF_MODULES= $(KMOD_FLAGS) modules && \
		cp "$$out/fake_card.ko" $(BUILD)/cards/$*.ko
