# SPDX-License-Identifier: GPL-2.0-only
# The tests that speak the wire protocol from user space.

PEER_TESTS := $(addprefix $(OUTPUT)/peer_,handshake requests donor)

$(PEER_TESTS): $(wildcard peer/*.c) ../kmod/cluster/wire.c ../kmod/cluster/wire.h
$(PEER_TESTS): LDLIBS += -lrdmacm -libverbs -lcrypto
